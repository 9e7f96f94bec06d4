package controller

import (
	"flag"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

var (
	scopeMembers   = flag.Int("members", 40, "how many configurations join one HealthScope")
	ungrantedKinds = flag.Int("kinds", 4, "how many kinds a tenant names that it may not write")
)

// requestLog is a proxy that gives the controller the administrator's rights, and records its requests.
type requestLog struct {
	kubeconfig string

	mutex sync.Mutex
	// Each line is "CODE VERB PATH". The verb is an HTTP method or WATCH.
	lines []string
}

func newRequestLog(t *testing.T) *requestLog {
	log := &requestLog{}
	proxy := newProxy(t, cluster.Admin)
	proxy.ModifyResponse = func(response *http.Response) error {
		verb := response.Request.Method
		if response.Request.URL.Query().Has("watch") {
			verb = "WATCH"
		}
		log.mutex.Lock()
		defer log.mutex.Unlock()
		log.lines = append(log.lines, fmt.Sprint(response.StatusCode, " ", verb, " ", path.Clean(response.Request.URL.Path)))
		return nil
	}
	log.kubeconfig = serveProxy(t, proxy)
	return log
}

// count returns how many requests have all of these parts in their line.
func (l *requestLog) count(parts ...string) (count int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, line := range l.lines {
		matches := true
		for _, part := range parts {
			matches = matches && strings.Contains(line, part)
		}
		if matches {
			count++
		}
	}
	return count
}

func TestMembersOfOneHealthScopeDoNotConflict(t *testing.T) {
	s := newScene(t)
	members := *scopeMembers
	s.clearCluster("--wait=false")
	s.putWorker("web", "example.com/web")
	s.put(manifest.HealthScope, "health", "")
	for index := range members {
		s.put(configuration, fmt.Sprint("member-", index), `components: [{componentName: web, instanceName: web-%d,
			scopes: [{scopeRef: {apiVersion: core.oam.dev/v1alpha2, kind: HealthScope, name: health}}]}]`, index)
	}
	requests := newRequestLog(t)
	controller := startControllerWith(t, requests.kubeconfig, "--leader-elect=false")
	s.await(manifest.HealthScope, "health", "status.scopeHealthCondition.unhealthyWorkloads", fmt.Sprint(members))
	s.await(configuration, "", "items.*.status.conditions.0.reason", strings.TrimSpace(strings.Repeat("Applied ", members)))

	inNamespace := "/namespaces/" + s.namespace + "/"
	reconciles := int(metric(t, controller, `oam_controller_reconciles_total{kind="ApplicationConfiguration"`))
	scopeRequests := requests.count(inNamespace + "healthscopes/")
	t.Logf("%d members took %d reconciles and %d requests about the scope", members, reconciles, scopeRequests)
	// The constant leaves room for the configurations of earlier tests, which are being deleted.
	if reconciles > 6*members+100 || scopeRequests > 3*members {
		t.Error("the cost is out of proportion to the members")
	}

	s.run("delete appconfig --all --wait=false")
	s.awaitNames(configuration, "")
	s.await(manifest.HealthScope, "health", "spec.workloadRefs", "", "status.scopeHealthCondition.total", "0")
	expect.Equal(t, "the conflicts", requests.count("409 ", inNamespace+"healthscopes/"), 0)
	expect.Equal(t, "the warnings", s.run("get events --field-selector=type=Warning --output=name"), "")
}

func TestKindsThatMayNotBeAppliedAreNotWatched(t *testing.T) {
	s := newScene(t)
	group := s.namespace + ".example.com"
	var kinds []string
	for index := range *ungrantedKinds {
		kind := fmt.Sprintf("Toy%dx", index)
		kinds = append(kinds, kind)
		crd := manifest.CRD(group+"/v1."+kind, "description: A toy")
		expect.NoError(t, admin.MustCreate(t.Context(), "", crd))
	}
	tenant := s.as("tenant", "oam:developer", "oam:application-operator")
	var instances []string
	for index, kind := range kinds {
		expect.Eventually(t, "the kind "+kind, func() error { return admin.Publishes(t.Context(), group+"/v1", kind) })
		tenant.put(manifest.Component, fmt.Sprint("toy-", index), "workload: {apiVersion: %s/v1, kind: %s}", group, kind)
		instances = append(instances, fmt.Sprintf("{componentName: toy-%d}", index))
	}
	tenant.put(configuration, "toys", "components: [%s]", strings.Join(instances, ","))
	requests := newRequestLog(t)
	controller := startControllerWith(t, requests.kubeconfig, "--leader-elect=false")
	s.awaitCondition("toys", "Synced", "Failed", "tenant may not write it")

	// The status now lists the kinds, which must not make a new controller watch them either.
	controller.Kill()
	startControllerWith(t, requests.kubeconfig, "--leader-elect=false")
	other := newScene(t)
	other.put(manifest.Component, "db", "workload: {apiVersion: data.example.com/v1, kind: Cassandra}")
	other.put(configuration, "shop", "components: [{componentName: db}]")
	other.awaitCondition("shop", "Synced", "Applied", "")
	s.putWorker("web", "example.com/web")
	tenant.put(configuration, "toys", "components: [{componentName: web}]")
	s.await(configuration, "toys", "status.objects.*.kind", "Deployment")
	expect.Equal(t, "the watches of the tenant's kinds", requests.count(" WATCH /apis/"+group), 0)

	// The administrator may write the kind, so the controller applies it and watches it.
	s.put(manifest.Component, "own", "workload: {apiVersion: %s/v1, kind: %s}", group, kinds[0])
	s.put(configuration, "allowed", "components: [{componentName: own}]")
	s.awaitCondition("allowed", "Synced", "Applied", "")
	expect.Equal(t, "the watches of the applied kind", requests.count(" WATCH /apis/"+group), 1)
	s.delete(configuration, "allowed")
}
