package operating

import (
	"fmt"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func TestASuspensionHoldsChangesAndRepairs(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putServer("web", "1")
	a.putServer("old", "old")
	a.configure(`{componentName: web}, {componentName: old}`)
	a.awaitReady(1)
	a.oam("suspend shop")
	a.await("the condition", func() string { return a.condition("Suspended", "status") }, "True")

	a.kubectl("scale deployment/web --replicas=2")
	a.kubectl("delete service web")
	a.putServer("web", "2")
	a.contains(a.configure(`{componentName: web}`), "is suspended, so this change waits")
	a.awaitStatus("It is suspended", "Deployment old  Kept: the configuration is suspended", "Service web  Waiting")
	a.restsAt(pods{"1": 2, "old": 1})

	a.contains(a.oam("resume shop"), "resumed")
	a.restsAt(pods{"2": 1})
	a.kubectl("get service web")
	expect.Equal(t, "Suspended", a.condition("Suspended", "status"), "False")
}

func TestAdoptionNeedsTheRightAndRestartsNothing(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	existing := plain("Deployment", "1", 2)
	a.apply("%s", existing)
	a.kubectl("rollout status deployment/web")
	running := a.field("pods", ".items[*].metadata.uid")
	a.putComponent("web", existing)
	a.configure(`{componentName: web}`)
	a.awaitStatus("annotate the configuration with oam.dev/adopt=true")

	// The administrator wrote the spec, but the rights of whoever asks count.
	operator := a.as("operator", "oam:application-operator")
	operator.kubectl("annotate appconfig shop oam.dev/adopt=true")
	a.awaitStatus("cannot be adopted because operator may not patch it")
	a.kubectl("annotate appconfig shop oam.dev/adopt-")
	a.kubectl("annotate appconfig shop oam.dev/adopt=true")
	a.awaitReady(1)
	a.restsAt(pods{"1": 2})
	expect.Equal(t, "the pods", a.field("pods", ".items[*].metadata.uid"), running)
	expect.Equal(t, "the owner", a.field("deployment/web", ".metadata.ownerReferences[*].name"), "shop")
	managers := a.kubectl(`get deployment/web --show-managed-fields --output=jsonpath={.metadata.managedFields[*].manager}`)
	expect.Equal(t, "the field managers", managers, "oam-controller kube-controller-manager")

	a.apply(`{apiVersion: core.oam.dev/v1alpha2, kind: ApplicationConfiguration, metadata: {name: other, annotations: {oam.dev/adopt: "true"}},
		spec: {components: [{componentName: web}]}}`)
	a.await("the other's status", func() string { return a.oam("status other") }, "belongs to the ApplicationConfiguration shop")
}

func TestAdoptionKeepsToTheRollout(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.apply("%s", plain("Deployment", "1", 3))
	a.kubectl("rollout status deployment/web")
	a.putComponent("web", plain("Deployment", "2", 3))
	a.configure(`{componentName: web, traits: [`+rollout+`]}`, "batches: [1], approval: first")
	a.kubectl("annotate appconfig shop oam.dev/adopt=true")
	a.awaitStatus("waits for approval")
	a.restsAt(pods{"1": 2, "2": 1})
}

func TestAClaimIsAdoptedOnlyOnceItsConfigurationHasLetItGo(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}}`
	a.putServer("web", "1")
	a.putComponent("data", fmt.Sprintf(claim, "1Gi"))
	a.putComponent("same", fmt.Sprintf(claim, "1Gi"))
	a.configure(`{componentName: web}, {componentName: data}`)
	a.awaitReady(1)
	// A claim without a class cannot grow, so its entry fails although it is in use.
	a.putComponent("data", fmt.Sprintf(claim, "2Gi"))
	a.awaitStatus("PersistentVolumeClaim data  Failed")
	a.apply(`{apiVersion: core.oam.dev/v1alpha2, kind: ApplicationConfiguration, metadata: {name: other, annotations: {oam.dev/adopt: "true"}},
		spec: {components: [{componentName: same}]}}`)
	other := func() string { return a.oam("status other") }
	a.await("the other's status", other, "belongs to the configuration shop")
	a.configure(`{componentName: web}`)
	a.await("the other's status", other, "other is Ready")
}

func TestARepairByHandDoesNotMakeAReleaseGood(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putServer("web", "missing")
	a.configure(`{componentName: web}`)
	a.awaitStatus("cannot pull")
	a.oam("suspend shop")
	a.await("the condition", func() string { return a.condition("Suspended", "status") }, "True")
	a.kubectl("set image deployment/web main=example.com/app:1")
	a.awaitReady(1)
	a.contains(a.oam("history shop"), "release 1 (never Ready")
}

func TestLabelsReachTheObjectsAndRestartNothing(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putServer("web", "1")
	a.apply(`{apiVersion: core.oam.dev/v1alpha1, kind: ComponentSchematic, metadata: {name: migrate},
		spec: {workloadType: core.oam.dev/v1alpha1.Task, containers: [{name: main, image: "example.com/migrate:1"}]}}`)
	a.configure(`{componentName: web}, {componentName: migrate}`)
	a.awaitReady(1)
	running := a.field("pods,jobs", ".items[*].metadata.uid")
	for _, team := range []string{"red", "blue"} {
		a.kubectl("label appconfig shop --overwrite team=%s app.kubernetes.io/instance=tracked", team)
		selector := fmt.Sprintf("team=%s,!app.kubernetes.io/instance", team)
		labelled := func() string { return a.kubectl("get deployments,services,jobs --output=name --selector=%s", selector) }
		a.await("the labels", labelled, "deployment.apps/web", "service/web", "job.batch/migrate")
	}
	a.kubectl("label appconfig shop team-")
	a.await("the labels to go", func() string { return a.kubectl("get deployments --output=name --selector=!team") }, "web")
	expect.Equal(t, "the pods and Jobs", a.field("pods,jobs", ".items[*].metadata.uid"), running)
}
