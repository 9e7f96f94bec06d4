package controller

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/fluxcd/pkg/ssa"
	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeclient "sigs.k8s.io/controller-runtime/pkg/client"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

const (
	// The server takes the controller for gone after four of these.
	shortLease = "--leader-elect-lease-duration=8s"
	// A wait that must not succeed gets this long. The controller needs a second to begin a release.
	shortWait = 4 * time.Second
)

// A deployer applies a set of objects, and waits until kstatus reads them all as current.
type deployer func(s scene, objects []manifest.Object, timeout time.Duration) error

var deployers = map[string]deployer{"Helm 4": deployWithHelm, "Flux": deployWithFlux}

func deployWithHelm(s scene, objects []manifest.Object, timeout time.Duration) error {
	var documents []string
	for _, object := range objects {
		text, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		documents = append(documents, string(text))
	}
	chart := s.t.TempDir()
	if err := os.Mkdir(filepath.Join(chart, "templates"), 0o700); err != nil {
		return err
	}
	for name, text := range map[string]string{"Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}", "templates/all.yaml": strings.Join(documents, "---\n")} {
		if err := os.WriteFile(filepath.Join(chart, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	_, err := s.kubectl.RunTool(s.t.Context(), "", "helm4", "upgrade", "--install", "shop", chart,
		"--namespace="+s.namespace, "--wait", "--timeout="+timeout.String())
	return err
}

func deployWithFlux(s scene, objects []manifest.Object, timeout time.Duration) error {
	client, err := runtimeclient.New(cluster.Admin, runtimeclient.Options{})
	if err != nil {
		return err
	}
	poller := polling.NewStatusPoller(client, client.RESTMapper(), polling.Options{})
	flux := ssa.NewResourceManager(client, poller, ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"})
	var set []*unstructured.Unstructured
	for _, object := range objects {
		member := (&unstructured.Unstructured{Object: object}).DeepCopy()
		if member.GetNamespace() == "" {
			member.SetNamespace(s.namespace)
		}
		set = append(set, member)
	}
	flux.SetOwnerLabels(set, "shop", s.namespace)
	if _, err := flux.ApplyAll(s.t.Context(), set, ssa.DefaultApplyOptions()); err != nil {
		return err
	}
	return flux.Wait(set, ssa.WaitOptions{Interval: 200 * time.Millisecond, Timeout: timeout, FailFast: true})
}

// shopSet is a configuration and its two components, which are of the two kinds.
func shopSet(webImage, jobsImage string, replicas int) []manifest.Object {
	return []manifest.Object{
		manifest.New(configuration, "shop", `components: [{componentName: jobs},
			{componentName: web, traits: [{trait: {name: manual-scaler, properties: {replicaCount: %d}}}]}]`, replicas),
		workerComponent("web", webImage),
		manifest.New(manifest.Schematic, "jobs", "workloadType: core.oam.dev/v1alpha1.Worker, containers: [{name: main, image: %q}]", jobsImage),
	}
}

func workerComponent(name, image string) manifest.Object {
	return manifest.New(manifest.Component, name, `workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload,
		spec: {containers: [{name: main, image: %q}]}}`, image)
}

func inApplySet(set string, object manifest.Object) manifest.Object {
	object["metadata"].(manifest.Object)["labels"] = manifest.Object{"applyset.kubernetes.io/part-of": set}
	return object
}

func (s scene) kstatus(kind, name string) status.Status {
	s.t.Helper()
	// Unlike encoding/json, this decoder keeps integers, which kstatus needs.
	text, err := s.client.Fetch(s.t.Context(), s.url(kind, name))
	expect.NoError(s.t, err)
	var object unstructured.Unstructured
	expect.NoError(s.t, object.UnmarshalJSON(text))
	result, err := status.Compute(&object)
	expect.NoError(s.t, err)
	return result.Status
}

func (s scene) awaitKstatus(kind, name string, want status.Status) {
	s.t.Helper()
	expect.Eventually(s.t, kind+" "+name, func() error {
		if got := s.kstatus(kind, name); got != want {
			return fmt.Errorf("it is %s, not %s", got, want)
		}
		return nil
	})
}

// awaitPresence waits until the server takes the controller for alive, or for gone.
func (s scene) awaitPresence(isAlive bool) {
	s.t.Helper()
	expect.Eventually(s.t, "the server to notice", func() error {
		probe, err := s.send("POST", manifest.Collection(s.namespace, manifest.Typed(configuration))+"?dryRun=All",
			"application/json", manifest.New(configuration, "probe", ""))
		if err == nil && (probe["status"] != nil) != isAlive {
			err = fmt.Errorf("a new configuration has the status %v", probe["status"])
		}
		return err
	})
}

func (s scene) expectTimeout(err error, culprit string) {
	s.t.Helper()
	if err == nil {
		s.t.Fatalf("the wait succeeded, although no pod of %s has started", culprit)
	}
	s.contains(err.Error(), "InProgress", culprit)
}

func checkWaits(s scene, deploy deployer) {
	s.expectTimeout(deploy(s, shopSet("web:1", "jobs:1", 1), shortWait), "shop")
	s.runPods("web")
	s.runPods("jobs")
	expect.NoError(s.t, deploy(s, shopSet("web:1", "jobs:1", 1), controlplane.Patience))

	for _, change := range []struct {
		set                              []manifest.Object
		culprit, workload, field, wanted string
	}{
		{shopSet("web:2", "jobs:1", 1), "web", "web", image, "web:2"},
		{shopSet("web:2", "jobs:2", 1), "jobs", "jobs", image, "jobs:2"},
		{shopSet("web:2", "jobs:2", 3), "shop", "web", "spec.replicas", "3"},
	} {
		s.expectTimeout(deploy(s, change.set, shortWait), change.culprit)
		s.await(deployment, change.workload, change.field, change.wanted)
		s.runPods(change.workload)
	}

	result := make(chan error, 1)
	go func() { result <- deploy(s, shopSet("web:3", "jobs:2", 3), controlplane.Patience) }()
	s.await(deployment, "web", image, "web:3")
	s.awaitCondition("shop", "Ready", "Progressing", "")
	expect.Equal(s.t, "the waits that ended before the pods ran", len(result), 0)
	s.runPods("web")
	expect.NoError(s.t, <-result)
}

func checkOnlyItsSetIsAwaited(s scene) {
	s.apply(inApplySet(s.namespace, workerComponent("web", "web:1")))
	s.apply(inApplySet(s.namespace, manifest.New(configuration, "member", "components: [{componentName: web, instanceName: member}]")))
	s.put(configuration, "outsider", "components: [{componentName: web, instanceName: outsider}]")
	s.runPods("member")
	s.awaitKstatus(configuration, "member", status.CurrentStatus)
	s.awaitKstatus(manifest.Component, "web", status.CurrentStatus)
	s.apply(inApplySet(s.namespace, manifest.New(configuration, "pinned", "components: [{revisionName: web-v1, instanceName: pinned}]")))

	s.apply(inApplySet(s.namespace, workerComponent("web", "web:2")))
	s.await(manifest.Component, "web", "status.observedGeneration", "2", "status.conditions.*.type", "Reconciling",
		"status.conditions.0.message", "the configuration member is not Ready with web-v2 yet")
	s.await(deployment, "member", image, "web:2")
	s.runPods("member")
	done := s.await(manifest.Component, "web", "status.conditions", "")

	// A pod that fails later is the configuration's concern.
	s.merge(deployment, "member/status", "status: {readyReplicas: 0, availableReplicas: 0}")
	s.awaitKstatus(configuration, "member", status.InProgressStatus)
	expect.Equal(s.t, "the component", s.must(s.get(manifest.Component, "web")), done)
}

func checkPlatformComponentWaits(s scene) {
	platform := s
	platform.namespace = "oam-system"
	name := s.namespace + "-shared"
	platform.apply(inApplySet(s.namespace, workerComponent(name, "web:1")))
	defer platform.delete(manifest.Component, name)
	s.apply(inApplySet(s.namespace, manifest.New(configuration, "shop", "components: [{componentName: %s, instanceName: web}]", name)))
	s.runPods("web")
	s.awaitKstatus(configuration, "shop", status.CurrentStatus)

	platform.apply(inApplySet(s.namespace, workerComponent(name, "web:2")))
	platform.await(manifest.Component, name, "status.conditions.0.message", "a configuration in another namespace is not Ready with "+name+"-v2 yet")
	s.await(deployment, "web", image, "web:2")
	s.runPods("web")
	platform.awaitKstatus(manifest.Component, name, status.CurrentStatus)
}

func TestHelmAndFluxWaitForTheControllerWhileItIsAlive(t *testing.T) {
	s := newScene(t)
	s.clearCluster("--wait=false")
	runtimelog.SetLogger(logr.Discard())
	controller := startController(t, shortLease)
	s.awaitPresence(true)
	scenarios := map[string]func(scene){
		"only the set's followers are awaited": checkOnlyItsSetIsAwaited,
		"a platform's component waits":         checkPlatformComponentWaits,
	}
	for name, deploy := range deployers {
		scenarios[name] = func(s scene) { checkWaits(s, deploy) }
	}
	inParallel(t, scenarios)

	// Each tool has a set that is Ready when the controller goes.
	running := map[string]scene{}
	for name, deploy := range deployers {
		running[name] = newScene(t)
		result := make(chan error, 1)
		go func() { result <- deploy(running[name], shopSet("web:1", "jobs:1", 1), controlplane.Patience) }()
		running[name].runPods("web")
		running[name].runPods("jobs")
		expect.NoError(t, <-result)
	}
	s.apply(inApplySet(s.namespace, manifest.New(configuration, "unfinished", "components: [{componentName: web}]")))
	s.awaitCondition("unfinished", "Synced", "Waiting", "")
	s.apply(inApplySet(s.namespace, workerComponent("web", "web:1")))
	s.await(manifest.Component, "web", "status.conditions.*.type", "Reconciling")
	s.awaitCondition("unfinished", "Ready", "Progressing", "")

	// At first this could be a restart.
	expect.NoError(t, controller.Stop(syscall.SIGTERM))
	s.put(configuration, "unseen", "")
	s.put(configuration, "foreign", "")
	s.merge(configuration, "foreign/status?fieldManager=other-runtime", "status: {observedGeneration: 1, conditions: [{type: Ready, status: 'False'}]}")
	foreign := s.must(s.get(configuration, "foreign"))["status"]
	expect.Equal(t, "a new configuration during a gap", s.kstatus(configuration, "unseen"), status.InProgressStatus)

	s.awaitKstatus(configuration, "unseen", status.CurrentStatus)
	s.awaitKstatus(configuration, "unfinished", status.CurrentStatus)
	s.awaitKstatus(manifest.Component, "web", status.CurrentStatus)
	s.await(configuration, "unseen", "status", "")
	s.await(configuration, "unfinished", "status.conditions.*.type", "Synced", "status.objects.*.kind", "Deployment")
	s.put(configuration, "foreign", "variables: [{name: a, value: 1}]")
	expect.Equal(t, "another runtime's status", s.must(s.get(configuration, "foreign"))["status"], foreign)

	for name, deploy := range deployers {
		expect.Equal(t, "what was Ready", at(running[name].must(running[name].get(configuration, "shop")), "status.conditions.*.status"), "True True")
		expect.NoError(t, deploy(running[name], shopSet("web:2", "jobs:2", 2), controlplane.Patience))
		running[name].await(configuration, "shop", "status.conditions", "", "status.observedGeneration", "")
		fresh := newScene(t)
		expect.NoError(t, deploy(fresh, shopSet("web:1", "jobs:1", 1), controlplane.Patience))
		fresh.await(configuration, "shop", "status", "")
	}

	// A controller that returns takes up what was changed meanwhile, and counts as alive without an election too.
	controller = startController(t, "--leader-elect=false")
	s.awaitPresence(true)
	s.awaitKstatus(configuration, "unfinished", status.InProgressStatus)
	for _, each := range running {
		each.await(deployment, "web", image, "web:2")
		each.awaitKstatus(manifest.Component, "web", status.InProgressStatus)
	}
	expect.NoError(t, controller.Stop(syscall.SIGTERM))
}
