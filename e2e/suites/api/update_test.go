package api

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func TestUpdateNeedsTheCurrentResourceVersion(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		first := c.add("web")
		second := c.update("web", first.with("spec.workload.spec.size", 2)).expect(200)
		if second.revision(t) <= first.revision(t) {
			t.Errorf("resourceVersion went from %s to %s", first.version(), second.version())
		}

		c.update("web", first.with("spec.workload.spec.size", 3)).refused(409, "Conflict")
		c.update("web", second.with("metadata.uid", "another")).refused(409, "Conflict")
		status := c.update("web", c.manifest("web")).refused(422, "Invalid")
		sameStrings(t, "faults", status.each("details.causes", "field"), "metadata.resourceVersion")
		c.update("web", second.with("metadata.name", "other")).refused(400, "BadRequest")
		c.update("other", c.manifest("other").with("metadata.resourceVersion", second.version())).refused(404, "NotFound")
		expect.Equal(t, "stored object", c.get("web").expect(200), second)
	})
}

func TestGenerationFollowsTheSpec(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		c.add("web")
		for _, step := range []struct{ target, patch, generation string }{
			{"web", `{"metadata":{"labels":{"tier":"front"}}}`, "1"},
			{"web/status", `{"status":{"observedGeneration":1}}`, "1"},
			{"web", `{"spec":{"workload":{"spec":{"size":2}}}}`, "2"},
			{"web", `{"metadata":{"generation":9}}`, "2"},
		} {
			got := c.merge(step.target, step.patch).expect(200).text("metadata.generation")
			expect.Equal(t, "generation after "+step.patch, got, step.generation)
		}
	})
}

func TestStatusAndSpecAreWrittenApart(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		changeAll := func(o object, value int) object {
			return o.with("spec.workload.spec.size", value).
				with("metadata.labels.value", fmt.Sprint(value)).
				with("status.observedGeneration", value)
		}
		created := c.add("web")
		afterStatus := c.update("web/status", changeAll(created, 5)).expect(200)
		hasFields(t, afterStatus, map[string]string{
			"spec.workload.spec.size": "1", "metadata.labels.value": "", "status.observedGeneration": "5",
		})
		afterMain := c.update("web", changeAll(afterStatus, 6)).expect(200)
		hasFields(t, afterMain, map[string]string{
			"spec.workload.spec.size": "6", "metadata.labels.value": "6", "status.observedGeneration": "5",
		})

		expect.Equal(t, "object read through /status", c.get("web/status").expect(200), afterMain)
		c.update("web/status", changeAll(created, 7)).refused(409, "Conflict")
		c.merge("web/status", `{"status":{"observedGeneration":"soon"}}`).refused(422, "Invalid")
		c.delete("web/status").refused(405, "MethodNotAllowed")
	})
}

func TestNoOpWritesStoreNothing(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		// The parameter leaves out a defaulted field, which must not count as a change.
		manifest := c.manifest("web").with("spec.parameters", []object{{"name": "size", "fieldPaths": []string{"spec.size"}}})
		stored := c.create(manifest).expect(201)
		changes := c.watchFromNow()

		for what, reply := range map[string]response{
			"update":           c.update("web", stored),
			"original sent":    c.update("web", manifest.with("metadata.resourceVersion", stored.version())),
			"status update":    c.update("web/status", stored),
			"merge patch":      c.merge("web", `{"spec":{"workload":{"spec":{"size":1}}}}`),
			"empty JSON patch": c.jsonPatch("web", `[]`),
		} {
			expect.Equal(t, "resourceVersion after "+what, reply.expect(200).version(), stored.version())
		}
		c.add("marker")
		changes.expect("ADDED marker")
	})
}

func TestMergePatch(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		created := c.add("web", "kept=yes", "dropped=yes")
		patched := c.merge("web", `{"metadata":{"labels":{"dropped":null,"added":"yes"}}}`).expect(200)
		expect.Equal(t, "labels", patched.child("metadata.labels"), object{"kept": "yes", "added": "yes"})

		stale := object{}.with("metadata.resourceVersion", created.version()).with("metadata.labels.late", "yes")
		c.merge("web", stale.json()).refused(409, "Conflict")
		c.merge("web", `{"spec":{"workload":null}}`).refused(422, "Invalid")
		c.merge("web", `{"metadata":{"name":"other"}}`).refused(400, "BadRequest")
		c.merge("web", `{"spec":`).refused(400, "BadRequest")
		c.merge("missing", `{}`).refused(404, "NotFound")
		expect.Equal(t, "stored object", c.get("web").expect(200), patched)
	})
}

func TestJSONPatch(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		c.add("web")
		const resize = `[
			{"op": "test", "path": "/spec/workload/spec/size", "value": 1},
			{"op": "replace", "path": "/spec/workload/spec/size", "value": 2}]`
		hasFields(t, c.jsonPatch("web", resize).expect(200), map[string]string{"spec.workload.spec.size": "2"})

		c.jsonPatch("web", resize).refused(422, "Invalid")
		c.jsonPatch("web", `[{"op":"remove","path":"/spec/absent"}]`).refused(422, "Invalid")
		c.jsonPatch("web", `{"op":"remove"}`).refused(400, "BadRequest")
	})
}

// The garbage collector falls back to a merge patch only on this exact code.
func TestStrategicMergePatchIsUnsupported(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		c.add("web")
		c.send(http.MethodPatch, c.itemURL("web"), "application/strategic-merge-patch+json", `{}`).
			refused(415, "UnsupportedMediaType")
	})
}

func TestConcurrentPatchesAllLand(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		const writers = 12
		c.add("web")
		var group sync.WaitGroup
		for writer := range writers {
			group.Go(func() {
				if err := c.merge("web", fmt.Sprintf(`{"metadata":{"labels":{"writer-%d":"done"}}}`, writer)).is(200); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		expect.Equal(t, "number of labels", len(c.get("web").expect(200).child("metadata.labels")), writers)
	})
}

func TestOneOfConcurrentUpdatesWins(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		const writers = 8
		stored := c.add("web")
		codes := make(chan int)
		for writer := range writers {
			go func() { codes <- c.update("web", stored.with("spec.workload.spec.size", 10+writer)).Code }()
		}
		counts := map[int]int{}
		for range writers {
			counts[<-codes]++
		}
		expect.Equal(t, "replies by code", counts, map[int]int{200: 1, 409: writers - 1})
	})
}
