package admission

import (
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

const countKey = "count/components.core.oam.dev"

func startReplica(t *testing.T) (*controlplane.Server, testClient) {
	server, err := cluster.StartServer(t.Context(), cluster.Etcd.Flags()...)
	expect.NoError(t, err)
	fixture.KillAfterTest(t, server.Process)
	return server, newClient(t, cluster.DirectAdmin(server))
}

// limit makes a quota on Components, and waits until the given servers enforce it.
// It also allows no HealthScope, which is how one can tell.
func (s scene) limit(name string, most int, servers ...testClient) {
	s.t.Helper()
	quota := parse(s.t, `{metadata: {name: %s}, spec: {hard: {%s: %d, count/healthscopes.core.oam.dev: 0}}}`, name, countKey, most)
	s.send("POST", "/api/v1/namespaces/"+s.namespace+"/resourcequotas", quota).want(s.t, 201)
	scopes := resource{components.apiVersion, "healthscopes", "HealthScope"}
	probe := scopes.object("probe", nil)
	probe["spec"] = object{"workloadRefs": []any{}}
	for _, server := range servers {
		expect.Eventually(s.t, "the quota", func() error {
			return server.send("POST", scopes.path(s.namespace)+"?dryRun=All", probe).is(403, "exceeded quota: "+name)
		})
	}
}

func (s scene) used(name string) int64 {
	var quota corev1.ResourceQuota
	expect.NoError(s.t, json.Unmarshal(s.send("GET", "/api/v1/namespaces/"+s.namespace+"/resourcequotas/"+name, nil).body, &quota))
	used := quota.Status.Used[countKey]
	return used.Value()
}

func TestAQuotaCountsOnlyCreatesThatPassAdmission(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.webhook(validating, only("refused"), deny(nil))
	s.settle()
	s.limit("tight", 1, s.testClient)
	s.limit("roomy", 5, s.testClient)
	path := components.path(s.namespace)

	s.dryRun(components, nil).want(t, 201)
	s.send("POST", path, components.object("a", labelled("refused"))).want(t, 400)
	wantEqual(t, s.used("tight"), 0)
	s.send("POST", path, components.object("a", nil)).want(t, 201)
	s.send("PATCH", path+"/a", relabel(labelled("changed"))).want(t, 200)

	refusal := fmt.Sprintf(`components.core.oam.dev "b" is forbidden: exceeded quota: tight, requested: %[1]s=1, used: %[1]s=1, limited: %[1]s=1`, countKey)
	s.send("POST", path, components.object("b", nil)).want(t, 403, refusal)
	s.send("PATCH", path+"/b?fieldManager=m", components.object("b", nil)).want(t, 403, refusal)
	s.dryRun(components, nil).want(t, 403)
	wantEqual(t, []int64{s.used("tight"), s.used("roomy")}, []int64{1, 1})

	s.send("DELETE", path+"/a", nil).want(t, 200)
	expect.Eventually(t, "the recount", func() error { return s.send("POST", path, components.object("b", nil)).is(201) })
}

func TestAQuotaHoldsUnderConcurrentCreatesOnTwoReplicas(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	_, replica := startReplica(t)
	const most = 25
	s.limit("q", most, s.testClient, replica)

	var created atomic.Int64
	var writers sync.WaitGroup
	for i := range 3 * most {
		writers.Go(func() {
			got := []testClient{s.testClient, replica}[i%2].send("POST", components.path(s.namespace), components.object(fmt.Sprint("c", i), nil))
			if got.Code == 201 {
				created.Add(1)
			} else if err := got.is(403, "exceeded quota"); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	wantEqual(t, []int64{created.Load(), s.used("q")}, []int64{most, most})
}
