package references

import (
	"testing"

	"oam-apiserver/e2e/internal/manifest"
)

const firstTrait = "spec.components[0].traits[0]"

// resolvesTo says which of several traits of one name is used, by the property that it requires.
func (s scene) resolvesTo(name, property string) {
	s.t.Helper()
	s.try(using("probe", name, "")).refuses(firstTrait+".properties."+property, "required")
}

func TestANameIsLookedUpInItsOwnNamespaceAndThenInThePlatforms(t *testing.T) {
	s := newScene(t)
	s.install(schematic("web"))
	if reply := s.in("").create(manifest.Namespace("vela-system", "")); reply.Code != 409 {
		reply.clean()
	}
	name := unique("throttle")
	s.in("vela-system").install(trait(name, "vela"))
	s.resolvesTo(name, "vela")
	s.in(platform).install(trait(name, "oam"))
	s.resolvesTo(name, "oam")
	s.install(trait(name, "own"))
	s.resolvesTo(name, "own")
	s.delete(trait(name, "own")).clean()
	s.resolvesTo(name, "oam")
}

func TestAFlagChoosesThePlatformNamespaces(t *testing.T) {
	s := newScene(t)
	first, second := s.neighbour(""), s.neighbour("")
	s.install(schematic("web"))
	name, usual := unique("throttle"), unique("usual")
	s.in(platform).install(trait(usual, "oam"))
	second.install(trait(name, "second"))
	s.try(using("probe", name, "")).refuses(firstTrait + ".name")

	s, _ = s.replica("--platform-namespaces=" + first.namespace + "," + second.namespace)
	s.resolvesTo(name, "second")
	first.install(trait(name, "first"))
	s.resolvesTo(name, "first")
	s.try(using("probe", usual, "")).refuses(firstTrait + ".name")
	s.resolvesTo("ingress", "hostname")
}

func TestTheNewerKindWinsANameAndTheWriteThatCausesThisIsWarned(t *testing.T) {
	s := newScene(t)
	newerTrait := manifest.New(manifest.TraitDefinition, "scaler", "definitionRef: {name: manualscalertraits.core.oam.dev}, workloadRefPath: spec.workloadRef")
	newerComponent := containerized("web")
	newerComponent["spec"].(object)["parameters"] = []any{}
	for _, order := range [][2]int{{0, 1}, {1, 0}} {
		s := s.neighbour("")
		traits, components := []object{trait("scaler", "older"), newerTrait}, []object{schematic("web"), newerComponent}
		s.install(traits[order[0]], components[order[0]])
		s.create(traits[order[1]]).warns(`TraitDefinition "scaler" hides the Trait`)
		s.create(components[order[1]]).warns(`Component "web" hides the ComponentSchematic`)
		s.resolvesTo("scaler", "replicaCount")
		s.try(pairings[0].web("parameterValues: [{name: port, value: 1}]")).refuses("spec.components[0].parameterValues[0].name")
	}
}

func TestADefinitionWrittenThroughOneReplicaIsSeenByTheNextWriteThroughAnother(t *testing.T) {
	s := newScene(t)
	s.install(schematic("web"))
	other, _ := s.replica()
	replicas := []scene{s, other}
	for round := 0; round < 30 && !t.Failed(); round++ {
		writer, user := replicas[round%2], replicas[1-round%2]
		throttle, shop := trait("throttle", "rate"), using("shop", "throttle", "rate: 1")
		writer.install(throttle)
		user.try(shop).clean()
		writer.patch(throttle, "spec: %s", inline(t, trait("", "burst")["spec"])).clean()
		user.resolvesTo("throttle", "burst")
		writer.delete(throttle).clean()
		user.try(shop).refuses(firstTrait + ".name")
	}
}
