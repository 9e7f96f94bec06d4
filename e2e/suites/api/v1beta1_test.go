package api

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

func (r resource) object(t *testing.T, name, fields string) object {
	return parseYAML(t, "{"+fields+"}").with("apiVersion", r.apiVersion()).with("kind", r.kind).with("metadata.name", name)
}

func TestKubectlKnowsKubeVelasNamesAndKeepsTheOlderOnes(t *testing.T) {
	t.Parallel()
	sh := sharedShell(t)
	newClient(t, sharedCluster(t).Admin).addEveryKind(sh.namespace)
	for kind, names := range map[string]string{
		"Component": "components component", "Trait": "traits trait", "TraitDefinition": "traitdef",
		"Application": "app velaapp", "ComponentDefinition": "comp", "PolicyDefinition": "def-policy",
		"WorkflowStepDefinition": "workflowstep", "DefinitionRevision": "defrev", "WorkflowRun": "wr",
	} {
		for name := range strings.FieldsSeq(names) {
			expect.Equal(t, name, sh.run("get --warnings-as-errors -o jsonpath={.items[0].kind} "+name), kind)
		}
	}
	sh.run(`patch apprev market-v1 --subresource=status --type=merge --patch={"status":{"succeeded":true}}`)
	for target, want := range map[string]string{
		"app":                     `^NAME COMPONENT TYPE PHASE HEALTHY STATUS AGE market stall kiosk \w+$`,
		"apprev":                  `^NAME AGE PUBLISH_VERSION SUCCEEDED market-v1 \d\w+ spring true$`,
		"comp":                    `^NAME WORKLOAD-KIND DESCRIPTION kiosk StatefulSet Sells things.$`,
		"traitdef awning -o wide": `^NAME APPLIES-TO DESCRIPTION AGE awning \["statefulsets.apps"\] \d\w+$`,
	} {
		if table := strings.Join(strings.Fields(sh.run("get "+target)), " "); !regexp.MustCompile(want).MatchString(table) {
			t.Errorf("get %s printed %q, want %s", target, table, want)
		}
	}
}

func TestADefinitionIsOneObjectInBothVersions(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	namespace := admin.newNamespace()
	older, newer := admin.collection(traitsV2, namespace), admin.collection(traitsBeta, namespace)
	const spec = `spec: {definitionRef: {name: routes.example.test}, version: 1.2.3, stage: PreDispatch, manageWorkload: true, status: {details: a}}`
	created := newer.apply("platform", traitsBeta.object(t, "route", spec), "").expect(201)
	read := older.get("route").expect(200)
	expect.Equal(t, "the older view", read, created.with("apiVersion", traitsV2.apiVersion()))
	expect.Equal(t, "the view written back", older.update("route", read).expect(200), read)
	older.apply("other", traitsV2.object(t, "route", "spec: {stage: PostDispatch}"), "").refused(409, "Conflict")

	// Each version keeps its own demands, and neither holds up the other's objects.
	older.create(traitsV2.object(t, "bare", "")).refused(422, "Invalid")
	newer.create(traitsBeta.object(t, "bare", "")).expect(201)
	older.merge("bare", `{"metadata":{"labels":{"seen":"yes"}}}`).expect(200)
	older.delete("bare").expect(200)
	newer.get("bare").refused(404, "NotFound")
}

func TestAWorkloadDefinitionOfV1beta1IsWrittenWithItsStatus(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	c := admin.collection(workloadsBeta, admin.newNamespace())
	withReason := func(reason string) object {
		return workloadsBeta.object(t, "a", `status: {conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-02T03:04:05Z", reason: `+reason+`}]}`)
	}
	c.create(withReason("7")).refused(422, "Invalid")
	for _, reason := range []string{"First", "Second"} {
		c.apply("platform", withReason(reason), "")
		hasFields(t, c.get("a").expect(200), map[string]string{"status.conditions.0.reason": reason})
	}
	c.apply("other", withReason("Third"), "").refused(409, "Conflict")
	c.merge("a/status", `{}`).refused(404, "NotFound")
}

func TestAnnotationsAreCheckedWhenOnlyTheyChange(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	namespace := admin.newNamespace()
	for r, example := range map[resource]struct{ fields, annotation string }{
		applications: {`metadata: {annotations: {app.oam.dev/autoUpdate: "true"}}, spec: {components: []}`, "app.oam.dev/publishVersion"},
		traitsBeta:   {`spec: {definitionRef: {name: routes.example.test}, version: 1.0.0}`, "definitionrevision.oam.dev/name"},
	} {
		c := admin.collection(r, namespace)
		c.create(r.object(t, "a", example.fields).with("metadata.finalizers", []string{"example.test/hold"})).expect(201)
		annotated := `{"metadata":{"annotations":{"` + example.annotation + `":"1"}}}`
		contains(t, c.merge("a", annotated).refused(422, "Invalid").text("message"), example.annotation)
		c.delete("a").expect(200)
		c.merge("a", annotated).expect(200)
		c.merge("a", `{"metadata":{"finalizers":null}}`).expect(200)
		c.get("a").refused(404, "NotFound")
	}

	// v1alpha2 has no such rule, so it can store what v1beta1 would refuse.
	both := `metadata: {annotations: {definitionrevision.oam.dev/name: "1"}}, spec: {definitionRef: {name: routes.example.test}, version: 1.0.0}`
	admin.collection(traitsV2, namespace).create(traitsV2.object(t, "b", both)).expect(201)
	admin.collection(traitsBeta, namespace).merge("b", `{"metadata":{"annotations":{"note":"kept"}}}`).expect(200)
}

const trackerSpec = `spec: {applicationGeneration: 0, compression: {}, managedResources: [{name: a, raw: {metadata: {creationTimestamp: null}}}]}`

func TestATrackerHasNoNamespaceAndOwnsAcrossThem(t *testing.T) {
	t.Parallel()
	cluster := sharedCluster(t)
	admin := newClient(t, cluster.Admin)
	c, name, namespace := admin.collection(trackers, ""), uniqueName("tracker"), admin.newNamespace()
	manifest := trackers.object(t, name, trackerSpec).with("metadata.namespace", namespace)
	c.in(namespace).create(manifest).refused(404, "NotFound")
	created := c.create(manifest, "fieldValidation=Strict").expect(201)
	expect.Equal(t, "namespace and spec", []any{created.at("metadata.namespace"), created.at("spec")}, []any{nil, manifest.at("spec")})
	contains(t, fixture.Etcdctl(t, cluster.Etcd, "get", "/oam/core.oam.dev/resourcetrackers/"+name), created.text("metadata.uid"))

	owner := object{"apiVersion": trackers.apiVersion(), "kind": trackers.kind, "name": name, "uid": created.text("metadata.uid")}
	owned := admin.collection(applications, namespace)
	owned.create(applications.object(t, "owned", "").with("metadata.ownerReferences", []object{owner})).expect(201)
	c.delete(name).expect(200)
	expect.Eventually(t, "the dependent to go", func() error { return owned.get("owned").is(404) })
}

func TestKubeVelasKindsOutliveABackup(t *testing.T) {
	t.Parallel()
	source, target, file := newStore(t, "embedded"), newStore(t, "etcd"), filepath.Join(t.TempDir(), "backup")
	server := source.serve()
	exported := map[resource]object{}
	namespaces := map[resource]string{applications: "default", traitsBeta: "default"}
	for r, fields := range map[resource]string{trackers: trackerSpec, applications: "spec: {components: []}", traitsBeta: ""} {
		exported[r] = newClient(t, server.Admin).collection(r, namespaces[r]).create(r.object(t, "a", fields)).expect(201)
	}
	server.Kill()
	source.succeeds("exported", "export", file)
	target.succeeds("replaced 0", "import", file)

	admin := newClient(t, target.serve().Admin)
	for r, want := range exported {
		imported := admin.collection(r, namespaces[r]).list().expect(200).children("items")
		expect.Equal(t, r.id(), imported, []object{want.with("metadata.resourceVersion", imported[0].version())})
	}
}
