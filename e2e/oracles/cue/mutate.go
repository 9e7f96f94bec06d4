package cue

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// unchanged names the cases that come straight from the generator.
const unchanged = "none"

// A mutation returns another value for a spot, if it applies there. The result need not be a mistake.
type mutation struct {
	name  string
	apply func(*generator, spot) (any, bool)
}

var mutations = []mutation{
	{"another type", func(g *generator, at spot) (any, bool) {
		value := pick(g, plainValues)
		return value, value != nil && !isSameType(value, at.value)
	}},
	{"null", func(*generator, spot) (any, bool) { return nil, true }},
	{"field or item left out", func(*generator, spot) (any, bool) { return removal{}, true }},
	{"outside an enum or pattern", nearMiss[string]},
	{"out of bounds", func(g *generator, at spot) (any, bool) {
		return pick(g, []func(*generator, spot) (any, bool){nearMiss[int], nearMiss[float64]})(g, at)
	}},
	{"float for int", func(g *generator, at spot) (any, bool) {
		number, isInt := at.value.(int)
		return json.Number(fmt.Sprint(number, pick(g, []string{".0", ".5"}))), isInt
	}},
	{"undeclared field", func(g *generator, at spot) (any, bool) {
		return merged(at.value, object{"undeclared": pick(g, plainValues)})
	}},
	{"fields of another arm or guard", func(g *generator, at spot) (any, bool) { return merged(at.value, g.again(at)) }},
	{"arm or guard flipped", func(g *generator, at spot) (any, bool) { return g.again(at), true }},
	{"item repeated", func(g *generator, at spot) (any, bool) {
		if items, _ := at.value.([]any); len(items) > 0 {
			return append(slices.Clip(items), pick(g, items)), true
		}
		return nil, false
	}},
}

// mutate applies a mutation at a random spot, of any depth, that it changes.
func (g *generator) mutate(properties object, m mutation) (object, bool) {
	all := spots(properties)
	keys := slices.Sorted(maps.Keys(all))
	for _, i := range g.Perm(len(keys)) {
		at := all[keys[i]]
		if value, applies := m.apply(g, at); applies && !reflect.DeepEqual(value, at.value) {
			if mutant, isObject := with(properties, at.path, value).(object); isObject {
				return mutant, true
			}
		}
	}
	return nil, false
}

// again generates a spot anew, heedless of the fields around it.
func (g *generator) again(at spot) any {
	scratch := *g
	scratch.declared = maps.Clone(g.declared)
	return scratch.value(g.declared[key(at.path)], at.path, nil)
}

// nearMiss keeps a scalar's type, and breaks one of its other constraints.
func nearMiss[T any](g *generator, at spot) (any, bool) {
	if _, isT := at.value.(T); !isT {
		return nil, false
	}
	terms := g.terms(0, g.declared[key(at.path)]...)
	misses := slices.DeleteFunc(slices.Clone(g.pool(terms).unfitting), func(value any) bool { return !isSameType(value, at.value) })
	if len(misses) == 0 {
		return nil, false
	}
	return pick(g, misses), true
}

func merged(original, extra any) (any, bool) {
	kept, isObject := original.(object)
	added, _ := extra.(object)
	fields := object{}
	maps.Copy(fields, added)
	maps.Copy(fields, kept)
	return fields, isObject
}

func isSameType(a, b any) bool {
	return reflect.TypeOf(a) == reflect.TypeOf(b)
}
