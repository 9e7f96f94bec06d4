parameter: {
	access: *"files" | "blocks"
	mounts: [...{
		name: string
		if access == "files" {
			path: string
		}
		if access == "blocks" {
			device: string
		}
	}]
}
