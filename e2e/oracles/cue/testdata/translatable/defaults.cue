parameter: {
	first:     *1 | int
	last:      string | *"x"
	otherType: *"auto" | int
	outside:   *0 | int & >=10
	nullable: *null | [...string]
	list: *["a", "b"] | [...int]
	struct: *{size: 1} | {name: string}
	nested:    (*"a" | "b") | "c"
	ambiguous: *"a" | *"b" | "c"
	repeated:  "same" | "same"
	agreed:    (*1 | int) & (*1 | >0)
	disputed:  (*1 | int) & (*2 | int)
	excluded:  (*1 | int) & >5
	narrowed:  ("a" | "b") & ("b" | "c")
	place:     *context.namespace | string
	optional?: *true | bool
}
