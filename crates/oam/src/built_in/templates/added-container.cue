// This part is appended to each template that adds a container.

parameter: {
	// +usage=The name of the container.
	name!: string
	// +usage=Its image.
	image!: string
	// +usage=The command, in place of the image's entry point.
	command?: [...string]
	// +usage=The arguments of the command.
	args?: [...string]
	// +usage=Its environment variables, by name. To take one from a Secret, add the trait env after this one, with this container as its container.
	env?: [string]: string
	// +usage=The amounts that it is sure to get, by resource.
	requests?: [string]: string | number
	// +usage=The most that it may use, by resource.
	limits?: [string]: string | number
	// +usage=Whether it mounts the volumes that the first container has so far, at the same paths. Write the trait files before this one to share those too.
	shareVolumes: *false | bool
}
_pod:   context.output.spec.template.spec
_first: _pod.containers[0]
_added: {
	name:  parameter.name
	image: parameter.image
	for field in ["command", "args"] if parameter[field] != _|_ {(field): parameter[field]}
	if parameter.env != _|_ {env: [for key, given in parameter.env {name: key, value: given}]}
	for field in ["requests", "limits"] if parameter[field] != _|_ {
		resources: (field): {for resource, amount in parameter[field] {(resource): "\(amount)"}}
	}
	if parameter.shareVolumes && len(*_first.volumeMounts | []) > 0 {volumeMounts: _first.volumeMounts}

	// The trait security-context then covers this container, whichever of the two comes first.
	if _first.securityContext != _|_ {
		securityContext: {
			for field in ["allowPrivilegeEscalation", "readOnlyRootFilesystem"] if _first.securityContext[field] != _|_ {
				(field): _first.securityContext[field]
			}
			if _first.securityContext.capabilities.drop != _|_ {capabilities: drop: _first.securityContext.capabilities.drop}
		}
	}
}
patch: spec: template: spec: {
	// +patchStrategy=replace
	initContainers: [for each in *_pod.initContainers | [] {each}, _added]
}
