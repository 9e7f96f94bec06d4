parameter: {
	// +usage=The amounts that the container is sure to get, by resource, such as cpu: 100m. Each replaces the component's.
	requests?: [string]: string | number
	// +usage=The most that the container may use, by resource, such as memory: 256Mi. Each replaces the component's.
	limits?: [string]: string | number
}
_changes: resources: {
	for field, held in *_container.resources | {} if parameter[field] == _|_ {(field): held}
	for field in ["requests", "limits"] if parameter[field] != _|_ {
		(field): {
			for name, amount in *_container.resources[field] | {} if parameter[field][name] == _|_ {(name): amount}
			for name, amount in parameter[field] {(name): "\(amount)"}
		}
	}
}
