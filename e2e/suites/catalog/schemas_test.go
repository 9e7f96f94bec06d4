package catalog

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

// generator makes valid draft-07 schemas and valid names, with a taste for what Go's parsers dislike.
type generator struct {
	*rand.Rand
}

const sharedDefinitions = 3

var (
	oddTexts = []string{
		"", " ", "plain", "true", "null", "~", "1e3", "<<", "a: b # c", "{{.}}", "%s %!", "\"'\\", "a\nb", "\t\x00\x1b[31m",
		"\x7f", "\u0085", "\u009f", "\u2028", "\ufeff", "\uffff", "é世😀", "a/b~c", "a.b", "$ref", "#/definitions/none",
		"properties", "items", "type", "metadata", "__proto__", "x-kubernetes-group-version-kind",
		strings.Repeat("<", 128), strings.Repeat("<", 200), strings.Repeat("k", 1100),
	}
	oddNumbers = []json.Number{
		"0", "-0.0", "1", "-1", "0.1", "1e-7", "5e-324", "1e21", "1.7e308", "2147483648", "9007199254740993",
		"9223372036854775808", "18446744073709551615", "-1e30",
	}
	oddCounts   = []json.Number{"0", "1", "2.0", "2147483648", "9223372036854775807", "18446744073709551615"}
	typeNames   = []string{"object", "array", "string", "integer", "number", "boolean", "null"}
	oddPatterns = []string{"^a+$", `\p{Greek}`, `\u00e9`, "(?<name>x)", "a{1,1001}", "\x7f", ""}
	oddFormats  = []string{"date-time", "int32", "int-or-string", "byte", "duration", "\x7f", "unknown"}
	extensions  = []string{
		"x-kubernetes-group-version-kind", "x-kubernetes-list-type", "x-kubernetes-list-map-keys", "x-kubernetes-map-type",
		"x-kubernetes-unions", "x-kubernetes-validations", "x-kubernetes-patch-strategy", "x-kubernetes-int-or-string",
		"x-kubernetes-embedded-resource", "x-kubernetes-preserve-unknown-fields", "nullable", "discriminator", "externalDocs",
	}
)

func pick[T any](g generator, choices []T) T {
	return choices[g.IntN(len(choices))]
}

// some returns one to three of the choices, none of them twice.
func some[T any](g generator, choices []T) (picked []T) {
	for _, index := range g.Perm(len(choices))[:1+g.IntN(3)] {
		picked = append(picked, choices[index])
	}
	return picked
}

func (g generator) name() string {
	words := []string{"a", "A", "1", "list", "use", "definition", "status", "namespaces", strings.Repeat("x", 55)}
	name := pick(g, words)
	for range g.IntN(4) {
		name += pick(g, []string{"", "-", "--", "_", "."}) + pick(g, words)
	}
	return name
}

// value avoids the keys $ref and $id, which some validators follow even inside data.
func (g generator) value() any {
	switch g.IntN(7) {
	case 0:
		return pick(g, []any{nil, true, false, object{}, []any{}})
	case 1:
		return []any{g.value()}
	case 2:
		return object{"k" + pick(g, oddTexts): g.value()}
	case 3, 4:
		return pick(g, oddNumbers)
	}
	return pick(g, oddTexts)
}

func (g generator) document() object {
	definitions := object{}
	for index := range sharedDefinitions {
		definitions[fmt.Sprint("d", index)] = g.schema(2, false)
	}
	return object{"definitions": definitions, "properties": g.fields(3), "allOf": []any{g.schema(3, false)}}
}

func (g generator) fields(depth int) object {
	fields := object{}
	for _, name := range some(g, oddTexts) {
		fields[name] = g.schema(depth, true)
	}
	fields[fmt.Sprint("field", g.IntN(3))] = g.schema(depth, true)
	return fields
}

// schema refers to others only inside a field or an item, because a cycle anywhere else has no meaning.
func (g generator) schema(depth int, isNested bool) any {
	if g.IntN(10) == 0 {
		return g.IntN(3) > 0
	}
	if isNested && g.IntN(8) == 0 {
		return object{"$ref": pick(g, []string{"#", fmt.Sprint("#/definitions/d", g.IntN(sharedDefinitions))})}
	}
	schema := object{}
	if g.IntN(3) > 0 {
		schema["type"] = pick(g, []any{pick(g, typeNames), pick(g, typeNames), some(g, typeNames)})
	}
	for range g.IntN(4) {
		g.addScalarKeyword(schema)
	}
	for range min(depth, g.IntN(3)) {
		several := func(isNested bool) []any { return []any{g.schema(depth-1, isNested), g.schema(depth-1, isNested)} }
		switch g.IntN(8) {
		case 0, 1:
			schema["properties"] = g.fields(depth - 1)
		case 2:
			schema[pick(g, []string{"items", "additionalItems", "contains"})] = g.schema(depth-1, true)
		case 3:
			schema["items"] = several(true)
		case 4:
			schema["additionalProperties"] = g.schema(depth-1, true)
		case 5:
			schema["patternProperties"] = object{"^x": g.schema(depth-1, true)}
		case 6:
			schema[pick(g, []string{"allOf", "anyOf", "oneOf"})] = several(isNested)
		case 7:
			schema["if"] = true
			schema[pick(g, []string{"then", "else", "not"})] = g.schema(depth-1, isNested)
		}
	}
	return schema
}

func (g generator) addScalarKeyword(schema object) {
	switch g.IntN(9) {
	case 0:
		schema[pick(g, []string{"description", "title"})] = pick(g, oddTexts)
	case 1:
		schema[pick(g, []string{"default", "default", "const"})] = g.value()
	case 2:
		schema["enum"] = pick(g, []any{some(g, oddTexts), []any{g.value()}})
	case 3:
		schema[pick(g, []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})] = pick(g, oddNumbers)
	case 4:
		schema[pick(g, []string{"minLength", "maxLength", "minItems", "maxItems", "maxProperties"})] = pick(g, oddCounts)
	case 5:
		schema["pattern"] = pick(g, oddPatterns)
	case 6:
		schema["format"] = pick(g, oddFormats)
	case 7:
		schema["required"] = some(g, oddTexts)
	case 8:
		schema[pick(g, extensions)] = pick(g, []any{g.value(), true, "map"})
	}
}

// everyOddity holds each odd text and number in each place, so that none is left to chance.
func everyOddity() object {
	fields := object{"open": object{"type": "object", "additionalProperties": true}, "bare": object{"type": "array"}}
	for _, text := range oddTexts {
		fields[text] = object{"type": "string"}
	}
	for index, text := range oddTexts {
		fields[fmt.Sprint("text", index)] = object{"type": "string", "description": text, "default": text, "enum": []string{text}}
	}
	for index, number := range oddNumbers {
		fields[fmt.Sprint("number", index)] = object{"type": "number", "minimum": number, "default": number, "enum": []any{number}}
	}
	for index, count := range oddCounts {
		fields[fmt.Sprint("count", index)] = object{"type": "string", "maxLength": count}
	}
	// In a field of its own, since OpenAPI v2 shows nothing of an object that has unnamed fields.
	named := object{}
	for name, field := range fields {
		if strings.ContainsAny(name, "0123456789") || name == "open" || name == "bare" || len(name) == 128 {
			named[name] = field
		}
	}
	return object{"properties": object{"all": object{"properties": fields, "required": oddTexts}, "named": object{"properties": named}}}
}

// doubling is small, and has 2^30 fields when its references are inlined.
func doubling() object {
	definitions := object{"d30": object{"type": "string"}}
	for index := range 30 {
		next := object{"$ref": fmt.Sprint("#/definitions/d", index+1)}
		definitions[fmt.Sprint("d", index)] = object{"properties": object{"left": next, "right": next}}
	}
	return object{"definitions": definitions, "$ref": "#/definitions/d0"}
}
