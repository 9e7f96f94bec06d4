package mutation

import (
	"fmt"

	"oam-apiserver/e2e/internal/manifest"
)

// scopes creates some, and returns the way to have the instance at a path join them.
func (d draft) scopes() func(instance string) {
	var joins []func(string)
	if d.usesOlder() && !d.oneIn(4) {
		joins = append(joins, d.createdScopes())
	}
	if !d.older && !d.oneIn(4) {
		joins = append(joins, d.scopeObjects())
	}
	return func(instance string) {
		for _, join := range joins {
			if !d.oneIn(3) {
				join(instance)
			}
		}
	}
}

// createdScopes makes two scopes of a type that forbids overlap, and two of one that allows it.
func (d draft) createdScopes() func(string) {
	exclusive := dialect(d.generator, "core.oam.dev/v1alpha1.Network", "core.oam.dev/v1.NetworkScope")
	properties := []property{{name: "network-id", value: "vpc-1"}, {name: "subnet-ids", value: "a,b"}}
	if d.oneIn(2) {
		exclusive, properties = budget, []property{{name: "account", value: "retail", required: true}, {name: "ceiling", value: 900}}
	}
	for i, name := range []string{"primary", "secondary", "liveness", "latency"} {
		path, typeName := fmt.Sprintf("spec.scopes[%d]", i), exclusive
		if i >= 2 {
			typeName, properties = "core.oam.dev/v1alpha1.Health", []property{{name: "probe-timeout", value: 5}}
		}
		d.set(path, object{"name": name, "type": typeName})
		d.offerValue(unknownScopeType, path+".type", d.typo(typeName))
		d.properties(path, d.propertiesForm(), properties, inScopes)
	}
	return func(instance string) {
		path, names := instance+".applicationScopes", []any{"primary", "liveness", "latency"}[:1+d.IntN(3)]
		d.set(path, names)
		d.offerValue(missingScope, path+"[0]", d.typo("primary"))
		d.offerValue(overlappingScopes, fmt.Sprintf("%s[%d]", path, len(names)), "secondary")
	}
}

func (d draft) scopeObjects() func(string) {
	d.add(manifest.New(manifest.HealthScope, "vitals", "workloadRefs: []"))
	d.add(manifest.New(zone, "east", "region: east"))
	d.add(manifest.New(zone, "west", "region: west"))
	reference := func(typeName, name string) object {
		typed := manifest.Typed(typeName)
		typed["name"] = name
		return object{"scopeRef": typed}
	}
	return func(instance string) {
		path := instance + ".scopes"
		d.set(path, []any{reference(manifest.HealthScope, "vitals"), reference(zone, "east")})
		d.offerValue(missingScope, path+"[0].scopeRef.name", d.typo("vitals"))
		d.offerValue(unknownScopeType, path+"[0].scopeRef.kind", d.typo("HealthScope"))
		d.offer(overlappingScopes, []string{path + "[2].scopeRef.name"}, edit{path + "[2]", reference(zone, "west")})
	}
}
