package differential

import "strings"

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

func (d dice) some(choices ...any) []any {
	chosen := []any{}
	for _, index := range d.Perm(len(choices)) {
		if d.percent(50) {
			chosen = append(chosen, choices[index])
		}
	}
	return chosen
}

func owner(uid string) object {
	return object{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid}
}

func (d dice) labels() any {
	return d.draw(object{"tier~": object{"$any": []any{"web", "db"}}, "example.com/team~": "shop"}, 0)
}

func (d dice) finalizers() []any {
	finalizers := d.some("example.com/one", "example.com/two", "example.com/three")
	if d.percent(12) {
		finalizers = append(finalizers, pick(d, "orphan", "foregroundDeletion", "bare", "example.com", "example.com/one"))
	}
	return finalizers
}

func (d dice) owners() []any {
	owners := d.some(owner("u1"), merged(owner("u2"), object{"controller": d.percent(50)}), owner("u3"))
	if d.percent(10) {
		owners = append(owners, pick(d, any(owner("u1")), merged(owner("u1"), object{"name": "twin"})))
	}
	return owners
}

// metadata has what clients set on purpose.
func (d dice) metadata() object {
	metadata := object{}
	for _, field := range []struct {
		name   string
		chance int
		value  any
	}{
		{"labels", 50, d.labels()},
		{"annotations", 20, d.draw(object{"note~": object{"$any": []any{"one", "two", ""}}, "Example.com/Link~": "<a>"}, 0)},
		{"finalizers", 25, d.finalizers()},
		{"ownerReferences", 15, d.owners()},
	} {
		if d.percent(field.chance) {
			metadata[field.name] = field.value
		} else if d.percent(4) {
			metadata[field.name] = nil
		}
	}
	return metadata
}

// oddMetadata has a mistake, or a field that belongs to the server.
func (d dice) oddMetadata() object {
	return pick(d,
		object{"uid": pick(d, "$UID", "other", "")},
		object{"resourceVersion": pick[any](d, "$REVISION", "$FIRST_REVISION", "", "0", "text", nil)},
		object{"generation": pick(d, 0, 7, -1)},
		object{"creationTimestamp": pick[any](d, nil, "2020-01-01T00:00:00Z", "yesterday")},
		object{"deletionTimestamp": pick[any](d, nil, "2020-01-01T00:00:00Z")},
		object{"deletionGracePeriodSeconds": pick(d, 0, 30)},
		object{"namespace": pick(d, "$NAMESPACE", "default", "")},
		object{"name": pick[any](d, "other.name", "not valid", "", nil)},
		object{"generateName": pick(d, "prefix-", "not valid")},
		object{"selfLink": "/link"},
		object{"stray": pick[any](d, "text", object{"p": 1})},
		object{"labels": pick[any](d, object{"not valid": "a"}, object{"tier": "not valid"}, object{"tier": nil},
			object{"tier": 1}, object{"tier": strings.Repeat("x", 64)}, "text")},
		object{"annotations": pick[any](d, object{"not valid": "a"}, object{"note": nil}, object{"note": true})},
		object{"finalizers": pick[any](d, []any{"not valid"}, []any{"orphan", "foregroundDeletion"}, []any{1}, "text")},
		object{"ownerReferences": pick(d,
			[]any{merged(owner("u1"), object{pick(d, "apiVersion", "kind", "name", "uid"): pick[any](d, nil, "")})},
			[]any{merged(owner("u1"), object{"controller": true}), merged(owner("u2"), object{"controller": true})},
			[]any{merged(owner("u1"), pick(d, object{"kind": "Event"}, object{"apiVersion": "a/b/c"}, object{"stray": 1}))},
		)},
	)
}

// managedFields clears, replaces or garbles the record of who owns what.
func (d dice) managedFields(k *kind) any {
	entry := func(manager string) any {
		return object{
			"manager": manager, "operation": pick(d, "Apply", "Update"), "apiVersion": "$GROUP/" + k.Version,
			"time": pick(d, "2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z"), "fieldsType": "FieldsV1",
			"fieldsV1": pick(d,
				object{"f:metadata": object{"f:labels": object{".": object{}, "f:tier": object{}}}},
				object{"f:metadata": object{"f:finalizers": object{`v:"example.com/one"`: object{}}}},
				object{"f:metadata": object{"f:annotations": object{"f:note": object{}}}, "f:spec": object{"f:gone": object{}}},
			),
		}
	}
	flaw := pick(d, object{"operation": "Guess"}, object{"fieldsType": "FieldsV2"}, object{"apiVersion": nil},
		object{"time": nil}, object{"fieldsV1": nil}, object{"subresource": "status"}, object{"manager": nil})
	return pick[any](d, []any{}, []any{object{}}, []any{object{}}, nil,
		[]any{entry("alice")}, []any{entry("bob"), entry("kubectl")}, []any{merged(entry("alice"), flaw)})
}
