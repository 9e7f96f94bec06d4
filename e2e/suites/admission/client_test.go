package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/expect"
)

type object = map[string]any

const writerAnnotation = "oam.dev/last-writer"

type resource struct{ apiVersion, plural, kind string }

var (
	components = resource{"core.oam.dev/v1alpha2", "components", "Component"}
	references = resource{"e2e.test/v1", "references", "Reference"}
	// asComponents replaces the names of the CRD with those of Components, so that replies can be compared.
	asComponents = strings.NewReplacer(
		"e2e.test/v1", components.apiVersion, "e2e.test", "core.oam.dev", `"version":"v1"`, `"version":"v1alpha2"`,
		references.plural, components.plural, references.kind, components.kind)
)

func (r resource) path(namespace string) string {
	return "/apis/" + r.apiVersion + "/namespaces/" + namespace + "/" + r.plural
}

func (r resource) object(name string, labels object) object {
	return object{
		"apiVersion": r.apiVersion,
		"kind":       r.kind,
		"metadata":   object{"name": name, "labels": labels},
		"spec":       object{"workload": object{"apiVersion": "example.com/v1", "kind": "Sample"}},
	}
}

// verdict is what admission decides about a request.
type verdict struct {
	Code            int
	Reason, Message string
	Details         *metav1.StatusDetails
	Warnings        []string
	Annotations     map[string]string
}

// outcome is what the tests compare of a reply, with the names of the CRD replaced by those of Components.
type outcome struct {
	verdict
	body []byte
	// writer is the one annotation that the CRD has no counterpart of, so the verdict is without it.
	writer string
}

func (r outcome) is(code int, parts ...string) error {
	said := r.Message + "\n" + strings.Join(r.Warnings, "\n")
	if r.Code != code || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(said, part) }) {
		return fmt.Errorf("want %d with %q, got %d with %q", code, parts, r.Code, said)
	}
	return nil
}

func (r outcome) want(t *testing.T, code int, parts ...string) outcome {
	t.Helper()
	expect.NoError(t, r.is(code, parts...))
	return r
}

// testClient ties the shared client to a test.
type testClient struct {
	t      *testing.T
	client client.Client
}

func newClient(t *testing.T, config *rest.Config) testClient {
	shared, err := client.New(config)
	expect.NoError(t, err)
	return testClient{t, shared}
}

// send reports a failure to connect as an outcome, so that any goroutine may call it.
func (c testClient) send(method, path string, body any) outcome {
	request := client.Request{Method: method, Path: path, ContentType: client.JSON}
	if body != nil {
		encoded, _ := json.Marshal(body)
		request.Body = string(encoded)
	}
	if method == http.MethodPatch && strings.Contains(path, "fieldManager=") {
		request.ContentType = client.ApplyPatch
	} else if method == http.MethodPatch {
		request.ContentType = client.MergePatch
	}
	// Cleanups send requests too, and the test's own context has ended by then.
	reply, err := c.client.Do(context.Background(), request)
	if err != nil {
		return outcome{verdict: verdict{Message: err.Error()}}
	}
	r := outcome{verdict: verdict{Code: reply.Code}, body: reply.Body}
	renamed := []byte(asComponents.Replace(string(r.body)))
	var status metav1.Status
	var stored metav1.PartialObjectMetadata
	if r.Code >= 400 && json.Unmarshal(renamed, &status) == nil {
		r.Reason, r.Message, r.Details = string(status.Reason), status.Message, status.Details
	} else if json.Unmarshal(renamed, &stored) == nil {
		r.writer = stored.Annotations[writerAnnotation]
		delete(stored.Annotations, writerAnnotation)
		if len(stored.Annotations) > 0 {
			r.Annotations = stored.Annotations
		}
	}
	for _, warning := range reply.Warnings {
		r.Warnings = append(r.Warnings, asComponents.Replace(warning))
	}
	slices.Sort(r.Warnings)
	return r
}

func parse(t *testing.T, manifest string, args ...any) (parsed object) {
	t.Helper()
	expect.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, manifest, args...), &parsed))
	return parsed
}

// setDefault sets a nested field, unless the test has chosen a value.
func setDefault(target object, value any, path ...string) {
	if _, found, _ := unstructured.NestedFieldNoCopy(target, path...); !found {
		unstructured.SetNestedField(target, value, path...)
	}
}

var names atomic.Int32

// newName gives names that sort in the order of their making.
func newName() string {
	return fmt.Sprintf("n%04d", names.Add(1))
}

// scene is a namespace, with configurations that apply to it alone.
type scene struct {
	testClient
	namespace string
}

func newScene(t *testing.T) scene {
	s := scene{newClient(t, cluster.Admin), newName()}
	namespace := object{"metadata": object{"name": s.namespace, "labels": object{"stage": "test"}}}
	s.send("POST", "/api/v1/namespaces", namespace).want(t, 201)
	return s
}

func (s scene) as(user string) scene {
	config := rest.CopyConfig(cluster.Admin)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, UID: "7", Extra: map[string][]string{"team": {"a"}}}
	return scene{newClient(s.t, config), s.namespace}
}

func (s scene) selector() object {
	return object{"matchLabels": object{"kubernetes.io/metadata.name": s.namespace}}
}

func (s scene) bothKinds() []any {
	return []any{parse(s.t, `{apiGroups: [core.oam.dev, e2e.test], apiVersions: ["*"], operations: ["*"], resources: ["*/*"]}`)}
}

const configurations = "/apis/admissionregistration.k8s.io/v1/"

func (s scene) configure(plural string, configuration object) string {
	s.t.Helper()
	name := newName()
	configuration["metadata"] = object{"name": name}
	s.send("POST", configurations+plural, configuration).want(s.t, 201)
	s.t.Cleanup(func() { s.send("DELETE", configurations+plural+"/"+name, nil) })
	return name
}

// settle waits until both servers have seen every configuration made so far.
// Each kind arrives in order, so it is enough to see one more of each take effect.
func (s scene) settle() {
	s.t.Helper()
	marker := scene{s.testClient, "default"}
	id := newName()
	selector := fmt.Sprintf("objectSelector: {matchLabels: {marker: %s}}", id)
	for _, phase := range []string{mutating, validating} {
		// kube-apiserver may call it for a moment after it has gone.
		marker.webhook(phase, selector+", failurePolicy: Ignore", warn("marked by "+phase))
	}
	marker.policy(`validations: [{expression: "false", message: marked by policy}]`,
		"validationActions: [Warn], matchResources: {"+selector+"}")
	for _, kind := range []resource{components, references} {
		expect.Eventually(s.t, "the configurations", func() error {
			return s.send("POST", kind.path("default")+"?dryRun=All", kind.object(id, object{"marker": id})).
				is(201, "marked by "+mutating, "marked by "+validating, "marked by policy")
		})
	}
}

// both sends a request for each kind, and requires one verdict.
func (s scene) both(request func(resource) outcome) outcome {
	s.t.Helper()
	theirs, ours := request(references), request(components)
	if difference := gocmp.Diff(theirs.verdict, ours.verdict); difference != "" {
		s.t.Errorf("kube-apiserver (-) and oam-apiserver (+) differ:\n%s", difference)
	}
	return ours
}

func (s scene) create(name string, labels object) outcome {
	s.t.Helper()
	return s.both(func(r resource) outcome { return s.send("POST", r.path(s.namespace), r.object(name, labels)) })
}

func (s scene) dryRun(r resource, labels object) outcome {
	return s.send("POST", r.path(s.namespace)+"?dryRun=All", r.object("trial", labels))
}

func (s scene) try(labels object) outcome {
	s.t.Helper()
	return s.both(func(r resource) outcome { return s.dryRun(r, labels) })
}

// request addresses an object, or with an empty name, the collection.
func (s scene) request(method, name string, body any) outcome {
	s.t.Helper()
	return s.both(func(r resource) outcome {
		return s.send(method, strings.TrimSuffix(r.path(s.namespace)+"/"+name, "/"), body)
	})
}

// eventuallyBoth is for what follows a change that settle does not cover.
func (s scene) eventuallyBoth(labels object, code int, parts ...string) {
	s.t.Helper()
	expect.Eventually(s.t, "both servers", func() error {
		return cmp.Or(s.dryRun(references, labels).is(code, parts...), s.dryRun(components, labels).is(code, parts...))
	})
	s.try(labels)
}

func relabel(labels object) object {
	return object{"metadata": object{"labels": labels}}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if difference := gocmp.Diff(want, got); difference != "" {
		t.Errorf("want (-) and got (+):\n%s", difference)
	}
}
