#Volume: {
	name: string
	type: *"scratch" | "claim" | "secret"
	if type == "claim" {
		claim: string
	}
	if type == "secret" {
		secret: string
		keys?: [...{key: string, mode: *256 | int}]
	}
	if type == "scratch" {
		medium: *"" | "memory"
	}
}
parameter: {
	main?: #Volume
	volumes?: [...#Volume]
	byName?: [string]: #Volume
	orName?: #Volume | string
}
