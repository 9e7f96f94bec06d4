#Closed: {name: string, inner?: {size?: int}, items?: [...{id?: int}]}
#Open: {name: string, ...}
#Map: {[string]: int}
plain: {size?: int}
parameter: {
	closed?: #Closed
	open?:   #Open
	map?:    #Map
	shallow?: close({name?: string, inner?: {size?: int}})
	extended?: {#Closed, more?: bool}
	reopened?: {#Closed, ...}
	narrowed?: #Closed & {name: "a" | "b"}
	widened?: #Open & {more: int}
	regular?: plain
	nothing?: close({})
	free?: {}
}
