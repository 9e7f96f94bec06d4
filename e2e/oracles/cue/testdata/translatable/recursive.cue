#Node: {
	value: int
	children?: [...#Node]
	next?: #Node
}
parameter: {
	name: string
	tree: #Node
}
