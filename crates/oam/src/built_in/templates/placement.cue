parameter: {
	// +usage=The labels that a node must have.
	nodeSelector?: [string]: string
	// +usage=The taints of nodes that the pods tolerate.
	tolerations?: [...{
		// +usage=The key of the taint.
		key: string
		// +usage=Its value. Without one, any value is tolerated.
		value?: string
		// +usage=Its effect. Without one, every effect is tolerated.
		effect?: "NoSchedule" | "PreferNoSchedule" | "NoExecute"
	}]
	// +usage=The node labels, such as topology.kubernetes.io/zone, over whose values the pods are spread where possible.
	spreadBy?: [...string]
	// +usage=The PriorityClass of the pods.
	priorityClass?: string
}
_pod: context.output.spec.template.spec
patch: spec: template: spec: {
	if parameter.nodeSelector != _|_ {nodeSelector: parameter.nodeSelector}
	if parameter.priorityClass != _|_ {priorityClassName: parameter.priorityClass}
	if parameter.tolerations != _|_ {
		// +patchStrategy=replace
		tolerations: [
			for each in *_pod.tolerations | [] {each},
			for each in parameter.tolerations {
				each
				if each.value == _|_ {operator: "Exists"}
			},
		]
	}
	if parameter.spreadBy != _|_ {
		// +patchStrategy=replace
		topologySpreadConstraints: [
			for each in *_pod.topologySpreadConstraints | [] {each},
			for label in parameter.spreadBy {
				topologyKey:       label
				maxSkew:           1
				whenUnsatisfiable: "ScheduleAnyway"
				labelSelector: matchLabels: context.selector
			},
		]
	}
}
