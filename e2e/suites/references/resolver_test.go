package references

import (
	"testing"

	"oam-apiserver/e2e/internal/manifest"
)

func TestAnUnknownCapabilityIsRefusedWithTheNearestName(t *testing.T) {
	inEachPairing(t, func(s scene, p pairing) {
		s.try(p.withTraits("name: ingres")).
			refuses(p.traitPath(0)+".name", `no trait "ingres" is installed; did you mean "ingress"?`)
		s.try(manifest.New(p.configuration, "shop", "scopes: [{name: lan, type: core.oam.dev/v1alpha1.Netwrok}]")).
			refuses("spec.scopes[0].type", "Netwrok", `did you mean "core.oam.dev/v1alpha1.Network"?`)
	})
}

func TestAWorkloadTypeResolvesAndItsSettingsFit(t *testing.T) {
	s := newScene(t)
	s.install(manifest.New(manifest.WorkloadType, "cache", `group: data.example.com, version: v1, names: {kind: Cache},
		settings: [{name: megabytes, type: integer, required: true}, {name: policy, type: string}]`))
	cache := func(kind, settings string) object {
		return manifest.New(manifest.Schematic, "baskets", "workloadType: data.example.com/v1.%s, workloadSettings: %s", kind, settings)
	}
	s.try(cache("Cache", "[{name: megabytes, value: '64'}]")).clean()
	s.try(cache("Cahce", "{}")).refuses("spec.workloadType", "Cahce", `did you mean "data.example.com/v1.Cache"?`)
	s.try(cache("Cache", "{policy: lru}")).refuses("spec.workloadSettings.megabytes", "required")
	s.try(cache("Cache", "{megabytes: lots, polcy: lru}")).
		refuses("spec.workloadSettings.megabytes", "integer", "lots").
		refuses("spec.workloadSettings.polcy", `did you mean "policy"?`)
	s.try(manifest.New(manifest.Component, "baskets", "workload: {type: cahce, spec: {}}")).refuses("spec.workload.type", `did you mean "cache"?`)
}

func TestParametersAreDeclaredGivenAndOfTheirType(t *testing.T) {
	inEachPairing(t, func(s scene, p pairing) {
		const values = "spec.components[0].parameterValues"
		s.try(p.web("parameterValues: [{name: port, value: 8080}, {name: greeting, value: hi}]")).clean()
		s.try(p.web("parameterValues: [{name: port, value: '8080'}]")).clean()
		s.try(p.web("parameterValues: [{name: port, value: http}, {name: greting, value: hi}]")).
			refuses(values+"[0].value", `"http"`).
			refuses(values+"[1].name", `"greting"`, `did you mean "greeting"?`)

		demanding := p.component("web")
		parameter := demanding["spec"].(object)["parameters"].([]any)[0].(object)
		parameter["required"] = true
		delete(parameter, "default")
		s = s.neighbour("")
		s.install(demanding)
		s.try(p.web("")).refuses(values, `"greeting"`)
	})
}

func TestAFieldPathCanBeSetInItsWorkload(t *testing.T) {
	s := newScene(t)
	s.install(definition(manifest.WorkloadDefinition, "deployments.apps"))
	setting := func(path string) object {
		component := deployment("web", "")
		component["spec"].(object)["parameters"] = []any{manifest.Fields("name: a, fieldPaths: [%q]", path)}
		return component
	}
	const field = "spec.parameters[0].fieldPaths[0]"
	s.try(setting("spec.template.spec.containers[0].env[0].name")).clean()
	s.try(setting("metadata.annotations[example.com/tier]")).clean()
	s.try(setting("spec.template.spec.containers[3].image")).refuses(field, "[3]")
	s.try(setting("spec.template.spec.containers.image")).refuses(field, "cannot be set")
	s.try(setting("spec.replcas")).refuses(field, `did you mean "replicas"?`)
}

func TestVariablesResolveAtAnyDepthAndAreCheckedAfterwards(t *testing.T) {
	inEachPairing(t, func(s scene, p pairing) {
		s.install(manifest.New(manifest.Trait, "route", "properties: %q",
			`{"properties": {"rules": {"type": "array", "items": {"properties": {"port": {"type": "integer"}}}}}}`))
		places := map[string]func(value string) object{
			"spec.components[0].parameterValues[0].value": func(value string) object {
				return p.web("parameterValues: [{name: port, value: '%s'}]", value)
			},
			p.traitPath(0) + ".properties.rules[1].port": func(value string) object {
				return p.withTraits("name: route, properties: {rules: [{port: 1}, {port: '" + value + "'}]}")
			},
			"spec.scopes[0].properties.healthThresholdPercentage": func(value string) object {
				configuration := p.web("")
				configuration["spec"].(object)["scopes"] = []any{
					manifest.Fields("name: well, type: core.oam.dev/v1alpha1.Health, properties: {healthThresholdPercentage: '%s'}", value)}
				return configuration
			},
		}
		for field, with := range places {
			s.try(with("[fromVariable(number)]")).clean()
			s.try(with("[fromVariable(domain)]")).refuses(field, `"domain"`, "shop.example.com")
			s.try(with("[fromVariable(numbr)]")).refuses(field, `"numbr"`, `did you mean "number"?`)
			s.try(with("[fromVaraible(number)]")).refuses(field, `did you mean "[fromVariable(number)]"?`)
		}
	})
}

func TestTraitPropertiesFitTheirSchemaInEachDialect(t *testing.T) {
	inEachPairing(t, func(s scene, p pairing) {
		scaler := func(properties string) answer { return s.try(p.withTraits("name: manual-scaler, " + properties)) }
		scaler("properties: {replicaCount: 2}").clean()
		scaler("properties: {replicaCount: -1}").refuses(p.traitPath(0)+".properties.replicaCount", "at least 0", "-1")
		scaler("properties: {}").refuses(p.traitPath(0)+".properties.replicaCount", "required")
		for _, field := range []string{"properties", "parameterValues"} {
			path := p.traitPath(0) + "." + field
			scaler(field + ": [{name: replicaCount, value: 2}]").clean()
			scaler(field+": [{name: replicaCount, value: two}]").refuses(path+"[0].value", "integer", `"two"`)
			scaler(field+": [{name: replicacount, value: 2}]").refuses(path+"[0].name", `did you mean "replicaCount"?`)
		}
	})
}

func TestATraitAppliesOnlyToItsWorkloads(t *testing.T) {
	inEachPairing(t, func(s scene, p pairing) {
		s.install(manifest.New(manifest.Trait, "retry", "appliesTo: [core.oam.dev/v1alpha1.Task]"))
		s.try(p.withTraits("name: retry")).refuses(p.traitPath(0)+".name", `"retry"`, "core.oam.dev/v1alpha1.Task")
	})
}

func TestAppliesToWorkloadsHasSeveralForms(t *testing.T) {
	s := newScene(t)
	s.install(manifest.New(manifest.WorkloadDefinition, "stateless", "definitionRef: {name: deployments.apps}"), deployment("web", ""))
	for rule, applies := range map[string]bool{
		"*": true, "*.apps": true, "deployments.apps": true, "stateless": true, "apps/v1.Deployment": true,
		"*.batch": false, "statefulsets.apps": false, "stateful": false, "apps/v1.StatefulSet": false,
	} {
		name := unique("expose")
		s.install(manifest.New(manifest.TraitDefinition, name, "definitionRef: {name: services}, appliesToWorkloads: [%q]", rule))
		if reply := s.try(using("shop", name, "ports: [{port: 80}]")); applies {
			reply.clean()
		} else {
			reply.refuses("spec.components[0].traits[0].name", "Deployment", rule)
		}
	}
}

func TestConflictingTraitsAreRefusedInEitherOrder(t *testing.T) {
	inEachPairing(t, func(s scene, p pairing) {
		s.install(manifest.New(manifest.TraitDefinition, "expose", "definitionRef: {name: services}, conflictsWith: [ingress]"))
		const expose, ingress = "name: expose, properties: {ports: [{port: 80}]}", "name: ingress, properties: {hostname: shop.example.com}"
		s.try(p.withTraits(expose, "name: auto-scaler")).clean()
		s.try(p.withTraits(expose, ingress)).refuses(p.traitPath(1)+".name", `"expose"`, `"ingress"`)
		s.try(p.withTraits(ingress, expose)).refuses(p.traitPath(1)+".name", `"expose"`, `"ingress"`)
	})
}

func TestScopesHaveTheirParametersAndOverlapOnlyIfTheyMay(t *testing.T) {
	inEachPairing(t, func(s scene, p pairing) {
		scopes := func(list string) object { return manifest.New(p.configuration, "places", "scopes: [%s]", list) }
		s.try(scopes("{name: small, type: resources.oam.dev/v1.ResourceQuotaScope, properties: {CPU: few, Memroy: 1}}")).
			refuses("spec.scopes[0].properties.CPU", "number", `"few"`).
			refuses("spec.scopes[0].properties.Memroy", `did you mean "Memory"?`)
		s.install(scopes(`{name: east, type: core.oam.dev/v1alpha1.Network}, {name: west, type: core.oam.dev/v1alpha1.Network},
			{name: alive, type: core.oam.dev/v1alpha1.Health}, {name: quick, type: core.oam.dev/v1alpha1.Health}`))
		s.try(p.web("applicationScopes: [east, alive, quick]")).clean()
		s.try(p.web("applicationScopes: [east, west]")).refuses("spec.components[0].applicationScopes[1]", `"east"`, `"west"`)
	})
}

func TestInstancesAreUniqueAndWaitInNoCycle(t *testing.T) {
	inEachPairing(t, func(s scene, p pairing) {
		pair := func(first, second string) answer {
			return s.try(manifest.New(p.configuration, "shop", "components: [{componentName: web, %s}, {componentName: web, %s}]", first, second))
		}
		const blue, green = "instanceName: blue, ", "instanceName: green, "
		pair(blue, blue).refuses("spec.components[1].instanceName", `"blue"`)
		if p.configuration == manifest.OlderConfiguration {
			from := func(name string) string {
				return "parameterValues: [{name: greeting, from: {component: " + name + ", fieldPath: .status.greeting}}]"
			}
			pair(blue, green+from("blue")).clean()
			pair(blue+from("green"), green+from("blue")).refuses("spec.components[1].parameterValues[0].from.component", "cycle")
			return
		}
		pair("", "").refuses("spec.components[1].componentName", `"web"`)
		pair(blue, green+"dependencies: [blue]").clean()
		pair(blue, green+"dependencies: [bleu]").refuses("spec.components[1].dependencies[0]", `did you mean "blue"?`)
		pair(blue+"dependencies: [green]", green+"dependencies: [blue]").refuses("spec.components[1].dependencies[0]", "cycle", "blue", "green")

		const gives, input = "dataOutputs: [{name: address, fieldPath: status.address}], ", "spec.components[1].dataInputs[0].valueFrom.dataOutputName"
		takes := func(name string) string { return "dataInputs: [{valueFrom: {dataOutputName: " + name + "}}]" }
		pair(blue+gives, green+takes("address")).code(201)
		pair(blue+gives, green+takes("adress")).refuses(input, `did you mean "address"?`)
		pair(blue+gives+"dependencies: [green]", green+takes("address")).refuses(input, "cycle")
	})
}

func TestOneRefusalListsTheObjectsOwnFaultsAndThoseOfItsReferences(t *testing.T) {
	inEachPairing(t, func(s scene, p pairing) {
		configuration := p.withTraits("name: ingres", "name: manual-scaler, properties: {replicaCount: -1, surge: 1}")
		configuration["metadata"].(object)["labels"] = object{"tier": "not a label"}
		spec := configuration["spec"].(object)
		spec["variables"] = append(spec["variables"].([]any), manifest.Fields("name: domain, value: again"))
		spec["scopes"] = []any{manifest.Fields("name: lan")}
		s.create(configuration).
			refuses("metadata.labels", "not a label").
			refuses("spec.variables[2].name", "Duplicate").
			refuses("spec.scopes[0].type", "Required").
			refuses(p.traitPath(0)+".name", `"ingres"`).
			refuses(p.traitPath(1)+".properties.replicaCount", "-1").
			refuses(p.traitPath(1)+".properties.surge", "unknown")
		s.get(configuration).code(404)
	})
}
