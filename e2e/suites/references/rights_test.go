package references

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

const (
	developer = "oam:developer"
	operator  = "oam:application-operator"

	rbacVersion = "rbac.authorization.k8s.io/v1"
	secretField = "spec.containers[0].env[0].fromSecret.name"
	valueField  = "spec.containers[0].env[1].value"
)

// member returns the scene of a new user who has these ClusterRoles in the namespace.
func (s scene) member(roles ...string) (scene, string) {
	s.t.Helper()
	user := unique("user")
	for _, role := range roles {
		s.bind(user, "ClusterRole", role)
	}
	if slices.Contains(roles, "edit") {
		s.awaitRight(user, "verb: create, group: core.oam.dev, resource: applicationconfigurations")
	}
	// RBAC learns of bindings in the order in which they were made.
	s.allow(user, "get", "configmaps", "last")
	return s.as(user), user
}

func (s scene) bind(user, kind, role string) {
	s.t.Helper()
	s.install(manifest.Fields(`apiVersion: %s, kind: RoleBinding, metadata: {name: %s},
		roleRef: {kind: %s, name: %q}, subjects: [{kind: User, name: %s}]`, rbacVersion, unique("binding"), kind, role, user))
}

// allow gives a user one verb on a core resource, or on the named object of it.
func (s scene) allow(user, verb, resource, name string) {
	s.t.Helper()
	role := unique("role")
	s.install(manifest.Fields(`apiVersion: %s, kind: Role, metadata: {name: %s},
		rules: [{apiGroups: [''], resources: [%s], resourceNames: [%s], verbs: [%s]}]`, rbacVersion, role, resource, name, verb))
	s.bind(user, "Role", role)
	s.awaitRight(user, fmt.Sprintf("verb: %s, resource: %s, name: %q", verb, resource, name))
}

// awaitRight waits until RBAC agrees, because the server would cache a denial.
func (s scene) awaitRight(user, attributes string) {
	s.t.Helper()
	review := manifest.New("authorization.k8s.io/v1.SubjectAccessReview", "", "user: %s, resourceAttributes: {namespace: %s, %s}", user, s.namespace, attributes)
	expect.Eventually(s.t, "the right", func() error {
		if status := s.in("").create(review).object()["status"].(object); status["allowed"] != true {
			return fmt.Errorf("the review says %v", status)
		}
		return nil
	})
}

// forbids wants a 403 with a cause at the field, whose message has all the parts.
func (a answer) forbids(field string, parts ...string) answer {
	a.t.Helper()
	for _, cause := range a.Causes {
		if a.Code == http.StatusForbidden && cause.Field == field && containsAll(cause.Message, parts) {
			return a
		}
	}
	a.t.Errorf("want a 403 at %s with %q, got %s", field, parts, a.Reply)
	return a
}

// replace writes the spec of a manifest over that of the stored object.
func (s scene) replace(obj object) answer {
	s.t.Helper()
	return s.patch(obj, "spec: %s", inline(s.t, obj["spec"]))
}

// reading is a Component "web" whose first variable comes from a Secret.
func reading(secret, image string) object {
	return manifest.New(manifest.Component, "web", `workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, spec: {containers: [
		{name: main, image: %s, env: [{name: KEY, fromSecret: {name: %s, key: a}}]}]}}`, image, secret)
}

// taking is a Component whose required parameter "word" sets one field. Only secretField gives it a Secret.
func taking(name, field string) object {
	first := "{name: KEY, value: a}"
	if field == secretField {
		first = "{name: KEY, fromSecret: {key: a}}"
	}
	return manifest.New(manifest.Component, name, `workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, spec: {containers: [
		{name: main, image: example.com/web, env: [%s, {name: WORD, value: a}]}]}},
		parameters: [{name: word, required: true, fieldPaths: ['%s']}]`, first, field)
}

// giving is a configuration with the name of its component, to which it gives a word.
func giving(component, word string) object {
	return manifest.New(manifest.NewerConfiguration, component, "components: [{componentName: %s, parameterValues: [{name: word, value: %s}]}]", component, word)
}

func TestNamingASecretTakesTheRightToReadItOrToCreatePods(t *testing.T) {
	s := newScene(t).neighbour("lenient")
	web := reading("root", "example.com/web")
	blind, name := s.member(developer)
	for _, reply := range []answer{blind.try(web), blind.create(web)} {
		reply.forbids("spec.workload."+secretField, `the Secret "root"`, name, "neither get that Secret nor create pods", s.namespace)
	}

	reader, name := s.member(developer)
	s.allow(name, "get", "secrets", "root")
	reader.try(web).clean()
	reader.try(reading("other", "example.com/web")).code(403)
	creator, name := s.member(developer)
	s.allow(name, "create", "pods", "")
	creator.try(web).clean()
	editor, _ := s.member("edit")
	editor.create(web).clean()

	blind.replace(reading("root", "example.com/next")).clean()
	blind.replace(reading("other", "example.com/next")).forbids("spec.workload."+secretField, `"other"`)
	blind.create(manifest.New(manifest.Schematic, "older", "workloadType: core.oam.dev/v1alpha1.Worker, containers: [{name: main, image: a, imagePullSecret: root}]")).
		forbids("spec.containers[0].imagePullSecret", `"root"`)
	blind.delete(web).clean()
}

// The cluster's own schema says which fields there are, so a new way to name a Secret fails this test.
func TestEveryFieldOfAPodThatNamesASecretIsChecked(t *testing.T) {
	s := newScene(t)
	blind, _ := s.member(developer)
	schemas := s.send("GET", "/openapi/v3/api/v1", "", nil).object()["components"].(object)["schemas"].(object)
	checked := 0
	var visit func(schema object, path string, wrap func(any) any)
	visit = func(schema object, path string, wrap func(any) any) {
		if all, isWrapped := schema["allOf"].([]any); isWrapped {
			schema = all[0].(object)
		}
		if reference, isReference := schema["$ref"].(string); isReference {
			schema = schemas[strings.TrimPrefix(reference, "#/components/schemas/")].(object)
		}
		if items, isList := schema["items"].(object); isList {
			visit(items, path+"[0]", func(value any) any { return wrap([]any{value}) })
		}
		properties, _ := schema["properties"].(object)
		for name, property := range properties {
			visit(property.(object), path+"."+name, func(value any) any { return wrap(object{name: value}) })
		}
		if lower := strings.ToLower(path); strings.Contains(lower, "secret") && strings.HasSuffix(lower, "name") {
			// No schema is known for this kind, so the pod need not be whole.
			component := manifest.New(manifest.Component, "web", "workload: {apiVersion: unknown.example.com/v1, kind: Runner, spec: {pod: %s}}", inline(t, wrap("root")))
			blind.try(component).forbids("spec.workload.spec.pod"+path, `the Secret "root"`)
			checked++
		}
	}
	visit(schemas["io.k8s.api.core.v1.PodSpec"].(object), "", func(value any) any { return value })
	if checked < 18 {
		t.Errorf("the schema has only %d such fields", checked)
	}
}

func TestAnAccountOrAnothersClaimTakesTheRightToCreatePods(t *testing.T) {
	s := newScene(t)
	s.install(definition(manifest.WorkloadDefinition, "jobs.batch"))
	viewer, name := s.member(developer, "view")
	s.allow(name, "get", "secrets", "")
	editor, _ := s.member("edit")
	for field, pod := range map[string]string{
		"serviceAccountName":                         "serviceAccountName: theirs",
		"volumes[0].persistentVolumeClaim.claimName": "volumes: [{name: a, persistentVolumeClaim: {claimName: theirs}}]",
	} {
		task := manifest.New(manifest.Component, "task", "workload: {apiVersion: batch/v1, kind: Job, spec: {template: {spec: {containers: [{name: main}], %s}}}}", pod)
		viewer.try(task).forbids("spec.workload.spec.template.spec."+field, `"theirs"`, "may not create pods")
		editor.try(task).clean()
	}
	viewer.create(database("db")).clean()
}

func TestAConfigurationNeedsTheRightToWhatItNewlyGivesToPods(t *testing.T) {
	s := newScene(t).neighbour("lenient")
	s.install(reading("root", "example.com/web"), taking("open", secretField), schematic("plain"))
	blind, _ := s.member(operator)
	for _, version := range []string{manifest.OlderConfiguration, manifest.NewerConfiguration} {
		blind.try(manifest.New(version, "shop", "components: [{componentName: web, instanceName: a}]")).
			forbids("spec.components[0].componentName", `"root"`, secretField)
		blind.try(manifest.New(version, "shop", `variables: [{name: v, value: root}],
			components: [{componentName: open, instanceName: a, parameterValues: [{name: word, value: '[fromVariable(v)]'}]}]`)).
			forbids("spec.components[0].parameterValues[0]", `"root"`)
	}
	blind.try(using("shop", "not-installed", "imagePullSecrets: [{name: pull}]")).forbids("spec.components[0].traits[0]", `"pull"`)
	blind.try(manifest.New(manifest.NewerConfiguration, "shop", `components: [{componentName: plain, traits: [{trait: {apiVersion: batch/v1, kind: Job,
		spec: {template: {spec: {containers: [{name: main, envFrom: [{secretRef: {name: root}}]}]}}}}}]}]`)).
		forbids("spec.components[0].traits[0]", `"root"`, "envFrom[0].secretRef.name")
	blind.try(manifest.New(manifest.NewerConfiguration, "shop", `components: [{componentName: plain},
		{componentName: open, parameterValues: [{name: word, from: {component: plain, fieldPath: .metadata.name}}]}]`)).
		forbids("spec.components[1].parameterValues[0].from", "known only at run time", "get all Secrets")
	blind.try(manifest.New(manifest.NewerConfiguration, "shop", `components: [{componentName: plain, dataOutputs: [{name: out, fieldPath: metadata.name}]},
		{componentName: open, parameterValues: [{name: word, value: a}], dataInputs: [{valueFrom: {dataOutputName: out}, toFieldPaths: ['%s']}]}]`, secretField)).
		forbids("spec.components[1].dataInputs[0].toFieldPaths[0]", "known only at run time")

	s.install(giving("open", "root"))
	blind.patch(giving("open", "root"), "spec: {components: [{componentName: open, instanceName: renamed, parameterValues: [{name: word, value: root}]}]}").clean()
	blind.replace(giving("open", "other")).forbids("spec.components[0].parameterValues[0]", `"other"`)
}

func TestNoOrderOfWritesGetsRoundTheCheck(t *testing.T) {
	s := newScene(t)
	blind, name := s.member(developer, operator)

	// The configuration waits for its component. Not even an administrator vouches for its value.
	blind.create(giving("late", "root")).code(201)
	blind.create(taking("late", secretField)).forbids("spec", `"root"`, s.namespace+"/late", "parameterValues[0]")
	s.create(taking("late", secretField)).forbids("spec", "its last writer", name)

	// The component moves a harmless value.
	blind.create(taking("late", valueField)).clean()
	blind.replace(taking("late", secretField)).forbids("spec", `"root"`)

	// The configuration pins the revision that the next change will make.
	blind.install(taking("pinned", valueField))
	blind.create(manifest.New(manifest.NewerConfiguration, "pinned", "components: [{revisionName: pinned-v2, parameterValues: [{name: word, value: root}]}]")).code(201)
	blind.replace(taking("pinned", secretField)).forbids("spec", `"root"`)

	// A namesake hides a platform component, and goes at once or when its finalizer does.
	shared := unique("shared")
	s.in(platform).install(taking(shared, secretField))
	namesake := taking(shared, valueField)
	blind.install(namesake)
	blind.patch(namesake, "metadata: {finalizers: [example.com/hold]}").clean()
	blind.install(giving(shared, "root"))
	blind.delete(namesake).forbids("metadata.name", `"root"`)
	blind.delete(giving(shared, "root")).clean()
	blind.delete(namesake).clean()
	blind.install(giving(shared, "root"))
	blind.patch(namesake, "metadata: {finalizers: null}").forbids("metadata.name", `"root"`)
	blind.delete(giving(shared, "root")).clean()
	blind.patch(namesake, "metadata: {finalizers: null}").clean()
}

// The status decides which revision a pin means, and v1alpha1 carries that part of it in an annotation.
func TestTheCheckReadsTheStoredStatusWhateverAClientSends(t *testing.T) {
	s := newScene(t)
	name := unique("shared")
	s.in(platform).install(manifest.New("core.oam.dev/v1alpha2.ComponentRevision", name+"-v1",
		"componentName: %s, componentKind: Component, revision: 1, content: %s", name, inline(t, taking(name, secretField)["spec"])))
	shop := configuration("shop", "{revisionName: "+name+"-v1, parameterValues: [{name: word, value: granted}]}")
	s.install(shop)
	s.send("PATCH", s.path(shop)+"/status", "application/merge-patch+json",
		manifest.Fields("status: {workloads: [{instanceName: %s, componentName: %[1]s, componentRevisionName: %[1]s-v1}]}", name)).clean()
	s.install(taking(name, valueField))

	blind, _ := s.member(operator)
	view := blind.get(manifest.New(manifest.OlderConfiguration, "shop", "")).object()
	const key = "core.oam.dev/v1alpha2-fields"
	annotations := view["metadata"].(object)["annotations"].(object)
	var hidden object
	expect.NoError(t, json.Unmarshal([]byte(annotations[key].(string)), &hidden))
	delete(hidden, "status")
	annotations[key] = inline(t, hidden)
	view["spec"].(object)["components"].([]any)[0].(object)["parameterValues"] = []any{object{"name": "word", "value": "root"}}
	blind.send("PUT", s.path(view), "application/json", view).forbids("spec.components[0].parameterValues[0]", `"root"`)
}

func TestOfTwoSimultaneousWritesThatTogetherNameASecretOneIsRefused(t *testing.T) {
	s := newScene(t)
	blind, _ := s.member(developer, operator)
	for round := range 20 {
		name := fmt.Sprint("race-", round)
		codes := make([]int, 2)
		var writes sync.WaitGroup
		for index, obj := range []object{giving(name, "root"), taking(name, secretField)} {
			writes.Go(func() {
				reply, err := blind.client.Create(t.Context(), s.namespace, obj, client.Strict)
				if err != nil {
					t.Error(err)
				}
				codes[index] = reply.Code
			})
		}
		writes.Wait()
		slices.Sort(codes)
		expect.Equal(t, "the answers", codes, []int{201, 403})
	}
}

func TestAPlatformComponentNeedsTheRightWhereverItIsUsed(t *testing.T) {
	s := newScene(t)
	name := unique("shared")
	shared := taking(name, valueField)
	s.in(platform).install(shared)
	s.install(giving(name, "confidential"))
	writer, _ := s.in(platform).member("edit")

	literal := reading("root", "example.com/web")
	literal["metadata"] = shared["metadata"]
	literal["spec"].(object)["parameters"] = []any{}
	writer.replace(literal).forbids("spec.workload."+secretField, `"root"`, "a namespace that uses this").hides(`"` + s.namespace + `"`)
	writer.replace(taking(name, secretField)).forbids("spec", "that you may not read").hides("confidential", s.namespace+"/")
	writer.patch(shared, "spec: {parameters: [{name: word, fieldPaths: ['spec.containers[0].image']}]}").clean()

	trusted, user := s.in(platform).member("edit")
	s.allow(user, "create", "pods", "")
	trusted.replace(taking(name, secretField)).clean()
}

func TestADefinitionsDefaultsAreChecked(t *testing.T) {
	s := newScene(t)
	blind, _ := s.member("oam:platform-operator", operator)
	cache := manifest.New(manifest.WorkloadType, "cache", "group: example.com, version: v1, names: {kind: Cache}, settings: [{name: serviceAccountName, type: string, default: root}]")
	blind.create(cache).forbids("spec", `the service account "root"`, "default of spec.serviceAccountName")
	s.install(cache, manifest.New(manifest.Schematic, "web", "workloadType: example.com/v1.Cache"))
	blind.create(pairings[0].web("")).forbids("spec.components[0].componentName", `the service account "root"`)
}

func TestAWriteIsRefusedIfTheClusterCannotSayWhetherItsWriterMayCreatePods(t *testing.T) {
	s := newScene(t)
	reviews := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		var review object
		if err := json.NewDecoder(request.Body).Decode(&review); err != nil || !strings.Contains(fmt.Sprint(review), controlplane.Group) {
			http.Error(out, "no answer", http.StatusBadRequest)
			return
		}
		review["status"] = object{"allowed": true}
		_ = json.NewEncoder(out).Encode(review)
	}))
	t.Cleanup(reviews.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	content := manifest.Fields(`current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
		clusters: [{name: c, cluster: {server: %q}}], users: [{name: c, user: {}}]`, reviews.URL)
	expect.NoError(t, os.WriteFile(kubeconfig, []byte(inline(t, content)), 0o600))

	_, server := s.replica("--authorization-kubeconfig=" + kubeconfig)
	user := s.through(controlplane.WithCertificate(server.Direct, cluster.ClientCA.IssueClient("anyone")))
	web := reading("root", "example.com/web")
	user.create(web).code(500)
	s.get(web).code(404)
	user.create(containerized("web")).clean()
}
