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
_ports: [if context.service != _|_ for each in context.ports {each.port}]
if len(_ports) == 0 {
	errs: ["the workload has no Service"]
}
if len(_ports) > 0 {
	let wanted = [if parameter.port != _|_ {parameter.port}, _ports[0]][0]
	if len([for each in _ports if each == wanted {each}]) == 0 {
		errs: ["the Service has no port \(wanted)"]
	}
	outputs: route: {
		apiVersion: "gateway.networking.k8s.io/v1"
		kind:       "HTTPRoute"
		spec: {
			parentRefs: [parameter.gateway]
			if parameter.hostnames != _|_ {hostnames: parameter.hostnames}
			rules: [{
				matches: [{path: {type: "PathPrefix", value: parameter.path}}]
				backendRefs: [{name: context.service.name, port: wanted}]
			}]
		}
	}
}
