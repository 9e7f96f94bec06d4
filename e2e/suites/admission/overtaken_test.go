package admission

import (
	"fmt"
	"net/http"
	"regexp"
	"sync/atomic"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

// A quiet server checks references against its cache, and has storage confirm that at the commit. A
// validating webhook runs between the two, so it can put another write there. A busy server has
// finished checking by then, which is why this test is not parallel and tries more than once.
func TestAWriteThatAnotherOvertakesIsCheckedAgainButAdmittedOnce(t *testing.T) {
	s := newScene(t)
	types := resource{"core.oam.dev/v1alpha1", "workloadtypes", "WorkloadType"}.path(s.namespace)
	schematics := resource{"core.oam.dev/v1alpha1", "componentschematics", "ComponentSchematic"}.path(s.namespace)
	definition := parse(t, `{apiVersion: core.oam.dev/v1alpha1, kind: WorkloadType, metadata: {name: cache},
  spec: {group: example.com, version: v1, names: {kind: Cache}}}`)
	user := func(name, image string) object {
		return parse(t, `{apiVersion: core.oam.dev/v1alpha1, kind: ComponentSchematic, metadata: {name: %s, labels: {case: user}},
  spec: {workloadType: example.com/v1.Cache, workloadSettings: {image: %s}}}`, name, image)
	}
	var calls atomic.Int32
	var meanwhile atomic.Pointer[func() outcome]
	s.webhook(validating, only("user"), answer(func(_ *request, out *response) {
		calls.Add(1)
		if write := meanwhile.Swap(nil); write != nil {
			out.Allowed = (*write)().Code/100 == 2
		}
	}))
	s.settle()
	s.send(http.MethodPost, types, definition).want(t, 201)
	s.send(http.MethodPost, schematics, user("stored", "first")).want(t, 201)

	// The update only gets a warning, because the stored object lacks the definition too.
	for code, write := range map[int]func() outcome{
		422: func() outcome { return s.send(http.MethodPost, schematics, user(newName(), "any")) },
		200: func() outcome { return s.send(http.MethodPatch, schematics+"/stored", user("stored", newName())) },
	} {
		overtaken := func(by func() outcome) outcome {
			// A consistent read brings the cache up to date.
			s.send(http.MethodGet, types, nil).want(t, 200)
			calls.Store(0)
			meanwhile.Store(&by)
			got := write()
			wantEqual(t, calls.Load(), 1)
			return got
		}
		expect.Eventually(t, "a complaint about a definition that went meanwhile", func() error {
			got := overtaken(func() outcome { return s.send(http.MethodDelete, types+"/cache", nil) })
			s.send(http.MethodPost, types, definition).want(t, 201)
			return got.is(code, "spec.workloadType")
		})
		before := outdatedWrites(s)
		expect.Eventually(t, "a write that is overtaken by a harmless one", func() error {
			got := overtaken(func() outcome { return s.send(http.MethodPatch, types+"/cache", relabel(labelled(newName()))) })
			wantEqual(t, got.Code/100, 2)
			if outdatedWrites(s) == before {
				return fmt.Errorf("the count is still %s", before)
			}
			return nil
		})
	}
}

func outdatedWrites(s scene) string {
	metrics := newClient(s.t, cluster.DirectAdmin(cluster.Server)).send(http.MethodGet, "/metrics", nil).want(s.t, 200)
	return string(regexp.MustCompile(`(?m)^oam_storage_outdated_writes_total \d+`).Find(metrics.body))
}
