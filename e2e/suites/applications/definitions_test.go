package applications

import (
	"fmt"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

// defineSign writes the component type `sign`, whose ConfigMap has these fields, and waits for its revision.
// `spec` has further fields of the definition's spec.
func (m team) defineSign(fields, revision string, spec ...string) {
	m.t.Helper()
	m.put(fmt.Sprintf(`{apiVersion: core.oam.dev/v1beta1, kind: ComponentDefinition, metadata: {name: sign}, spec: {
  workload: {type: autodetects.core.oam.dev},
  schematic: {cue: {template: 'output: {apiVersion: "v1", kind: "ConfigMap", %s}'}}, %s}}`, fields, strings.Join(spec, ", ")))
	m.becomes("componentdefinition/sign", ".status.latestRevision.name", revision)
}

// putUpSign writes an Application with one component, which has the same name.
func (m team) putUpSign(name, componentType, annotations string) {
	m.t.Helper()
	m.apply(name+", annotations: {"+annotations+"}", fmt.Sprintf("components: [{name: %s, type: %s}]", name, componentType))
}

const autoUpdate = "app.oam.dev/autoUpdate: 'true'"

func TestEachKindOfDefinitionGetsRevisions(t *testing.T) {
	m := newTeam(t, "definition-kinds")
	for _, kind := range []string{"Trait", "Policy", "WorkflowStep"} {
		m.put(fmt.Sprintf(`{apiVersion: core.oam.dev/v1beta1, kind: %sDefinition,
  metadata: {name: %s, annotations: {definitionrevision.oam.dev/name: first}}, spec: {schematic: {cue: {template: 'parameter: {}'}}}}`,
			kind, strings.ToLower(kind)))
	}
	m.defineSign(`data: text: "one"`, "sign-v1")
	for label, want := range map[string]string{
		"componentdefinition.oam.dev/name=sign":            "sign-v1,1,Component",
		"trait.oam.dev/name=trait":                         "trait-vfirst,1,Trait",
		"policydefinition.oam.dev/name=policy":             "policy-vfirst,1,Policy",
		"workflowstepdefinition.oam.dev/name=workflowstep": "workflowstep-vfirst,1,WorkflowStep",
	} {
		m.becomes("definitionrevisions --selector="+label, ".items[*].metadata.name},{.items[*].spec.revision},{.items[*].spec.definitionType", want)
	}
	m.becomes("traitdefinition/trait", ".status.latestRevision.name", "trait-vfirst")
}

func TestAChangedDefinitionReachesOnlyThoseWhoFollowIt(t *testing.T) {
	m := newTeam(t, "definition-change")
	m.defineSign(`data: text: "one"`, "sign-v1")
	m.putUpSign("plain", "sign", "")
	m.putUpSign("following", "sign", autoUpdate)
	m.reaches("plain", "running")
	m.reaches("following", "running")

	m.defineSign(`data: text: "two"`, "sign-v2")
	m.becomes("configmap/following", ".data.text", "two")
	m.putUpSign("pinned", "sign@v1", "")
	m.becomes("configmap/pinned", ".data.text", "one")
	// Repairing takes a reconcile, which must not look at the new definition.
	m.kubectl("delete configmap plain")
	m.becomes("configmap/plain", ".data.text", "one")
	expect.Equal(t, "the revision", m.field("application/plain", ".status.latestRevision.name"), "plain-v1")
}

func TestAutoUpdateStaysWithinARangeOfVersions(t *testing.T) {
	m := newTeam(t, "definition-range")
	m.defineSign(`data: text: "old"`, "sign-v1.0.0", "version: 1.0.0")
	m.putUpSign("ranged", "sign@v1", autoUpdate)
	m.becomes("configmap/ranged", ".data.text", "old")
	m.defineSign(`data: text: "major"`, "sign-v2.0.0", "version: 2.0.0")
	m.defineSign(`data: text: "minor"`, "sign-v1.1.0", "version: 1.1.0")
	m.becomes("configmap/ranged", ".data.text", "minor")
	m.reaches("ranged", "running", `"name":"ranged-v2"`)
}

func TestAPublishVersionFreezesTheSpec(t *testing.T) {
	m := newTeam(t, "published")
	publish := func(version, text string) {
		m.apply("shop, annotations: {app.oam.dev/publishVersion: "+version+"}", "components: ["+settings("page", text)+"]")
	}
	publish("alpha", "one")
	m.reaches("shop", "running")
	publish("alpha", "two")
	m.reaches("shop", "running", `"name":"shop-v1"`)
	expect.Equal(t, "the text", m.field("configmap/page", ".data.text"), "one")
	publish("beta", "two")
	m.becomes("configmap/page", ".data.text", "two")
	m.reaches("shop", "running", `"name":"shop-v2"`, `"appRevision":"beta"`)
}

func TestOldDefinitionRevisionsGoUnlessTheyArePinned(t *testing.T) {
	m := newTeam(t, "definition-limit")
	m.defineSign(`data: text: "one"`, "sign-v1")
	m.putUpSign("pinned", "sign@v1", "")
	m.reaches("pinned", "running")
	// Ten are kept beside the latest.
	var earlier []string
	for number := 2; number <= 11; number++ {
		earlier = append(earlier, fmt.Sprintf(`{apiVersion: core.oam.dev/v1beta1, kind: DefinitionRevision,
  metadata: {name: sign-v%d, labels: {componentdefinition.oam.dev/name: sign}},
  spec: {revision: %[1]d, revisionHash: a, definitionType: Component}}`, number))
	}
	m.put(strings.Join(earlier, "\n---\n"))
	m.defineSign(`data: text: "two"`, "sign-v12")
	m.defineSign(`data: text: "three"`, "sign-v13")
	m.waitUntilGone("definitionrevision/sign-v2")
	m.kubectl("get definitionrevisions sign-v1 sign-v3")
	m.remove("pinned")
	m.waitUntilGone("definitionrevision/sign-v1")
}

func TestARevisionHasTheRightsOfItsDefinitionsWriter(t *testing.T) {
	m := newTeam(t, "definition-rights")
	elsewhere := newTeamAlone(t, "definition-rights-elsewhere")
	fields := `metadata: namespace: "definition-rights-elsewhere", data: text: `
	m.as("ann").defineSign(fields+`"of Ann"`, "sign-v1")
	m.defineSign(fields+`"of the administrator"`, "sign-v2")
	m.putUpSign("first", "sign@v1", "")
	m.putUpSign("second", "sign@v2", "")
	m.reaches("second", "running")
	m.prints("get application first --output=jsonpath={.status}", "ann may not get configmaps first")
	expect.Equal(t, "whether Ann's object exists", elsewhere.exists("configmap/first"), false)
}
