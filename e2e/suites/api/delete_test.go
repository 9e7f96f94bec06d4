package api

import (
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

const (
	testFinalizer    = "e2e.test/hold"
	removeFinalizers = `{"metadata":{"finalizers":null}}`
)

func (c collection) addHeld(name string) object {
	c.t.Helper()
	return c.create(c.manifest(name).with("metadata.finalizers", []string{testFinalizer})).expect(201)
}

func TestDeleteReportsWhatWent(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		uid := c.add("web").text("metadata.uid")
		hasFields(t, c.delete("web").expect(200), map[string]string{
			"kind": "Status", "status": "Success", "details.name": "web", "details.kind": c.plural, "details.uid": uid,
		})
		c.get("web").refused(404, "NotFound")
		c.delete("web").refused(404, "NotFound")
		if c.add("web").text("metadata.uid") == uid {
			t.Error("a recreated object has the old one's uid")
		}
	})
}

func TestDeletePreconditions(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		stored := c.add("web")
		current := object{}.
			with("preconditions.uid", stored.text("metadata.uid")).
			with("preconditions.resourceVersion", stored.version())
		c.deleteWith("web", current.with("preconditions.uid", "another")).refused(409, "Conflict")
		c.deleteWith("web", current.with("preconditions.resourceVersion", "1")).refused(409, "Conflict")
		c.deleteWith("web", object{"orphanDependents": true, "propagationPolicy": "Orphan"}).refused(422, "Invalid")
		expect.Equal(t, "stored object", c.get("web").expect(200), stored)

		c.deleteWith("web", current).expect(200)
		c.get("web").refused(404, "NotFound")
	})
}

func TestFinalizersHoldAnObjectUntilRemoved(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		c.addHeld("web")
		changes := c.watchFromNow()

		deleting := c.delete("web").expect(200)
		hasFields(t, deleting, map[string]string{
			"kind": c.kind, "metadata.deletionGracePeriodSeconds": "0", "metadata.generation": "2",
		})
		if deleting.text("metadata.deletionTimestamp") == "" {
			t.Error("deletionTimestamp is not set")
		}
		expect.Equal(t, "event", changes.expect("MODIFIED web"), deleting)
		expect.Equal(t, "object after a second delete", c.delete("web").expect(200), deleting)

		status := c.merge("web", `{"metadata":{"finalizers":["e2e.test/hold","e2e.test/late"]}}`).refused(422, "Invalid")
		expect.Equal(t, "fault", status.text("details.causes.0.field"), "metadata.finalizers")

		expect.Equal(t, "reply to the last patch", c.merge("web", removeFinalizers).expect(200).name(), "web")
		changes.expect("DELETED web")
		c.get("web").refused(404, "NotFound")
	})
}

func TestDeleteCollectionHonoursSelectorsAndFinalizers(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		c.add("a", "tier=front")
		c.add("b", "tier=front")
		c.add("c", "tier=back")
		c.addHeld("held")
		elsewhere := c.in(c.newNamespace())
		elsewhere.add("a", "tier=front")

		deleted := c.deleteAll("labelSelector=tier%3Dfront").expect(200)
		expect.Equal(t, "kind", deleted.text("kind"), c.kind+"List")
		sameStrings(t, "deleted objects", deleted.names(), "a", "b")
		sameStrings(t, "remaining objects", c.list().expect(200).names(), "c", "held")

		c.deleteAll().expect(200)
		remaining := c.list().expect(200)
		sameStrings(t, "remaining objects", remaining.names(), "held")
		if remaining.text("items.0.metadata.deletionTimestamp") == "" {
			t.Error("the held object is not marked for deletion")
		}
		sameStrings(t, "objects in another namespace", elsewhere.list().expect(200).names(), "a")
	})
}

func TestWritesNeedALiveNamespace(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		nowhere := c.in("nowhere")
		hasFields(t, nowhere.create(c.manifest("web")).refused(404, "NotFound"), map[string]string{
			"details.kind": "namespaces", "details.name": "nowhere", "message": `namespaces "nowhere" not found`,
		})
		sameStrings(t, "objects in a missing namespace", nowhere.list().expect(200).names())

		c.addHeld("held")
		c.deleteNamespace(c.namespace)
		expect.Eventually(t, "the server to see the namespace terminating", func() error {
			return c.create(c.manifest("late"), "dryRun=All").is(403)
		})
		hasFields(t, c.create(c.manifest("late")).refused(403, "Forbidden"), map[string]string{
			"details.causes.0.reason": "NamespaceTerminating", "details.causes.0.field": "metadata.namespace",
		})
		// Updates must still pass, or no finalizer could ever be cleared.
		c.merge("held", removeFinalizers).expect(200)
	})
}
