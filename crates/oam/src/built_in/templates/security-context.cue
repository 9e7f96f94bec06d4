parameter: {
	// +usage=The user ID with which the containers run. Without it, the image must name a user other than root by number.
	runAsUser?: int & >0
	// +usage=The group ID with which the containers run.
	runAsGroup?: int & >=0
	// +usage=The group ID that owns the files of the volumes.
	fsGroup?: int & >=0
	// +usage=Whether the containers can write only to their volumes.
	readOnlyRootFilesystem: *false | bool
	// +usage=Whether the containers may listen on ports below 1024.
	bindLowPorts: *false | bool
}
_pod: context.output.spec.template.spec
_restricted: {
	allowPrivilegeEscalation: false
	capabilities: drop: ["ALL"]
	if parameter.bindLowPorts {capabilities: add: ["NET_BIND_SERVICE"]}
	if parameter.readOnlyRootFilesystem {readOnlyRootFilesystem: true}
}
patch: spec: template: spec: {
	securityContext: {
		runAsNonRoot: true
		seccompProfile: type: "RuntimeDefault"
		for field in ["runAsUser", "runAsGroup", "fsGroup"] if parameter[field] != _|_ {(field): parameter[field]}
	}
	containers: [for each in _pod.containers {securityContext: _restricted}]
	if _pod.initContainers != _|_ {
		initContainers: [for each in _pod.initContainers {securityContext: _restricted}]
	}
}
