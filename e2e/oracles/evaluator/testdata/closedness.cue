#Port: {port: int, name?: string, protocol: *"TCP" | "UDP"}
#Named: {name: string}
#Both: {#Named, size: int}
#Sibling: {base: {a: 1}, more: base & {b: 2}}
#Open: {a: 1, ...}
#Labels: [=~"^x"]: string

defaulted:      #Port & {port: 80}
undeclared:     #Port & {port: 80, host: "a"}
hidden:         #Port & {port: 80, _host: "a"}
inList:         [...#Port] & [{port: 1, other: 2}]
embedded:       {#Port, host: "a", port: 1}
afterEmbedding: {#Port, port: 1} & {host: "a"}
both:           #Both & {name: "a", size: 1}
twoDefinitions: #Port & #Named & {port: 1, name: "a"}
sibling:        #Sibling & {}
nested:         #Sibling & {base: c: 3}
selected:       #Sibling.base & {c: 3}
open:           #Open & {b: 2}
pattern:        #Labels & {xa: "b"}
notInPattern:   #Labels & {ya: "b"}
closedOnce:     close({a: {b: 1}}) & {a: c: 2}
closedAtTop:    close({a: {b: 1}}) & {c: 2}
required:       {a!: int}
requiredGiven:  {a!: int} & {a: 1}
guardedField:   #Port & {port: 1, if false {host: "a"}}
