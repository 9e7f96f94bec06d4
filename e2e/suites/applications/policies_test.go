package applications

import (
	"fmt"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func policy(policyType, properties string) string {
	return fmt.Sprintf("policies: [{name: it, type: %s, properties: {%s}}]", policyType, properties)
}

const forConfigMaps = "rules: [{selector: {resourceTypes: [ConfigMap]}}]"

func (m team) configMaps() string {
	m.t.Helper()
	return m.field("configmaps --selector=app.oam.dev/component", ".items[*].metadata.name")
}

func TestGarbageCollectionRules(t *testing.T) {
	m := newTeam(t, "collection")
	rules := policy("garbage-collect", "rules: [{selector: {componentNames: [forever]}, strategy: never}, {selector: {componentNames: [lasting]}, strategy: onAppDelete}]")
	m.apply("shop", rules+", components: ["+settings("brief", "a")+", "+settings("forever", "a")+", "+settings("lasting", "a")+"]")
	m.reaches("shop", "running")
	m.apply("shop", rules+", components: ["+settings("new", "a")+"]")
	m.waitUntilGone("configmap/brief")
	m.reaches("shop", "running")
	expect.Equal(t, "what an update leaves", m.configMaps(), "forever lasting new")
	m.remove("shop")
	expect.Equal(t, "what a deletion leaves", m.configMaps(), "forever")
}

func TestLegacyResourcesAreKeptUntilTheEnd(t *testing.T) {
	m := newTeam(t, "legacy")
	keep := policy("garbage-collect", "keepLegacyResource: true")
	for _, name := range []string{"one", "two"} {
		m.apply("shop", keep+", components: ["+settings(name, "a")+"]")
		m.reaches("shop", "running")
	}
	expect.Equal(t, "what an update leaves", m.configMaps(), "one two")
	m.remove("shop")
	expect.Equal(t, "what a deletion leaves", m.configMaps(), "")
}

func TestCollectionInTheOrderOfDependencies(t *testing.T) {
	m := newTeam(t, "collection-order")
	m.apply("shop", policy("garbage-collect", "order: dependency")+", components: ["+settings("base", "a")+", "+settings("top", "a", "dependsOn: [base]")+"]")
	m.reaches("shop", "running")
	m.kubectl(`patch configmap top --patch={"metadata":{"finalizers":["example.com/hold"]}}`)
	m.kubectl("delete application shop --wait=false")
	m.reaches("shop", "deleting", "ConfigMap collection-order/top")
	expect.Equal(t, "what is left meanwhile", m.configMaps(), "base top")
	m.kubectl(`patch configmap top --type=merge --patch={"metadata":{"finalizers":null}}`)
	m.waitUntilGone("application/shop configmap/base")
}

func TestTheOrphanFinalizerLeavesTheObjects(t *testing.T) {
	m := newTeam(t, "orphans")
	m.apply("shop, finalizers: [app.oam.dev/orphan-resource]", "components: ["+settings("left", "a")+"]")
	m.reaches("shop", "running")
	m.remove("shop")
	expect.Equal(t, "what is left", m.configMaps(), "left")
}

func TestApplyOnce(t *testing.T) {
	m := newTeam(t, "apply-once")
	rules := "enable: true, rules: [{selector: {resourceTypes: [Deployment]}, strategy: {path: [spec.replicas]}}]"
	m.apply("shop", policy("apply-once", rules)+", components: ["+server("web:1", "{type: replicas, properties: {count: 1}}")+"]")
	m.reaches("shop", "running")
	m.kubectl("scale deployment/web --replicas=2")
	m.kubectl("set image deployment/web main=other:1")
	m.becomes("deployment/web", ".spec.template.spec.containers[0].image", "web:1")
	expect.Equal(t, "the replicas", m.field("deployment/web", ".spec.replicas"), "2")
}

func TestASharedObjectGoesWithItsLastSharer(t *testing.T) {
	m := newTeam(t, "sharing")
	for _, name := range []string{"first", "second"} {
		m.apply(name, policy("shared-resource", forConfigMaps)+", components: ["+settings("common", name)+"]")
		m.reaches(name, "running")
	}
	expect.Equal(t, "the text", m.field("configmap/common", ".data.text"), "first")
	m.apply("third", "components: ["+settings("common", "third")+"]")
	m.reaches("third", "runningWorkflow", "is managed by the application sharing/first")
	m.remove("third")
	m.remove("first")
	m.becomes("configmap/common", ".data.text", "second")
	m.remove("second")
	expect.Equal(t, "what is left", m.configMaps(), "")
}

func TestAnExistingObjectIsTakenOverOnlyOnRequest(t *testing.T) {
	m := newTeam(t, "take-over")
	m.kubectl("create configmap old --from-literal=text=theirs")
	components := "components: [" + settings("old", "ours") + "]"
	m.apply("shop", components)
	m.reaches("shop", "runningWorkflow", "is not managed by any application")
	m.remove("shop")
	expect.Equal(t, "the text", m.field("configmap/old", ".data.text"), "theirs")
	m.apply("shop", policy("take-over", forConfigMaps)+", "+components)
	m.becomes("configmap/old", ".data.text", "ours")
}

func TestAReadOnlyObjectIsNeverWritten(t *testing.T) {
	m := newTeam(t, "read-only")
	m.kubectl("create configmap old --from-literal=text=theirs")
	version := m.field("configmap/old", ".metadata.resourceVersion")
	m.apply("shop", policy("read-only", forConfigMaps)+", components: ["+settings("old", "ours")+"]")
	m.reaches("shop", "running")
	m.remove("shop")
	expect.Equal(t, "the version", m.field("configmap/old", ".metadata.resourceVersion"), version)
}

func TestResourceUpdateRecreatesAndReplaces(t *testing.T) {
	m := newTeam(t, "resource-update")
	rules := policy("resource-update", "rules: [{selector: {componentNames: [anew]}, strategy: {recreateFields: [data.text]}}, {selector: {componentNames: [whole]}, strategy: {op: replace}}]")
	run := func(text string) string {
		m.apply("shop", rules+", components: ["+settings("anew", text)+", "+settings("whole", text)+", "+settings("merged", text)+"]")
		m.reaches("shop", "running")
		return m.field("configmap/anew", ".metadata.uid")
	}
	uid := run("a")
	m.kubectl(`patch configmap whole merged --patch={"data":{"added":"yes"}}`)
	expect.Equal(t, "whether the object is the same", run("b") == uid, false)
	expect.Equal(t, "the replaced data", m.field("configmap/whole", ".data"), `{"text":"b"}`)
	expect.Equal(t, "the merged data", m.field("configmap/merged", ".data"), `{"added":"yes","text":"b"}`)
}

func TestTopologyOverrideAndReplication(t *testing.T) {
	m := newTeam(t, "placing")
	m.kubectl("create namespace placed")
	m.apply("shop", "components: ["+settings("part", "a")+`], policies: [
  {name: there, type: topology, properties: {clusters: [local], namespace: placed}},
  {name: changed, type: override, properties: {components: [{name: part, properties: {text: b}}]}},
  {name: twice, type: replication, properties: {keys: [east, west], selector: [part]}}],
  workflow: {steps: [{name: all, type: deploy, properties: {policies: [there, changed, twice]}}]}`)
	m.reaches("shop", "running")
	there := m.in("placed")
	expect.Equal(t, "the copies", there.configMaps(), "part-east part-west")
	expect.Equal(t, "the text", there.field("configmap/part-west", ".data.text"), "b")
	m.remove("shop")
	expect.Equal(t, "what is left", there.configMaps(), "")
}

func TestAPolicyMakesObjects(t *testing.T) {
	m := newTeam(t, "rendering-policy")
	m.put(`{apiVersion: core.oam.dev/v1beta1, kind: PolicyDefinition, metadata: {name: notice}, spec: {schematic: {cue: {template:
  'parameter: text: string, output: {apiVersion: "v1", kind: "ConfigMap", metadata: name: "notice", data: text: parameter.text}'}}}}`)
	m.apply("shop", policy("notice", "text: hello")+", components: []")
	m.reaches("shop", "running")
	expect.Equal(t, "the text", m.field("configmap/notice", ".data.text"), "hello")
}

func TestReferredObjectsAreCopied(t *testing.T) {
	m := newTeam(t, "referring")
	m.kubectl("create namespace referred-to")
	m.kubectl("create secret generic original --from-literal=word=sesame")
	m.apply("shop", "components: [{name: copies, type: ref-objects, properties: {objects: [{resource: secret, name: original}]}}], "+
		policy("topology", "namespace: referred-to"))
	m.reaches("shop", "running")
	expect.Equal(t, "the copy", m.in("referred-to").field("secret/original", ".data.word"), "c2VzYW1l")
	expect.Equal(t, "the tracker's copy", m.field("resourcetracker/shop-v1-referring", ".spec.managedResources[*].raw"), "")
	m.remove("shop")
	expect.Equal(t, "whether the original exists", m.exists("secret/original"), true)
}

func TestTraitsAreAppliedInStages(t *testing.T) {
	m := newTeam(t, "stages")
	m.put(`{apiVersion: core.oam.dev/v1beta1, kind: TraitDefinition, metadata: {name: census}, spec: {stage: PostDispatch, schematic: {cue: {template:
  'outputs: census: {apiVersion: "v1", kind: "ConfigMap", metadata: name: "census", data: ready: "\(context.output.status.readyReplicas)"}'}}}}`)
	m.apply("shop", "components: ["+server("web:unready", "{type: census}")+"]")
	m.reaches("shop", "runningWorkflow", `"pending":true`)
	expect.Equal(t, "whether the trait has come early", m.exists("configmap/census"), false)
	m.apply("shop", "components: ["+server("web:1", "{type: census}")+"]")
	m.reaches("shop", "running")
	expect.Equal(t, "what the trait has seen", m.field("configmap/census", ".data.ready"), "1")
}
