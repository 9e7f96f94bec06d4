parameter: {
	name: string
	size: int
}
if context.namespace == "shop" {
	parameter: size: *1 | int
}
