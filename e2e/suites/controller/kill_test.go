package controller

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"oam-apiserver/e2e/internal/expect"
)

// writeHolder is a proxy that stops the controller in the middle of a reconcile. It passes on the writes to
// one namespace one at a time. Once a write that matches lastWrite has succeeded, it withholds that write's
// reply, and passes on no further write.
type writeHolder struct {
	next      http.Handler
	namespace string
	// lastWrite is matched against "METHOD RESOURCE/NAME BODY".
	lastWrite *regexp.Regexp

	oneAtATime sync.Mutex
	isHolding  atomic.Bool
}

func (h *writeHolder) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	_, target, isInNamespace := strings.Cut(request.URL.Path, "/namespaces/"+h.namespace+"/")
	if !isInNamespace || request.Method == http.MethodGet || request.URL.Query().Has("dryRun") {
		h.next.ServeHTTP(response, request)
		return
	}
	reply := h.forward(request, target)
	if reply == nil {
		<-request.Context().Done()
		return
	}
	maps.Copy(response.Header(), reply.Header())
	response.WriteHeader(reply.Code)
	response.Write(reply.Body.Bytes())
}

// forward returns the reply to a write, or nil if the controller must not get one.
func (h *writeHolder) forward(request *http.Request, target string) *httptest.ResponseRecorder {
	body, err := io.ReadAll(request.Body)
	h.oneAtATime.Lock()
	defer h.oneAtATime.Unlock()
	if err != nil || h.isHolding.Load() {
		return nil
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	reply := httptest.NewRecorder()
	h.next.ServeHTTP(reply, request)
	if reply.Code/100 == 2 && h.lastWrite.MatchString(fmt.Sprintf("%s %s %s", request.Method, target, body)) {
		h.isHolding.Store(true)
		return nil
	}
	return reply
}

// killAfterWrite starts a controller with the shipped rights, and kills it while it waits for the reply to a
// write that has been stored. The test fails if the controller makes no write that matches the pattern.
func (s scene) killAfterWrite(pattern string) {
	s.t.Helper()
	account, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	expect.NoError(s.t, err)
	holder := &writeHolder{next: newProxy(s.t, account), namespace: s.namespace, lastWrite: regexp.MustCompile(pattern)}
	controller := startControllerWith(s.t, serveProxy(s.t, holder), "--history=3", "--leader-elect=false")
	expect.Eventually(s.t, "a write to kill the controller after", func() error {
		if !holder.isHolding.Load() {
			return fmt.Errorf("none has matched %s", pattern)
		}
		return nil
	})
	controller.Kill()
}

func (s scene) deploymentNames() []string {
	s.t.Helper()
	return strings.Fields(at(s.must(s.get(deployment, "")), "items.*.metadata.name"))
}

func TestItConvergesWhereverItIsKilled(t *testing.T) {
	s := newScene(t)
	s.clearCluster("--wait=false")
	s.load("shop-v1alpha2.yaml")
	s.putWorker("web", "example.com/web")

	// ROUND stands for the round's number, with which the names of its two instances end.
	const (
		afterRelease         = `^\w+ applicationreleases.*churn-r`
		afterConfiguration   = `^\w+ applicationconfigurations/churn`
		afterFirstDeployment = `^PATCH deployments/[ab]ROUND `
		afterRoute           = `^PATCH routes/.*"[ab]ROUND"`
		afterJoiningScope    = `^\w+ backups/nightly .*"[ab]ROUND"`
	)
	// Each round renames both instances. Even rounds bring a kind and a scope, which odd rounds drop.
	lastWrites := []string{
		afterRoute, afterFirstDeployment,
		afterJoiningScope, afterRelease,
		afterRelease, afterConfiguration,
		afterConfiguration, afterFirstDeployment,
		afterFirstDeployment, afterRelease,
	}
	var first, second string
	for round, lastWrite := range lastWrites {
		extras := ""
		if round%2 == 0 {
			extras = `, traits: [{trait: {apiVersion: data.example.com/v1, kind: Route}}],
				scopes: [{scopeRef: {apiVersion: data.example.com/v1, kind: Backup, name: nightly}}]`
		}
		first = fmt.Sprint("a", round)
		second = fmt.Sprint("b", round)
		s.put(configuration, "churn", "components: [{componentName: web, instanceName: %s%s}, {componentName: web, instanceName: %s%[2]s}]", first, extras, second)
		s.killAfterWrite(strings.ReplaceAll(lastWrite, "ROUND", fmt.Sprint(round)))
		if lastWrite == afterFirstDeployment {
			if names := s.deploymentNames(); slices.Contains(names, first) == slices.Contains(names, second) {
				t.Fatalf("the kill did not fall between the writes of %s and %s; the Deployments are %v", first, second, names)
			}
		}
	}

	// The old Deployments stay until the new ones are ready, so the last kill falls among their deletions.
	controller := startController(t, "--leader-elect=false")
	s.awaitCondition("churn", "Synced", "Applied", "")
	controller.Kill()
	s.runPods(first)
	s.runPods(second)
	before := s.deploymentNames()
	s.killAfterWrite(`^DELETE deployments/`)
	if after := s.deploymentNames(); len(after) != len(before)-1 || len(after) <= 2 {
		t.Fatalf("the kill did not fall between two deletions; the Deployments were %v, and are %v", before, after)
	}

	startController(t, "--leader-elect=false")
	s.awaitCondition("churn", "Synced", "Applied", "")
	s.awaitNames(deployment, first+" "+second)
	s.awaitNames(route, "")
	s.await(backup, "nightly", "spec.members.*.name", "someone-else database")
	s.await(configuration, "churn", "metadata.finalizers", "")
}
