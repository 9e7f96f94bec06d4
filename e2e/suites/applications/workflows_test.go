package applications

import (
	"fmt"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

// onlySteps returns the spec of an Application without components.
func onlySteps(steps ...string) string {
	return "components: [], workflow: {steps: [" + strings.Join(steps, ", ") + "]}"
}

// await returns a step that waits until the ConfigMap `go` exists.
func await(name string, more ...string) string {
	return fmt.Sprintf("{name: %s, type: await, properties: {object: go}, %s}", name, strings.Join(more, ", "))
}

// editStatus changes a status as the vela command does. Each pair is a path under status.workflow, and its JSON.
func (m team) editStatus(name string, pairs ...string) {
	m.t.Helper()
	var operations []string
	for index := 0; index < len(pairs); index += 2 {
		operations = append(operations, fmt.Sprintf(`{"op":"add","path":"/status/workflow%s","value":%s}`, pairs[index], pairs[index+1]))
	}
	m.kubectl("patch application " + name + " --subresource=status --type=json --patch=[" + strings.Join(operations, ",") + "]")
}

func (m team) approve(name string, step int) {
	m.t.Helper()
	m.editStatus(name, "/suspend", "false", fmt.Sprintf("/steps/%d/phase", step), `"running"`)
}

func TestStepsRunInOrderOrAsAGraph(t *testing.T) {
	m := newTeam(t, "modes")
	m.apply("ordered", onlySteps(await("first"), "{name: second, type: note}"))
	m.apply("graph", "components: [], workflow: {mode: {steps: DAG}, steps: ["+await("first")+", {name: free, type: note}, {name: last, type: note, dependsOn: [first]}]}")
	m.steps("ordered", "first=running")
	m.steps("graph", "first=running free=succeeded last=pending")
	m.kubectl("create configmap go")
	m.steps("ordered", "first=succeeded second=succeeded")
	m.steps("graph", "first=succeeded free=succeeded last=succeeded")
}

func TestAGroupWaitsForAllItsSteps(t *testing.T) {
	m := newTeam(t, "groups")
	m.apply("shop", onlySteps("{name: both, type: step-group, subSteps: ["+await("slow")+", {name: quick, type: note}]}", "{name: after, type: note}"))
	m.steps("shop", "both=running slow=running quick=succeeded")
	m.kubectl("create configmap go")
	m.steps("shop", "both=succeeded slow=succeeded quick=succeeded after=succeeded")
}

func TestConditionsAndTimeouts(t *testing.T) {
	m := newTeam(t, "conditions")
	m.apply("shop", onlySteps(
		await("slow", "timeout: 2s"),
		"{name: usual, type: note}",
		"{name: alarm, type: note, if: status.slow.timeout}",
		"{name: cheer, type: note, if: status.slow.succeeded}",
		"{name: tidy, type: note, if: always}"))
	m.steps("shop", "slow=failed usual=skipped alarm=succeeded cheer=skipped tidy=succeeded")
	m.reaches("shop", "workflowFailed", `"reason":"Timeout"`)
}

func TestAnErrorIsRetried(t *testing.T) {
	m := newTeam(t, "retries")
	m.apply("shop", "components: ["+settings("part", "a")+"], "+policy("topology", "namespace: comes-late"))
	m.reaches("shop", "runningWorkflow", `"reason":"Execute"`, "comes-late")
	m.kubectl("create namespace comes-late")
	m.reaches("shop", "running")
}

func TestValuesPassBetweenStepsAndComponents(t *testing.T) {
	m := newTeam(t, "values")
	m.kubectl("create configmap go --from-literal=word=sesame")
	m.apply("shop", "components: ["+
		settings("giver", "a", `inputs: [{from: word, parameterKey: text}], outputs: [{name: louder, valueFrom: 'output.data.text + "!"'}]`)+
		"], workflow: {steps: ["+await("read", "outputs: [{name: word, valueFrom: found.value.data.word}]")+
		", {name: give, type: apply-component, properties: {component: giver}}, {name: taker, type: note, inputs: [{from: louder, parameterKey: text}]}]}")
	m.reaches("shop", "running")
	expect.Equal(t, "the text", m.field("configmap/taker", ".data.text"), "sesame!")
}

func TestAComponentWaitsUntilItsDependencyIsHealthy(t *testing.T) {
	m := newTeam(t, "depending")
	later := settings("later", "a", "dependsOn: [web]")
	m.apply("shop", "components: ["+later+", "+server("web:unready", "")+"]")
	m.steps("shop", "later=pending web=running")
	m.apply("shop", "components: ["+later+", "+server("web:1", "")+"]")
	m.steps("shop", "later=succeeded web=succeeded")
}

func TestSuspendResumeAndRestart(t *testing.T) {
	m := newTeam(t, "suspending")
	m.apply("shop", onlySteps("{name: pause, type: suspend, properties: {duration: 1s}}", "{name: approval, type: suspend}", "{name: after, type: note}"))
	m.steps("shop", "pause=succeeded approval=suspending")
	m.reaches("shop", "workflowSuspending")
	m.approve("shop", 1)
	m.reaches("shop", "running")

	m.editStatus("shop", "", "null")
	m.steps("shop", "pause=succeeded approval=suspending")
	m.approve("shop", 1)
	m.reaches("shop", "running")

	m.kubectl("annotate application shop app.oam.dev/restart-workflow=true")
	m.steps("shop", "pause=succeeded approval=suspending")
	expect.Equal(t, "the revision", m.field("application/shop", ".status.latestRevision.name"), "shop-v1")
}

func TestATerminatedWorkflowRunsNoFurtherStep(t *testing.T) {
	m := newTeam(t, "terminating")
	m.apply("shop", onlySteps(await("slow"), "{name: after, type: note}"))
	m.steps("shop", "slow=running")
	m.editStatus("shop", "/terminated", "true", "/steps/0/phase", `"failed"`, "/steps/0/reason", `"Terminate"`)
	m.reaches("shop", "workflowTerminated")
	expect.Equal(t, "whether the next step has run", m.exists("configmap/after"), false)
}

func TestAChangedWorkflowObjectRunsAgain(t *testing.T) {
	m := newTeam(t, "stored-workflow")
	applying := func(component string) {
		m.put("{apiVersion: core.oam.dev/v1alpha1, kind: Workflow, metadata: {name: stored}, steps: [{name: it, type: apply-component, properties: {component: " + component + "}}]}")
	}
	applying("one")
	m.apply("shop", "components: ["+settings("one", "a")+", "+settings("two", "a")+"], workflow: {ref: stored}")
	m.reaches("shop", "running")
	applying("two")
	m.reaches("shop", "running", `"appRevision":"shop-v2"`)
	m.waitUntilGone("configmap/one")
	expect.Equal(t, "the objects", m.configMaps(), "two")
}

func TestAWorkflowRunRunsOnce(t *testing.T) {
	m := newTeam(t, "runs")
	m.put("{apiVersion: core.oam.dev/v1alpha1, kind: WorkflowRun, metadata: {name: job}, spec: {context: {word: sesame}, workflowSpec: {steps: [" +
		"{name: result, type: note, inputs: [{from: context.word, parameterKey: text}]}]}}}")
	m.becomes("workflowrun/job", ".status.status", "succeeded")
	m.kubectl("delete workflowrun job")
	expect.Equal(t, "the text", m.field("configmap/result", ".data.text"), "sesame")
}

func TestAnUnknownCallFailsByName(t *testing.T) {
	m := newTeam(t, "unknown-call")
	m.put(`{apiVersion: core.oam.dev/v1beta1, kind: WorkflowStepDefinition, metadata: {name: odd}, spec: {schematic: {cue: {template:
  "import \"vela/op\"\nit: op.#LoadTerraformComponents"}}}}`)
	m.apply("shop", onlySteps("{name: it, type: odd}"))
	m.reaches("shop", "workflowFailed", "op.#LoadTerraformComponents")
}

func TestAFailureInAGroupStopsNoIndependentStep(t *testing.T) {
	m := newTeam(t, "group-failure")
	group := "{name: both, type: step-group, subSteps: [{name: bad, type: fail}, " + await("slow") + "]}"
	m.apply("shop", "components: [], workflow: {mode: {steps: DAG}, steps: ["+group+", {name: free, type: note}]}")
	m.steps("shop", "both=running bad=failed slow=running free=succeeded")
}
