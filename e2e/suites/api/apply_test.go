package api

import (
	"fmt"
	"testing"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

func (o object) managers() []string {
	var managers []string
	for _, entry := range o.children("metadata.managedFields") {
		managers = append(managers, entry.text("manager")+" "+entry.text("operation")+entry.text("subresource"))
	}
	return managers
}

func TestApplySharesConflictsAndRemoves(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		base := c.manifest("web")
		c.apply("one", base.with("spec.workload.spec.colour", "red"), "").expect(201)
		c.apply("two", base, "").expect(200)

		larger := base.with("spec.workload.spec.size", 2)
		hasFields(t, c.apply("two", larger, "").refused(409, "Conflict"), map[string]string{
			"message":                 `Apply failed with 1 conflict: conflict with "one": .spec.workload.spec.size`,
			"details.causes.0.reason": "FieldManagerConflict",
		})
		c.apply("two", larger, "", "force=true").expect(200)

		final := c.apply("one", larger, "").expect(200)
		expect.Equal(t, "workload after one dropped the colour", final.child("spec.workload.spec"), object{"size": int64(2)})
		sameStrings(t, "managers", final.managers(), "one Apply", "two Apply")
	})
}

func TestApplyToTheStatusOwnsNoSpec(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		both := c.manifest("web").with("status.observedGeneration", 1)
		c.apply("controller", both, "/status").refused(404, "NotFound")
		expect.Equal(t, "status after a create", c.apply("user", both, "").expect(201).at("status"), nil)

		stored := c.apply("controller", both.with("spec.workload.spec.size", 9), "/status").expect(200)
		hasFields(t, stored, map[string]string{"status.observedGeneration": "1", "spec.workload.spec.size": "1"})
		sameStrings(t, "managers", stored.managers(), "user Apply", "controller Applystatus")
	})
}

func TestApplyNeedsALiveNamespace(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		c.in("missing").apply("one", c.manifest("web"), "").refused(404, "NotFound")
		c.addHeld("held")
		c.deleteNamespace(c.namespace)
		expect.Eventually(t, "the namespace to refuse", func() error {
			return c.apply("one", c.manifest(uniqueName("late")), "").is(403)
		})
	})
}

// The server adds defaults to these manifests, inside lists that an apply replaces whole.
func TestReapplyingEveryKindStoresNothing(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	namespace, applied := admin.newNamespace(), 0
	for _, manifest := range manifests(t, "every-kind.yaml") {
		for _, r := range servedResources {
			if !r.describes(manifest) {
				continue
			}
			c := admin.collection(r, namespace)
			c.apply("gitops", manifest, "").expect(201)
			// An old time shows a rewrite that would otherwise fall within the same second.
			aged := c.jsonPatch(manifest.name(), `[{"op":"replace","path":"/metadata/managedFields/0/time","value":"2020-01-01T00:00:00Z"}]`).expect(200)
			expect.Equal(t, r.id(), c.apply("gitops", manifest, "").expect(200), aged)
			applied++
		}
	}
	expect.Equal(t, "kinds applied", applied, len(servedResources))
}

func TestOwnershipHoldsAcrossVersions(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	namespace := admin.newNamespace()
	older, newer := admin.collection(configurationsV1, namespace), admin.collection(configurationsV2, namespace)
	manifest := func(c collection, rest string) object {
		return parseYAML(t, fmt.Sprintf("{apiVersion: %s, kind: %s, %s}", c.apiVersion(), c.kind, rest))
	}
	created := newer.apply("new", manifest(newer, `metadata: {name: app}, spec: {components: [{componentName: web,
		traits: [{trait: {apiVersion: example.test/v1, kind: Scaler, spec: {count: 2}}}]}]}`), "").expect(201)

	// What v1alpha1 cannot show survives its writes, even one that drops the last annotation.
	older.apply("old", manifest(older, `metadata: {name: app, annotations: {a: b}}, spec: {variables: [{name: v, value: x}]}`), "").expect(200)
	hasFields(t, newer.get("app").expect(200), map[string]string{"spec.variables.0.value": "x", "spec.components.0.traits.0.trait.kind": "Scaler"})
	older.apply("old", manifest(older, `metadata: {name: app}`), "").expect(200)
	stored := newer.get("app").expect(200)
	expect.Equal(t, "spec", stored.child("spec"), created.child("spec"))
	expect.Equal(t, "annotations", stored.child("metadata.annotations"), object{writerAnnotation: created.writerRecord()})

	replacement := manifest(older, `metadata: {name: app}, spec: {components: [{componentName: api, instanceName: api}]}`)
	expect.Equal(t, "conflict", older.apply("old", replacement, "").refused(409, "Conflict").text("details.causes.0.field"), ".spec.components")

	// An applier is one manager in both versions, and its list replaces what v1alpha1 could not show.
	replacement = manifest(older, `metadata: {name: app}, spec: {components: [{componentName: web, instanceName: web}]}`)
	newer.apply("new", manifest(newer, `metadata: {name: app}, spec: {components: [{componentName: web, dependencies: [db]}, {componentName: db}]}`), "").expect(200)
	taken := older.apply("new", replacement, "").expect(200)
	sameStrings(t, "managers", taken.managers(), "new Apply")
	expect.Equal(t, "version of the entry", taken.text("metadata.managedFields.0.apiVersion"), older.apiVersion())
	expect.Equal(t, "spec", newer.get("app").expect(200).child("spec"), replacement.child("spec"))
}

func TestAnApplyThatCreatesNeedsTheRightToCreate(t *testing.T) {
	forEachRoute(t, func(t *testing.T, route *rest.Config) {
		a := newAccount(t)
		a.grant("User", a.user, "patch")
		a.admin.collection(components, a.namespace).add("existing")
		c := a.components(t, controlplane.WithToken(route, a.token))
		c.apply("user", c.manifest("existing"), "").expect(200)
		contains(t, c.apply("user", c.manifest("new"), "").refused(403, "Forbidden").text("message"), "cannot create resource")

		a.grant("User", a.user, "create")
		c.apply("user", c.manifest("allowed"), "").expect(201)
	})
}
