package controller

import (
	"errors"
	"io"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

// A lag holds up the controller's watch of one resource.
type lag struct {
	resource, namespace string
	over                chan struct{}
	// Whether the controller has since recorded a release, or asked about what it is missing.
	hasActed atomic.Bool
}

// laggingFront is a proxy between the controller and kube-apiserver.
type laggingFront struct {
	kubeconfig string
	lag        atomic.Pointer[lag]
	// Whether a get of a configuration fails.
	failsReads atomic.Bool
}

type laggingWatch struct {
	io.ReadCloser
	resource string
	front    *laggingFront
}

func (w laggingWatch) Read(into []byte) (int, error) {
	count, err := w.ReadCloser.Read(into)
	if lag := w.front.lag.Load(); lag != nil && lag.resource == w.resource {
		<-lag.over
	}
	return count, err
}

func newLaggingFront(t *testing.T) *laggingFront {
	front := &laggingFront{}
	proxy := newProxy(t, cluster.Admin)
	proxy.ModifyResponse = front.see
	front.kubeconfig = serveProxy(t, proxy)
	return front
}

func (f *laggingFront) see(response *http.Response) error {
	request := response.Request
	if request.URL.Query().Has("watch") {
		response.Body = laggingWatch{response.Body, path.Base(request.URL.Path), f}
	} else if lag := f.lag.Load(); lag != nil {
		_, asked, _ := strings.Cut(request.URL.Path, "/namespaces/"+lag.namespace+"/")
		if asked == "applicationreleases" || request.Method == http.MethodGet && path.Dir(asked) == lag.resource {
			lag.hasActed.Store(true)
		}
		if f.failsReads.Load() && request.Method == http.MethodGet && path.Dir(asked) == "applicationconfigurations" {
			return errors.New("on purpose")
		}
	}
	return nil
}

// hide keeps the changes to one resource from the controller until it has acted on the others.
func (f *laggingFront) hide(s scene, resource string, changes func()) {
	s.t.Helper()
	current := &lag{resource: resource, namespace: s.namespace, over: make(chan struct{})}
	f.lag.Store(current)
	defer close(current.over)
	changes()
	expect.Eventually(s.t, "the controller to act", func() error {
		if !current.hasActed.Load() {
			return errors.New("it has not")
		}
		return nil
	})
}

func TestAReleaseIsOnlyWhatWasStoredTogether(t *testing.T) {
	s, front := newScene(t), newLaggingFront(t)
	startControllerWith(t, front.kubeconfig, "--leader-elect=false")
	expectReleases := func(generations, revisions string) {
		t.Helper()
		s.awaitCondition("shop", "Synced", "Applied", "")
		releases := s.await(release, "")
		expect.Equal(t, "the releases", []string{at(releases, "items.*.spec.configurationGeneration"), at(releases, "items.*.spec.revisions.*")},
			[]string{generations, revisions})
	}

	front.hide(s, "components", func() {
		s.putWorker("web", "example.com/web:1")
		s.put(configuration, "shop", "components: [{componentName: web}]")
	})
	expectReleases("1", "web-v1")

	front.hide(s, "components", func() {
		s.putWorker("web", "example.com/web:2")
		s.put(configuration, "shop", "components: [{componentName: web, instanceName: front}]")
	})
	expectReleases("1 2", "web-v1 web-v2")

	front.hide(s, "applicationconfigurations", func() {
		s.put(configuration, "shop", "components: [{revisionName: web-v2, instanceName: front}]")
		s.putWorker("web", "example.com/web:3")
	})
	expectReleases("1 2 3", "web-v1 web-v2 web-v2")

	front.failsReads.Store(true)
	front.hide(s, "components", func() {
		s.putWorker("web", "example.com/web:4")
		s.put(configuration, "shop", "components: [{componentName: web}]")
	})
	expectReleases("1 2 3 4", "web-v1 web-v2 web-v2 web-v4")
}
