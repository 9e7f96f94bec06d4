package api

import (
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func TestConfigurationsSurviveAnEditInTheOtherVersion(t *testing.T) {
	t.Parallel()
	for _, manifest := range manifests(t, "configurations.yaml") {
		t.Run(manifest.name(), func(t *testing.T) {
			admin := newClient(t, sharedCluster(t).Admin)
			namespace, name := admin.newNamespace(), manifest.name()
			admin.addEveryKind(namespace)
			written, other := admin.collection(configurationsV1, namespace), admin.collection(configurationsV2, namespace)
			if other.describes(manifest) {
				written, other = other, written
			}

			created := written.create(manifest, "fieldValidation=Strict").expect(201)
			expect.Equal(t, "spec as created", created.child("spec"), manifest.child("spec"))

			view := other.get(name).expect(200)
			hasFields(t, view, map[string]string{
				"apiVersion": other.apiVersion(), "metadata.uid": created.text("metadata.uid"), "metadata.resourceVersion": created.version(),
			})
			expect.Equal(t, "resourceVersion after writing the view back", other.update(name, view).expect(200).version(), created.version())

			other.update(name+"?fieldValidation=Strict", view.with("metadata.labels.edited", "yes")).expect(200)
			final := written.get(name).expect(200)
			expect.Equal(t, "spec after the edit", final.child("spec"), manifest.child("spec"))
			expect.Equal(t, "annotations after the edit", final.child("metadata.annotations"), created.child("metadata.annotations"))
			hasFields(t, final, map[string]string{"metadata.labels.edited": "yes", "metadata.generation": "1"})
		})
	}
}

func TestBothVersionsAreOneSetOfObjects(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	namespace := admin.newNamespace()
	older, newer := admin.collection(configurationsV1, namespace), admin.collection(configurationsV2, namespace)
	olderChanges, newerChanges := older.watchFromNow(), newer.watchFromNow()
	admin.addEveryKind(namespace)

	for changes, c := range map[stream]collection{olderChanges: older, newerChanges: newer} {
		classic, modern := c.get("shop-classic").expect(200), c.get("shop").expect(200)
		expect.Equal(t, "event", changes.expect("ADDED shop-classic"), classic)
		expect.Equal(t, "event", changes.expect("ADDED shop"), modern)
		expect.Equal(t, "list", c.list().expect(200).children("items"), []object{modern, classic})
	}

	older.jsonPatch("shop-classic", `[{"op":"replace","path":"/spec/components/0/traits/0/properties/rate","value":20}]`).expect(200)
	hasFields(t, newer.get("shop-classic").expect(200).child("spec.components.0"), map[string]string{
		"instanceName": "storefront-main", "traits.0.trait.name": "throttle", "traits.0.trait.properties.rate": "20",
	})

	older.create(manifests(t, "configurations.yaml")[0].with("metadata.name", "shop")).refused(409, "AlreadyExists")
	older.delete("shop").expect(200)
	newer.get("shop").refused(404, "NotFound")
}
