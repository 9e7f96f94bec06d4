// This part is appended to each template that changes one container.
parameter: {
	// +usage=The container to change. The default is the first.
	container?: string
}
_containers: context.output.spec.template.spec.containers
_wanted:     *parameter.container | _containers[0].name
_matches: [for each in _containers if each.name == _wanted {each}]
_container: *_matches[0] | {name: _wanted}
if len(_matches) == 0 {
	errs: ["the workload has no container \(_wanted)"]
}
