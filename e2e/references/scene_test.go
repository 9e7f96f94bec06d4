package references

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/controlplane"
	"oam-apiserver/e2e/expect"
	"oam-apiserver/e2e/fixture"
	"oam-apiserver/e2e/references/api"
)

type object = api.Object

const platform = "oam-system"

var names atomic.Int32

// unique names a thing that parallel or repeated tests must not share.
func unique(prefix string) string {
	return fmt.Sprintf("%s-%d", prefix, names.Add(1))
}

// A scene is a client at work in one namespace.
type scene struct {
	t         *testing.T
	client    api.Client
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
	s.in("").install(api.Namespace(name, references))
	return s.in(name)
}

func (s scene) in(namespace string) scene {
	s.namespace = namespace
	return s
}

func (s scene) through(config *rest.Config) scene {
	client, err := api.NewClient(config)
	expect.NoError(s.t, err)
	s.client = client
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

func (s scene) path(manifest object) string {
	return api.Collection(s.namespace, manifest) + "/" + api.Name(manifest)
}

func (s scene) post(manifest object, query string) answer {
	s.t.Helper()
	return s.send("POST", api.Collection(s.namespace, manifest)+query, "application/json", manifest)
}

func (s scene) create(manifest object) answer {
	s.t.Helper()
	return s.post(manifest, api.Strict)
}

// try is a create that stores nothing.
func (s scene) try(manifest object) answer {
	s.t.Helper()
	return s.post(manifest, api.Strict+"&dryRun=All")
}

func (s scene) install(manifests ...object) {
	s.t.Helper()
	for _, manifest := range manifests {
		expect.NoError(s.t, s.client.MustCreate(s.t.Context(), s.namespace, manifest))
	}
}

func (s scene) get(manifest object) answer {
	s.t.Helper()
	return s.send("GET", s.path(manifest), "", nil)
}

func (s scene) patch(manifest object, fields string, args ...any) answer {
	s.t.Helper()
	return s.send("PATCH", s.path(manifest)+api.Strict, "application/merge-patch+json", api.Fields(fields, args...))
}

func (s scene) delete(manifest object) answer {
	s.t.Helper()
	return s.send("DELETE", s.path(manifest), "", nil)
}

type answer struct {
	api.Reply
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
