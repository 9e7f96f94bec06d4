package references

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
	"oam-apiserver/e2e/internal/manifest"
)

type object = manifest.Object

const platform = "oam-system"

var names atomic.Int32

// unique names a thing that parallel or repeated tests must not share.
func unique(prefix string) string {
	return fmt.Sprintf("%s-%d", prefix, names.Add(1))
}

// A scene is a client at work in one namespace.
type scene struct {
	t         *testing.T
	client    client.Client
	namespace string
}

// newScene runs the test in parallel, as the administrator, in a new namespace.
func newScene(t *testing.T) scene {
	t.Parallel()
	return scene{t: t}.through(cluster.Admin).neighbour("")
}

// neighbour makes another namespace, with the given label oam.dev/references.
func (s scene) neighbour(references string) scene {
	s.t.Helper()
	name := unique("team")
	s.in("").install(manifest.Namespace(name, references))
	return s.in(name)
}

func (s scene) in(namespace string) scene {
	s.namespace = namespace
	return s
}

func (s scene) through(config *rest.Config) scene {
	connected, err := client.New(config)
	expect.NoError(s.t, err)
	s.client = connected
	return s
}

// replica starts another server on the cluster's etcd, and talks to it directly.
func (s scene) replica(flags ...string) (scene, *controlplane.Server) {
	s.t.Helper()
	server, err := cluster.StartServer(s.t.Context(), append(cluster.Etcd.Flags(), flags...)...)
	expect.NoError(s.t, err)
	fixture.KillAfterTest(s.t, server.Process)
	return s.through(cluster.DirectAdmin(server)), server
}

func (s scene) send(method, path, contentType string, body object) answer {
	s.t.Helper()
	reply, err := s.client.Send(s.t.Context(), method, path, contentType, body)
	expect.NoError(s.t, err)
	if len(reply.Warnings) > 0 || !reply.Succeeded() {
		s.t.Log(reply)
	}
	return answer{reply, s.t}
}

func (s scene) path(obj object) string {
	return manifest.Collection(s.namespace, obj) + "/" + manifest.Name(obj)
}

func (s scene) post(obj object, query string) answer {
	s.t.Helper()
	return s.send("POST", manifest.Collection(s.namespace, obj)+query, "application/json", obj)
}

func (s scene) create(obj object) answer {
	s.t.Helper()
	return s.post(obj, client.Strict)
}

// try is a create that stores nothing.
func (s scene) try(obj object) answer {
	s.t.Helper()
	return s.post(obj, client.Strict+"&dryRun=All")
}

func (s scene) install(manifests ...object) {
	s.t.Helper()
	for _, obj := range manifests {
		expect.NoError(s.t, s.client.MustCreate(s.t.Context(), s.namespace, obj))
	}
}

func (s scene) get(obj object) answer {
	s.t.Helper()
	return s.send("GET", s.path(obj), "", nil)
}

func (s scene) patch(obj object, fields string, args ...any) answer {
	s.t.Helper()
	return s.send("PATCH", s.path(obj)+client.Strict, "application/merge-patch+json", manifest.Fields(fields, args...))
}

func (s scene) delete(obj object) answer {
	s.t.Helper()
	return s.send("DELETE", s.path(obj), "", nil)
}

type answer struct {
	client.Reply
	t *testing.T
}

func (a answer) is(want int) error {
	if a.Code != want {
		return fmt.Errorf("want %d, got %s", want, a.Reply)
	}
	return nil
}

func (a answer) code(want int) answer {
	a.t.Helper()
	if err := a.is(want); err != nil {
		a.t.Error(err)
	}
	return a
}

func (a answer) object() (decoded object) {
	a.t.Helper()
	expect.NoError(a.t, json.Unmarshal(a.Body, &decoded))
	return decoded
}

func (a answer) clean() answer {
	a.t.Helper()
	if err := a.Clean(); err != nil {
		a.t.Error(err)
	}
	return a
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// refuses wants a 422 with a cause at the field, whose message has all the parts.
func (a answer) refuses(field string, parts ...string) answer {
	a.t.Helper()
	for _, cause := range a.Causes {
		if a.Code == 422 && cause.Field == field && containsAll(cause.Message, parts) {
			return a
		}
	}
	a.t.Errorf("want a refusal at %s with %q, got %s", field, parts, a.Reply)
	return a
}

// warns wants success, with one warning that has all the parts.
func (a answer) warns(parts ...string) answer {
	a.t.Helper()
	if !a.Succeeded() || !slices.ContainsFunc(a.Warnings, func(warning string) bool { return containsAll(warning, parts) }) {
		a.t.Errorf("want success and a warning with %q, got %s", parts, a.Reply)
	}
	return a
}

func (a answer) hides(secrets ...string) answer {
	a.t.Helper()
	for _, secret := range secrets {
		if strings.Contains(string(a.Body)+a.String(), secret) {
			a.t.Errorf("the answer reveals %q: %s", secret, a.Reply)
		}
	}
	return a
}
