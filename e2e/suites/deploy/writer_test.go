package deploy

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// A writer keeps creating objects through one server, and notes those that were acknowledged.
// Unlike a load it outlasts errors, since a write may fail whenever a member of etcd stops.
type writer struct {
	stop func()

	lock     sync.Mutex
	stored   []string
	failures []error
}

func healthScopes(server *controlplane.Standalone) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: controlplane.Group, Version: "v1alpha2", Resource: "healthscopes"}
	return dynamic.NewForConfigOrDie(server.Admin).Resource(resource).Namespace("default")
}

func startWriter(t *testing.T, server *controlplane.Standalone) *writer {
	scopes := healthScopes(server)
	scope := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "core.oam.dev/v1alpha2", "kind": "HealthScope",
		"metadata": map[string]any{"generateName": "written-"}, "spec": map[string]any{"workloadRefs": []any{}},
	}}
	ctx, cancel := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	w := &writer{stop: func() { cancel(); writing.Wait() }}
	t.Cleanup(w.stop)
	writing.Go(func() {
		for ctx.Err() == nil {
			created, err := scopes.Create(ctx, scope, metav1.CreateOptions{})
			w.lock.Lock()
			if err == nil {
				w.stored = append(w.stored, string(created.GetUID()))
			} else if ctx.Err() == nil {
				w.failures = append(w.failures, err)
			}
			w.lock.Unlock()
			time.Sleep(20 * time.Millisecond)
		}
	})
	return w
}

// advance waits for more writes to succeed, which takes a quorum.
func (w *writer) advance(t *testing.T, when string) {
	t.Helper()
	w.lock.Lock()
	target := len(w.stored) + 10
	w.lock.Unlock()
	expect.Eventually(t, "writes "+when, func() error {
		w.lock.Lock()
		defer w.lock.Unlock()
		if len(w.stored) < target {
			return fmt.Errorf("the latest failures are %v", w.failures[max(0, len(w.failures)-3):])
		}
		return nil
	})
}

// checkNothingLost stops the writer, and looks for each object that it had created.
func (w *writer) checkNothingLost(t *testing.T, server *controlplane.Standalone) {
	t.Helper()
	w.stop()
	var list *unstructured.UnstructuredList
	expect.Eventually(t, "a list", func() (err error) {
		list, err = healthScopes(server).List(t.Context(), metav1.ListOptions{})
		return err
	})
	found := map[string]bool{}
	for _, item := range list.Items {
		found[string(item.GetUID())] = true
	}
	lost := slices.DeleteFunc(slices.Clone(w.stored), func(uid string) bool { return found[uid] })
	expect.Equal(t, "lost objects", len(lost), 0)
	t.Logf("%d writes were acknowledged, and %d failed: %v", len(w.stored), len(w.failures), w.failures)
}
