package api

import (
	"fmt"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

func TestReplicasAgree(t *testing.T) {
	fixture.ForEachEtcd(t, func(t *testing.T, release controlplane.EtcdRelease) {
		etcd := fixture.StartEtcd(t, controlplane.EtcdOptions{Release: release})
		_, first := startServer(t, etcd.Flags()...)
		_, second := startServer(t, etcd.Flags()...)
		writer, reader := first.collection(components, "default"), second.collection(components, "default")
		start := "resourceVersion=" + writer.list().expect(200).version()
		writerChanges, readerChanges := writer.watch(start), reader.watch(start)

		// Other writes keep the reader's cache busy, so that it has a chance to lag.
		writers := startLoad(t, churn(writer))
		for round := range 50 {
			written := writer.add(fmt.Sprintf("probe-%d", round), fmt.Sprintf("round=%d", round))
			selector := fmt.Sprintf("labelSelector=round%%3D%d", round)
			expect.Equal(t, "list on the other replica", reader.list(selector).expect(200).children("items"), []object{written})
			writer.delete(written.name()).expect(200)
			added, _ := reader.watch(streamingList, selector).initialEvents()
			expect.Equal(t, "streaming list on the other replica", added, nil)
		}
		writers.stop()
		writer.add("marker-1")
		writer.add("marker-2")

		final := writer.list().expect(200)
		checkReplay(t, writerChanges, "ADDED marker-2", final)
		checkReplay(t, readerChanges, "ADDED marker-2", final)

		page := writer.list("limit=1").expect(200)
		expect.Equal(t, "pages from two replicas", append(page.names(), reader.list(continueAfter(page)).expect(200).names()...), final.names())
	})
}

// checkReplay applies the events up to last to an empty collection, which must give the list.
func checkReplay(t *testing.T, changes stream, last string, list object) {
	t.Helper()
	got, want := map[string]object{}, map[string]object{}
	var revision int64
	for next := (event{}); next.String() != last; {
		next = changes.next()
		name := next.object.name()
		if _, known := got[name]; known == (next.kind == "ADDED") || next.object.revision(t) <= revision {
			t.Fatalf("%s at %s is out of order after %d", next, next.object.version(), revision)
		}
		revision = next.object.revision(t)
		got[name] = next.object
		if next.kind == "DELETED" {
			delete(got, name)
		}
	}
	for _, item := range list.children("items") {
		want[item.name()] = item
	}
	expect.Equal(t, "replayed objects", got, want)
}

func TestEtcdWithMutualTLSAndADeadMember(t *testing.T) {
	fixture.ForEachEtcd(t, func(t *testing.T, release controlplane.EtcdRelease) {
		etcd := fixture.StartEtcd(t, controlplane.EtcdOptions{Release: release, Members: 3, MutualTLS: true})
		etcd.Members[0].Kill()
		expect.NoError(t, etcd.Members[1].WaitUntilReady(t.Context()))
		_, admin := startServer(t, append(etcd.Flags(), "--etcd-prefix=/elsewhere")...)
		c := admin.collection(components, "default")
		changes := c.watchFromNow()

		// Enough requests to meet the dead endpoint, if any were sent there.
		for index := range 10 {
			c.add(fmt.Sprintf("early-%d", index))
		}

		// Whichever member the server chose, it loses it at some point.
		for dead := 1; dead < len(etcd.Members); dead++ {
			expect.NoError(t, etcd.Members[dead-1].Start(t.Context()))
			etcd.Members[dead].Kill()
			expect.Eventually(t, "a write after losing a member", func() error {
				return c.create(c.manifest(fmt.Sprintf("without-%d", dead)), "timeout=5s").isOneOf(201, 409)
			})
		}
		var listed response
		expect.Eventually(t, "a list after losing a member", func() error {
			listed = c.list("timeout=5s")
			return listed.is(200)
		})
		final := listed.expect(200)
		expect.Equal(t, "number of objects", len(final.names()), 12)
		checkReplay(t, changes, "ADDED without-2", final)
		contains(t, fixture.Etcdctl(t, etcd, "get", "--prefix", "--keys-only", "/elsewhere/"), "/elsewhere/core.oam.dev/components/default/early-0")
	})
}
