_ports: [{port: 80, expose: true}, {port: 81, expose: false, name: "admin"}]
_env: {B: "2", A: "1", _skipped: "3", "x-y"?: "4"}

exposed: [for p in _ports if p.expose {p.port}]
named: [for i, p in _ports {
	if p.name != _|_ {name: p.name}
	if p.name == _|_ {name: "port-\(i)"}
}]
inWrittenOrder: [for k, v in _env {name: k, value: v}]
merged: [for k, _ in {z: 1} & {y: 2} & {x: 3} {k}]
computedLabels: {for p in _ports {"p\(p.port)": p.expose}}
nested: [for a in [1, 2] for b in [3, 4] let sum = a + b if sum != 5 {sum}]
firstThatHolds: [if false {1}, if true {2}, 3][0]
onOwnField: {size: *"small" | string, if size == "small" {cpu: 1}}
addsToItsSubject: {spec: a: 1, if spec.a == 1 {spec: b: 2}}
embedsScalar: {if true {"text"}}
embedsNothing: {if false {"text"}}
notABoolean: {if "yes" {a: 1}}
overNumber: [for x in 1 {x}]
labelAlias: {[Name=string]: name: Name, a: {}, b: {}}
fieldAlias: {X="a-b": 1, c: X}
valueAlias: V={a: 1, b: V.a}
