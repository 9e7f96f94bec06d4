import "strings"

#Guarded: {
	name: string
	if strings.HasPrefix(name, "a") {
		extra: int
	}
}
parameter: {
	items: [...string]
	count: int
	if len(items) > 1 {
		order: "up" | "down"
		count: *2 | int
	}
	if context.namespace == "elsewhere" {
		permit: string
	}
	guarded?: #Guarded
}
