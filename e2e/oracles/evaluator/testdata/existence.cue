import "struct"

_values: {
	top:          _
	type:         string
	types:        string | int
	numbers:      1 | 2
	structs:      {a: 1} | {b: 2}
	defaults:     *1 | *2
	default:      *1 | int
	defaultType:  *string | int
	bound:        >1
	notNull:      !=null
	validator:    struct.MinFields(0)
	openList:     [...string]
	incomplete:   {a: string}
	optional?:    1
	nothing:      null
	computed:     "\(type)"
	[=~"^absent"]: 1
}

for name in ["top", "type", "types", "numbers", "structs", "defaults", "default", "defaultType", "bound", "notNull", "validator"] {
	first: (name): _values[name] != _|_
}
for name in ["openList", "incomplete", "optional", "nothing", "computed", "absent"] {
	second: (name): _values[name] != _|_
}
first: {}
second: {}
throughAlternatives: _values.structs.a != _|_
throughMissing:      _values.absent.a == _|_
pastTheEnd:          _values.openList[0] == _|_
conflict:            ("A" & =~"^[a-z]") == _|_
guarded: {
	if _values.optional != _|_ {a: _values.optional}
	if _values.default != _|_ {b: _values.default}
}
