package api

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

const (
	serverAccount = "system:serviceaccount:oam-system:oam-apiserver"
	dryRunPolicy  = "oam-apiserver-dry-run-only"
	dryRunBinding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/oam-apiserver:dry-run"
)

func TestTheServerMayCreateOnlyAsADryRunWhateverBecomesOfThePolicy(t *testing.T) {
	t.Parallel()
	cluster, err := controlplane.StartCluster(t.Context(), t.TempDir(), controlplane.ClusterOptions{KubernetesEtcd: controlplane.CurrentEtcd})
	expect.NoError(t, err)
	fixture.KillAfterTest(t, cluster.Processes()...)
	admin := newClient(t, cluster.Admin)
	account := admin.withHeader("Impersonate-User", serverAccount)
	kubectl := func(command string) {
		t.Helper()
		_, err := cluster.Kubectl.Run(t.Context(), "", strings.Fields(command)...)
		expect.NoError(t, err)
	}
	const configMaps = "/api/v1/namespaces/default/configmaps"
	attempt := object{"apiVersion": "v1", "kind": "ConfigMap"}.with("metadata.name", "attempt")
	awaitRight := func(code int) {
		t.Helper()
		expect.Eventually(t, "the right", func() error { return account.post(configMaps+"?dryRun=All", attempt).is(code) })
	}
	awaitMetric := func(value int) {
		t.Helper()
		expect.Eventually(t, "the metric", func() error {
			if !strings.Contains(newClient(t, cluster.DirectAdmin(cluster.Server)).fetch("/metrics").expectText(200), fmt.Sprint("\noam_dry_run_policy_missing ", value)) {
				return errors.New("it has the other value")
			}
			return nil
		})
	}

	awaitRight(201)
	awaitMetric(0)
	contains(t, account.post(configMaps, attempt).expectText(403), "only as dry runs")
	account.post("/api/v1/namespaces/default/secrets?dryRun=All", attempt.with("kind", "Secret")).expect(403)
	account.send("PATCH", dryRunBinding, "application/merge-patch+json", `{"subjects":[{"kind":"User","name":"other"}]}`).expect(403)

	kubectl("delete validatingadmissionpolicybinding " + dryRunPolicy)
	awaitRight(403)
	awaitMetric(1)
	contains(t, logOf(t, cluster.Server), "or its binding is missing")
	kubectl("apply --filename ../../../apiservice/dry-run.yaml")
	awaitRight(201)

	const patch = "patch validatingadmissionpolicybinding " + dryRunPolicy + " --type=merge --patch "
	kubectl(patch + `{"spec":{"matchResources":{"namespaceSelector":{"matchLabels":{"a":"b"}}}}}`)
	awaitRight(403)
	kubectl(patch + `{"spec":{"matchResources":null}}`)
	awaitRight(201)
	kubectl(patch + `{"spec":{"validationActions":["Audit"]}}`)
	awaitRight(403)
	awaitMetric(1)

	// From here on the account tries to create for real all the time.
	trying, stopTrying := context.WithCancel(t.Context())
	var tries sync.WaitGroup
	tries.Go(func() {
		for trying.Err() == nil {
			account.post(configMaps, attempt)
			time.Sleep(10 * time.Millisecond)
		}
	})
	defer tries.Wait()
	defer stopTrying()

	kubectl("apply --filename ../../../apiservice/dry-run.yaml")
	awaitRight(201)
	cluster.Server.Kill()
	kubectl("delete --filename ../../../apiservice/dry-run.yaml")
	expect.Eventually(t, "the garbage collector", func() error { return admin.fetch(dryRunBinding).is(404) })
	stopTrying()
	tries.Wait()
	admin.fetch(configMaps + "/attempt").expect(404)
}
