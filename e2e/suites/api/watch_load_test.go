package api

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// The initial events are more than every buffer on the way holds, so the server has to wait for
// its reader while later changes pile up behind them.
func TestASlowStreamingListSurvivesSteadyWrites(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	c := admin.collection(components, admin.newNamespace())
	const large = 24
	for index := range large {
		c.create(c.manifest(fmt.Sprintf("large-%d", index)).with("spec.workload.spec.padding", strings.Repeat("x", 500_000))).expect(201)
	}
	changes := c.watch(streamingList)
	writers := startLoad(t, churn(c))
	writers.advance(300)

	added, end := changes.initialEvents()
	expect.Equal(t, "initial events", len(added), large)
	writers.advance(30)
	writers.stop()
	c.add("marker")

	events, revision := 0, end.revision(t)
	for next := (event{}); next.String() != "ADDED marker"; events++ {
		if next = changes.next(); next.kind != "BOOKMARK" && next.object.revision(t) <= revision {
			t.Fatalf("%s at %s follows %d", next, next.object.version(), revision)
		}
		revision = next.object.revision(t)
	}
	// A few of the writers' steps change nothing.
	if events < 300 {
		t.Errorf("only %d events for 330 writes", events)
	}
	c.accepting(acceptAs("PartialObjectMetadataList")).deleteAll().expect(200)
}

// A connection carries 250 streams, and all users share the aggregator's. It must open more, and not queue.
func TestWatchesThatFillAConnectionHoldUpNothing(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	c := admin.collection(components, admin.newNamespace())
	from := "resourceVersion=" + c.list().expect(200).version()
	watches := make([]stream, 2*250+1)
	for index := range watches {
		watches[index] = c.watch(from)
	}

	added := c.add("marker")
	expect.Equal(t, "version read", c.get("marker").expect(200).version(), added.version())
	for _, changes := range watches {
		changes.expect("ADDED marker")
	}
}

// Each watch gets its bookmark a second after it opens, in the midst of the writes,
// unless a busy machine misses the moment.
func TestABookmarkNeverOvertakesAnEvent(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	c := admin.collection(components, admin.newNamespace())
	writers := startLoad(t, churn(c))
	defer writers.stop()
	const watches = 5
	bookmarks := 0
	expect.Eventually(t, "bookmarks", func() error {
		var streams []stream
		for range watches - bookmarks {
			streams = append(streams, c.watchFromNow("allowWatchBookmarks=true", "timeoutSeconds=3"))
			writers.advance(10)
		}
		for _, changes := range streams {
			bookmarks += countOrderlyBookmarks(t, changes.drain())
		}
		if bookmarks < watches {
			return fmt.Errorf("%d of %d came", bookmarks, watches)
		}
		return nil
	})
	expect.Equal(t, "bookmarks", bookmarks, watches)
}

func countOrderlyBookmarks(t *testing.T, events []event) (bookmarks int) {
	var promised, delivered int64
	for _, next := range events {
		revision := next.object.revision(t)
		if next.kind == "BOOKMARK" {
			bookmarks++
			promised = revision
		} else if revision <= promised {
			t.Errorf("%s at %d follows a bookmark at %d", next, revision, promised)
		}
		if revision < delivered {
			t.Errorf("%s at %d follows %d", next, revision, delivered)
		}
		delivered = revision
	}
	return bookmarks
}

// A watch that silently began again would leave the deleted object in its informer for good.
func checkResumingAcrossARestart(t *testing.T, cluster *controlplane.Cluster) {
	admin := newClient(t, cluster.Admin)
	c := admin.collection(components, admin.newNamespace())
	seen := c.add("doomed").version()
	c.delete("doomed").expect(200)
	c.add("later")

	expect.NoError(t, cluster.Server.Stop(syscall.SIGTERM))
	expect.Eventually(t, "the aggregator to fail requests, and not with a 404", func() error { return c.get("later").is(503) })
	expect.NoError(t, cluster.Server.Start(t.Context()))
	expect.NoError(t, cluster.WaitForAggregation(t.Context()))

	hasFields(t, c.watch("resourceVersion="+seen).next().object, map[string]string{"kind": "Status", "code": "410", "reason": "Expired"})
}
