parameter: {
	// +usage=A comment with "quotes", {braces} and a | bar
	text:      string
	whole:     int
	amount:    number
	flag:      bool
	ratio?:    float
	nothing?:  null
	anything?: _
	given:     _
	byte?:     uint8
	signed?:   int32
	natural?:  uint
	"a.b/c"?:  string @tag(ignored)
	if?:       bool
	_hidden:   string
}
