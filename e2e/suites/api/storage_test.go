package api

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

// The steps take turns on one cluster, because starting one is the slow part.
func TestStorageBehindTheAggregator(t *testing.T) {
	fixture.ForEachEtcd(t, func(t *testing.T, release controlplane.EtcdRelease) {
		cluster := privateCluster(t, controlplane.ClusterOptions{KubernetesEtcd: controlplane.OldEtcd, ServerEtcd: release})
		for _, step := range []struct {
			name string
			run  func(*testing.T, *controlplane.Cluster)
		}{
			{"etcdctl reads objects", checkStoredFormat},
			{"namespace deletion removes every kind", checkNamespaceDeletion},
			{"informers outlast a restart", checkInformersAcrossARestart},
			{"a watch from before a restart expires", checkResumingAcrossARestart},
			{"writes survive kill -9", checkCrash},
			{"compacted history expires", checkCompaction},
			{"an outage is never a 404", checkOutage},
		} {
			t.Run(step.name, func(t *testing.T) {
				expect.NoError(t, cluster.WaitForAggregation(t.Context()))
				step.run(t, cluster)
			})
		}
	})
}

func checkStoredFormat(t *testing.T, cluster *controlplane.Cluster) {
	admin := newClient(t, cluster.Admin)
	namespace := admin.newNamespace()
	for r, created := range admin.addEveryKind(namespace) {
		inStorage := r
		inStorage.version = "v1alpha2"
		if slices.ContainsFunc(servedResources, func(each resource) bool { return each.id() == inStorage.id() }) {
			created = admin.collection(inStorage, namespace).get(created.name()).expect(200)
		}
		key := strings.Join([]string{"/oam", r.group, r.plural, namespace, created.name()}, "/")
		stored, err := decodeObject([]byte(fixture.Etcdctl(t, cluster.Etcd, "get", "--print-value-only", key)))
		expect.NoError(t, err)
		expect.Equal(t, "stored resourceVersion", stored.version(), "")
		expect.Equal(t, key, stored.with("metadata.resourceVersion", created.version()), created)
	}
}

func checkNamespaceDeletion(t *testing.T, cluster *controlplane.Cluster) {
	admin := newClient(t, cluster.Admin)
	empty, filled, bystander := admin.newNamespace(), admin.newNamespace(), admin.newNamespace()
	admin.addEveryKind(filled)
	admin.addEveryKind(bystander)

	admin.deleteNamespace(empty)
	admin.deleteNamespace(filled)
	expect.Eventually(t, "the namespaces to go", func() error {
		return errors.Join(admin.fetch("/api/v1/namespaces/"+empty).is(404), admin.fetch("/api/v1/namespaces/"+filled).is(404))
	})
	keys := fixture.Etcdctl(t, cluster.Etcd, "get", "--prefix", "--keys-only", "/oam/")
	expect.Equal(t, "keys left in the deleted namespace", strings.Count(keys, filled), 0)
	expect.Equal(t, "keys left in another namespace", strings.Count(keys, bystander), len(servedResources))
}

func checkCrash(t *testing.T, cluster *controlplane.Cluster) {
	admin := newClient(t, cluster.Admin)
	c := admin.collection(components, admin.newNamespace())
	acknowledged := writeUntilCrash(t, c, func() {
		cluster.Server.Kill()
		cluster.Etcd.Kill()
	})
	expect.NoError(t, cluster.Etcd.Start(t.Context()))
	expect.NoError(t, cluster.Server.Start(t.Context()))
	expect.NoError(t, cluster.WaitForAggregation(t.Context()))
	checkSurvivors(t, c, acknowledged)
}

func checkCompaction(t *testing.T, cluster *controlplane.Cluster) {
	admin := newClient(t, cluster.Admin)
	c := admin.collection(components, admin.newNamespace())
	c.add("a")
	c.add("b")
	page := c.list("limit=1").expect(200)
	c.delete("b").expect(200)
	c.add("c")
	fixture.Etcdctl(t, cluster.Etcd, "compact", c.add("d").version())
	// The restart makes the server forget the history too.
	expect.NoError(t, cluster.Server.Stop(syscall.SIGTERM))
	expect.NoError(t, cluster.Server.Start(t.Context()))
	expect.NoError(t, cluster.WaitForAggregation(t.Context()))

	c.list("resourceVersionMatch=Exact", "resourceVersion="+page.version()).refused(410, "Expired")
	expired := c.list("limit=1", continueAfter(page)).refused(410, "Expired")
	expect.Equal(t, "the rest, from the token in the 410", c.list(continueAfter(expired)).expect(200).names(), []string{"c", "d"})

	changes := c.watch("resourceVersion=" + page.version())
	failure := changes.next()
	expect.Equal(t, "event type", failure.kind, "ERROR")
	hasFields(t, failure.object, map[string]string{"kind": "Status", "code": "410", "reason": "Expired"})
	expect.Equal(t, "events after the error", len(changes.drain()), 0)
}

// A false 404 would make the garbage collector delete dependents, and stale
// discovery would block every namespace deletion in the cluster.
func checkOutage(t *testing.T, cluster *controlplane.Cluster) {
	admin := newClient(t, cluster.Admin)
	c := admin.collection(components, admin.newNamespace())
	c.add("kept")
	c.add("doomed")
	cluster.Etcd.Kill()

	// None has ?timeout=, which is the aggregator's deadline too. Past it the aggregator answers for us, at times with a reset.
	reads := []func() response{
		func() response { return c.get("kept") },
		func() response { return c.get("missing") },
		func() response { return c.list() },
		func() response { return c.delete("missing") },
	}
	writes := []func() response{
		func() response { return c.create(c.manifest("new")) },
		func() response { return c.merge("doomed", `{"metadata":{"labels":{"a":"b"}}}`) },
		func() response { return c.delete("doomed") },
	}
	replies := make([]response, len(reads)+len(writes))
	var requests sync.WaitGroup
	for index, request := range slices.Concat(reads, writes) {
		requests.Go(func() { replies[index] = request() })
	}
	requests.Wait()
	for index, reply := range replies {
		// A write may have left on the connection before its end was noticed.
		if index >= len(reads) && reply.Code == 504 {
			contains(t, reply.refused(504, "Timeout").text("message"), "may or may not have been stored")
		} else {
			contains(t, reply.refused(503, "ServiceUnavailable").text("message"), "storage is unavailable")
		}
	}
	direct := newClient(t, cluster.DirectAdmin(cluster.Server))
	for _, path := range []string{"/livez", "/apis", "/openapi/v2", "/openapi/v3"} {
		direct.fetch(path).expectText(200)
	}
	admin.fetch("/apis/" + c.apiVersion()).expect(200)

	expect.NoError(t, cluster.Etcd.Start(t.Context()))
	expect.Eventually(t, "recovery without a restart", func() error { return errors.Join(c.list().is(200), direct.fetch("/readyz").is(200)) })
	c.get("kept").expect(200)
	changes := c.watchFromNow("fieldSelector=metadata.name%3Drecovered")
	c.add("recovered")
	changes.expect("ADDED recovered")
}

// The commands are those in docs/storage.md. etcd takes the common name of the client certificate as the user.
func TestEtcdWithAuthenticationNeedsOnlyTheDocumentedRights(t *testing.T) {
	fixture.ForEachEtcd(t, func(t *testing.T, release controlplane.EtcdRelease) {
		etcd := fixture.StartEtcd(t, controlplane.EtcdOptions{Release: release, MutualTLS: true})
		for _, command := range []string{
			"role add oam",
			"role grant-permission oam --prefix readwrite /oam/",
			"user add etcd-client --no-password",
			"user grant-role etcd-client oam",
			"user add root:secret",
			"role add root",
			"user grant-role root root",
			"auth enable",
		} {
			fixture.Etcdctl(t, etcd, strings.Fields(command)...)
		}
		_, err := etcd.Etcdctl(t.Context(), "get", "/registry/secret")
		contains(t, fmt.Sprint(err), "permission denied")

		_, admin := startServer(t, append(etcd.Flags(), "--etcd-compaction-interval=0")...)
		c := admin.collection(components, "default")
		changes := c.watchFromNow()
		first := c.add("first")
		changes.expect("ADDED first")
		c.delete("first").expect(200)
		changes.expect("DELETED first")
		c.add("second")
		admin.fetch("/healthz").expectText(200)

		backups := store{t: t, dir: t.TempDir(), etcd: etcd}
		file := filepath.Join(backups.dir, "backup")
		backups.succeeds("exported", "export", file)
		c.delete("second").expect(200)
		backups.succeeds("created 1 objects", "import", file)

		toCompact := map[controlplane.EtcdRelease]string{
			controlplane.OldEtcd:     "role grant-permission oam readwrite compact_rev_key",
			controlplane.CurrentEtcd: "user grant-role etcd-client root",
		}
		fixture.Etcdctl(t, etcd, strings.Fields("--user=root:secret "+toCompact[release])...)
		startServer(t, append(etcd.Flags(), "--etcd-compaction-interval=200ms")...)
		expect.Eventually(t, "a compaction", func() error {
			_, err := etcd.Etcdctl(t.Context(), "get", "/oam/_format", "--rev="+first.version())
			if !strings.Contains(fmt.Sprint(err), "compacted") {
				return fmt.Errorf("reading the past gave %v", err)
			}
			return nil
		})
	})
}
