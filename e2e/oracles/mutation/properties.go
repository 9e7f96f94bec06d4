package mutation

import (
	"fmt"

	"oam-apiserver/e2e/internal/manifest"
)

// A property is a named value of a trait, a scope or a workload type, or a parameter.
type property struct {
	name string
	// inner puts the value deeper: in this field of the only item of a list.
	inner      string
	value      any
	required   bool
	outOfRange any
	// always is for a property that no declaration requires, but without which the application would not run.
	always bool
}

func (p property) isNumber() bool {
	_, is := p.value.(int)
	return is
}

// mistakes names the kinds for one sort of property.
type mistakes struct{ undeclared, missing, mistyped, outOfRange Kind }

var (
	inSettings       = mistakes{undeclaredSetting, missingSetting, mistypedSetting, ""}
	inParameters     = mistakes{undeclaredParameter, missingParameter, mistypedParameter, ""}
	inTraits         = mistakes{undeclaredProperty, missingProperty, mistypedProperty, outOfRangeProperty}
	inEmbeddedTraits = mistakes{undeclaredEmbedded, missingEmbedded, mistypedEmbedded, outOfRangeEmbedded}
	inScopes         = mistakes{undeclaredScopeItem, missingScopeItem, mistypedScopeItem, ""}
)

// A form is a way to write properties.
type form struct {
	field string
	// list is {name, value} entries in place of a map, and quoted has numbers in strings.
	list, quoted bool
}

func (g *generator) propertiesForm() form {
	return dialect(g, form{field: "properties"}, form{field: "properties", list: true},
		form{field: "parameterValues", list: true}, form{field: "parameterValues", list: true, quoted: true})
}

// properties writes the required ones and some of the others.
func (d draft) properties(parent string, f form, all []property, kinds mistakes) {
	path, count := parent+"."+f.field, 0
	for _, p := range all {
		if !p.required && !p.always && d.oneIn(3) {
			continue
		}
		entry := path + "." + p.name
		leaf := entry
		if f.list {
			entry = fmt.Sprintf("%s[%d]", path, count)
			leaf = entry + ".value"
			d.set(entry+".name", p.name)
		}
		count++
		if p.inner != "" {
			leaf += "[0]." + p.inner
		}
		value := d.value(leaf, p, f.quoted && p.inner == "", kinds)

		switch {
		case p.inner != "":
			d.offerMisspelling(kinds.undeclared, leaf[:len(leaf)-len(p.inner)-1], p.inner, value)
		case f.list:
			d.offerValue(kinds.undeclared, entry+".name", d.typo(p.name))
		default:
			d.offerMisspelling(kinds.undeclared, path, p.name, value)
		}
		if p.required {
			fields := []string{path + "." + p.name}
			if f.list {
				fields = append(fields, path)
			}
			d.offer(kinds.missing, fields, edit{entry, nil})
		}
	}
}

// value writes a property's value, sometimes through a variable, and returns what it wrote.
func (d draft) value(path string, p property, quoted bool, kinds mistakes) any {
	value := p.value
	if quoted {
		value = fmt.Sprint(value)
	}
	if p.isNumber() {
		d.offerValue(kinds.mistyped, path, "plenty")
	}
	if p.outOfRange != nil {
		d.offerValue(kinds.outOfRange, path, p.outOfRange)
	}
	if kinds != inSettings && (d.older || d.extended()) && d.oneIn(3) {
		name, entry := fmt.Sprintf("setting%d", d.variables), fmt.Sprintf("spec.variables[%d]", d.variables)
		d.variables++
		d.set(entry, object{"name": name, "value": dialect[any](d.generator, fmt.Sprint(value), p.value)})
		value = "[fromVariable(" + name + ")]"
		d.offerValue(undefinedVariable, path, "[fromVariable("+d.typo(name)+")]")
		d.offerValue(nearMissVariable, path, fmt.Sprintf(pick(d.generator,
			"[fromVaraible(%s)]", "[fromvariable(%s)]", "[fromVariables(%s)]", "[fromVariable(%s)", "[formVariable(%s)]"), name))
		if p.isNumber() {
			d.offer(mistypedVariable, []string{path}, edit{entry + ".value", "plenty"})
		}
	}
	d.set(path, value)
	return value
}

// ownTrait adds a Trait to the application, with its schema in one of the dialects.
func (g *generator) ownTrait() trait {
	const schema = `{"type": "object", "required": ["perSecond"], "properties": {
		"perSecond": {"type": "integer", "minimum": 1},
		"rules": {"type": "array", "items": {"$ref": "#/definitions/rule"}}},
		"definitions": {"rule": {"type": "object", "properties": {"weight": {"type": "integer", "maximum": 100}}}}}`
	d := g.add(manifest.New(manifest.Trait, "throttle", "type: example.com/v1.Throttle, version: v1, names: {kind: Throttle}"))
	path := dialect(g, "spec.properties", "spec.parameters.properties", "")
	if path == "" {
		d.set("spec.properties[0]", manifest.Fields("name: perSecond, type: int, required: true"))
		return trait{name: "throttle", properties: []property{{name: "perSecond", value: 50, required: true}}}
	}
	d.set(path, schema)
	d.offerValue(foreignSchema, path, `{"$ref": "throttle.json"}`)
	return trait{name: "throttle", properties: []property{
		{name: "perSecond", value: 50, required: true, outOfRange: 0},
		{name: "rules", inner: "weight", value: 20, outOfRange: 101},
	}}
}
