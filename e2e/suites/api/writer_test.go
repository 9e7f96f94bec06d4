package api

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

const (
	writerAnnotation = "oam.dev/last-writer"
	writerPointer    = "/metadata/annotations/oam.dev~1last-writer"
	forgedRecord     = `{"username":"root","groups":["system:masters"]}`
)

const configurationSpec = `{components: [{componentName: web, instanceName: web}], variables: [{name: v, value: %s}]}`

// recordedSpecs has a spec with one blank for each resource that records its writer, apart from recordedKubeVelaKinds.
var recordedSpecs = map[resource]string{
	configurationsV1: configurationSpec,
	configurationsV2: configurationSpec,
	components:       `{workload: {apiVersion: example.test/v1, kind: Widget, spec: {colour: %s}}}`,
	schematics:       `{workloadType: core.oam.dev/v1alpha1.Worker, containers: [{name: a, image: %s}]}`,
	revisions:        `{componentName: web, componentKind: Component, revision: 1, content: {colour: %s}}`,

	traitsBeta:    `{definitionRef: {name: %s.example.test}}`,
	workloadsBeta: `{definitionRef: {name: %s.example.test}}`,
	scopesBeta:    `{definitionRef: {name: %s.example.test}, allowComponentOverlap: true}`,

	served("applicationscopes"):   `{type: %s.test/v1.Zone, allowComponentOverlap: true}`,
	served("traits"):              `{appliesTo: [example.test/v1.Kind%s]}`,
	served("workloadtypes"):       `{group: %s.test, names: {kind: Queue}}`,
	served("scopedefinitions"):    `{definitionRef: {name: %s.example.test}, allowComponentOverlap: true}`,
	served("traitdefinitions"):    `{definitionRef: {name: %s.example.test}}`,
	served("workloaddefinitions"): `{definitionRef: {name: %s.example.test}}`,
}

// recordedKubeVelaKinds record their writers too, by the same code.
var recordedKubeVelaKinds = []string{
	"Application", "ApplicationRevision", "ComponentDefinition", "DefinitionRevision", "Policy", "PolicyDefinition",
	"Workflow", "WorkflowRun", "WorkflowStepDefinition",
}

func (o object) writerRecord() string {
	record, _ := o.child("metadata.annotations")[writerAnnotation].(string)
	return record
}

func (o object) forged() object {
	return o.with("metadata.annotations", object{writerAnnotation: forgedRecord})
}

// writtenBy checks who the object names, and that no field manager has the annotation.
func writtenBy(t *testing.T, what string, o object, user string) object {
	t.Helper()
	record, err := decodeObject([]byte(o.writerRecord()))
	if err != nil || record.text("username") != user {
		t.Errorf("after %s the writer is %q, want %s", what, o.writerRecord(), user)
	}
	if owned := fmt.Sprint(o.at("metadata.managedFields")); strings.Contains(owned, "f:annotations") {
		t.Errorf("after %s a manager owns annotations: %s", what, owned)
	}
	return o
}

// variant makes the object "app", with a spec that differs by value.
func (c collection) variant(value string) object {
	spec := fmt.Sprintf(recordedSpecs[c.resource], value)
	return parseYAML(c.t, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: app}, spec: %s}", c.apiVersion(), c.kind, spec))
}

// as gives the collection to another user of the shared cluster, who may do anything.
func (c collection) as(user string) collection {
	cluster := sharedCluster(c.t)
	certificate := cluster.ClientCA.IssueClient(user, "system:masters")
	c.testClient = newClient(c.t, controlplane.WithCertificate(rest.AnonymousClientConfig(cluster.Admin), certificate))
	return c
}

func forEachRecordedResource(t *testing.T, test func(t *testing.T, ann, bob collection)) {
	t.Parallel()
	for r := range recordedSpecs {
		t.Run(r.id(), func(t *testing.T) {
			admin := newClient(t, sharedCluster(t).Admin)
			c := admin.collection(r, admin.newNamespace())
			test(t, c.as("ann"), c.as("bob"))
		})
	}
}

func TestEveryChangeOfTheSpecRecordsItsUser(t *testing.T) {
	forEachRecordedResource(t, func(t *testing.T, ann, bob collection) {
		// Each change is made twice, the second time with a forged annotation.
		for _, dress := range []func(object) object{func(o object) object { return o }, object.forged} {
			check := func(what string, reply response, code int, user string) object {
				t.Helper()
				stored := writtenBy(t, what, reply.expect(code), user)
				expect.Equal(t, "object read back after "+what, ann.get("app").expect(200), stored)
				return stored
			}
			created := check("a create", ann.create(dress(ann.variant("a"))), 201, "ann")
			check("an update", bob.update("app", dress(created.with("spec", bob.variant("b").child("spec")))), 200, "bob")
			check("a merge patch", ann.merge("app", dress(ann.variant("c")).json()), 200, "ann")
			next := dress(bob.variant("d").with("metadata.annotations", object{}))
			check("a JSON patch", bob.jsonPatch("app", fmt.Sprintf(
				`[{"op":"replace","path":"/spec","value":%s},{"op":"add","path":"/metadata/annotations","value":%s}]`,
				next.child("spec").json(), next.child("metadata.annotations").json())), 200, "bob")
			applied := check("an apply", ann.apply("gitops", dress(ann.variant("e")), "", "force=true"), 200, "ann")

			writtenBy(t, "a dry run", bob.merge("app?dryRun=All", dress(bob.variant("f")).json()).expect(200), "bob")
			expect.Equal(t, "object after a dry run", ann.get("app").expect(200), applied)

			ann.delete("app").expect(200)
			check("an apply that creates", bob.apply("gitops", dress(bob.variant("g")), ""), 201, "bob")
			ann.delete("app").expect(200)
		}
	})
}

func TestForgingOrRemovingTheWriterStoresNothing(t *testing.T) {
	forEachRecordedResource(t, func(t *testing.T, ann, bob collection) {
		manifest := ann.variant("a")
		stored := writtenBy(t, "an apply", ann.apply("gitops", manifest, "").expect(201), "ann")
		replies := map[string]response{
			"an update that forges":      bob.update("app", stored.forged()),
			"an update that removes":     bob.update("app", stored.with("metadata.annotations", nil)),
			"a merge patch that forges":  bob.merge("app", object{}.forged().json()),
			"a merge patch that removes": bob.merge("app", `{"metadata":{"annotations":{"`+writerAnnotation+`":null}}}`),
			"a merge patch that clears":  bob.merge("app", `{"metadata":{"annotations":null}}`),
			"a JSON patch that forges":   bob.jsonPatch("app", fmt.Sprintf(`[{"op":"replace","path":%q,"value":%q}]`, writerPointer, forgedRecord)),
			"a JSON patch that removes":  bob.jsonPatch("app", fmt.Sprintf(`[{"op":"remove","path":%q}]`, writerPointer)),
			"a JSON patch that tests":    bob.jsonPatch("app", fmt.Sprintf(`[{"op":"test","path":%q,"value":%q}]`, writerPointer, stored.writerRecord())),
			"an apply that forges":       bob.apply("gitops", manifest.forged(), ""),
			"an apply that leaves out":   bob.apply("gitops", manifest, ""),
		}
		if bob.hasStatus {
			replies["a status write that forges"] = bob.update("app/status", stored.forged())
		}
		for what, reply := range replies {
			expect.Equal(t, "reply to "+what, reply.expect(200), stored)
		}
		expect.Equal(t, "stored object", ann.get("app").expect(200), stored)
	})
}

func TestWritesThatLeaveTheSpecKeepTheWriter(t *testing.T) {
	forEachRecordedResource(t, func(t *testing.T, ann, bob collection) {
		changes := ann.watchFromNow()
		created := ann.create(ann.variant("a")).expect(201)
		writtenBy(t, "a create", changes.expect("ADDED app"), "ann")
		check := func(what string, reply response, event string) {
			t.Helper()
			writtenBy(t, what, reply.expect(200), "ann")
			expect.Equal(t, "record in the event of "+what, changes.expect(event+" app").writerRecord(), created.writerRecord())
		}
		check("a label", bob.update("app", created.with("metadata.labels.tier", "web").forged()), "MODIFIED")
		check("a finalizer", bob.merge("app", object{}.with("metadata.finalizers", []string{testFinalizer}).json()), "MODIFIED")
		check("an applied label", bob.apply("labeller", bob.variant("a").with("metadata.labels.team", "shop"), "", "force=true"), "MODIFIED")
		if bob.hasStatus {
			check("a status write", bob.merge("app/status", bob.variant("ignored").with("status.observedGeneration", 1).json()), "MODIFIED")
		}
		check("a delete", bob.delete("app"), "MODIFIED")
		check("the finalizer's removal", bob.merge("app", `{"metadata":{"finalizers":null}}`), "DELETED")

		ann.create(ann.variant("a")).expect(201)
		changes.expect("ADDED app")
		bob.delete("app").expect(200)
		writtenBy(t, "a delete without finalizers", changes.expect("DELETED app"), "ann")
	})
}

func TestTheWriterIsOneInBothVersions(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	namespace := admin.newNamespace()
	newer, older := admin.collection(configurationsV2, namespace).as("ann"), admin.collection(configurationsV1, namespace).as("bob")
	newer.create(parseYAML(t, `{apiVersion: core.oam.dev/v1alpha2, kind: ApplicationConfiguration, metadata: {name: app}, spec: {components: [
		{componentName: web, dataOutputs: [{name: address, fieldPath: status.before}]}]}}`)).expect(201)
	older.update("app", older.get("app").expect(200).with("metadata.labels.tier", "web")).expect(200)
	writtenBy(t, "a label in v1alpha1", newer.get("app").expect(200), "ann")

	// v1alpha1 shows outputs only in an annotation, so there an edit of metadata is one of the spec.
	view := older.get("app").expect(200)
	edited := object{}
	for key, value := range view.child("metadata.annotations") {
		edited[key] = strings.ReplaceAll(fmt.Sprint(value), "status.before", "status.after")
	}
	older.update("app", view.with("metadata.annotations", edited)).expect(200)
	stored := newer.get("app").expect(200)
	hasFields(t, stored, map[string]string{"spec.components.0.dataOutputs.0.fieldPath": "status.after"})
	writtenBy(t, "an edit of what v1alpha1 cannot show", stored, "bob")
}

func TestOnlyTheRecordedKindsHaveAWriter(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	for r, stored := range admin.addEveryKind(admin.newNamespace()) {
		expect.Equal(t, r.id()+" has a writer", stored.writerRecord() != "", recordedSpecs[r] != "" || slices.Contains(recordedKubeVelaKinds, r.kind))
	}
}

func TestTheWriterIsTheImpersonatedUserWithItsGroups(t *testing.T) {
	forEachRoute(t, func(t *testing.T, route *rest.Config) {
		certificate := sharedCluster(t).ClientCA.IssueClient("admin", "system:masters")
		ann := newClient(t, controlplane.WithCertificate(route, certificate)).
			withHeader("Impersonate-User", "ann").withHeader("Impersonate-Group", "system:masters", "shop").withHeader("Impersonate-Extra-Team", "a")
		stored := ann.collection(components, newClient(t, sharedCluster(t).Admin).newNamespace()).add("web")
		record := parseYAML(t, stored.writerRecord())
		hasFields(t, record, map[string]string{"username": "ann", "groups": "[system:masters shop system:authenticated]", "extra.team": "[a]"})
	})
}

func TestExportAndImportKeepTheWriter(t *testing.T) {
	t.Parallel()
	source, target, file := newStore(t, "embedded"), newStore(t, "embedded"), filepath.Join(t.TempDir(), "backup")
	// With the built-ins, which every-kind.yaml needs.
	server := fixture.StartStandalone(t, source.dir)
	ann := newClient(t, server.Admin).withHeader("Impersonate-User", "ann").withHeader("Impersonate-Group", "system:masters")
	exported := ann.addEveryKind("default")
	server.Kill()
	source.succeeds("exported", "export", file)
	target.succeeds("replaced 0", "import", file)

	admin := newClient(t, target.serve().Admin)
	for r := range recordedSpecs {
		imported := writtenBy(t, "an import", admin.collection(r, "default").get(exported[r].name()).expect(200), "ann")
		expect.Equal(t, "record of "+r.id(), imported.writerRecord(), exported[r].writerRecord())
	}
}

func TestAnObjectWithoutAWriterGetsOneOnlyWithANewSpec(t *testing.T) {
	t.Parallel()
	admin := newClient(t, format1Store(t, "embedded").serve().Admin)
	old := admin.collection(components, "").list().expect(200).children("items")[0]
	c := admin.withHeader("Impersonate-User", "ann").withHeader("Impersonate-Group", "system:masters").collection(components, old.text("metadata.namespace"))
	labelled := c.merge(old.name(), object{}.with("metadata.labels.seen", "yes").forged().json()).expect(200)
	expect.Equal(t, "writer after a label", labelled.writerRecord(), "")
	changed := c.merge(old.name(), `{"spec":{"workload":{"spec":{"osType":"windows"}}}}`).expect(200)
	expect.Equal(t, "writer after a change", parseYAML(t, changed.writerRecord()).text("username"), "ann")
}
