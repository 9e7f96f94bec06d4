package applications

import (
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func TestHealthRulesSeeDetailsWithTheirTypes(t *testing.T) {
	m := newTeam(t, "typed-details")
	m.apply("shop", "components: [{name: a, type: detailed}]")
	m.reaches("shop", "running", `"message":"room for 8"`, `"details":{"full":"true","keys":"2","names":"[\"a\", \"b\"]"}`)
}

func TestPoliciesNeedNoNames(t *testing.T) {
	m := newTeam(t, "nameless-policies")
	m.apply("shop", "components: ["+settings("a", "written")+"], policies: [{type: topology, properties: {clusters: [local]}}, "+
		"{type: override, properties: {components: [{properties: {text: overridden}}]}}]")
	m.reaches("shop", "running", `"name":"deploy-topology-auto-gen-0"`, `"name":"shop-v1"`)
	expect.Equal(t, "the text", m.field("configmap/a", ".data.text"), "overridden")
}

func TestAStepMayAddATraitThatTheApplicationDoesNotName(t *testing.T) {
	m := newTeam(t, "inline-override")
	m.apply("shop", "components: ["+server("web:1", "")+"], workflow: {steps: [{name: double, type: deploy-twice-as-many}]}")
	m.reaches("shop", "running", `"message":"2 ready"`)
	// KubeVela would take a revision with a further definition for an outdated one.
	expect.Equal(t, "the revision's traits", m.field("applicationrevision/shop-v1", ".spec.traitDefinitions"), "")
}

func TestAStepLabelsAnObjectWithTheClusterThatItNames(t *testing.T) {
	m := newTeam(t, "step-cluster-label")
	m.apply("shop", "components: [], workflow: {steps: [{name: place, type: note-in-local}]}")
	m.reaches("shop", "running")
	m.prints("get configmaps --selector=app.oam.dev/cluster=local", "placed")
}
