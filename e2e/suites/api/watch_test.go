package api

import (
	"errors"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func TestWatchReplaysExactlyTheLaterChanges(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		start := c.add("before")
		created := c.add("web")
		modified := c.merge("web", `{"spec":{"workload":{"spec":{"size":2}}}}`).expect(200)
		c.in(c.newNamespace()).add("elsewhere")
		c.delete("web").expect(200)

		changes := c.watch("resourceVersion=" + start.version())
		expect.Equal(t, "added object", changes.expect("ADDED web"), created)
		expect.Equal(t, "modified object", changes.expect("MODIFIED web"), modified)
		deleted := changes.expect("DELETED web")
		expect.Equal(t, "deleted object", deleted.with("metadata.resourceVersion", modified.version()), modified)
		if deleted.revision(t) <= modified.revision(t) {
			t.Errorf("DELETED is at %s, which is not after %s", deleted.version(), modified.version())
		}
		c.add("after")
		changes.expect("ADDED after")
	})
}

func TestWatchWithoutAVersionStartsFromCurrentState(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		c.add("gone")
		c.delete("gone").expect(200)
		c.add("web")
		current := c.merge("web", `{"metadata":{"labels":{"changed":"yes"}}}`).expect(200)
		// Version 0 may be stale, so first make the cache catch up.
		c.list("resourceVersion=" + current.version()).expect(200)

		streams := []stream{c.watch(), c.watch("resourceVersion=0")}
		for _, changes := range streams {
			expect.Equal(t, "initial object", changes.expect("ADDED web"), current)
		}
		c.add("marker")
		for _, changes := range streams {
			changes.expect("ADDED marker")
		}
	})
}

func TestWatchFollowsObjectsInAndOutOfASelector(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		changes := c.watchFromNow("labelSelector=tier%3Dfront")
		c.add("web", "tier=back")
		c.merge("web", `{"metadata":{"labels":{"tier":"front"}}}`).expect(200)
		left := c.merge("web", `{"metadata":{"labels":{"tier":"back"}}}`).expect(200)
		c.delete("web").expect(200)
		c.add("marker", "tier=front")

		changes.expect("ADDED web")
		hasFields(t, changes.expect("DELETED web"), map[string]string{
			"metadata.labels.tier": "front", "metadata.resourceVersion": left.version(),
		})
		changes.expect("ADDED marker")
	})
}

func TestWatchOfOneNameIgnoresItsSiblings(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		changes := c.watchFromNow("fieldSelector=metadata.name%3Dweb")
		c.add("web-2")
		c.add("web")
		c.delete("web-2").expect(200)
		c.delete("web").expect(200)
		changes.expect("ADDED web")
		changes.expect("DELETED web")
	})
}

func TestBookmarksComeOnlyWhenAskedFor(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		from := "resourceVersion=" + c.add("before").version()
		last := c.add("web")
		elsewhere := c.in(c.newNamespace())
		plain := c.watch(from, "timeoutSeconds=4")

		// A bookmark precedes the timeout, unless a busy machine misses the moment.
		var events []event
		expect.Eventually(t, "a bookmark", func() error {
			changes := c.watch(from, "timeoutSeconds=4", "allowWatchBookmarks=true")
			// kube-apiserver sends none unless there is progress to report.
			elsewhere.add(uniqueName("progress"))
			if events = changes.drain(); len(events) < 2 {
				return errors.New("the watch ended without one")
			}
			return nil
		})
		expect.Equal(t, "first event", events[0].String(), "ADDED web")
		bookmark := events[1]
		expect.Equal(t, "type", bookmark.kind, "BOOKMARK")
		hasFields(t, bookmark.object, map[string]string{"apiVersion": c.apiVersion(), "kind": c.kind, "metadata.annotations": ""})
		if bookmark.object.revision(t) < last.revision(t) {
			t.Errorf("the bookmark at %s is behind the event at %s", bookmark.object.version(), last.version())
		}
		expect.Equal(t, "number of events without bookmarks", len(plain.drain()), 1)

		c.add("after")
		c.watch("resourceVersion=" + bookmark.object.version()).expect("ADDED after")
	})
}

func TestStreamingListHandsOverToChanges(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		c.add("other")
		web := c.add("web", "tier=front")
		changes := c.watch(streamingList, "labelSelector=tier%3Dfront")
		added, bookmark := changes.initialEvents()
		expect.Equal(t, "initial objects", added, []object{web})
		if bookmark.revision(t) < web.revision(t) {
			t.Errorf("the bookmark at %s is behind the object at %s", bookmark.version(), web.version())
		}
		c.delete("web").expect(200)
		changes.expect("DELETED web")
	})
}

// A client that asks for a streaming list hangs for good if the closing
// bookmark is missing or has the wrong kind.
func TestEveryResourceStreamsItsList(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	empty, filled := admin.newNamespace(), admin.newNamespace()
	admin.addEveryKind(filled)

	for _, r := range servedResources {
		for _, form := range []struct{ accept, apiVersion, kind string }{
			{jsonType, r.apiVersion(), r.kind},
			{acceptAs("PartialObjectMetadata"), "meta.k8s.io/v1", "PartialObjectMetadata"},
		} {
			t.Run(r.id()+"/"+form.kind, func(t *testing.T) {
				admin := newClient(t, sharedCluster(t).Admin)
				for _, namespace := range []string{empty, filled} {
					c := admin.collection(r, namespace)
					added, bookmark := c.accepting(form.accept).watch(streamingList).initialEvents()
					var names []string
					for _, item := range added {
						names = append(names, item.name())
					}
					sameStrings(t, "initial objects", names, c.list().expect(200).names()...)
					expect.Equal(t, "has initial objects", len(names) > 0, namespace == filled)
					for _, item := range append(added, bookmark) {
						hasFields(t, item, map[string]string{"apiVersion": form.apiVersion, "kind": form.kind})
					}
				}
			})
		}
	}
}
