package api

import (
	"errors"
	"fmt"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

// family is an owner with one dependent. Each is one of our kinds or a ConfigMap.
type family struct {
	testClient
	ownerPath, dependentPath string
}

func (c collection) addMember(kind, name string, owners ...object) (object, string) {
	c.t.Helper()
	manifest, path := c.manifest(name), c.path(c.namespace)
	if kind == "configmap" {
		manifest = object{"apiVersion": "v1", "kind": "ConfigMap"}.with("metadata.name", name)
		path = "/api/v1/namespaces/" + c.namespace + "/configmaps"
	}
	var references []object
	for _, owner := range owners {
		references = append(references, object{
			"apiVersion": owner.text("apiVersion"), "kind": owner.text("kind"), "name": owner.name(),
			"uid": owner.text("metadata.uid"), "blockOwnerDeletion": true,
		})
	}
	manifest = manifest.with("metadata.ownerReferences", references)
	if len(owners) > 0 {
		manifest = manifest.with("metadata.finalizers", []string{"example.test/hold"})
	}
	return c.post(path, manifest).expect(201), path + "/" + name
}

func (f family) awaitDependent(what string, holds func(object) bool) {
	expect.Eventually(f.t, "the dependent to be "+what, func() error {
		if dependent := f.fetch(f.dependentPath).expect(200); !holds(dependent) {
			return fmt.Errorf("it is %s", dependent.json())
		}
		return nil
	})
}

func TestGarbageCollectorCascades(t *testing.T) {
	t.Parallel()
	for _, kinds := range [][2]string{{"component", "component"}, {"component", "configmap"}, {"configmap", "component"}} {
		for _, cascade := range []string{"background", "foreground", "orphan"} {
			t.Run(kinds[0]+" owns "+kinds[1]+" "+cascade, func(t *testing.T) {
				sh, c := withKubectl(t)
				owner, ownerPath := c.addMember(kinds[0], "owner")
				_, dependentPath := c.addMember(kinds[1], "dependent", owner)
				f := family{c.testClient, ownerPath, dependentPath}
				// The collector orphans only the dependents that it has heard of. Once it has
				// collected a later object of the same kind, it has heard of this one.
				absent := owner.with("metadata.name", "absent").with("metadata.uid", "00000000-0000-0000-0000-000000000000")
				_, laterPath := c.addMember(kinds[1], "later", absent)
				family{c.testClient, "", laterPath}.awaitDependent("noticed", isDeleting)

				sh.run("delete " + kinds[0] + " owner --wait=false --cascade=" + cascade)
				checkCascade(t, f, cascade)
			})
		}
	}
}

func isDeleting(o object) bool { return o.text("metadata.deletionTimestamp") != "" }

func checkCascade(t *testing.T, f family, cascade string) {
	if cascade == "orphan" {
		expect.Eventually(t, "the owner to go", func() error { return f.fetch(f.ownerPath).is(404) })
		hasFields(t, f.fetch(f.dependentPath).expect(200), map[string]string{"metadata.ownerReferences": "", "metadata.deletionTimestamp": ""})
		return
	}
	f.awaitDependent("deleted", isDeleting)
	if cascade == "foreground" {
		expect.Equal(t, "what holds the owner", f.fetch(f.ownerPath).expect(200).text("metadata.finalizers.0"), "foregroundDeletion")
	} else {
		f.fetch(f.ownerPath).expect(404)
	}
	f.send("PATCH", f.dependentPath, mergePatchType, `{"metadata":{"finalizers":null}}`).expect(200)
	expect.Eventually(t, "both to be gone", func() error {
		return errors.Join(f.fetch(f.dependentPath).is(404), f.fetch(f.ownerPath).is(404))
	})
}

func TestEveryObjectHasItsOwnUID(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	uids := map[string]bool{}
	for range 2 {
		for _, stored := range admin.addEveryKind(admin.newNamespace()) {
			uids[stored.text("metadata.uid")] = true
		}
	}
	expect.Equal(t, "distinct UIDs", len(uids), 2*len(servedResources))
}
