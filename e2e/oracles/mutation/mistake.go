// Package mutation generates valid applications, puts one mistake at a time into
// them, and counts the mistakes that a server catches.
package mutation

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"oam-apiserver/e2e/internal/manifest"
)

type object = manifest.Object

// Kind is a kind of mistake.
type Kind string

// Kinds lists them all, in the order of the report.
var Kinds []Kind

func kind(name string) Kind {
	Kinds = append(Kinds, Kind(name))
	return Kind(name)
}

var (
	unknownWorkloadType = kind("workload type not installed")
	unknownTrait        = kind("trait not installed")
	unknownScopeType    = kind("scope type not installed")
	missingComponent    = kind("component missing")
	missingScope        = kind("scope instance missing")
	undefinedKind       = kind("embedded kind without a definition")

	undeclaredSetting = kind("workload setting undeclared")
	missingSetting    = kind("workload setting missing")
	mistypedSetting   = kind("workload setting of the wrong type")

	undeclaredParameter = kind("parameter undeclared")
	missingParameter    = kind("parameter missing")
	mistypedParameter   = kind("parameter of the wrong type")
	unsettablePath      = kind("field path cannot be set")
	misspeltPath        = kind("field path misspelt")

	undefinedVariable = kind("variable undefined")
	nearMissVariable  = kind("fromVariable misspelt")
	mistypedVariable  = kind("variable of the wrong type")

	undeclaredProperty = kind("trait property undeclared")
	missingProperty    = kind("trait property missing")
	mistypedProperty   = kind("trait property of the wrong type")
	outOfRangeProperty = kind("trait property out of range")
	foreignSchema      = kind("trait schema refers to a file")

	breachOfAppliesTo   = kind("appliesTo breached")
	breachOfWorkloads   = kind("appliesToWorkloads breached")
	conflictingTraits   = kind("conflictsWith breached")
	undeclaredScopeItem = kind("scope parameter undeclared")
	missingScopeItem    = kind("scope parameter missing")
	mistypedScopeItem   = kind("scope parameter of the wrong type")
	overlappingScopes   = kind("allowComponentOverlap breached")

	duplicateInstance = kind("instance name repeated")
	unknownDependency = kind("dependency unknown")
	dependencyCycle   = kind("dependencies in a cycle")
	unknownDataOutput = kind("data input without an output")
	dataCycle         = kind("data inputs in a cycle")

	misspeltBuiltIn     = kind("embedded built-in kind: field misspelt")
	mistypedBuiltIn     = kind("embedded built-in kind: wrong type")
	incompleteBuiltIn   = kind("embedded built-in kind: field missing")
	misspeltCustom      = kind("embedded CRD kind: field misspelt")
	mistypedCustom      = kind("embedded CRD kind: wrong type")
	outOfRangeCustom    = kind("embedded CRD kind: value not allowed")
	undeclaredEmbedded  = kind("embedded trait: field misspelt")
	missingEmbedded     = kind("embedded trait: field missing")
	mistypedEmbedded    = kind("embedded trait: wrong type")
	outOfRangeEmbedded  = kind("embedded trait: out of range")
	misspeltMetadata    = kind("embedded object: metadata misspelt")
	embeddedWithoutKind = kind("embedded object: no kind")
)

// OnlyWarns says whether only a strict namespace refuses this mistake.
func (k Kind) OnlyWarns() bool {
	return k == missingComponent || k == missingScope || k == undefinedKind
}

// Mistake is a change to one object of an application.
type Mistake struct {
	Kind Kind
	// Object is the name of that object.
	Object string
	// Fields are the places at which a refusal may point. Most mistakes have one.
	Fields []string

	edits []edit
}

// An edit sets the value at a path, or with nil removes it. The index just past a list's end appends.
type edit struct {
	path  string
	value any
}

// In returns a copy of the object, with the mistake made.
func (m Mistake) In(valid object) object {
	var mutant any
	content, err := json.Marshal(valid)
	if err == nil {
		err = json.Unmarshal(content, &mutant)
	}
	if err != nil {
		panic(err)
	}
	for _, e := range m.edits {
		mutant = set(mutant, steps(e.path), e.value)
	}
	return mutant.(object)
}

func steps(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(".[]", r) })
}

func set(parent any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	removes := len(path) == 1 && value == nil
	if index, err := strconv.Atoi(path[0]); err == nil {
		list, _ := parent.([]any)
		if removes {
			return slices.Delete(list, index, index+1)
		}
		if index == len(list) {
			list = append(list, nil)
		}
		list[index] = set(list[index], path[1:], value)
		return list
	}
	fields, _ := parent.(object)
	if fields == nil {
		fields = object{}
	}
	if removes {
		delete(fields, path[0])
	} else {
		fields[path[0]] = set(fields[path[0]], path[1:], value)
	}
	return fields
}
