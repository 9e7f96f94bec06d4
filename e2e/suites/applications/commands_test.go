package applications

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

// commandSays runs one of our commands, which must succeed and print all the parts.
func (m team) commandSays(command string, parts ...string) string {
	m.t.Helper()
	output, err := m.run(command)
	expect.NoError(m.t, err)
	expect.NoError(m.t, expect.Lacking(output.Stdout+output.Stderr, parts...))
	return output.Stdout
}

func (m team) commandFails(command, why string) {
	m.t.Helper()
	output, err := m.run(command)
	if err == nil {
		m.t.Fatalf("%s succeeded: %s", command, output.Stdout)
	}
	expect.NoError(m.t, expect.Lacking(output.Stderr, why))
}

func (m team) manifestFile(manifest string) string {
	path := filepath.Join(m.t.TempDir(), "manifest.yaml")
	expect.NoError(m.t, os.WriteFile(path, []byte("---\n"+manifest), 0o600))
	return path
}

func TestStatusHistoryAndRollback(t *testing.T) {
	m := newTeam(t, "command-rollback")
	m.apply("shop", "components: ["+server("web:1", "{type: port, properties: {number: 80}}")+"], policies: [{name: once, type: apply-once, properties: {enable: true}}]")
	m.reaches("shop", "running")
	m.commandSays("status shop", "shop is Ready (running)", "revision shop-v1", "web (apply-component) succeeded",
		"cluster local", "component web Healthy: 1 ready", "trait port Healthy", "Service web", "Pod web-")
	m.commandFails("rollback shop", "no earlier revision that succeeded and differs")
	m.commandFails("suspend shop", "its workflow has ended")

	broken := application("shop", "components: ["+server("web:2", "")+"], workflow: {steps: [{name: stop, type: fail}]}")
	m.put(broken)
	m.reaches("shop", "workflowFailed")
	m.commandSays("status application/shop", "shop is not Ready (workflowFailed): the step stop has failed: as asked")
	m.commandSays("status app/shop -o json", `"phase": "workflowFailed"`, `"ready": false`)
	m.commandSays("history shop", "revision 1 (succeeded)", "revision 2 (failed, current)", "by admin",
		`components[web].properties.image: "web:1" -> "web:2"`, "the step stop has failed")
	m.commandFails("rollback shop --to=7", "the revisions that are kept are [1, 2]")

	m.as("rita", "cluster-admin").commandSays("rollback shop", "application.core.oam.dev/shop rolled back to revision 1")
	m.reaches("shop", "running")
	m.commandSays("history shop", "revision 3 (succeeded, current)", "by rita")
	m.kubectl("apply --server-side --filename=" + m.manifestFile(broken))
	expect.Equal(t, "the policies that the rollback added", m.field("application/shop", ".spec.policies"), "")

	m.put(`{apiVersion: core.oam.dev/v1alpha2, kind: ApplicationConfiguration, metadata: {name: shop}, spec: {components: [{componentName: none}]}}`)
	m.commandFails("rollback shop", "say applicationconfiguration/shop or application/shop")
}

func TestRollbackOfAPublishedApplication(t *testing.T) {
	m := newTeam(t, "command-published")
	publish := func(version string) {
		manifest := application("shop, annotations: {app.oam.dev/publishVersion: "+version+"}", "components: ["+settings("a", version)+"]")
		m.kubectl("apply --server-side --filename=" + m.manifestFile(manifest))
		m.becomes("configmap/a", ".data.text", version)
	}
	publish("one")
	m.becomes("applicationrevision/shop-v1", ".status.succeeded", "true")
	publish("two")
	m.commandSays("rollback shop", "rolled back to revision 1, published as rollback-1-")
	m.becomes("configmap/a", ".data.text", "one")
	publish("three")
}

func TestTheCommandsSuspendAndResumeWorkflows(t *testing.T) {
	m := newTeam(t, "command-suspend")
	const steps = "steps: [{name: gate, type: await, properties: {object: open}}, {name: approve, type: suspend}]"
	m.apply("shop", "components: [], workflow: {"+steps+"}")
	m.put("{apiVersion: core.oam.dev/v1alpha1, kind: WorkflowRun, metadata: {name: nightly}, spec: {workflowSpec: {" + steps + "}}}")
	subjects := map[string]string{"application/shop": ".status.workflow", "workflowrun/nightly": ".status"}
	for subject, workflow := range subjects {
		m.becomes(subject, workflow+".steps[*].phase", "running")
		m.commandFails("resume "+subject, "is not suspended")
		m.commandSays("suspend "+subject, "suspended")
		m.becomes(subject, workflow+".status", "suspending")
		m.commandSays("status "+subject, "the step gate is suspending", "kubectl oam resume "+subject)
	}
	m.kubectl("create configmap open")
	for subject, workflow := range subjects {
		m.commandSays("resume "+subject, "resumed")
		m.becomes(subject, workflow+".steps[*].phase", "succeeded suspending")
		m.commandFails("resume --retry "+subject, "only for an ApplicationConfiguration")
		m.commandSays("resume "+subject, "resumed")
		m.becomes(subject, workflow+".status", "succeeded")
	}
	m.commandSays("status nightly", "nightly has succeeded")
}

func TestPlanAgreesWithTheRuntime(t *testing.T) {
	m := newTeam(t, "command-plan")
	const claim = "{name: data, type: object, properties: {apiVersion: v1, kind: PersistentVolumeClaim, " +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}"
	const rules = "], policies: [{name: gc, type: garbage-collect, properties: {rules: [{selector: {componentNames: [kept]}, strategy: onAppDelete}]}}]"
	const port = "{type: port, properties: {number: 80}}"
	first := application("shop", "components: ["+strings.Join([]string{server("web:1", port), claim, settings("kept", "a"), settings("old", "a")}, ", ")+rules)
	m.put(first)
	m.reaches("shop", "running")
	m.kubectl("set env deployment/web INJECTED=1")
	m.commandSays("plan "+m.manifestFile(first), "0 to create, 0 to change, 0 to delete, 0 to retain, 6 unchanged")

	second := application("shop", "components: ["+server("web:2", port)+"]")
	plan := m.commandSays("plan "+m.manifestFile(second), "2 to change, 1 to delete, 2 to retain, 1 unchanged; 1 restart",
		"retain PersistentVolumeClaim command-plan/data", "retain ConfigMap command-plan/kept", "delete ConfigMap command-plan/old")
	expect.Equal(t, "whether the plan removes what another has added", regexp.MustCompile(`(?m)^    -.*INJECTED`).MatchString(plan), false)
	m.put(second)
	m.waitUntilGone("configmap/old")
	m.kubectl("get pvc/data configmap/kept")

	m.kubectl("create configmap foreign")
	output, _ := m.run("plan " + m.manifestFile(application("other", "components: ["+settings("foreign", "a")+", "+settings("kept", "a")+"]")))
	expect.NoError(t, expect.Lacking(output.Stdout, "a take-over policy would adopt it", "belongs to the Application command-plan/shop"))
}

// storeAsMigrated puts an object into the server's store as `migrate` does, which is without a recorded writer.
func (m team) storeAsMigrated(version, kind, name, fields string) {
	m.t.Helper()
	key := fmt.Sprintf("/oam/core.oam.dev/%ss/%s/%s", strings.ToLower(kind), m.namespace, name)
	_, err := cluster.Etcd.Etcdctl(m.t.Context(), "put", key, fmt.Sprintf(`{"apiVersion":"core.oam.dev/%s","kind":%q,"metadata":`+
		`{"creationTimestamp":"2026-01-01T00:00:00Z","generation":1,"name":%q,"namespace":%q,"uid":"%[4]s-%[3]s"},%[5]s}`, version, kind, name, m.namespace, fields))
	expect.NoError(m.t, err)
	m.prints("get "+kind+".core.oam.dev "+name, name)
}

func TestVouching(t *testing.T) {
	m := newTeam(t, "command-vouch")
	m.storeAsMigrated("v1beta1", "Application", "old",
		`"spec":{"components":[{"name":"robot","properties":{"apiVersion":"v1","kind":"ServiceAccount"},"type":"object"}]}`)
	m.storeAsMigrated("v1alpha1", "WorkflowRun", "nightly", `"spec":{"workflowSpec":{"steps":[{"name":"a","type":"suspend"}]}}`)
	m.storeAsMigrated("v1alpha1", "Workflow", "approval", `"steps":[{"name":"a","type":"suspend"}]`)
	tenant := m.as("vera")
	tenant.apply("own", "components: []")
	tenant.apply("mixed", "components: [], workflow: {ref: approval}")
	m.reaches("own", "running")
	m.reaches("mixed", "workflowSuspending")
	m.reaches("old", "runningWorkflow", "its writer is not recorded")
	const writer = `.metadata.annotations.oam\.dev/last-writer`

	m.commandSays("vouch --all --dry-run", "application.core.oam.dev/old vouched for (dry run)", "2 vouched for, 2 left alone (dry run)")
	expect.Equal(t, "the writer after a dry run", m.field("application/old", writer), "")
	m.commandSays("vouch --all", "workflowrun.core.oam.dev/nightly vouched for", "mixed left alone: it runs something without a recorded writer")
	m.reaches("old", "running", `"name":"old-v1"`)
	m.commandSays("vouch old own", "old left alone: its recorded writer is admin", "own left alone: its recorded writer is vera")
	expect.NoError(t, expect.Lacking(m.field("application/mixed", writer), `"vera"`))

	started := m.field("application/mixed", ".status.workflow.startTime")
	m.commandSays("vouch mixed", "vouched for, in place of vera")
	m.commandSays("resume mixed")
	m.reaches("mixed", "running", `"name":"mixed-v1"`, `"startTime":"`+started+`"`)
	m.commandFails("vouch absent", "not found in the namespace command-vouch")
}
