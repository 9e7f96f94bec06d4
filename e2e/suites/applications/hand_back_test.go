package applications

import (
	"fmt"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

const revisionHash = `.metadata.labels.app\.oam\.dev/app-revision-hash`

// copies returns the spec of an Application that copies objects into another namespace.
func copies(namespace, properties string) string {
	return fmt.Sprintf("components: [{name: all, type: ref-objects, properties: {%s}}], "+
		"policies: [{name: there, type: topology, properties: {clusters: [local], namespace: %s}}]", properties, namespace)
}

func TestHandBackGivesRevisionsTheirReferredObjects(t *testing.T) {
	m := newTeam(t, "hand-back")
	m.kubectl("create namespace hand-back-copies")
	for _, name := range []string{"gone", "earlier", "b", "a"} {
		m.put(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {set: %q}}, data: {text: %[1]s}}", name, fmt.Sprint(len(name))))
	}
	m.kubectl("create secret generic old --from-literal=word=sesame")
	m.serveText("far.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: far}}")
	url := m.url(hosts.allowed, "far.yaml")
	for index, properties := range []string{
		"objects: [{resource: configmap, name: gone}]",
		"objects: [{resource: configmap, name: earlier}]",
		"objects: [{resource: secret, name: old}]",
		fmt.Sprintf(`objects: [{resource: configmap, labelSelector: {set: "1"}}], urls: [%q]`, url),
	} {
		m.apply("shop", copies("hand-back-copies", properties))
		m.becomes(fmt.Sprint("applicationrevision/shop-v", index+1), ".status.succeeded", "true")
	}
	m.kubectl("delete configmap gone")
	const latest, writer = "applicationrevision/shop-v4", `.metadata.annotations.oam\.dev/last-writer`
	ourHash, ourWriter := m.field(latest, revisionHash), m.field(latest, writer)
	started := m.field("application/shop", ".status.workflow.startTime")

	output, _ := m.run("hand-back")
	expect.NoError(t, expect.Lacking(output.Stderr, "application/shop in hand-back", "--allowed-hosts", "1 could not be prepared"))
	handBack := func(want string) {
		output, err := m.run("hand-back --allowed-hosts=" + hosts.allowed.Listener.Addr().String())
		expect.NoError(t, err)
		expect.Equal(t, "the outcome", output.Stdout, want)
		expect.NoError(t, expect.Lacking(output.Stderr, "shop-v1: ref-objects: there is no ConfigMap hand-back/gone", "shop-v3: it selects a Secret"))
	}
	const changed = "application/shop in hand-back: prepared\n1 found, 1 changed\n"
	handBack(changed)
	handBack("1 found, 0 changed\n")
	m.kubectl(`patch configmap b --patch={"data":{"text":"changed"}}`)
	handBack(changed)
	expect.Equal(t, "the refreshed copy", m.field(latest, ".spec.referredObjects[2].data.text"), "changed")
	for revision, names := range map[string]string{"shop-v1": "", "shop-v2": "earlier", "shop-v3": "", "shop-v4": "far a b"} {
		expect.Equal(t, "the copies in "+revision, m.field("applicationrevision/"+revision, ".spec.referredObjects[*].metadata.name"), names)
	}
	expect.Equal(t, "where a copy is from", m.field(latest, `.spec.referredObjects[0].metadata.annotations.app\.oam\.dev/resource-url`), url)
	expect.Equal(t, "the revision's writer", m.field(latest, writer), ourWriter)
	hash := m.field(latest, revisionHash)
	expect.Equal(t, "whether the hash covers the copies", hash != ourHash, true)

	// Our controller goes on as before, should the way back be called off.
	m.in("hand-back-copies").awaitRepair("a", "a")
	expect.Equal(t, "the run", m.field("application/shop", ".status['latestRevision.revisionHash','workflow.startTime']"), hash+" "+started)
	_, err := m.run("hand-back --undo")
	expect.NoError(t, err)
	expect.Equal(t, "the copies that are left", m.field("applicationrevisions", ".items[*].spec.referredObjects"), "")
	expect.Equal(t, "the hash without copies", m.field("application/shop", ".status.latestRevision.revisionHash"), ourHash)
}

func TestHandBackReadsNothingThatTheWriterMayNot(t *testing.T) {
	m := newTeam(t, "hand-back-rights")
	m.put(`{apiVersion: v1, kind: Secret, metadata: {name: private}, stringData: {values.yaml: "a: hush"}}`)
	m.serveText("chart", chartArchive(t, "1.0.0", chartSettings))
	tia := m.as("tia")
	tia.apply("copy", "components: [{name: it, type: ref-objects, properties: {objects: [{resource: secret, name: private}]}}]")
	tia.apply("chart", helmChart("db", fmt.Sprintf("chart: {source: %q}, valuesFrom: [{kind: Secret, name: private}]", m.url(hosts.allowed, "chart"))))
	const refusal = "tia may not get secrets private"
	for _, name := range []string{"copy", "chart"} {
		m.prints("get application "+name+" --output=jsonpath={.status}", refusal)
	}

	output, _ := m.run("hand-back")
	expect.NoError(t, expect.Lacking(output.Stderr, "copy in hand-back-rights: ref-objects: "+refusal, "chart in hand-back-rights: "+refusal, "2 could not be prepared"))
	expect.Equal(t, "the copies", m.field("applicationrevision/copy-v1", ".spec.referredObjects"), "")
	expect.Equal(t, "the run", m.field("application/chart", ".status.workflow.appRevision"), "chart-v1")

	output, _ = tia.run("hand-back")
	expect.NoError(t, expect.Lacking(output.Stderr, "cannot list applications in all namespaces", "forbidden"))
}

func TestHandBackPutsAnUnfinishedWorkflowsValuesInAConfigMap(t *testing.T) {
	m := newTeam(t, "hand-back-values")
	m.kubectl("create secret generic go --from-literal=word=sesame")
	const read = "{name: it, type: await, properties: {kind: Secret, object: go}, outputs: [{name: word, valueFrom: found.value.data.word}]}"
	const suspended = read + ", {name: hold, type: suspend, properties: {duration: 24h}}"
	m.apply("done", onlySteps(read))
	m.apply("held", onlySteps(suspended))
	m.put("{apiVersion: core.oam.dev/v1alpha1, kind: WorkflowRun, metadata: {name: job}, spec: {workflowSpec: {steps: [" + suspended + "]}}}")
	m.reaches("done", "running")
	m.reaches("held", "workflowSuspending")
	m.becomes("workflowrun/job", ".status.status", "suspending")

	m.kubectl("create configmap workflow-held-context --from-literal=mine=yes")
	output, _ := m.run("hand-back")
	expect.NoError(t, expect.Lacking(output.Stderr, "application/held in hand-back-values: the ConfigMap workflow-held-context is not the workflow's"))
	m.kubectl("delete configmap workflow-held-context")
	_, err := m.run("hand-back")
	expect.NoError(t, err)
	const values = `{"word":"c2VzYW1l"}`
	for name, want := range map[string]string{"done": "", "held": values, "job-run": values} {
		expect.Equal(t, "the values of "+name, m.field("configmap/workflow-"+name+"-context", ".data.vars"), want)
	}
	expect.NoError(t, expect.Lacking(m.field("configmap/workflow-held-context", ".data"), ".resumeTimeStamp"))

	m.kubectl(`patch configmap workflow-held-context --patch={"data":{"vars":"later"}}`)
	_, err = m.run("hand-back")
	expect.NoError(t, err)
	expect.Equal(t, "what KubeVela has added since", m.field("configmap/workflow-held-context", ".data.vars"), "later")
	_, err = m.run("hand-back --undo")
	expect.NoError(t, err)
	expect.Equal(t, "the ConfigMaps that are left", m.field("configmaps", ".items[?(@.metadata.ownerReferences)].metadata.name"), "")
	_, err = m.run("resume application/held")
	expect.NoError(t, err)
	m.reaches("held", "running")
}
