parameter: {
	// +usage=The Gateway that takes the requests.
	gateway: {
		// +usage=Its name.
		name: string
		// +usage=Its namespace. The default is the configuration's.
		namespace?: string
		// +usage=The one of its listeners to use. The default is all.
		sectionName?: string
	}
	// +usage=The hosts that clients ask for. The default is every host of the Gateway.
	hostnames?: [...string]
	// +usage=Only requests whose path starts with this are sent.
	path: *"/" | =~"^/"
	// +usage=The port of the Service that gets the requests. The default is its first.
	port?: int & >=1 & <=65535
}
_ports: [
	for each in context.ports if parameter.port == _|_ {each},
	for each in context.ports if parameter.port != _|_ if each.port == parameter.port {each},
]
if len(context.ports) == 0 {
	errs: ["the workload has no ports"]
}
if len(context.ports) > 0 && len(_ports) == 0 {
	errs: ["the workload has no port \(parameter.port)"]
}
if len(_ports) > 0 {
	let backendName = [if context.service != _|_ {context.service.name}, "\(context.name)-route"][0]
	outputs: route: {
		apiVersion: "gateway.networking.k8s.io/v1"
		kind:       "HTTPRoute"
		spec: {
			parentRefs: [parameter.gateway]
			if parameter.hostnames != _|_ {hostnames: parameter.hostnames}
			rules: [{
				matches: [{path: {type: "PathPrefix", value: parameter.path}}]
				backendRefs: [{name: backendName, port: _ports[0].port}]
			}]
		}
	}
	if context.service == _|_ {
		outputs: backend: {
			apiVersion: "v1"
			kind:       "Service"
			metadata: name: backendName
			spec: {selector: context.selector, ports: context.ports}
		}
	}

	// The Gateway's pods are in no Network scope, so the scope's policy would keep their requests out.
	if context.networkLabel != _|_ {
		outputs: policy: {
			apiVersion: "networking.k8s.io/v1"
			kind:       "NetworkPolicy"
			spec: {
				podSelector: matchLabels: {context.selector, (context.networkLabel): "true"}
				policyTypes: ["Ingress"]
				ingress: [{ports: [{protocol: "TCP", port: *_ports[0].targetPort | _ports[0].port}]}]
			}
		}
	}
}
