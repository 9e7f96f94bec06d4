parameter: {
	labels?: [string]: string
	nullable?: [string]: string | null
	nested?: [string]: [string]: [...int]
	records?: [string]: {size: int, unit: *"Mi" | "Gi"}
	aliased?: [Name=string]: bool
	prefixed?: [=~"^x-"]: int
	onlyPrefixed?: close({[=~"^x-[a-z]+$"]: int})
	beside?: {[string]: string, name: =~"^[a-z]+$"}
	two?: {[=~"^a"]: int, [=~"b$"]: >0}
	anything?: [string]: _
}
