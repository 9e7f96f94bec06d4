package differential

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/controlplane"
)

//go:embed testdata/kinds.yaml
var kindsFile []byte

// A kind has templates from which its objects are drawn. The file explains their notation.
type kind struct {
	Kind, Version, Plural string
	Spec, Status          any
	// Group is the one in which oam-apiserver serves the kind.
	Group string
	// NamePrefix starts the name of each object.
	NamePrefix string
	// archives has the one that each ServicePackage describes, by the object's name. Other kinds have none.
	archives map[string]archive
	// Inline kinds have no spec: its fields stand beside the metadata.
	Inline, ClusterScoped bool
	// turn is held by a sequence of a cluster-scoped kind, which has no namespace to itself.
	turn sync.Mutex
	// Smallest is a valid spec.
	Smallest object
	// AddedRules is merged into the CRD's schema.
	AddedRules object
	// Paths are JSON pointers for JSON patches, each with a template for its value.
	Paths object
}

func loadKinds() ([]*kind, error) {
	var file struct {
		Kinds []*kind
	}
	err := yaml.Unmarshal(kindsFile, &file)
	for _, k := range file.Kinds {
		k.Group = cmp.Or(k.Group, controlplane.Group)
	}
	return file.Kinds, err
}

func (k *kind) named(short string) string {
	return k.NamePrefix + short
}

// specOf gives the template for the named object's spec, in which $archive stands for a field of its archive.
func (k *kind) specOf(name string) any {
	described, found := k.archives[name]
	if !found {
		return k.Spec
	}
	template := object{}
	for key, value := range k.Spec.(object) {
		if template[key] = value; value == "$archive" {
			template[key] = described.spec[strings.TrimRight(key, "~=")]
		}
	}
	return template
}

// smallest is a valid object.
func (k *kind) smallest(name string) any {
	if described, found := k.archives[name]; found {
		return merged(k.object(name), k.content(described.spec))
	}
	return merged(k.object(name), k.content(k.Smallest))
}

func (k *kind) object(name string) object {
	return object{"apiVersion": "$GROUP/" + k.Version, "kind": k.Kind, "metadata": object{"name": name}}
}

// content is the part of an object that holds a spec.
func (k *kind) content(spec any) object {
	if fields, isObject := spec.(object); k.Inline && isObject {
		return fields
	}
	return object{"spec": spec}
}

const markerName = "marker"

// marker creates an object that every generated watch selects.
func (k *kind) marker() step {
	body := merged(k.smallest(k.named(markerName)), object{"metadata": object{"labels": object{"tier": "web"}}})
	return step{method: http.MethodPost, contentType: jsonType, body: encode(body)}
}

type dice struct {
	*rand.Rand
}

func (d dice) percent(chance int) bool {
	return d.IntN(100) < chance
}

func pick[T any](d dice, choices ...T) T {
	return choices[d.IntN(len(choices))]
}

// draw makes a value from a template. faults is the chance, in percent, of a mistake at each field.
func (d dice) draw(template any, faults int) any {
	switch template := template.(type) {
	case string:
		if template == "$json" {
			return d.freeForm(2)
		}
		if template == "$map" {
			return d.freeFormMap(2)
		}
	case []any:
		items := []any{}
		for index, item := range template {
			if index == 0 || d.percent(50) {
				items = append(items, d.draw(item, faults))
			}
		}
		return items
	case object:
		if bad := listAt(template, "$bad"); bad != nil && d.percent(2*faults) {
			return pick(d, bad...)
		}
		if choices := listAt(template, "$any"); choices != nil {
			return d.draw(pick(d, choices...), faults)
		}
		return d.drawFields(template, faults)
	}
	return template
}

func (d dice) drawFields(template object, faults int) object {
	fields := object{}
	for _, key := range sortedKeys(template) {
		name := strings.TrimRight(key, "~=")
		switch {
		case strings.Contains(key, "~") && d.percent(50):
		case strings.Contains(key, "="):
			fields[name] = d.draw(template[key], 0)
		case !d.percent(faults):
			fields[name] = d.draw(template[key], faults)
		case d.percent(30):
			fields[name] = nil
		case d.percent(40):
			fields[name] = d.ofAnotherType(d.draw(template[key], 0))
		}
	}
	if d.percent(faults) {
		fields[pick(d, "stray", "Typo")] = d.freeForm(1)
	}
	return fields
}

func (d dice) ofAnotherType(value any) any {
	switch value.(type) {
	case string:
		return pick[any](d, 7, true, object{}, []any{})
	case object:
		return pick[any](d, 7, "text", []any{})
	case []any:
		return pick[any](d, false, "text", object{})
	}
	return pick[any](d, "text", 0.5, object{})
}

// freeForm draws from few keys, so that writers meet, and changes a key's type often.
func (d dice) freeForm(depth int) any {
	switch roll := d.IntN(100); {
	case depth > 0 && roll < 45:
		return d.freeFormMap(depth - 1)
	case depth > 0 && roll < 55:
		return []any{d.freeForm(depth - 1), d.freeForm(0)}[:1+d.IntN(2)]
	case roll < 85:
		return pick[any](d, "x", "z", 1, 2, true)
	}
	return pick[any](d, nil, nil, object{}, []any{}, "", 1.5, json.Number("9007199254740993"), "é<&>\n", "on", "010")
}

func (d dice) freeFormMap(depth int) object {
	fields := object{}
	for _, name := range []string{"p", "q", "r.s"} {
		if d.percent(50) {
			fields[name] = d.freeForm(depth)
		}
	}
	return fields
}
