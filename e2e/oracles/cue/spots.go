package cue

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A spot is a value somewhere in the properties.
type spot struct {
	path  []string
	value any
}

// removal, as a new value, takes the field or item out.
type removal struct{}

func key(path []string) string {
	return strconv.Itoa(len(path)) + strings.Join(path, "\x00")
}

func child(path []string, name string) []string {
	return append(slices.Clip(path), name)
}

// spots returns every spot by its key, the properties themselves included.
func spots(properties object) map[string]spot {
	found := map[string]spot{}
	var visit func(path []string, value any)
	visit = func(path []string, value any) {
		found[key(path)] = spot{path, value}
		switch value := value.(type) {
		case object:
			for name, field := range value {
				visit(child(path, name), field)
			}
		case []any:
			for i, item := range value {
				visit(child(path, strconv.Itoa(i)), item)
			}
		}
	}
	visit(nil, properties)
	return found
}

func has(properties object, path []string) bool {
	_, isPresent := spots(properties)[key(path)]
	return isPresent
}

// with returns a copy of parent that has another value at path.
func with(parent any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	isRemoval := func(value any) bool { _, is := value.(removal); return is }
	if items, isList := parent.([]any); isList {
		i, _ := strconv.Atoi(path[0])
		items = slices.Clone(items)
		items[i] = with(items[i], path[1:], value)
		return slices.DeleteFunc(items, isRemoval)
	}
	fields := maps.Clone(parent.(object))
	if fields[path[0]] = with(fields[path[0]], path[1:], value); isRemoval(fields[path[0]]) {
		delete(fields, path[0])
	}
	return fields
}
