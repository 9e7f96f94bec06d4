package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

const recordPath = "/api/v1/namespaces/kube-system/configmaps/" + controlplane.StoreRecord

// guarded is a cluster whose server has an etcd of its own, for one step of a test.
type guarded struct {
	*controlplane.Cluster
	t *testing.T
	// owners are the Components of the namespace "default", through the aggregator.
	owners  collection
	backups store
}

// The steps take turns on one cluster, and each starts from where the last one left it.
func TestALostStoreDeletesNoDependent(t *testing.T) {
	t.Parallel()
	options := controlplane.ClusterOptions{KubernetesEtcd: controlplane.CurrentEtcd, ServerEtcd: controlplane.CurrentEtcd}
	cluster, err := controlplane.StartCluster(t.Context(), t.TempDir(), options)
	expect.NoError(t, err)
	fixture.KillAfterTest(t, cluster.Processes()...)
	for _, step := range []struct {
		name string
		run  func(guarded)
	}{
		{"a store of built-ins may be emptied", guarded.checkBuiltInsOnly},
		{"keys are deleted under the server", guarded.checkDeletedKeys},
		{"etcd loses its data under the server", guarded.checkWipedEtcd},
		{"an older snapshot is restored with a bumped revision", guarded.checkOlderSnapshot},
		{"a server starts on another store", guarded.checkOtherStores},
		{"keys are deleted while no server runs", guarded.checkDeletedWhileStopped},
		{"an older backup brings a deleted object back", guarded.checkUndelete},
		{"a snapshot that lacks only a deletion is mended by a backup", guarded.checkSnapshotBeforeDeletion},
		{"an older backup is imported, and its loss accepted", guarded.checkOlderBackup},
		{"the manifests are deleted and applied again", guarded.checkReinstall},
		{"the server is installed over a CRD", guarded.checkHiddenCRD},
		{"the cluster is unreachable", guarded.checkUnreachableCluster},
	} {
		passed := t.Run(step.name, func(t *testing.T) {
			owners := newClient(t, cluster.Admin).collection(components, "default")
			step.run(guarded{cluster, t, owners, store{t: t, dir: t.TempDir(), etcd: cluster.Etcd}})
		})
		if !passed {
			return
		}
	}
}

func (g guarded) kubectl(command string) {
	g.t.Helper()
	_, err := g.Kubectl.Run(g.t.Context(), "", strings.Fields(command)...)
	expect.NoError(g.t, err)
}

func dependentPath(name string) string {
	return "/api/v1/namespaces/default/configmaps/" + name
}

// addDependent creates a ConfigMap that has the name of its owner.
func (g guarded) addDependent(owner object) {
	reference := object{"apiVersion": owner.text("apiVersion"), "kind": owner.text("kind"), "name": owner.name(), "uid": owner.text("metadata.uid")}
	dependent := object{"apiVersion": "v1", "kind": "ConfigMap"}.with("metadata.name", owner.name())
	g.owners.post("/api/v1/namespaces/default/configmaps", dependent.with("metadata.ownerReferences", []object{reference})).expect(201)
}

func (g guarded) awaitCollected(name string) {
	g.t.Helper()
	expect.Eventually(g.t, "the garbage collector to delete "+name, func() error { return g.owners.fetch(dependentPath(name)).is(404) })
}

// provokeCollector makes the garbage collector ask for an owner of this kind that never existed, and waits
// until it has got a 503. It returns the name of the dependent, which goes once the owner answers 404.
func (g guarded) provokeCollector(kind string) string {
	g.t.Helper()
	name := uniqueName("absent")
	g.addDependent(object{"apiVersion": components.apiVersion(), "kind": kind}.with("metadata.name", name).with("metadata.uid", name))
	expect.Eventually(g.t, "the garbage collector to ask", func() error {
		if lineWith(logOf(g.t, g.Server), "/"+name, `"code":503`) == "" {
			return errors.New("it has not")
		}
		return nil
	})
	g.owners.fetch(dependentPath(name)).expect(200)
	return name
}

func logOf(t *testing.T, server *controlplane.Server) string {
	log, err := os.ReadFile(server.LogPath())
	expect.NoError(t, err)
	return string(log)
}

// awaitRefusal returns the message that has these words. Until it comes, no answer may deny the object.
func awaitRefusal(c collection, name, words string) (message string) {
	c.t.Helper()
	expect.Eventually(c.t, "the refusal", func() error {
		if list := c.list(); list.Code == 200 {
			contains(c.t, string(list.Body), `"`+name+`"`)
		}
		reply := c.get(name)
		if reply.Code == 404 {
			c.t.Fatalf("%s was not found", name)
		}
		if err := reply.is(503); err != nil || !strings.Contains(string(reply.Body), words) {
			return fmt.Errorf("the answer is %d %s", reply.Code, reply.Body)
		}
		message = reply.expect(503).text("message")
		return nil
	})
	for _, reply := range []response{c.list(), c.list("resourceVersion=0"), c.list("watch=true"), c.delete(name), c.create(c.manifest("new"))} {
		reply.refused(503, "ServiceUnavailable")
	}
	return message
}

func (g guarded) awaitServed(name string) {
	g.t.Helper()
	expect.Eventually(g.t, name+" to be served", func() error { return g.owners.get(name).is(200) })
}

func (g guarded) awaitBuiltIns() {
	g.t.Helper()
	expect.Eventually(g.t, "the built-ins", func() error {
		return g.owners.collection(served("traits"), "oam-system").get("ingress").is(200)
	})
}

func (g guarded) export() string {
	file := filepath.Join(g.t.TempDir(), "backup")
	g.backups.succeeds("exported", "export", file)
	return file
}

func (g guarded) wipeEtcd() {
	g.Etcd.Kill()
	expect.NoError(g.t, g.Etcd.Wipe())
	expect.NoError(g.t, g.Etcd.Start(g.t.Context()))
}

func (g guarded) stopServer() {
	expect.NoError(g.t, g.Server.Stop(syscall.SIGTERM))
}

func (g guarded) startServer() {
	expect.NoError(g.t, g.Server.Start(g.t.Context()))
	expect.NoError(g.t, g.WaitForAggregation(g.t.Context()))
}

// survives takes the store through a loss and an import, under a running server and the garbage collector.
func (g guarded) survives(words string, lose func()) {
	g.t.Helper()
	backup := g.export()
	changes := g.owners.watchFromNow()
	lose()
	awaitRefusal(g.owners, "web", words)
	expect.Equal(g.t, "events before the watch ended", len(changes.drain()), 0)
	provoked := g.provokeCollector(components.kind)

	g.backups.succeeds("created", "import", "--overwrite", backup)
	g.awaitServed("web")
	g.awaitCollected(provoked)
	g.owners.fetch(dependentPath("web")).expect(200)
}

func (g guarded) checkBuiltInsOnly() {
	expect.Eventually(g.t, "the record", func() error {
		if reply := g.owners.fetch(recordPath); !strings.Contains(string(reply.Body), `\"objects\":0`) {
			return fmt.Errorf("it is %s", reply.Body)
		}
		return nil
	})
	g.wipeEtcd()
	g.awaitBuiltIns()
	g.owners.defineWidget()
	g.addDependent(g.owners.add("web"))
	g.stopServer()
	g.startServer()
	g.awaitServed("web")
	expect.Equal(g.t, "a false alarm", lineWith(logOf(g.t, g.Server), "answering 503"), "")
}

func (g guarded) checkDeletedKeys() {
	for prefix, words := range map[string]string{
		"/oam/":              "the store is empty, but the cluster knew one with 2 objects",
		"/oam/core.oam.dev/": "deleted from the store by hand; it has 0 of 2",
		"/oam/core.oam.dev/components/default/web": "deleted from the store by hand; it has 1 of 2",
	} {
		g.survives(words, func() { fixture.Etcdctl(g.t, g.Etcd, "del", "--prefix", prefix) })
	}
}

func (g guarded) checkWipedEtcd() {
	direct := newClient(g.t, g.DirectAdmin(g.Server))
	var message string
	g.survives("the store is empty", func() {
		g.wipeEtcd()
		message = awaitRefusal(g.owners, "web", "the store is empty")
		_, token, _ := strings.Cut(message, "oam.dev/accept-loss=")
		contains(g.t, message, "oam-apiserver import")
		contains(g.t, logOf(g.t, g.Server), message)
		contains(g.t, direct.fetch("/metrics").expectText(200), `oam_store_loss{reason="empty",token="`+token+`"} 1`)
		contains(g.t, direct.fetch("/healthz").expectText(500), "[-]store-guard")
		direct.fetch("/readyz").expectText(200)
	})
	direct.fetch("/healthz").expectText(200)
	expect.Equal(g.t, "the metric", lineWith(direct.fetch("/metrics").expectText(200), "oam_store_loss{"), "")

	expect.NoError(g.t, g.Kubectl.Accept(g.t.Context(), message))
	expect.Eventually(g.t, "a token that came too late to be removed", func() error {
		if annotations := g.owners.fetch(recordPath).expect(200).child("metadata.annotations"); len(annotations) > 0 {
			return fmt.Errorf("the record has %v", annotations)
		}
		return nil
	})
}

func (g guarded) checkOlderSnapshot() {
	snapshot := filepath.Join(g.t.TempDir(), "snapshot.db")
	restore := func() {
		g.Etcd.Kill()
		expect.NoError(g.t, g.Etcd.Restore(g.t.Context(), snapshot))
		expect.NoError(g.t, g.Etcd.Start(g.t.Context()))
	}
	// A snapshot that has every write needs no acceptance, however often the server has loaded it.
	fixture.Etcdctl(g.t, g.Etcd, "snapshot", "save", snapshot)
	for range 2 {
		restore()
		g.awaitServed("web")
	}

	g.addDependent(g.owners.add("newer"))
	g.survives("the store is older", restore)
	g.owners.fetch(dependentPath("newer")).expect(200)
}

// inPlaceOfOurs starts a server that has the cluster's record, and returns the Components that it serves.
func (g guarded) inPlaceOfOurs(flags ...string) (*controlplane.Server, collection) {
	server, err := g.StartServer(g.t.Context(), append(flags, controlplane.UsualRecord)...)
	expect.NoError(g.t, err)
	fixture.KillAfterTest(g.t, server.Process)
	return server, newClient(g.t, g.DirectAdmin(server)).collection(components, "default")
}

func (g guarded) checkOtherStores() {
	_, misspelt := g.inPlaceOfOurs(append(g.Etcd.Flags(), "--etcd-prefix=/aom")...)
	awaitRefusal(misspelt, "web", "the store is empty")

	other := newStore(g.t, "embedded")
	file := filepath.Join(other.dir, "backup-without-identity")
	expect.NoError(g.t, os.WriteFile(file, readFormat1(g.t, "backup.jsonl"), 0o600))
	other.succeeds("created", "import", file)
	_, different := g.inPlaceOfOurs("--data-dir=" + filepath.Join(other.dir, "data"))
	awaitRefusal(different, "web", "the store is not the one that the cluster knew")

	moved := newStore(g.t, "embedded")
	moved.succeeds("created", "import", g.export())
	_, same := g.inPlaceOfOurs("--data-dir=" + filepath.Join(moved.dir, "data"))
	same.get("web").expect(200)
	g.owners.get("web").expect(200)
}

func (g guarded) checkDeletedWhileStopped() {
	g.survives("deleted from the store by hand", func() {
		g.stopServer()
		fixture.Etcdctl(g.t, g.Etcd, "del", "--prefix", "/oam/core.oam.dev/components/")
		g.startServer()
	})
}

func (g guarded) checkUndelete() {
	g.owners.add("mistake")
	backup := g.export()
	g.owners.delete("mistake").expect(200)
	g.owners.add("since")
	g.backups.succeeds("created 1 objects", "import", backup)
	g.awaitServed("mistake")
	g.owners.get("since").expect(200)
}

func (g guarded) checkSnapshotBeforeDeletion() {
	snapshot := filepath.Join(g.t.TempDir(), "snapshot.db")
	fixture.Etcdctl(g.t, g.Etcd, "snapshot", "save", snapshot)
	g.owners.delete("mistake").expect(200)
	g.owners.get("mistake").expect(404)
	g.survives("the store is older", func() {
		g.Etcd.Kill()
		expect.NoError(g.t, g.Etcd.Restore(g.t.Context(), snapshot))
		expect.NoError(g.t, g.Etcd.Start(g.t.Context()))
	})
}

func (g guarded) checkOlderBackup() {
	backup := g.export()
	g.addDependent(g.owners.add("newest"))
	g.owners.get("newest").expect(200)
	g.wipeEtcd()
	ofEmptyStore := awaitRefusal(g.owners, "web", "the store is empty")

	const orphan = "configmaps default/newest would lose its owner, Component newest\n"
	kubeconfig := "--kubeconfig=" + g.Kubectl.Kubeconfig
	expect.Equal(g.t, "a dry run", g.backups.succeeds("would create", "import", "--dry-run", kubeconfig, backup).Stdout, orphan)
	awaitRefusal(g.owners, "web", "the store is empty")
	fixture.Etcdctl(g.t, g.Etcd, "put", "/oam/_identity", `"importing"`)
	awaitRefusal(g.owners, "web", "an import into the store has begun and has not finished")
	expect.Equal(g.t, "an import", g.backups.succeeds("created", "import", kubeconfig, backup).Stdout, orphan)
	ofOlderStore := awaitRefusal(g.owners, "web", "the store is older")

	expect.NoError(g.t, g.Kubectl.Accept(g.t.Context(), ofEmptyStore))
	expect.Eventually(g.t, "the other loss's token to be rejected", func() error {
		if !strings.Contains(logOf(g.t, g.Server), "does not accept this loss") {
			return errors.New("the log does not say so")
		}
		return nil
	})
	g.owners.get("newest").expect(503)
	g.owners.fetch(dependentPath("newest")).expect(200)

	expect.NoError(g.t, g.Kubectl.Accept(g.t.Context(), ofOlderStore))
	g.awaitServed("web")
	g.awaitCollected("newest")
	g.owners.fetch(dependentPath("web")).expect(200)
}

const deleteKustomization = "delete --kustomize ../../../apiservice --ignore-not-found --wait=false"

// deleteManifests takes the store's data with it, as the deletion of the volumes' claims does.
func (g guarded) deleteManifests() {
	g.stopServer()
	g.kubectl(deleteKustomization)
	g.wipeEtcd()
	g.awaitNamespaceGone()
}

func (g guarded) awaitNamespaceGone() {
	expect.Eventually(g.t, "the namespace to go", func() error { return g.owners.fetch("/api/v1/namespaces/oam-system").is(404) })
}

func (g guarded) isMarkedForOutage() bool {
	return strings.Contains(string(g.owners.fetch("/apis/apiregistration.k8s.io/v1/apiservices/v1alpha2.core.oam.dev").Body), `"oam.dev/outage":`)
}

func (g guarded) cannotDeleteManifests(why string) {
	g.t.Helper()
	refused, err := g.Kubectl.Run(g.t.Context(), "", strings.Fields(deleteKustomization)...)
	expect.Equal(g.t, "whether kubectl failed", err != nil, true)
	contains(g.t, refused.Stderr, why)
	g.owners.fetch("/apis/apiregistration.k8s.io/v1/apiservices/v1alpha2.core.oam.dev").expect(200)
}

// A collector that starts during the outage has seen no owner, and asks for "web" again and again.
func (g guarded) checkReinstall() {
	// The mark of the earlier outages must not stand in for that of this one.
	expect.Eventually(g.t, "the APIServices to stay without a mark", func() error {
		g.kubectl("annotate apiservices --selector=app.kubernetes.io/name=oam-apiserver oam.dev/outage-")
		time.Sleep(3 * time.Second)
		if g.isMarkedForOutage() {
			return errors.New("it has come back")
		}
		return nil
	})
	g.wipeEtcd()
	awaitRefusal(g.owners, "web", "the store is empty")
	g.ControllerManager.Kill()
	before := len(logOf(g.t, g.Server))
	expect.NoError(g.t, g.ControllerManager.Start(g.t.Context()))
	expect.Eventually(g.t, "the garbage collector to ask", func() error {
		if lineWith(logOf(g.t, g.Server)[before:], "/components/web", `"code":503`) == "" {
			return errors.New("it has not")
		}
		return nil
	})

	const afterOutage = "has had an outage or has just started"
	g.cannotDeleteManifests(afterOutage)
	g.stopServer()
	// The collector forgets the stale resources at its next discovery, which is every 30 seconds.
	for end := time.Now().Add(35 * time.Second); time.Now().Before(end); time.Sleep(5 * time.Second) {
		g.cannotDeleteManifests(afterOutage)
	}

	// The tests' kube-controller-manager elects no leader, so its Lease is written here.
	const lease = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
	now := time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")
	leader := object{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}.with("metadata.name", "kube-controller-manager")
	g.owners.post(lease, leader.with("spec", object{"acquireTime": now, "renewTime": now})).expect(201)
	// Dating the marks back saves the rest of their two minutes.
	expired := time.Now().Add(-140 * time.Second).UTC().Format(time.RFC3339Nano)
	g.kubectl("annotate apiservices --selector=app.kubernetes.io/name=oam-apiserver --overwrite oam.dev/outage=" + expired)
	g.cannotDeleteManifests("kube-controller-manager has just started")
	g.kubectl(`patch lease kube-controller-manager --namespace=kube-system --patch={"spec":{"acquireTime":"2020-01-01T00:00:00.000000Z"}}`)
	expect.Eventually(g.t, "the manifests to be deleted", func() error {
		_, err := g.Kubectl.Run(g.t.Context(), "", strings.Fields(deleteKustomization)...)
		return err
	})
	g.kubectl("delete lease kube-controller-manager --namespace=kube-system")
	g.awaitNamespaceGone()
	g.owners.fetch(dependentPath("web")).expect(200)
	expect.NoError(g.t, g.Reinstall(g.t.Context()))
	message := awaitRefusal(g.owners, "web", "the store is empty")
	g.provokeCollector(components.kind)
	g.owners.fetch(dependentPath("web")).expect(200)

	expect.NoError(g.t, g.Kubectl.Accept(g.t.Context(), message))
	g.awaitBuiltIns()
	g.awaitCollected("web")
	expect.Eventually(g.t, "a store without objects to lose the mark", func() error {
		if g.isMarkedForOutage() {
			return errors.New("the APIService has it")
		}
		return nil
	})
}

func (g guarded) addCRD(r resource) {
	version := object{"name": r.version, "served": true, "storage": true}.
		with("schema.openAPIV3Schema", object{"type": "object", "x-kubernetes-preserve-unknown-fields": true})
	crd := object{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}.
		with("metadata.name", r.plural+"."+r.group).
		with("spec", object{"group": r.group, "scope": "Namespaced", "names": object{"kind": r.kind, "plural": r.plural}, "versions": []object{version}})
	g.owners.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd).expect(201)
}

func (g guarded) checkHiddenCRD() {
	// The uninstall that the manual gives ends by deleting the record, so the empty store is no loss.
	g.owners.defineWidget().collection(components, "default").add("uninstalled")
	g.deleteManifests()
	g.kubectl("delete configmap oam-apiserver-store --namespace=kube-system")

	g.addCRD(components)
	var inCRD response
	expect.Eventually(g.t, "the CRD", func() error {
		inCRD = g.owners.create(g.owners.manifest("in-crd"))
		return inCRD.is(201)
	})
	g.addDependent(inCRD.expect(201))
	// With this label, kube-apiserver would take the APIService back.
	g.kubectl("label apiservice v1alpha2.core.oam.dev kube-aggregator.kubernetes.io/automanaged-")
	expect.NoError(g.t, g.Reinstall(g.t.Context()))
	message := awaitRefusal(g.owners, "in-crd", "hide CRDs that may hold objects: components.core.oam.dev.")
	contains(g.t, message, "(v1alpha2.core.oam.dev) and run `oam-apiserver migrate`")
	contains(g.t, message, "holds no owners in those versions")
	contains(g.t, logOf(g.t, g.Server), message)
	contains(g.t, newClient(g.t, g.DirectAdmin(g.Server)).fetch("/metrics").expectText(200), "oam_hidden_crds{")
	provoked := g.provokeCollector(components.kind)

	later := g.owners.collection(served("healthscopes"), "default")
	// The CRD has to be younger than the APIService by the cluster's timestamps, which count whole seconds.
	time.Sleep(time.Second)
	g.addCRD(later.resource)
	g.stopServer()
	g.startServer()
	expect.Equal(g.t, "the refusal after a restart", awaitRefusal(g.owners, "in-crd", "hide CRDs"), message)
	later.list().expect(200)
	g.owners.fetch(dependentPath("in-crd")).expect(200)

	g.checkUpgradeOfUnusedStore(later.resource)
	g.checkUpgradeWithoutRole()

	expect.NoError(g.t, g.Kubectl.Accept(g.t.Context(), message))
	g.awaitCollected(provoked)
	g.stopServer()
	g.startServer()
	g.owners.list().expect(200)
}

// startAnother returns the Components of a server to which no APIService leads.
func (g guarded) startAnother(flags ...string) collection {
	server, err := g.StartServer(g.t.Context(), flags...)
	expect.NoError(g.t, err)
	fixture.KillAfterTest(g.t, server.Process)
	return newClient(g.t, g.DirectAdmin(server)).collection(components, "default")
}

// A standalone server leaves what the release before identities did: built-ins, and no identity.
func (g guarded) checkUpgradeOfUnusedStore(withYoungerCRD resource) {
	unused := newStore(g.t, "etcd")
	expect.NoError(g.t, fixture.StartStandalone(g.t, unused.dir, unused.etcdFlags()...).Stop(syscall.SIGTERM))
	upgraded := g.startAnother(unused.etcdFlags()...)
	awaitRefusal(upgraded, "in-crd", "hide CRDs that may hold objects: components.core.oam.dev.")
	upgraded.collection(withYoungerCRD, "default").list().expect(200)
}

// The store has Components, so their CRD was hidden before the upgrade. Every replica has to know that.
func (g guarded) checkUpgradeWithoutRole() {
	used := format1Store(g.t, "etcd")
	flags := append(used.etcdFlags(), "--store-record=oam-apiserver-store-late")
	identity := func() string { return fixture.Etcdctl(g.t, used.etcd, "get", "/oam/_identity") }
	g.startAnother(flags...).list().expect(200)
	g.startAnother(flags...).list().expect(200)
	expect.Equal(g.t, "the identity while the record cannot be written", identity(), "")

	g.kubectl("create role late --namespace=kube-system --verb=create,patch --resource=configmaps --resource-name=oam-apiserver-store-late")
	g.kubectl("create rolebinding late --namespace=kube-system --role=late --serviceaccount=oam-system:oam-apiserver")
	expect.Eventually(g.t, "the identity", func() error {
		if identity() == "" {
			return errors.New("the store has none")
		}
		return nil
	})
	g.startAnother(flags...).list().expect(200)
}

func (g guarded) checkUnreachableCluster() {
	g.owners.defineWidget().collection(components, "default").add("web")
	direct := newClient(g.t, g.DirectAdmin(g.Server)).collection(components, "default")
	changes := direct.watchFromNow()
	before := len(logOf(g.t, g.Server))
	g.APIServer.Kill()
	// That makes the server load its store again.
	fixture.Etcdctl(g.t, g.Etcd, "del", "/oam/core.oam.dev/traits/oam-system/ingress")
	changes.drain()
	expect.Eventually(g.t, "the store to be served", func() error { return direct.get("web").is(200) })
	expect.Equal(g.t, "a false alarm", lineWith(logOf(g.t, g.Server)[before:], "answering 503"), "")

	fixture.Etcdctl(g.t, g.Etcd, "del", "--prefix", "/oam/")
	awaitRefusal(direct, "web", "the store is empty")
}

// A standalone server stands in for a replica of the release before identities: it writes as that did.
func TestReplicasThatStartTogetherOnAStoreWithoutIdentityShareOne(t *testing.T) {
	t.Parallel()
	cluster := sharedCluster(t)
	released := format1Store(t, "etcd")
	older := newClient(t, released.serve().Admin).defineWidget().collection(components, "default")
	older.add("web")
	expect.Equal(t, "the identity", fixture.Etcdctl(t, released.etcd, "get", "/oam/_identity"), "")

	record, err := cluster.NewRecord(t.Context())
	expect.NoError(t, err)
	servers := make([]*controlplane.Server, 2)
	failures := make([]error, len(servers))
	var starts sync.WaitGroup
	for index := range servers {
		starts.Go(func() {
			if servers[index], failures[index] = cluster.StartServer(t.Context(), append(released.etcd.Flags(), record)...); failures[index] == nil {
				fixture.KillAfterTest(t, servers[index].Process)
			}
		})
	}
	starts.Wait()
	expect.NoError(t, errors.Join(failures...))
	expect.Eventually(t, "a write by the older replica", func() error { return older.create(older.manifest("later")).is(201) })

	var stored struct{ ID string }
	expect.NoError(t, json.Unmarshal([]byte(fixture.Etcdctl(t, released.etcd, "get", "--print-value-only", "/oam/_identity")), &stored))
	_, name, _ := strings.Cut(record, "=")
	expect.Eventually(t, "the record", func() error {
		reply := newClient(t, cluster.Admin).fetch("/api/v1/namespaces/kube-system/configmaps/" + name)
		if stored.ID == "" || !strings.Contains(string(reply.Body), stored.ID) {
			return fmt.Errorf("the store is %q, and the record %s", stored.ID, reply.Body)
		}
		return nil
	})
	var replicas []collection
	for _, server := range servers {
		replica := newClient(t, cluster.DirectAdmin(server)).collection(components, "default")
		replica.get("web").expect(200)
		expect.Equal(t, "a false alarm", lineWith(logOf(t, server), "answering 503"), "")
		replicas = append(replicas, replica)
	}

	fixture.Etcdctl(t, released.etcd, "del", "--prefix", "/oam/")
	for _, replica := range replicas {
		awaitRefusal(replica, "web", "the store is empty")
	}
}

func TestTheServerMayWriteNoConfigMapButItsRecord(t *testing.T) {
	t.Parallel()
	account := newClient(t, sharedCluster(t).Admin).withHeader("Impersonate-User", "system:serviceaccount:oam-system:oam-apiserver")
	const configMaps = "/api/v1/namespaces/kube-system/configmaps"
	other := object{"apiVersion": "v1", "kind": "ConfigMap"}.with("metadata.name", "other")
	account.post(configMaps, other).refused(403, "Forbidden")
	account.send("PATCH", configMaps+"/other?fieldManager=test", applyType, other.json()).refused(403, "Forbidden")
	account.send("DELETE", recordPath, "", "").refused(403, "Forbidden")
}
