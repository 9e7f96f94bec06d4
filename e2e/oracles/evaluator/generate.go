package evaluator

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
)

const (
	generatedFields = 4
	generatedDepth  = 4
)

// grammar lists the forms of each sort of expression. `$sort` stands for an expression of that sort. Only the forms
// before the empty one are used at the greatest depth, so that generation ends.
//
// Whether CUE notices a fault inside an operand, such as an item of a list whose length is taken, depends on its order
// of evaluation. Such operands are therefore of the sorts that cannot fail: sure, sureList and sureStruct.
var grammar = map[string][]string{
	"sure": {"0", "1", "2", "7", "-3", "",
		"($sure + $sure)", "($sure * 2)", "($sure - $sure)", "len($sureList)", "len($sureStruct)", "(*$sure | int)", "(*$sure | $sure)",
		"list.Sum($sureList)", "div($sure, 2)", "mod($sure, -3)"},
	"int": {"0", "1", "2", "7", "-3", "",
		"$sure", "($int + $int)", "($int - $int)", "div($int, $int)", "mod($int, $int)", "len($string)", "(*$int | int)", "(*$int | $int)",
		"$sureList[$index]", "[if $bool {$sure}, $sure][0]", "strings.Index($string, $string)", "math.Floor($number)", "#Open.a"},
	"index":   {"0", "0", "1"},
	"number":  {"1.5", "2.0", "1e2", "0.1", "3", "", "($number / $number)", "($number * $number)", "($number + $number)"},
	"intType": {"int", "number", ">0", "<=7", "!=1", "_", "uint8", "", "(*$sure | $intType)", "($intType & $intType)", "($sure | $sure)"},
	"string": {`"a"`, `"b"`, `""`, `"A-b c"`, `"é<"`, `"1"`, "",
		"($string + $string)", `"x\($int)"`, `"\($string)-\($bool)"`, `"\($number)"`, "(*$string | string)",
		"strings.ToUpper($string)", "strings.TrimPrefix($string, $string)", "strings.Replace($string, $string, $string, -1)",
		"strings.Join(strings.Split($string, $string), $string)", "strconv.FormatInt($int, 10)", "json.Marshal($sureList)",
		"base64.Encode(null, $string)", "json.Marshal($string)", "yaml.Marshal([$string, $int])", "json.Marshal($sureStruct)",
		"yaml.Marshal({x: $sureStruct, b: $string})", `strings.Join([for k, _ in $sureStruct {k}], ",")`},
	"bool": {"true", "false", "true", "",
		"($int < $int)", "($int == $int)", "($string != $string)", "($bool && $bool)", "($bool || $bool)", "!$bool", "(*$bool | bool)",
		"(#Closed.$label != _|_)", "(#Open[$string] == _|_)", "($int != _|_)", "(($sure & $intType) != _|_)", `($string =~ "^a")`,
		`(($string & =~"^[a-z]*$") != _|_)`, "list.Contains($sureList, $int)", "strings.HasPrefix($string, $string)"},
	"sureList": {"[]", "[1]", "[2, 1]", "[1, 2, ...]", "",
		"[$sure, $sure]", "[for x in $sureList {x + $sure}]", "[for i, x in $sureList if x > $sure {i}]", "[for x in $sureStruct {x}]",
		"list.Concat([$sureList, $sureList])", "(*$sureList | [...int])", "list.Sort($sureList, list.Ascending)"},
	"list": {"[]", "[1, 2, ...]", "",
		"$sureList", "[$int, $int]", "[$int, ...$intType]", "($list & [...$intType])", "[if $bool {$int}]", "($list & $list)"},
	"label":      {"a", "b", "c"},
	"sureStruct": {"{b: 1, a: 2}", "", "{c: $sure, a: $sure}", "{a: $sure, b?: $sure, _h: 1}", "({c: $sure} & {b: $sure})"},
	"struct": {"{}", "{a: 1}", "{a: 1, b: 2}", "{b: *2 | int}", "#Open", "#Closed", "",
		"{$decl}", "{$decl, $decl}", "{$decl, $decl, $decl}", "($struct & $struct)", "($struct & {$decl})",
		"close({$label: $int, $label?: $intType})", "(*$sureStruct | {$label: $sure})", "{a: $int, b: a + $int}",
		"({a: int, b: a * 2} & {a: $int})", "{let v = $int, a: v, c: v}"},
	"decl": {"a: 1", "b?: int", "c: *3 | int", "",
		"$label: $int", "$label?: $intType", "$label: $intType", "$label!: $intType", "[string]: $intType", `[=~"^[ab]"]: $intType`,
		"if $bool {$label: $int}", `for k, v in $sureStruct {"\(k)": v}`, "$struct", "($string): $int", "_hidden: $intType"},
	"any": {"null", "",
		"$int", "$string", "$bool", "$list", "$struct", "$number", "($int & $intType)", "{x: $any, y: [$any]}", "$intType",
		"($any & $any)", "($sure | *$string | $sureList)"},
}

const preamble = `import ("strings", "strconv", "list", "math", "encoding/json", "encoding/yaml", "encoding/base64")
_used: [strings.ToLower("A"), strconv.Quote(""), list.Sum([]), math.Abs(1), json.Marshal(1), yaml.Marshal(1), base64.Encode(null, "")]
#Open: {a: *1 | int, ...}
#Closed: {a: *1 | int, b?: int}
`

var placeholder = regexp.MustCompile(`\$[a-zA-Z]+`)

type generator struct {
	*rand.Rand
	// fields has the names of the earlier top-level fields by their sort, for references to them.
	fields map[string][]string
}

// Generate makes files of random expressions, which mostly have operands of the right types.
func Generate(seed uint64, count int) []Case {
	random := rand.New(rand.NewPCG(seed, 0))
	cases := make([]Case, count)
	for i := range cases {
		g := generator{random, map[string][]string{}}
		var body strings.Builder
		for j := range generatedFields {
			name := fmt.Sprintf("f%d", j)
			sort := g.pick([]string{"sure", "sureStruct", "int", "string", "bool", "list", "struct", "struct", "any"})
			fmt.Fprintf(&body, "%s: %s\n", name, g.expression(sort, 1+g.IntN(generatedDepth)))
			g.fields[sort] = append(g.fields[sort], name)
		}
		cases[i] = ByField(Case{Name: "\n" + body.String(), Source: preamble + body.String()})
	}
	return cases
}

func (g generator) pick(choices []string) string {
	return choices[g.IntN(len(choices))]
}

func (g generator) expression(sort string, depth int) string {
	if earlier := g.fields[sort]; len(earlier) > 0 && g.IntN(3) == 0 {
		return g.pick(earlier)
	}
	var forms []string
	for _, form := range grammar[sort] {
		if form != "" {
			forms = append(forms, form)
		} else if depth <= 0 {
			break
		}
	}
	return placeholder.ReplaceAllStringFunc(g.pick(forms), func(inner string) string {
		return g.expression(inner[1:], depth-1)
	})
}
