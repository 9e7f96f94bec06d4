package api

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// listMode tells client-go whether to fill its cache by LIST or by streaming list.
type listMode bool

func (m listMode) IsWatchListSemanticsUnSupported() bool { return bool(m) }

// startInformer returns the informer's cache once it has synced in the given mode.
func startInformer(t *testing.T, config *rest.Config, c collection, mode listMode) cache.Store {
	t.Helper()
	client, err := dynamic.NewForConfig(config)
	expect.NoError(t, err)
	objects := client.Resource(c.groupVersionResource()).Namespace(c.namespace)
	var listed atomic.Bool
	source := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			listed.Store(true)
			return objects.List(ctx, options)
		},
		WatchFuncWithContext: objects.Watch,
	}, mode)
	informer := cache.NewSharedInformer(source, &unstructured.Unstructured{}, 0)
	go informer.RunWithContext(t.Context())

	expect.Eventually(t, "the informer", func() error {
		if !informer.HasSynced() {
			return errors.New("it has not synced")
		}
		return nil
	})
	// client-go falls back to LIST silently, which would hide a broken streaming list.
	expect.Equal(t, "synced by LIST", listed.Load(), bool(mode))
	return informer.GetStore()
}

func checkInformersAcrossARestart(t *testing.T, cluster *controlplane.Cluster) {
	admin := newClient(t, cluster.Admin)
	c := admin.collection(components, admin.newNamespace())
	writers := startLoad(t, churn(c))
	writers.advance(30)
	caches := map[string]cache.Store{
		"list":           startInformer(t, cluster.Admin, c, true),
		"streaming-list": startInformer(t, cluster.Admin, c, false),
	}
	writers.advance(100)
	expect.NoError(t, cluster.Server.Stop(syscall.SIGTERM))
	expect.NoError(t, cluster.Server.Start(t.Context()))
	writers.advance(100)
	writers.stop()

	want := map[string]object{}
	for _, item := range c.list().expect(200).children("items") {
		want[item.name()] = item
	}
	for mode, store := range caches {
		expect.Eventually(t, "the "+mode+" informer to equal a fresh list", func() error {
			got := map[string]object{}
			for _, item := range store.List() {
				cached := object(item.(*unstructured.Unstructured).Object)
				got[cached.name()] = cached
			}
			if diff := cmp.Diff(want, got); diff != "" {
				return fmt.Errorf("(-list +informer):\n%.3000s", diff)
			}
			return nil
		})
	}
}
