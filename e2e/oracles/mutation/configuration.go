package mutation

import (
	"fmt"
	"slices"

	"oam-apiserver/e2e/internal/manifest"
)

const maxInstances = 8

type instance struct {
	component
	path, instanceName string
}

func (g *generator) configure() {
	var traits []trait
	if g.usesOlder() {
		traits = append(slices.Clone(olderTraits), g.ownTrait())
	}
	if g.usesNewer() {
		traits = append(traits, newerTraits...)
	}
	typeName := manifest.NewerConfiguration
	if g.older {
		typeName = manifest.OlderConfiguration
	}
	d := draft{g, manifest.New(typeName, "shop", "")}
	join := d.scopes()

	var instances []instance
	for i := range 1 + g.IntN(1+g.IntN(maxInstances)) + g.IntN(2) {
		instances = append(instances, d.instance(i, instances))
		d.traits(instances[i], traits)
		join(instances[i].path)
	}
	if !g.older {
		d.order(instances)
	}
	g.add(d.object)
}

func (d draft) instance(index int, earlier []instance) instance {
	i := instance{path: fmt.Sprintf("spec.components[%d]", index)}
	isNamed := d.older || (d.extended() && d.oneIn(2))
	if isNamed && index > 0 && d.oneIn(3) {
		i.component = pick(d.generator, earlier...).component
	} else {
		i.component = d.component(index)
	}
	nameField := i.path + "." + dialect(d.generator, "componentName", "componentName", "name")
	d.set(nameField, i.name)
	d.offerValue(missingComponent, nameField, d.typo(i.name))

	i.instanceName = i.name
	if isNamed {
		i.instanceName = fmt.Sprintf("instance-%d", index)
		d.set(i.path+".instanceName", i.instanceName)
		if index > 0 {
			d.offerValue(duplicateInstance, i.path+".instanceName", pick(d.generator, earlier...).instanceName)
		}
	} else if index > 0 && d.Portable {
		d.offerValue(duplicateInstance, nameField, pick(d.generator, earlier...).name)
	}
	quoted := dialect(d.generator, d.older, !d.older)
	d.properties(i.path, form{field: "parameterValues", list: true, quoted: quoted}, i.parameters, inParameters)
	return i
}

func (d draft) traits(i instance, installed []trait) {
	var attached, foreign []trait
	for _, t := range installed {
		if !t.appliesTo(i.workload) {
			foreign = append(foreign, t)
		} else if d.oneIn(2) {
			attached = append(attached, t)
		}
	}
	var conflicting []trait
	if d.usesNewer() && d.oneIn(2) {
		pair, side := []trait{canary, pick(d.generator, rivals...)}, d.IntN(2)
		attached, conflicting = append(attached, pair[side]), []trait{pair[1-side]}
	}
	d.Shuffle(len(attached), func(a, b int) { attached[a], attached[b] = attached[b], attached[a] })
	for index, t := range attached {
		d.attach(fmt.Sprintf("%s.traits[%d]", i.path, index), t)
	}

	// These would be valid on another instance.
	for _, t := range slices.Concat(foreign, conflicting) {
		kind := conflictingTraits
		if !t.appliesTo(i.workload) {
			if kind = breachOfWorkloads; t.typeName == "" {
				kind = breachOfAppliesTo
			}
		}
		values := object{}
		for _, p := range t.properties {
			values[p.name] = p.value
		}
		path, embeds := d.traitForm(fmt.Sprintf("%s.traits[%d]", i.path, len(attached)), t)
		field, written := path+".name", object{"name": t.name, "properties": values}
		if embeds {
			field, written = path+".kind", manifest.Typed(t.typeName)
			written["spec"] = values
		}
		d.offer(kind, []string{field}, edit{path, written})
	}
}

func (d draft) traitForm(entry string, t trait) (path string, embeds bool) {
	if d.older {
		return entry, false
	}
	return entry + ".trait", t.typeName != "" && dialect(d.generator, true, false)
}

func (d draft) attach(entry string, t trait) {
	path, embeds := d.traitForm(entry, t)
	if embeds {
		d.set(path, manifest.Typed(t.typeName))
		d.properties(path, form{field: "spec"}, t.properties, inEmbeddedTraits)
		d.offerValue(undefinedKind, path+".kind", d.typo(manifest.Typed(t.typeName)["kind"].(string)))
		return
	}
	d.set(path+".name", t.name)
	d.offerValue(unknownTrait, path+".name", d.typo(t.name))
	d.properties(path, d.propertiesForm(), t.properties, inTraits)
}
