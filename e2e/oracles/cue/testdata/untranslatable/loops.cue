_zones: ["east", "west"]
#Closed: {
	id: int
	for zone in _zones {
		(zone): *1 | int
	}
}
parameter: {
	name: string
	for zone in _zones {
		"\(zone)-size"?: int
	}
	closed: #Closed & {id: *1 | int}
	given?: close({
		for zone in _zones if zone == "east" {
			size: int
		}
	})
	copies: [for zone in _zones {zone}]
}
