package controller

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

// metric sums the samples whose lines start so.
func metric(t *testing.T, controller *controlplane.Controller, start string) (sum float64) {
	response, err := http.Get(controller.URL + "/metrics")
	expect.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	expect.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); strings.HasPrefix(line, start) {
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			expect.NoError(t, err)
			sum += value
		}
	}
	return sum
}

// clearCluster deletes the configurations of every scene.
func (s scene) clearCluster(wait string) {
	_, err := s.kubectl.Run(s.t.Context(), "", "delete", "appconfig", "--all", "--all-namespaces", wait)
	expect.NoError(s.t, err)
}

func checkRest(s scene, controller *controlplane.Controller) {
	s.clearCluster("--wait=true")
	s.load("everything.yaml")
	s.awaitCondition("everything", "Synced", "Applied", "")
	const reconciles, writes = `oam_controller_reconciles_total{kind="ApplicationConfiguration"`, "oam_controller_writes_total"
	touches := 0
	// The first rounds may still meet the tail of the work. A controller that always writes passes none.
	expect.Eventually(s.t, "reconciles without a write", func() error {
		written := metric(s.t, controller, writes)
		for range 5 {
			touches++
			reconciled := metric(s.t, controller, reconciles)
			s.merge(configuration, "everything", "metadata: {labels: {touched: '%d'}}", touches)
			expect.Eventually(s.t, "a reconcile", func() error {
				if metric(s.t, controller, reconciles) == reconciled {
					return errors.New("there has been none")
				}
				return nil
			})
		}
		if more := metric(s.t, controller, writes) - written; more > 0 || written == 0 {
			return fmt.Errorf("there were %.0f writes after %.0f", more, written)
		}
		return nil
	})
}

func TestAStandbyTakesOver(t *testing.T) {
	s := newScene(t)
	leader := startController(t, "--leader-elect-lease-duration=8s")
	standby := startController(t, "--leader-elect-lease-duration=8s")
	s.putWorker("web", "example.com/web:1")
	s.put(configuration, "shop", "components: [{componentName: web}]")
	s.awaitCondition("shop", "Synced", "Applied", "")
	expect.Equal(t, "who leads", []float64{metric(t, leader, "oam_controller_leader"), metric(t, standby, "oam_controller_leader")}, []float64{1, 0})
	expect.Equal(t, "the standby's writes", metric(t, standby, "oam_controller_writes_total"), 0)

	expect.NoError(t, leader.Signal(syscall.SIGSTOP))
	s.putWorker("web", "example.com/web:2")
	s.await(deployment, "web", image, "example.com/web:2")
	if err := leader.Stop(syscall.SIGCONT); err == nil {
		t.Error("the old leader did not fail")
	}
	s.contains(leader.LogTail(), "another replica may be leading")
	expect.NoError(t, standby.Stop(syscall.SIGTERM))
}

func TestItConvergesWhereverItIsKilled(t *testing.T) {
	s, random := newScene(t), rand.New(rand.NewPCG(1, 2))
	s.clearCluster("--wait=false")
	s.load("shop-v1alpha2.yaml")
	s.putWorker("web", "example.com/web")
	const rounds = 10
	for round := range rounds {
		// Each round renames everything, and every other one brings a kind and a scope that the next drops.
		extras := ""
		if round%2 == 0 {
			extras = `, traits: [{trait: {apiVersion: data.example.com/v1, kind: Route}}],
				scopes: [{scopeRef: {apiVersion: data.example.com/v1, kind: Backup, name: nightly}}]`
		}
		s.put(configuration, "churn", "components: [{componentName: web, instanceName: a%d%s}, {componentName: web, instanceName: b%[1]d%s}]", round, extras)
		controller := startController(t, "--leader-elect=false")
		// A change is held back for a second, so the clock starts at its release.
		s.await(release, fmt.Sprint("churn-r", round+1))
		time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
		controller.Kill()
	}
	startController(t, "--leader-elect=false")
	s.awaitCondition("churn", "Synced", "Applied", "")
	s.runPods(fmt.Sprint("a", rounds-1))
	s.runPods(fmt.Sprint("b", rounds-1))
	s.awaitNames(deployment, fmt.Sprintf("a%d b%[1]d", rounds-1))
	s.awaitNames(route, "")
	s.await(backup, "nightly", "spec.members.*.name", "someone-else database")
	s.await(configuration, "churn", "metadata.finalizers", "")
}

func TestHangingApplicationsDelayNoOther(t *testing.T) {
	s := newScene(t)
	// It never answers, and keeps kube-apiserver waiting.
	silent, err := net.Listen("tcp", controlplane.Loopback(0))
	expect.NoError(t, err)
	defer silent.Close()
	hook := manifest.Fields(`apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %s}, webhooks: [{
		name: silent.example.com, clientConfig: {url: "https://%s"}, timeoutSeconds: 30, sideEffects: None, admissionReviewVersions: [v1],
		objectSelector: {matchLabels: {hangs: "yes"}}, rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: [cassandras], operations: [CREATE]}]}]`,
		s.namespace, silent.Addr())
	expect.NoError(t, admin.MustCreate(t.Context(), "", hook))
	defer s.run("delete validatingwebhookconfiguration %s", s.namespace)
	s.put(manifest.Component, "stuck", `workload: {apiVersion: data.example.com/v1, kind: Cassandra, metadata: {labels: {hangs: "yes"}}}`)
	const stuck = 20
	for index := range stuck {
		s.put(configuration, fmt.Sprint("stuck-", index), "components: [{componentName: stuck, instanceName: stuck-%d}]", index)
	}
	controller := startController(t, "--leader-elect=false")
	expect.Eventually(t, "all of them to hang", func() error {
		if sent := metric(t, controller, `oam_controller_writes_total{kind="Cassandra"`); sent < stuck {
			return fmt.Errorf("%.0f do", sent)
		}
		return nil
	})
	s.putWorker("web", "example.com/web")
	s.put(configuration, "healthy", "components: [{componentName: web}]")
	s.awaitCondition("healthy", "Synced", "Applied", "")
	s.awaitNames(cassandra, "")
	// None has had its answer yet.
	s.await(configuration, "", "items.*.status.conditions.0.reason", "Applied"+strings.Repeat(" ", stuck))
}
