import "vela/kube"

let Short = string & =~"^.{1,3}$"
_unit: *"s" | "ms"
shared: {region: string, zone?: string}
#Outer: {#Inner: {id: int}, field: bool}
#Alias: #Target
#Target: {shared, weight: *1 | int}
#Split: {a: int}
#Split: {a: >0}

apply: kube.#Apply & {$params: value: metadata: name: "\(context.name)-\(parameter.short)"}

parameter: {
	#Local: {key: string}
	short:     Short
	unit:      _unit
	local?:    #Local
	inner?:    #Outer.#Inner
	selected?: #Outer.field
	alias?:    #Alias
	split?:    #Split
}
parameter: later?: [...#Alias]
