package applications

import (
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func server(image, traits string) string {
	return "{name: web, type: server, properties: {image: '" + image + "'}, traits: [" + traits + "]}"
}

func TestAnApplicationRunsChangesAndGoes(t *testing.T) {
	m := newTeam(t, "life")
	m.apply("shop", "components: ["+server("web:1", "{type: replicas, properties: {count: 2}}, {type: port, properties: {number: 80}}")+"]")
	m.reaches("shop", "running", `"message":"2 ready"`, `"name":"shop-v1"`, `"mode":"DAG-DAG"`)
	expect.Equal(t, "the conditions", m.field("application/shop", `.status.conditions[?(@.status=="True")].type`), "Parsed Revision Policy Render Workflow Ready")
	expect.Equal(t, "the applied kinds", m.field("application/shop", ".status.appliedResources[*].kind"), "Deployment Service")
	expect.Equal(t, "the tracked kinds", m.field("resourcetracker/shop-v1-life", ".spec.managedResources[*].kind"), "Deployment Service")
	m.becomes("applicationrevision/shop-v1", ".status.succeeded", "true")

	m.apply("shop", "components: ["+server("web:2", "")+"]")
	m.reaches("shop", "running", `"message":"1 ready"`, `"name":"shop-v2"`)
	m.waitUntilGone("service/web resourcetracker/shop-v1-life")

	m.remove("shop")
	expect.Equal(t, "whether anything is left", m.exists("deployment/web resourcetracker/shop-v2-life"), false)
}

func TestDriftIsRepaired(t *testing.T) {
	m := newTeam(t, "drift")
	m.apply("shop", "components: ["+server("web:1", "{type: port, properties: {number: 80}}")+"]")
	m.reaches("shop", "running")
	m.kubectl("set image deployment/web main=other:1")
	m.becomes("deployment/web", ".spec.template.spec.containers[0].image", "web:1")
	m.kubectl("delete service web")
	m.becomes("service/web", ".spec.ports[0].port", "80")
}

func TestAFailedUpdateDeletesNothing(t *testing.T) {
	m := newTeam(t, "failed-update")
	m.apply("shop", "components: ["+settings("old", "a")+"]")
	m.reaches("shop", "running")
	m.apply("shop", "components: ["+settings("new", "a")+"], workflow: {steps: [{name: stop, type: fail}]}")
	m.reaches("shop", "workflowFailed", "as asked")
	expect.Equal(t, "whether the old object exists", m.exists("configmap/old"), true)
}
