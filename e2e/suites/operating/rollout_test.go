package operating

import (
	"fmt"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

const (
	rollout = `{trait: {name: rollout, properties: {%s}}}`
	scaled  = `{componentName: web, traits: [{trait: {name: manual-scaler, properties: {replicaCount: 6}}}, ` + rollout + `]}`
)

func restartController(t *testing.T) {
	cluster.Controller.Kill()
	expect.NoError(t, cluster.Controller.Start(t.Context()))
}

// This test is not parallel, since it restarts the controller.
func TestARolloutSurvivesARestartAndAChange(t *testing.T) {
	a := newApp(t)
	a.putServer("web", "1")
	a.configure(scaled, `batches: [1, "33%"], approval: each`)
	a.awaitReady(1)

	a.putServer("web", "2")
	a.awaitStatus("batch 1 of 3 is healthy, and waits for approval")
	restartController(t)
	a.restsAt(pods{"1": 5, "2": 1})
	a.contains(a.oam("resume shop"), "approved batch 1 of 3 of web")
	a.awaitStatus("batch 2 of 3 is healthy")
	a.restsAt(pods{"1": 3, "2": 3})
	expect.Equal(t, "the batch", a.field("appconfig/shop", ".status.rollouts[0].batch"), "2")

	// The approval of the first batch is still there, and must not count for the new rollout.
	a.putServer("web", "3")
	a.awaitStatus("batch 1 of 3 is healthy", "release 3\n")
	a.restsAt(pods{"1": 3, "2": 2, "3": 1})
	a.oam("resume shop")
	a.awaitStatus("batch 2 of 3 is healthy")
	a.restsAt(pods{"1": 3, "3": 3})
	a.oam("resume shop")
	a.awaitReady(3)
	a.restsAt(pods{"3": 6})
	expect.Equal(t, "the Deployment's own settings", a.field("deployment/web", ".spec['minReadySeconds','progressDeadlineSeconds']"), "600")
	_, err := a.tryOAM("resume shop")
	a.contains(fmt.Sprint(err), "has no batch that waits")
}

func TestAFailedBatchBringsTheLastGoodReleaseBack(t *testing.T) {
	a := newApp(t)
	a.putServer("web", "1")
	a.putServer("added", "added")
	const properties = `batches: [2], pause: 1s, deadline: 5s`
	a.configure(scaled, properties)
	a.awaitReady(1)
	good := a.field("pods", ".items[*].metadata.uid")

	a.apply(`{apiVersion: v1, kind: List, items: [`+configuration+`, {apiVersion: core.oam.dev/v1alpha2, kind: Component, metadata: {name: web},
		spec: {workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, spec: {containers: [{name: main, image: "example.com/app:missing"}]}}}}]}`,
		fmt.Sprintf(scaled, properties)+", {componentName: added}")
	a.awaitStatus("release 2 was rolled back to release 1", "batch 1 of 2 was not healthy within 5s", `cannot pull the image "example.com/app:missing"`)
	restartController(t)
	a.restsAt(pods{"1": 6, "added": 1})
	a.contains(a.field("pods", ".items[*].metadata.uid"), strings.Fields(good)...)
	a.kubectl("get service web")
	expect.Equal(t, "Stalled", a.condition("Stalled", "reason"), "RolledBack")
	a.contains(a.oam("history shop"), "release 1 (was Ready, current)", "release 2 (failed)", "components[added]: added", `"example.com/app:1" -> "example.com/app:missing"`)
	a.contains(a.kubectl("events --types=Warning"), "RolledBack")

	a.putServer("web", "2")
	a.awaitReady(3)
	a.restsAt(pods{"2": 6, "added": 1})
	expect.Equal(t, "Stalled", a.condition("Stalled", "reason"), "")
}

func TestAFailedReleaseIsTriedAgainOnRequest(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putServer("web", "1")
	const properties = `batches: [1], deadline: 4s`
	a.configure(`{componentName: web, traits: [`+rollout+`]}`, properties)
	a.awaitReady(1)
	a.configure(`{componentName: web, traits: [{trait: {name: env, properties: {secrets: [late]}}}, `+rollout+`]}`, properties)
	a.awaitStatus("rolled back to release 1", "To try release 2 again")
	a.kubectl("create secret generic late")
	a.contains(a.oam("resume shop --retry"), "will try release 2 again")
	a.awaitReady(3)
}

func TestAStatefulSetRollsOutAndBack(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putComponent("web", plain("StatefulSet", "1", 4))
	a.configure(`{componentName: web, traits: [`+rollout+`]}`, `batches: ["25%", "25%"], approval: first, deadline: 8s`)
	a.awaitReady(1)

	a.putComponent("web", plain("StatefulSet", "crash", 4))
	a.awaitStatus("rolled back to release 1", "keeps crashing")
	a.restsAt(pods{"1": 4})

	a.putComponent("web", plain("StatefulSet", "2", 4))
	a.awaitStatus("batch 1 of 3 is healthy, and waits for approval")
	a.restsAt(pods{"1": 3, "2": 1})
	a.oam("resume shop")
	a.awaitReady(3)
	a.restsAt(pods{"2": 4})
}

func TestABrokenStatefulSetIsMended(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putComponent("web", plain("StatefulSet", "missing", 3))
	a.configure(`{componentName: web, traits: [`+rollout+`]}`, `batches: [1], approval: each`)
	a.awaitStatus("cannot pull")
	a.putComponent("web", plain("StatefulSet", "1", 3))
	a.awaitReady(2)
	a.restsAt(pods{"1": 3})
}

func TestARestartInMidRolloutKeepsThePodsServing(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putServer("web", "1")
	a.configure(scaled, `batches: [5], approval: each`)
	a.awaitReady(1)
	a.putServer("web", "2")
	a.awaitStatus("waits for approval")
	a.restsAt(pods{"1": 1, "2": 5})

	// The suspension keeps the controller from reacting, so that only the held Deployment's own settings count.
	a.oam("suspend shop")
	a.await("the condition", func() string { return a.condition("Suspended", "status") }, "True")
	a.kubectl("set image deployment/web main=example.com/app:unready")
	a.restsAt(pods{"1": 1, "2": 4, "unready": 1})
	a.oam("resume shop")
	a.awaitStatus("batch 1 of 2 is healthy")
	a.restsAt(pods{"1": 1, "2": 5})
}

func TestNothingIsDeletedBeforeARolloutHasEnded(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	for _, name := range []string{"web", "first", "cache"} {
		a.putServer(name, name)
	}
	const web = `{componentName: first}, {componentName: web, dependencies: [first], traits: [` + rollout + `, %s]}`
	a.configure(web+`, {componentName: cache}`, "batches: [1]", "")
	a.awaitReady(1)
	a.putServer("first", "unready")
	a.awaitStatus("release 2\n")
	a.configure(web, "batches: [1]", `{trait: {name: labels, properties: {changed: "yes"}}}`)
	a.awaitStatus("Deployment cache  Kept: nothing is deleted during a rollout")
	a.putServer("first", "mended")
	a.restsAt(pods{"mended": 1, "web": 1})
}

func TestARollbackDoesNotEndRetention(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {oam.dev/retention: %s}},
		spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	a.putServer("web", "1")
	a.putComponent("data", fmt.Sprintf(claim, "delete"))
	a.configure(scaled+", {componentName: data}", `batches: [1], deadline: 4s`)
	a.awaitReady(1)
	a.putServer("web", "missing")
	a.putComponent("data", fmt.Sprintf(claim, "keep"))
	a.awaitStatus("rolled back to release 1")
	a.restsAt(pods{"1": 6})
	version := a.field("pvc/data", ".metadata.resourceVersion")
	a.kubectl("annotate appconfig shop touched=true")
	a.restsAt(pods{"1": 6})
	expect.Equal(t, "the claim's version at rest", a.field("pvc/data", ".metadata.resourceVersion"), version)
	expect.Equal(t, "the claim's owners", a.field("pvc/data", ".metadata.ownerReferences"), "")
}

func TestARolloutFollowsItsAutoscaler(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putServer("web", "1")
	a.configure(`{componentName: web, traits: [{trait: {name: auto-scaler, properties: {cpu: 50}}}, `+rollout+`]}`, `batches: ["50%"], approval: each`)
	a.awaitReady(1)
	// An autoscaler writes to the same subresource.
	a.kubectl("scale deployment/web --replicas=4")
	a.restsAt(pods{"1": 4})

	a.putServer("web", "2")
	a.awaitStatus("waits for approval")
	a.restsAt(pods{"1": 2, "2": 2})
	a.kubectl("scale deployment/web --replicas=8")
	a.restsAt(pods{"1": 4, "2": 4})
	a.kubectl("scale deployment/web --replicas=2")
	a.restsAt(pods{"1": 1, "2": 1})

	// Going back to where the rollout came from needs no approval.
	a.oam("rollback shop")
	a.awaitReady(3)
	a.restsAt(pods{"1": 2})
}

func TestARolloutWithoutAGoodReleaseStops(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putServer("web", "unready")
	a.configure(scaled, `batches: [1], deadline: 2s`)
	a.restsAt(pods{"unready": 6})
	a.putServer("web", "missing")
	a.awaitStatus("batch 1 of 2 was not healthy within 2s")
	a.restsAt(pods{"unready": 6, "missing": 1})
	expect.Equal(t, "Stalled", a.condition("Stalled", "reason"), "BatchNotHealthy")
	a.putServer("web", "1")
	a.awaitReady(3)
}

func TestAMistakenRolloutIsRefused(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.putServer("web", "1")
	a.putComponent("recreated", strings.Replace(plain("Deployment", "1", 2), "replicas:", "strategy: {type: Recreate}, replicas:", 1))
	for instance, message := range map[string]string{
		fmt.Sprintf(scaled, `batches: ["50%", "100%"]`):                                  "properties.batches: the batches add up to 150%",
		fmt.Sprintf(scaled, `batches: [1], pause: soon`):                                 "properties.pause: pause must be a duration",
		fmt.Sprintf(`{componentName: recreated, traits: [`+rollout+`]}`, `batches: [1]`): "cannot run in batches",
	} {
		_, err := a.try("---\n"+fmt.Sprintf(configuration, instance), "apply --filename=-")
		a.contains(fmt.Sprint(err), message)
	}
}
