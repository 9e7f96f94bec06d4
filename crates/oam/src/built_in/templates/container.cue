// This part is appended to each template that changes one container. That template gives the new fields as _changes.

parameter: {
	// +usage=The container to change, which may be an init container or a sidecar that an earlier trait has added. The default is the first container.
	container?: string
}
_pod:            context.output.spec.template.spec
_initContainers: *_pod.initContainers | []
_wanted:         *parameter.container | _pod.containers[0].name
_initMatches: [for each in _initContainers if each.name == _wanted {each}]
_matches: [for each in _pod.containers if each.name == _wanted {each}, for each in _initMatches {each}]
_container: *_matches[0] | {name: _wanted}
if len(_matches) == 0 {
	errs: ["the workload has no container \(_wanted); a trait that adds it has to come first"]
}
patch: spec: template: spec: {
	if len(_initMatches) == 0 {
		// +patchKey=name
		containers: [{
			name: _container.name
			if _changes.env != _|_ {
				// +patchStrategy=replace
				env: _changes.env
			}
			if _changes.envFrom != _|_ {
				// +patchStrategy=replace
				envFrom: _changes.envFrom
			}
			if _changes.volumeMounts != _|_ {
				// +patchStrategy=replace
				volumeMounts: _changes.volumeMounts
			}
			if _changes.resources != _|_ {
				// +patchStrategy=retainKeys
				resources: _changes.resources
			}
		}]
	}
	if len(_initMatches) > 0 {
		// +patchStrategy=replace
		initContainers: [for each in _initContainers {
			if each.name != _wanted {each}
			if each.name == _wanted {
				for field, held in each if _changes[field] == _|_ {(field): held}
				_changes
			}
		}]
	}
}
