parameter: {
	// +usage=How many pods, or what percentage of them, must stay available while nodes are drained.
	minAvailable?: int & >=0 | =~"^[0-9]+%$"
	// +usage=How many pods, or what percentage of them, may be unavailable. The default is 1 unless minAvailable is set.
	maxUnavailable?: int & >=0 | =~"^[0-9]+%$"
}
outputs: budget: {
	apiVersion: "policy/v1"
	kind:       "PodDisruptionBudget"
	spec: {
		selector: matchLabels: context.selector
		for field in ["minAvailable", "maxUnavailable"] if parameter[field] != _|_ {(field): parameter[field]}
		if parameter.minAvailable == _|_ && parameter.maxUnavailable == _|_ {maxUnavailable: 1}

		// Otherwise a pod that never becomes ready would block the drain of its node.
		unhealthyPodEvictionPolicy: "AlwaysAllow"
	}
}
