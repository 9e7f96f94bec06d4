output: {
	if parameter.host != _|_ {
		host: parameter.host
	}
	if parameter["tls"] != _|_ {
		secret: parameter.tls.secret
	}
	ports: [for entry in parameter.ports {
		number: entry.number
		if entry.name != _|_ {
			name: entry.name
		}
	}]
}
parameter: {
	name: string
	host: string
	tls: secret: string
	ports: [...{number: int, name: string}]
}
