_known: {a: 1}
_number: int
_text:   string

default:                *1 | int
defaultOverridden:      (*1 | int) & 2
twoDefaults:            (*1 | int) & (*2 | int)
sameDefault:            (*1 | int) & (*1 | 2)
defaultRuledOut:        (*1 | 2 | 3) & >1 & <3
nestedDefault:          (*1 | 2) | 3
nestedUnderDefault:     *(*1 | 2) | 3
fallback:               *_known.b | "none"
fallbackOfType:         *"\(_text)" | "none"
missingInField:         *{b: _known.c} | {a: 1}
missingInHiddenField:   {_h: _known.c, b: 1} | {a: 1}
missingInItem:          *[_known.c] | [1]
missingFurtherDown:     *{x: y: _known.c} | {a: 1}
typeInField:            *{b: string} | {a: 1}
sumOfType:              *{b: 1 + _number} | {a: 1}
conditionWithoutResult: *{if _known.c {b: 1}} | {a: 1}
byTag:                  ({type: "a", size: *1 | int} | {type: "b", name: *"x" | string}) & {type: "b"}
byClosedness:           (close({a: int}) | close({b: int})) & {b: 1}
openArms:               ({a: int} | {b: int}) & {b: 1}
defaultArm:             (*{a: *1 | int} | {b: int}) & {c: 1}
listOrText:             ([...string] | string) & ["a"]
nullable:               (*null | {a: *1 | int}) & {}
inListItems:            [...{kind: *"a" | "b", if kind == "b" {size: *1 | int}}] & [{}, {kind: "b"}]
ofList:                 or([1, 2]) & 2
allOf:                  and([>1, <3, 2])
