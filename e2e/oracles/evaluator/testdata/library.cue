import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/yaml"
	"list"
	"math"
	"path"
	"regexp"
	"strconv"
	"strings"
	"struct"
)

_document: {
	name:  "web"
	count: 2
	texts: ["", "true", "1", "1.5", "null", "a: b", "- a", " a", "é", "#a", "a #b", "2001-01-01", "yes", "0x1", "~", "a\"b", "<&>", "*", "1e3", "12:30"]
	lines: {kept: "a\nb\n", cut: "a\nb", indented: " a\nb", twice: "a\n\n", tab: "a\tb"}
	nested: [{a: 1, b: [1, [2, 3], {}]}, [], null, 1.50]
	"odd key": {"1": true, "a:b": 'bytes'}
	long:      strings.Repeat("word ", 30) + "end"
}

casing: [strings.ToUpper("aé"), strings.ToLower("AÉ"), strings.ToTitle("one two"), strings.ToCamel("One Two")]
splitting: [strings.Split("a,b", ","), strings.Split("ab", ""), strings.Split("", ","), strings.SplitN("a,b,c", ",", 2), strings.Fields(" a  b ")]
trimming: [strings.TrimSpace(" a\n"), strings.Trim("-a-", "-"), strings.TrimLeft("-a-", "-"), strings.TrimSuffix("a.b", ".b"), strings.TrimPrefix("a", "b")]
searching: [strings.Index("éa", "a"), strings.LastIndex("aba", "a"), strings.Count("aaa", "aa"), strings.Count("ab", ""), strings.ContainsAny("ab", "cb")]
replacing: [strings.Replace("aaa", "a", "b", 2), strings.Replace("ab", "", "-", -1), strings.SliceRunes("éab", 1, 2), strings.Join(["a", "b"], "-")]
tooShort: "ab" & strings.MinRunes(3)
shortEnough: "éé" & strings.MaxRunes(2)
parsed: [strconv.Atoi("-12"), strconv.ParseInt("ff", 16, 64), strconv.ParseBool("T"), strconv.ParseFloat("1.5", 64)]
notANumber: strconv.Atoi("1x")
formatted: [strconv.FormatInt(255, 16), strconv.FormatBool(true), strconv.FormatFloat(1.25, 102, 1, 64), strconv.Quote("a\"\né")]
lists: [list.Concat([[1], [], [2]]), list.FlattenN([1, [2, [3]]], 1), list.Take([1, 2], 5), list.Drop([1, 2], 1), list.Range(0, 5, 2), list.Repeat([1], 2)]
sums: [list.Sum([1, 2.5]), list.Max([1, 3]), list.Min([1, 3]), list.Avg([1, 2]), list.Product([2, 3])]
sorted: [list.SortStrings(["b", "a"]), list.Sort([{n: 2}, {n: 1}], {x: _, y: _, less: x.n < y.n}), list.Sort([1, 2], list.Descending)]
repeatedItems: [1, 1] & list.UniqueItems()
tooManyFields: {a: 1, b: 2} & struct.MaxFields(1)
rounding: [math.Floor(-1.5), math.Ceil(1.2), math.Round(2.5), math.Trunc(-1.7), math.Abs(-2), math.Pow(2, 10), math.MultipleOf(9, 3)]
matching: [regexp.Find("a+", "baab"), regexp.FindAll("a.", "abac", -1), regexp.FindSubmatch("(a)(x)?", "a"), regexp.FindNamedSubmatch("(?P<n>b)", "ab")]
noMatch: regexp.Find("x", "a")
substituted: [regexp.ReplaceAll("(a)(b)", "abab", "${2}$1"), regexp.ReplaceAll("x*", "ab", "-"), regexp.QuoteMeta("a.b")]
paths: [path.Dir("/a/b"), path.Base("a/b/"), path.Ext("a.tar.gz"), path.Clean("a/../../b"), path.Join(["a", "", "/b"]), path.Split("a/b"), path.IsAbs("/a")]
encoded: [base64.Encode(null, "é?"), "\(base64.Decode(null, "YWI="))", hex.Encode("ab"), "\(hex.Decode("6162"))"]
notBase64: base64.Decode(null, "!")
digests: [for sum in [md5.Sum("a"), sha1.Sum("a"), sha256.Sum256("a"), sha512.Sum512("a"), hmac.Sign(hmac.SHA256, "k", "a")] {hex.Encode(sum)}]
asJSON:       json.Marshal(_document)
indentedJSON: json.Indent(asJSON, "", "  ")
fromJSON:     json.Unmarshal(asJSON)
orderInJSON: [json.Marshal({b: 1} & {a: 1}), json.Marshal({b: 1, {a: 1}}), json.Marshal({c: 1, if true {b: 1}, a: 1}), json.Marshal(json.Unmarshal(#"{"b":1,"a":2}"#))]
incompleteJSON: json.Marshal({a: int})
notJSON:        json.Unmarshal("{")
asYAML:         yaml.Marshal(_document)
asYAMLStream:   yaml.MarshalStream([{a: 1}, "b"])
fromYAML: yaml.Unmarshal("""
	base: &base {a: 1}
	again: {same: *base, b: yes}
	scalars: [~, 0o17, 017, 0x1f, 1_000, 1e3, .5, "1", 2001-01-01, True, 1.0]
	text: |
	  a
	  b
	folded: >-
	  a
	  b
	""")
notYAML:     yaml.Unmarshal("a: [")
emptyStream: yaml.UnmarshalStream("")
unknownMember: list.max([1])
