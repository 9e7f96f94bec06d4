package controller

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

// metric sums the samples whose lines start so.
func metric(t *testing.T, controller *controlplane.Controller, start string) (sum float64) {
	text, err := controller.Metrics(t.Context())
	expect.NoError(t, err)
	for line := range strings.Lines(text) {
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
			s.merge(configuration, "everything", "metadata: {annotations: {touched: '%d'}}", touches)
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
