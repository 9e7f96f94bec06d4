parameter: {
	kind: *"none" | "disk" | "bucket"
	if kind == "disk" {
		device: string
		size:   *10 | int
	}
	if kind == "bucket" {
		url: =~"^s3://"
		size?: string
	}
	if kind != "none" {
		readOnly?: bool
	}
	secure: *false | bool
	if secure {
		certificate: string
	}
	if !secure {
		reason?: string
	}
	copies: int
	if copies > 1 {
		spread: "zone" | "node"
	}
}
