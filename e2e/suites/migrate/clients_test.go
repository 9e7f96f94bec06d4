package migrate

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/expect"
)

// startWriter labels one object through each kube-apiserver in turn. The returned function
// stops it, and requires every label that was acknowledged.
func (s *scene) startWriter(t *testing.T, name string) func() {
	target := place{components, "default", name}
	s.create(t, target, "Component", s.get(t, web).Object["spec"].(object))
	ctx, stop := context.WithCancel(t.Context())
	clients := []dynamic.Interface{dynamic.NewForConfigOrDie(s.apiServers[0]), dynamic.NewForConfigOrDie(s.apiServers[1])}
	var acknowledged []string
	var frozen int
	var running sync.WaitGroup
	running.Go(func() {
		for count := 0; ctx.Err() == nil; count++ {
			label := fmt.Sprint("n", count)
			patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:""}}}`, label)
			_, err := clients[count%2].Resource(components).Namespace("default").Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
			if err == nil {
				acknowledged = append(acknowledged, label)
			} else if strings.Contains(err.Error(), "being migrated") {
				frozen++
			}
			time.Sleep(200 * time.Millisecond)
		}
	})
	return func() {
		stop()
		running.Wait()
		labels := s.get(t, target).GetLabels()
		for _, label := range acknowledged {
			if _, isKept := labels[label]; !isKept {
				t.Errorf("the write of %s is lost", label)
			}
		}
		if len(acknowledged) == 0 || frozen == 0 {
			t.Errorf("%d writes were acknowledged, and %d met the freeze", len(acknowledged), frozen)
		}
		s.remove(t, target)
	}
}

// startCache follows a resource as the simplest correct client would: it resumes from the last
// revision that it saw, and lists only when that has expired. The returned function waits until it
// agrees with a list, and requires that it was never told of a deletion.
func startCache(t *testing.T, apiServer *rest.Config, of resource) func() {
	client := dynamic.NewForConfigOrDie(apiServer).Resource(of)
	ctx, stop := context.WithCancel(t.Context())
	identify := func(each *unstructured.Unstructured) (string, string) {
		return each.GetNamespace() + "/" + each.GetName(), string(each.GetUID()) + "@" + each.GetResourceVersion()
	}
	list := func() (map[string]string, string, error) {
		listed, err := client.List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, "", err
		}
		all := map[string]string{}
		for _, each := range listed.Items {
			key, state := identify(&each)
			all[key] = state
		}
		return all, listed.GetResourceVersion(), nil
	}
	var mutex sync.Mutex
	var deleted []string
	cache, revision, err := list()
	expect.NoError(t, err)
	follow := func(event watch.Event) {
		mutex.Lock()
		defer mutex.Unlock()
		if event.Type == watch.Error {
			if apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
				if all, at, err := list(); err == nil {
					cache, revision = all, at
				}
			}
			return
		}
		changed := event.Object.(*unstructured.Unstructured)
		key, state := identify(changed)
		revision, cache[key] = changed.GetResourceVersion(), state
		if event.Type == watch.Deleted {
			deleted = append(deleted, key)
		}
	}
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			if events, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: revision}); err == nil {
				for event := range events.ResultChan() {
					follow(event)
				}
			}
		}
	})
	return func() {
		expect.Eventually(t, "the cache of "+of.Resource, func() error {
			all, _, err := list()
			mutex.Lock()
			defer mutex.Unlock()
			if difference := cmp.Diff(all, cache); err == nil && difference != "" {
				err = fmt.Errorf("it differs from a list:\n%s", difference)
			}
			return err
		})
		stop()
		running.Wait()
		expect.Equal(t, "deletions seen among "+of.Resource, deleted, nil)
	}
}

func (s *scene) revision(t *testing.T, of resource) string {
	listed, err := s.client.Resource(of).List(t.Context(), metav1.ListOptions{Limit: 1})
	expect.NoError(t, err)
	return listed.GetResourceVersion()
}

func (s *scene) expectExpired(t *testing.T, revision string) {
	t.Helper()
	expect.Eventually(t, "the expiry of revision "+revision, func() error {
		seconds := int64(2)
		events, err := s.client.Resource(configurations).Watch(t.Context(), metav1.ListOptions{ResourceVersion: revision, TimeoutSeconds: &seconds})
		if err != nil {
			return err
		}
		defer events.Stop()
		if event := <-events.ResultChan(); event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
			return fmt.Errorf("the watch gave %v", event)
		}
		return nil
	})
}

// beginWrite starts a create and withholds its body, as a slow client would. Until that ends,
// this kube-apiserver keeps its watches on the CRD open, whatever happens to the CRD.
func beginWrite(apiServer *rest.Config) (*tls.Conn, error) {
	config, err := rest.TLSConfigFor(apiServer)
	if err != nil {
		return nil, err
	}
	connection, err := tls.Dial("tcp", strings.TrimPrefix(apiServer.Host, "https://"), config)
	if err != nil {
		return nil, err
	}
	fmt.Fprint(connection, "POST /apis/core.oam.dev/v1alpha2/namespaces/default/components HTTP/1.1\r\n"+
		"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	if err == nil && response.StatusCode != http.StatusContinue {
		err = fmt.Errorf("it answered %s", response.Status)
	}
	return connection, err
}
