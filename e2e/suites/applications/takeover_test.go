package applications

import (
	"fmt"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

const pauseLabel = "controller.core.oam.dev/pause"

// edit patches objects while the controller leaves the Application alone, as if KubeVela's had written them.
func (m team) edit(name string, patches ...string) {
	m.t.Helper()
	m.kubectl("label application " + name + " " + pauseLabel + "=true")
	for _, patch := range patches {
		m.kubectl("patch " + patch)
	}
	m.kubectl("label application " + name + " " + pauseLabel + "-")
}

// awaitRepair returns once the controller has reconciled the Application that has this ConfigMap.
func (m team) awaitRepair(configMap, text string) {
	m.t.Helper()
	m.kubectl("delete configmap " + configMap)
	m.becomes("configmap/"+configMap, ".data.text", text)
}

func TestARevisionNamesAPolicyAsKubeVelaDoes(t *testing.T) {
	m := newTeam(t, "policy-keys")
	m.put(`{apiVersion: core.oam.dev/v1alpha1, kind: Policy, metadata: {name: place}, type: topology, properties: {clusters: [local]}}`)
	m.apply("shop", "components: ["+settings("part", "a")+"], workflow: {steps: [{name: it, type: deploy, properties: {policies: [place]}}]}")
	m.reaches("shop", "running")
	expect.Equal(t, "the type under NAMESPACE/NAME", m.field("applicationrevision/shop-v1", ".spec.policies.policy-keys/place.type"), "topology")

	// The controller has to read the revision when it comes back to it.
	m.apply("shop", "components: ["+settings("part", "b")+"]")
	m.reaches("shop", "running", `"name":"shop-v2"`)
	m.apply("shop", "components: ["+settings("part", "a")+"], workflow: {steps: [{name: it, type: deploy, properties: {policies: [place]}}]}")
	m.reaches("shop", "running", `"name":"shop-v1"`)
}

func TestAHashAfterTheRevisionsNameRestartsNothing(t *testing.T) {
	m := newTeam(t, "run-names")
	m.apply("shop", "components: ["+settings("part", "a")+"]")
	m.reaches("shop", "running")
	for _, name := range []string{"shop-v1:0123abcd", "shop-v1-vf-0123abcd"} {
		m.edit("shop", fmt.Sprintf(`application shop --subresource=status --type=merge --patch={"status":{"workflow":{"appRevision":%q}}}`, name))
		m.awaitRepair("part", "a")
		expect.Equal(t, "the workflow's revision", m.field("application/shop", ".status.workflow.appRevision"), name)
	}
}

func TestTheLaterOfTwoEntriesForAnObjectCounts(t *testing.T) {
	m := newTeam(t, "entries")
	m.apply("shop", "components: ["+settings("part", "a")+"]")
	m.reaches("shop", "running")
	const tracker = "resourcetracker/shop-v1-entries"
	expect.Equal(t, "the creators, which KubeVela compares", m.field(tracker, ".spec.managedResources[*].creator"), "")
	m.edit("shop", tracker+` --type=json --patch=[{"op":"copy","from":"/spec/managedResources/0","path":"/spec/managedResources/-"},`+
		`{"op":"add","path":"/spec/managedResources/1/cluster","value":"local"},`+
		`{"op":"replace","path":"/spec/managedResources/1/raw/data/text","value":"b"}]`)
	m.becomes("application/shop", ".status.appliedResources[*].cluster", "local")
	m.becomes("application/shop", ".status.appliedResources[*].name", "part")
	m.awaitRepair("part", "b")
}
