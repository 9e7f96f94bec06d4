#Disk: {kind: "disk", gigabytes: int & >0}
#Memory: {kind: "memory", limit?: string}
parameter: {
	tagged?: #Disk | #Memory
	source?: close({text: string}) | close({from: {name: string, key: *"value" | string}})
	open?: {a: int} | {b: string}
	preferred?: *{mode: "fast", level: *1 | int} | {mode: "safe", copies: int}
	orScalar?: #Disk | string | null
	embedded?: {name: string, {port: int} | {socket: string}}
	joined?: {id: int} & ({kind: "a", x?: int} | {kind: "b", y: bool})
	many?: [...(#Disk | #Memory)]
	byName?: [string]: #Disk | #Memory
}
