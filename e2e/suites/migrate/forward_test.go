package migrate

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/expect"
)

const automanaged = "kube-aggregator.kubernetes.io/automanaged"

func withEtcd(flags ...string) []string {
	return append(cluster.Etcd.Flags(), flags...)
}

func etcdctl(t *testing.T, args ...string) string {
	output, err := cluster.Etcd.Etcdctl(t.Context(), args...)
	expect.NoError(t, err)
	return strings.TrimSpace(output.Stdout)
}

// checkNaiveOrder is the control: once the guard is overruled, the traps are real here, so the other steps would notice them.
func (s *scene) checkNaiveOrder(t *testing.T) {
	s.node.install(t, withEtcd()...)
	installCRDs(t, crd("HealthScope", "Namespaced", anything, "v1alpha2"))
	owner, dependent := place{oam("v1alpha2", "healthscopes"), "default", "naive"}, place{configMaps, "default", "naive"}
	s.create(t, owner, "HealthScope", object{})
	s.create(t, dependent, "ConfigMap", nil)
	s.own(t, owner, dependent)
	// A second pair shows when the collector has taken in the first.
	second, secondDependent := place{owner.resource, "default", "second"}, place{configMaps, "default", "second"}
	s.create(t, second, "HealthScope", object{})
	s.create(t, secondDependent, "ConfigMap", nil)
	s.own(t, second, secondDependent)
	s.remove(t, second)
	s.awaitGone(t, secondDependent)

	copied, key := s.get(t, owner), "/oam/core.oam.dev/healthscopes/default/naive"
	copied.SetLabels(map[string]string{"copy": "true"})
	etcdctl(t, "put", key, encode(t, copied))
	route, catalog := place{apiServices, "", "v1alpha2.core.oam.dev"}, s.get(t, place{apiServices, "", "v1alpha1.catalog.oam.dev"}).Object["spec"].(object)
	spec := object{"service": catalog["service"], "caBundle": catalog["caBundle"]}
	s.patch(t, route, object{"spec": spec})
	expect.Eventually(t, "kube-apiserver to take the APIService back", func() error {
		if service := s.get(t, route).Object["spec"].(object)["service"]; service != nil {
			return fmt.Errorf("it leads to %v", service)
		}
		return nil
	})
	s.patch(t, route, object{"metadata": object{"labels": object{automanaged: nil}}, "spec": spec})
	expect.Eventually(t, "the server to refuse the hidden CRD's resource", func() error {
		_, err := s.in(owner).Get(t.Context(), owner.name, metav1.GetOptions{})
		return cluster.Kubectl.Accept(t.Context(), fmt.Sprint(err))
	})
	expect.Eventually(t, "the switch", func() error {
		found, err := s.in(owner).Get(t.Context(), owner.name, metav1.GetOptions{})
		if err == nil && len(found.GetLabels()) == 0 {
			err = errors.New("the CRD answers")
		}
		return err
	})
	s.remove(t, place{crds, "", "healthscopes.core.oam.dev"})
	s.awaitGone(t, dependent)
	expect.Equal(t, "the UID of the owner, which is still served", s.get(t, owner).GetUID(), copied.GetUID())
	s.remove(t, owner, route)
}

func (s *scene) checkRefusals(t *testing.T) {
	installCRDs(t, append(originalCRDs(anything),
		crd("Gadget", "Namespaced", anything, "v9"),
		crd("Widget", "Namespaced", anything, "v1alpha1"),
		crd("ScopeDefinition", "Namespaced", anything, "v1alpha2", "v9"))...)
	s.node.install(t, withEtcd()...)
	conflicts := []string{"widgets.core.oam.dev would be hidden", "scopedefinitions.core.oam.dev would be split"}
	expect.Eventually(t, "the server's warnings", func() error {
		if log := s.node.log(); strings.Count(log, "the CRD ") != 8 {
			return errors.New(log)
		}
		return nil
	})
	contains(t, s.node.log(), append(conflicts, "components.core.oam.dev would be hidden with its objects")...)

	kubectl(t, "api-resources")
	kubectl(t, "apply --server-side --filename testdata/objects.yaml")
	s.patch(t, shop, object{"status": object{"status": "Running", "observedGeneration": 1}}, "status")
	s.own(t, shop, deployment)
	s.own(t, shop, web)
	s.own(t, web, configMap)
	s.addKubeVela(t)

	stray, invalid, unknown := place{components, "default", "stray"}, place{components, "default", "invalid"}, place{configurations, "default", "unknown"}
	s.create(t, stray, "Component", object{"workload": s.get(t, web).Object["spec"].(object)["workload"], "colour": "red"})
	s.patch(t, stray, object{"status": object{"mood": "fine"}}, "status")
	s.create(t, invalid, "Component", object{})
	s.create(t, unknown, "ApplicationConfiguration", object{"components": []any{object{"componentName": "web", "traits": []any{object{"trait": object{"name": "nonesuch"}}}}}})
	negative := place{configurations, "default", "negative"}
	budget := object{"name": "poddisruptionbudgets.policy", "properties": object{"minAvailable": -1, "colour": "red"}}
	s.create(t, negative, "ApplicationConfiguration", object{"components": []any{object{"componentName": "web", "traits": []any{object{"trait": budget}}}}})
	ofDefinition, ofCRD := place{configMaps, home, "of-definition"}, place{configMaps, "default", "of-crd"}
	for dependent, owner := range map[place]place{ofDefinition: definition, ofCRD: {crds, "", "traits.core.oam.dev"}} {
		s.create(t, dependent, "ConfigMap", nil)
		s.own(t, owner, dependent)
	}
	// The collector leaves this alone only for as long as it does not know the kind.
	ofNothing := place{configMaps, "default", "of-nothing"}
	s.create(t, ofNothing, "ConfigMap", nil)
	s.patch(t, ofNothing, ownedBy(metav1.OwnerReference{APIVersion: "core.oam.dev/v1alpha2", Kind: "ManualScalerTrait", Name: "gone", UID: "1"}))
	s.own(t, configMap, definition)
	addLease(t, "unreachable")
	etcdctl(t, "put", "/oam/core.oam.dev/components/default/stranger", `{"apiVersion":"core.oam.dev/v1alpha2","metadata":{"uid":"1"}}`)
	tolerable := []string{
		`components default/stray: "spec.colour" is not a field`,
		`components default/stray: "status.mood" is not a field`,
		"components default/invalid: spec.workload: Required",
		`applicationconfigurations default/unknown: spec.components[0].traits[0].trait.name: no trait "nonesuch"`,
	}
	for _, flags := range [][]string{{"--dry-run"}, nil} {
		contains(t, s.front.migrate(t, failed, readOnly(t), withEtcd(flags...)...), slices.Concat(conflicts, tolerable, []string{
			"configmaps oam-system/of-definition would be garbage-collected",
			"configmaps default/of-crd would be garbage-collected",
			"configmaps default/of-nothing would be garbage-collected",
			"poddisruptionbudgets.policy would be garbage-collected: remove its reference to the owner ConfigMap",
			"only 2 of 3 kube-apiservers answered",
			`the store has "core.oam.dev/components/default/stranger"`,
		})...)
	}

	s.remove(t, ofDefinition, ofCRD, ofNothing)
	s.patch(t, definition, object{"metadata": object{"ownerReferences": nil}})
	kubectl(t, "delete lease apiserver-unreachable --namespace kube-system")
	lenient := withEtcd("--keep-invalid", "--drop-unknown-fields", "--overwrite")
	contains(t, s.front.migrate(t, failed, readOnly(t), lenient...), conflicts...)
	s.remove(t, place{crds, "", "widgets.core.oam.dev"}, place{crds, "", "scopedefinitions.core.oam.dev"})
	contains(t, s.front.migrate(t, succeeded, readOnly(t), append(lenient, "--dry-run")...), append(tolerable,
		"traitdefinitions.core.oam.dev: 1 objects, which change their scope",
		"kept, but refused if created again: applicationconfigurations default/negative: spec.components[0].traits[0].trait.properties.minAvailable",
		"kept, but refused if created again: applicationconfigurations default/negative: spec.components[0].traits[0].trait.properties.colour")...)
	s.remove(t, unknown, negative)
}

func (s *scene) checkWrongStore(t *testing.T) {
	contains(t, s.front.migrate(t, failed, readOnly(t), withEtcd("--etcd-prefix=/other")...), "nothing has been stored there")
	etcdctl(t, "put", "/other/_format", "1")
	flags := withEtcd("--etcd-prefix=/other", "--keep-invalid", "--drop-unknown-fields")
	var recorded struct {
		ID      string
		Objects int
	}
	expect.Eventually(t, "the record to count the stranger", func() error {
		entry := kubectl(t, "get configmap oam-apiserver-store --namespace=kube-system --output=jsonpath={.data.store}")
		if err := json.Unmarshal([]byte(entry), &recorded); err != nil || recorded.Objects == 0 {
			return fmt.Errorf("it is %q", entry)
		}
		return nil
	})
	etcdctl(t, "put", "/other/_identity", encode(t, object{"id": "another", "offset": 1_000_000}))
	contains(t, s.front.migrate(t, failed, readOnly(t), flags...), "the store is not the one in the ConfigMap")
	etcdctl(t, "put", "/other/_identity", encode(t, object{"id": recorded.ID, "offset": 0}))
	contains(t, s.front.migrate(t, failed, readOnly(t), flags...), "the store is older than the one in the ConfigMap")

	// A copy of the server's store that has had more writes passes that check.
	etcdctl(t, "put", "/other/_identity", encode(t, object{"id": recorded.ID, "offset": 1_000_000}))
	s.front.migrate(t, killed, run{beforeWrite: func(string) bool { return true }}, flags...)
	s.front.migrate(t, killed, run{
		onLine: func(line string) bool { return strings.Contains(line, "has it the same storage flags") },
		beforeWrite: func(write string) bool {
			return strings.Contains(write, "apiservices")
		},
	}, flags...)
	expect.Equal(t, "the APIService's manager", s.get(t, place{apiServices, "", "v1alpha2.core.oam.dev"}).GetLabels()[automanaged], "true")

	change := object{"metadata": object{"labels": object{"after": "abort"}}}
	bystander := place{configMaps, "default", "bystander"}
	s.create(t, bystander, "ConfigMap", nil)
	for _, err := range []error{
		s.tryPatch(t, web, change),
		s.tryPatch(t, shop, object{"status": object{"status": "Lost"}}, "status"),
		s.in(ingress).Delete(t.Context(), ingress.name, metav1.DeleteOptions{}),
		s.tryPatch(t, bystander, ownedBy(s.reference(t, definition))),
	} {
		contains(t, fmt.Sprint(err), "being migrated")
	}
	expect.NoError(t, s.tryPatch(t, deployment, change))
	s.front.migrate(t, succeeded, run{}, "--abort")
	s.patch(t, web, change)
}

// slowWrite keeps a watch from before the switch alive on the second kube-apiserver, until `migrate` says that it waits for it.
type slowWrite struct {
	mutex      sync.Mutex
	connection *tls.Conn
	began      time.Time
}

func (w *slowWrite) observe(t *testing.T, s *scene, write string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.began.IsZero() && strings.Contains(write, "/apiservices") {
		var err error
		w.began = time.Now()
		if w.connection, err = beginWrite(s.apiServers[1]); err != nil {
			t.Error(err)
		}
	}
	// On a very slow machine, kube-apiserver gives up on the write first.
	isOpen := w.connection != nil && time.Since(w.began) < 30*time.Second
	if isOpen && (strings.HasPrefix(write, "DELETE") || strings.Contains(write, "/migrating/")) {
		t.Errorf("while an old watch was alive: %s", write)
	}
}

func (w *slowWrite) end() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.connection != nil {
		w.connection.Close()
		w.connection = nil
	}
}

func (s *scene) checkTakeover(t *testing.T) {
	collect := s.sacrifice(t, "before-takeover")
	invalid, leaving := place{components, "default", "invalid"}, place{components, "default", "leaving"}
	s.create(t, leaving, "Component", s.get(t, web).Object["spec"].(object))
	s.patch(t, leaving, object{"metadata": object{"finalizers": []string{"example.com/keep"}}})
	expect.NoError(t, s.in(leaving).Delete(t.Context(), leaving.name, metav1.DeleteOptions{}))
	places := []place{shop, web, ingress, invalid, leaving, deployment, configMap}
	before := s.state(t, append(places, definition))
	checkWrites := s.startWriter(t, "written")
	caches := []func(){startCache(t, s.apiServers[1], components), startCache(t, s.apiServers[0], configurations), startCache(t, s.apiServers[0], definitions)}

	ctx, cut := context.WithCancel(t.Context())
	flags := []string{"--keep-invalid", "--drop-unknown-fields", "--overwrite"}
	var slow slowWrite
	defer slow.end()
	var lastOldRevision string
	observe := func(write string) string {
		slow.observe(t, s, write)
		return write
	}
	onLine := func(line string) bool {
		if strings.Contains(line, "a watch on the old components is still open") {
			lastOldRevision = s.revision(t, configMaps)
			slow.end()
		}
		return false
	}
	s.front.migrate(t, killed, run{ctx: ctx}, append(flags, cutEtcd(t, "/traits/oam-system/ingress", cut))...)
	// Someone lifts the freeze after the copy, which is then out of date.
	isRestart := func(write string) bool { return strings.Contains(write, `"replicas":2`) }
	s.front.migrate(t, killed, run{beforeWrite: isRestart}, withEtcd(flags...)...)
	kubectl(t, "delete validatingadmissionpolicybindings oam-migration")
	stray := place{components, "default", "stray"}
	s.patch(t, stray, object{"metadata": object{"labels": object{"late": "true"}}})
	s.front.killAfterEveryWrite(t, observe, onLine, withEtcd(flags...)...)

	if lastOldRevision != "" {
		s.expectExpired(t, lastOldRevision)
	}
	for _, check := range caches {
		check()
	}
	checkWrites()
	collect()
	expect.Equal(t, "the objects", s.state(t, append(places, moved)), before)
	s.checkTakenOver(t)
	expect.Equal(t, "the user's trait in the catalog", kubectl(t, "get capabilities trait-ingress --output=jsonpath={.spec.appliesTo[*]}"), "core.oam.dev/v1alpha1.Worker")
	expect.Equal(t, "the stranger", etcdctl(t, "get", "/oam/core.oam.dev/components/default/stranger"), "")
	s.patch(t, leaving, object{"metadata": object{"finalizers": nil}})
	s.awaitGone(t, leaving)
	pruned := s.get(t, stray)
	expect.Equal(t, "a late label, and an unknown field", []any{pruned.GetLabels()["late"], pruned.Object["spec"].(object)["colour"]}, []any{"true", nil})
	s.remove(t, invalid, stray)
	contains(t, s.front.migrate(t, succeeded, readOnly(t), withEtcd()...), "no CRDs to take over")
}

// checkTakenOver requires what a new installation would have, and nothing else.
func (s *scene) checkTakenOver(t *testing.T) {
	s.checkKubeVela(t, true)
	expect.Equal(t, "the CRDs", kubectl(t, "get crds --output=name"), "customresourcedefinition.apiextensions.k8s.io/gadgets.core.oam.dev")
	expect.Equal(t, "the old objects", etcdctl(t, "get", "--prefix", "--keys-only", "/registry/core.oam.dev/"), "")
	expect.Equal(t, "the proof", kubectl(t, "get traits.v1alpha1.core.oam.dev --all-namespaces --output=name --selector=oam.dev/migration"), "")
	checkNothingIsLeft(t)
	if log := s.node.log(); strings.Contains(log, "answering 503") {
		t.Errorf("the server refused what was being migrated:\n%s", log)
	}
	expect.NoError(t, cluster.WaitForAggregation(t.Context()))
	shipped, err := os.ReadFile("../../../apiservice/apiservices.yaml")
	expect.NoError(t, err)
	optional, err := os.ReadFile("../../../apiservice/kubevela.yaml")
	expect.NoError(t, err)
	for _, document := range append(strings.Split(string(shipped), "\n---\n"), string(optional)) {
		var want unstructured.Unstructured
		expect.NoError(t, yaml.Unmarshal([]byte(document), &want))
		expect.NoError(t, unstructured.SetNestedField(want.Object, int64(s.node.port), "spec", "service", "port"))
		got := s.get(t, place{apiServices, "", want.GetName()})
		unstructured.RemoveNestedField(got.Object, "spec", "caBundle")
		expect.Equal(t, want.GetName(), []any{got.GetLabels(), got.Object["spec"]}, []any{want.GetLabels(), want.Object["spec"]})
	}
}

func checkNothingIsLeft(t *testing.T) {
	left := kubectl(t, "get configmaps,validatingadmissionpolicies,validatingadmissionpolicybindings oam-migration --namespace=kube-system --ignore-not-found --output=name")
	expect.Equal(t, "what is left of the migration", left, "")
}
