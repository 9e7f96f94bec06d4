package references

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

func TestTheNamespaceDecidesWhatANameThatDoesNotResolveCosts(t *testing.T) {
	s := newScene(t)
	newer := func(instance string) object {
		return manifest.New(manifest.NewerConfiguration, "shop", "components: [{%s}]", instance)
	}
	cases := []struct {
		obj          object
		field        string
		isCapability bool
	}{
		{using("shop", "ingres", ""), "spec.components[0].traits[0].name", true},
		{manifest.New(manifest.Schematic, "cache", "workloadType: example.com/v1.Cache"), "spec.workloadType", true},
		{manifest.New(manifest.OlderConfiguration, "shop", "scopes: [{name: a, type: example.com/v1.Zone}]"), "spec.scopes[0].type", true},
		{newer("componentName: absent"), "spec.components[0].componentName", false},
		{newer("componentName: web, applicationScopes: [absent]"), "spec.components[0].applicationScopes[0]", false},
		{newer("componentName: web, scopes: [{scopeRef: {apiVersion: core.oam.dev/v1alpha2, kind: HealthScope, name: absent}}]"),
			"spec.components[0].scopes[0].scopeRef.name", false},
		{newer("componentName: web, traits: [{trait: {apiVersion: v1, kind: ConfigMap}}]"), "spec.components[0].traits[0].trait.kind", false},
		{deployment("api", ""), "spec.workload.kind", false},
	}
	for _, label := range []string{"", "strict", "lenient"} {
		s := s.neighbour(label)
		s.install(schematic("web"))
		for _, c := range cases {
			if reply := s.try(c.obj); label == "strict" || (label == "" && c.isCapability) {
				reply.refuses(c.field)
			} else {
				reply.warns(c.field)
			}
		}
		const count = "spec.components[0].traits[0].properties.replicaCount"
		if reply := s.try(using("shop", "manual-scaler", "replicaCount: -1")); label == "lenient" {
			reply.warns(count)
		} else {
			reply.refuses(count)
		}
		s.try(newer("componentName: web, dependencies: [absent]")).refuses("spec.components[0].dependencies[0]")
	}
}

func TestAConfigurationMayComeBeforeItsComponent(t *testing.T) {
	s := newScene(t)
	s.create(using("shop", "ingress", "hostname: shop.example.com")).warns("spec.components[0].componentName", `"web"`)
	s.create(schematic("web")).clean()
}

func TestRelabellingANamespaceTakesEffect(t *testing.T) {
	s := newScene(t)
	early := using("shop", "auto-scaler", "")
	s.try(early).warns(`"web"`)
	s.in("").patch(manifest.Namespace(s.namespace, ""), "metadata: {labels: {oam.dev/references: strict}}").clean()
	expect.Eventually(t, "the label", func() error { return s.try(early).is(422) })
}

func TestWhatIsUndeclaredFollowsFieldValidationAndIsNeverPruned(t *testing.T) {
	s := newScene(t)
	s.install(schematic("web"), definition(manifest.WorkloadDefinition, "deployments.apps"),
		manifest.New(manifest.WorkloadType, "cache", "group: example.com, version: v1, names: {kind: Cache}, settings: [{name: size, type: number}]"))

	// Each makes a manifest with an undeclared thing, or with a declared one in its place.
	subjects := []struct {
		field, declared string
		with            func(name string) object
	}{
		{"spec.components[0].traits[0].properties.stray", "minimum", func(name string) object {
			return using("", "auto-scaler", name+": 1")
		}},
		{"spec.components[0].parameterValues[0].name", "port", func(name string) object {
			return pairings[1].web("parameterValues: [{name: %s, value: 1}]", name)
		}},
		{"spec.workloadSettings.stray", "size", func(name string) object {
			return manifest.New(manifest.Schematic, "", "workloadType: example.com/v1.Cache, osType: linux, arch: amd64, workloadSettings: {%s: 1}", name)
		}},
		{"spec.workload.spec.stray", "replicas", func(name string) object { return deployment("", name+": 1") }},
	}
	for _, subject := range subjects {
		for _, verb := range []string{"create", "update", "patch", "apply", "apply again"} {
			for _, validation := range []string{"Strict", "Warn", "Ignore", ""} {
				t.Log(subject.field, verb, validation)
				name := unique("subject")
				valid := renamed(subject.with(subject.declared), name)
				wrong := renamed(subject.with("stray"), name)

				switch reply := s.change(verb, valid, wrong, validation); validation {
				case "Strict":
					reply.refuses(subject.field, "stray")
					s.get(wrong).hides("stray")
					continue
				case "Ignore":
					reply.clean()
				default:
					reply.warns(subject.field, "stray")
				}
				if stored := s.get(wrong).code(200).object(); !strings.Contains(inline(t, stored["spec"]), "stray") {
					t.Errorf("the undeclared thing was pruned: %s", cmp.Diff(wrong["spec"], stored["spec"]))
				}
			}
		}
	}
}

func TestTheNamespaceAndTheSpellingOverruleFieldValidation(t *testing.T) {
	s := newScene(t)
	const refused, warned, silent = "refused", "warned", "silent"
	// Each row gives the verdicts for Strict, Warn and Ignore.
	rows := []struct {
		label      string
		isMisspelt bool
		verdicts   [3]string
	}{
		{"", false, [3]string{refused, warned, silent}},
		{"", true, [3]string{refused, refused, silent}},
		{"strict", false, [3]string{refused, refused, refused}},
		{"strict", true, [3]string{refused, refused, refused}},
		{"lenient", false, [3]string{warned, warned, warned}},
		{"lenient", true, [3]string{warned, warned, warned}},
	}
	for _, row := range rows {
		s := s.neighbour(row.label)
		s.install(schematic("web"))
		property, parameter := "stray", "stray"
		if row.isMisspelt {
			property, parameter = "minimun", "prot"
		}
		subjects := map[string]object{
			"spec.components[0].traits[0].properties." + property: using("shop", "auto-scaler", property+": 1"),
			"spec.components[0].parameterValues[0].name":          pairings[1].web("parameterValues: [{name: %s, value: 1}]", parameter),
		}
		for field, subject := range subjects {
			for index, validation := range []string{"Strict", "Warn", "Ignore"} {
				t.Log(row.label, field, validation)
				switch reply := s.post(subject, "?dryRun=All&fieldValidation="+validation); row.verdicts[index] {
				case refused:
					reply.refuses(field)
				case warned:
					reply.warns(field)
				default:
					reply.clean()
				}
			}
		}
	}
}

func TestAConfigurationIsRefusedOnlyForTheFaultsThatAnUpdateIntroduces(t *testing.T) {
	inEachPairing(t, func(s scene, p pairing) {
		throttle, shop := trait("throttle", "rate"), p.withTraits("name: throttle, properties: {rate: 1}")
		s.install(throttle, p.withTraits("name: auto-scaler", "name: throttle, properties: {rate: 1}"))
		s.delete(throttle).code(200)
		update := func(traits ...string) answer {
			return s.send("PATCH", s.path(shop)+client.Strict, "application/merge-patch+json", p.withTraits(traits...))
		}
		update("name: throttle, properties: {rate: 2}").warns(p.traitPath(0)+".name", "throttle")
		update("name: throttle", "name: absent").refuses(p.traitPath(1) + ".name")
	})
}

func TestADefinitionMayReferToATypeInPlaceOfAResource(t *testing.T) {
	s := newScene(t)
	s.create(manifest.New(manifest.TraitDefinition, "budget", "definitionRef: {name: policy/v1.PodDisruptionBudget}")).
		warns("spec.definitionRef.name", "this is a type")
	s.install(schematic("web"))
	s.try(using("shop", "budget", "minAvailable: 1")).clean()
	s.try(using("shop", "budget", "selector: 1")).refuses("spec.components[0].traits[0].properties.selector")
}

func TestAStoredMisspellingDoesNotBlockAnUpdate(t *testing.T) {
	s := newScene(t)
	s.install(schematic("web"))
	const properties = "spec.components[0].traits[0].properties."
	s.post(using("shop", "auto-scaler", "minimun: 1"), "?fieldValidation=Ignore").clean()
	update := func(given string) answer {
		shop := using("shop", "auto-scaler", given)
		return s.send("PATCH", s.path(shop)+client.Strict, "application/merge-patch+json", shop)
	}
	update("minimun: 1, maximum: 5").warns(properties + "minimun")
	update("minimun: 2, maximum: 5").refuses(properties + "minimun")
	update("minimun: 1, maximun: 5").refuses(properties + "maximun")
}

// change writes after with a verb. If the verb needs an object to exist, that is before.
func (s scene) change(verb string, before, after object, validation string) answer {
	s.t.Helper()
	query := "?fieldManager=test&fieldValidation=" + validation
	apply := func(obj object) answer {
		return s.send("PATCH", s.path(obj)+query, "application/apply-patch+yaml", obj)
	}
	switch verb {
	case "create":
		return s.post(after, query)
	case "update":
		after["metadata"] = s.create(before).clean().object()["metadata"]
		return s.send("PUT", s.path(after)+query, "application/json", after)
	case "patch":
		s.install(before)
		return s.send("PATCH", s.path(after)+query, "application/merge-patch+json", after)
	case "apply again":
		apply(before).clean()
	}
	return apply(after)
}

func TestADefinitionThatDeclaresNoPropertiesAcceptsAny(t *testing.T) {
	s := newScene(t)
	s.install(schematic("web"), manifest.New(manifest.Trait, "bare", ""), manifest.New(manifest.Trait, "open", `properties: '{"type": "object"}'`),
		manifest.New(manifest.WorkloadType, "cache", "group: example.com, version: v1, names: {kind: Cache}"))
	s.install(using("first", "bare", "any: {thing: [1]}"), using("second", "open", "any: {thing: [1]}"),
		manifest.New(manifest.Schematic, "cache", "workloadType: example.com/v1.Cache, workloadSettings: {any: thing}"))
}

func TestADryRunGivesTheSameVerdictAndChangesNothing(t *testing.T) {
	s := newScene(t)
	throttle, shop := trait("throttle", "rate"), using("shop", "throttle", "rate: 1")
	s.install(schematic("web"))
	s.try(throttle).clean()
	if dry, real := s.try(shop).code(422), s.create(shop); dry.String() != real.String() {
		t.Errorf("a dry run says %s, and the write %s", dry.Reply, real.Reply)
	}
	s.install(throttle)
	s.try(shop).clean()
	s.get(shop).code(404)
	s.install(shop)
	s.send("DELETE", s.path(throttle)+"?dryRun=All", "", nil).warns(s.namespace + "/shop")
	s.try(using("other", "throttle", "rate: 1")).clean()
}

func TestWritesThatLeaveTheSpecAloneAreNeverRefusedOverReferences(t *testing.T) {
	inEachPairing(t, func(s scene, p pairing) {
		s = s.neighbour("strict")
		throttle, shop := trait("throttle", "rate"), p.withTraits("name: throttle, properties: {rate: 1}")
		s.install(throttle, p.component("web"), shop)
		s.delete(throttle).code(200)
		s.delete(p.component("web")).code(200)
		s.patch(shop, "spec: {components: [{componentName: other}]}").refuses("spec.components[0].componentName")

		s.patch(shop, "metadata: {labels: {tier: gold}, annotations: {note: a}, finalizers: [example.com/hold]}").code(200)
		s.send("PATCH", s.path(shop)+"/status", "application/merge-patch+json",
			manifest.Fields("status: {conditions: [{type: Ready, status: 'False', reason: Waiting, lastTransitionTime: '2020-01-01T00:00:00Z'}]}")).code(200)
		s.send("PATCH", s.path(shop)+client.Strict+"&fieldManager=test", "application/apply-patch+yaml", shop).code(200)
		for _, version := range []string{manifest.OlderConfiguration, manifest.NewerConfiguration} {
			read := s.get(manifest.New(version, "shop", "")).object()
			read["metadata"].(object)["labels"] = object{"tier": unique("tier")}
			s.send("PUT", s.path(read)+client.Strict, "application/json", read).code(200)
		}
		s.delete(shop).code(200)
		s.patch(shop, "metadata: {finalizers: null}").code(200)
		s.get(shop).code(404)
	})
}
