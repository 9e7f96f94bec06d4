package migrate

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"oam-apiserver/e2e/internal/expect"
)

func crdsFlag(t *testing.T, all ...object) string {
	path := filepath.Join(t.TempDir(), "crds.json")
	expect.NoError(t, os.WriteFile(path, []byte(listOf(t, all...)), 0o600))
	return "--crds=" + path
}

// checkOwners requires the references with which the objects began, to whatever has those names now.
func (s *scene) checkOwners(t *testing.T) {
	t.Helper()
	for dependent, owner := range map[place]place{deployment: shop, web: shop, configMap: web} {
		expect.Equal(t, "the owners of "+dependent.resource.Resource, s.get(t, dependent).GetOwnerReferences(), []metav1.OwnerReference{s.reference(t, owner)})
	}
}

func (s *scene) checkAbortedWayBack(t *testing.T) {
	contains(t, s.front.migrate(t, failed, readOnly(t), "--back", crdsFlag(t, originalCRDs(anything)[1:]...)), "applicationconfigurations default/shop: no CRD is given")
	s.front.migrate(t, succeeded, readOnly(t), "--back", "--dry-run")
	before := s.state(t, []place{shop, web, ingress, moved})

	withoutStatus := object{"type": "object", "properties": object{"spec": anything}}
	contains(t, s.front.migrate(t, failed, run{}, "--back", crdsFlag(t, originalCRDs(withoutStatus)...)), `applicationconfigurations default/shop: its CRD does not keep "status`)
	foreign := s.reference(t, configMap)
	foreign.Controller = nil
	both := []metav1.OwnerReference{foreign, s.reference(t, shop)}
	s.patch(t, deployment, object{"metadata": object{"ownerReferences": both}})
	// The dependents are detached, and the server is stopped.
	s.front.migrate(t, killed, run{beforeWrite: func(write string) bool { return strings.Contains(write, `"replicas":0`) }},
		"--back", "--drop-unknown-fields", crdsFlag(t, originalCRDs(withoutStatus)...))
	expect.Equal(t, "the owners of a detached workload", len(s.get(t, deployment).GetOwnerReferences()), 0)
	s.front.killAfterEveryWrite(t, kindOfWrite, nil, "--abort")
	expect.Equal(t, "the owners of a workload that has two", s.get(t, deployment).GetOwnerReferences(), both)
	s.own(t, shop, deployment)

	expect.Equal(t, "the objects", s.state(t, []place{shop, web, ingress, moved}), before)
	s.checkOwners(t)
	s.checkTakenOver(t)
}

// What a create through kube-apiserver sets anew, and what a change of owners touches.
var renewed = []string{"uid", "creationTimestamp", "generation", "ownerReferences", "managedFields"}

var perObject = regexp.MustCompile(`^\w+ /apis/(core\.oam\.dev/\w+|apiextensions)|"(managedFields|ownerReferences|oam\.dev/detached-owners)"`)

// kindOfWrite takes the same write to another OAM object or CRD as alike, since each costs a run.
func kindOfWrite(write string) string {
	if parts := perObject.FindAllString(write, -1); len(parts) > 0 && strings.HasPrefix(write, parts[0]) {
		return strings.Join(parts, " ")
	}
	return write
}

func (s *scene) checkWayBack(t *testing.T) {
	collect := s.sacrifice(t, "before-way-back")
	// The CRD will not serve this version.
	older := s.reference(t, shop)
	older.APIVersion = "core.oam.dev/v1alpha1"
	s.patch(t, deployment, ownedBy(older))
	places, workloads := []place{shop, web, ingress, deployment, configMap}, []any{s.get(t, deployment).GetUID(), s.get(t, configMap).GetUID()}
	before, managers := s.state(t, append(places, moved), renewed...), s.get(t, shop).GetManagedFields()
	checkWrites := s.startWriter(t, "written")
	caches := []func(){startCache(t, s.apiServers[1], components), startCache(t, s.apiServers[0], definitions)}

	s.front.killAfterEveryWrite(t, kindOfWrite, nil, "--back", crdsFlag(t, originalCRDs(anything)...))

	for _, check := range caches {
		check()
	}
	checkWrites()
	collect()
	expect.Equal(t, "the objects", s.state(t, append(places, definition), renewed...), before)
	expect.Equal(t, "the managers", s.get(t, shop).GetManagedFields(), managers)
	expect.Equal(t, "the workloads", []any{s.get(t, deployment).GetUID(), s.get(t, configMap).GetUID()}, workloads)
	s.checkOwners(t)
	s.checkKubeVela(t, false)
	checkNothingIsLeft(t)
	expect.Equal(t, "the store's record", kubectl(t, "get configmap oam-apiserver-store --namespace=kube-system --ignore-not-found"), "")
	expect.Equal(t, "our APIServices", kubectl(t, "get apiservices --output=name --selector=app.kubernetes.io/name=oam-apiserver"), "")
	// Both fail if the server's discovery is still around.
	kubectl(t, "api-resources")
	kubectl(t, "apply --server-side --filename testdata/objects.yaml")
}

// checkEmbedded has a store whose revisions are not the cluster's, and leaves KubeVela's CRDs alone.
func (s *scene) checkEmbedded(t *testing.T) {
	storage := "--data-dir=" + t.TempDir()
	s.node.install(t, storage)
	collect, checkCache := s.sacrifice(t, "before-embedded"), startCache(t, s.apiServers[1], components)
	places := []place{shop, web, ingress, deployment, configMap}
	untouched := []any{s.get(t, application), s.get(t, tracker), s.get(t, tracked)}
	before, revision := s.state(t, places), s.revision(t, components)
	s.front.migrate(t, succeeded, run{}, storage, "--without-v1beta1")
	s.expectExpired(t, revision)
	checkCache()
	expect.Equal(t, "the objects", s.state(t, places), before)
	expect.Equal(t, "the CRDs", kubectl(t, "get crds --output=jsonpath={.items[*].spec.names.plural}"), "applications gadgets resourcetrackers")
	checkNothingIsLeft(t)
	expect.NoError(t, cluster.WaitForAggregation(t.Context()))

	checkCache = startCache(t, s.apiServers[1], components)
	before, revision = s.state(t, append(places, moved), renewed...), s.revision(t, components)
	s.front.migrate(t, succeeded, run{}, "--back")
	s.expectExpired(t, revision)
	checkCache()
	collect()
	expect.Equal(t, "the objects", s.state(t, append(places, moved), renewed...), before)
	s.checkOwners(t)
	expect.Equal(t, "KubeVela's objects", []any{s.get(t, application), s.get(t, tracker), s.get(t, tracked)}, untouched)
}
