package controller

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

func readUpgradeData(t *testing.T, name string, into any) {
	content, err := os.ReadFile(filepath.Join("testdata", "upgrade", name))
	expect.NoError(t, err)
	expect.NoError(t, json.Unmarshal(content, into))
}

// restoreFirstRelease puts the namespace in the state in which the first release left it.
func (s scene) restoreFirstRelease() {
	var stored map[string]json.RawMessage
	readUpgradeData(s.t, "stored.json", &stored)
	// Owners come first, because the garbage collector deletes an object whose owner it cannot find.
	put := func(hasOwner bool) {
		for key, value := range stored {
			if strings.Contains(string(value), `"ownerReferences"`) == hasOwner {
				_, err := cluster.Etcd.Etcdctl(s.t.Context(), "put", key, string(value))
				expect.NoError(s.t, err)
			}
		}
	}
	put(false)
	s.awaitNames(configuration, "network store")
	s.awaitNames(manifest.Component, "db")
	s.awaitNames(manifest.Schematic, "resizer seed")
	put(true)
	var applied []manifest.Object
	readUpgradeData(s.t, "applied.json", &applied)
	for _, object := range applied {
		url := manifest.Collection(s.namespace, object) + "/" + manifest.Name(object) + "?fieldManager=oam-controller"
		s.must(s.send(http.MethodPatch, url, "application/apply-patch+yaml", object))
	}
}

func TestAnUpgradeChangesNothingThatRuns(t *testing.T) {
	s := scene{t, "upgraded", admin, cluster.Kubectl}
	expect.NoError(t, admin.MustCreate(t.Context(), "", manifest.Namespace(s.namespace, "")))
	s.restoreFirstRelease()
	running := func() string {
		return s.run("get deployments,statefulsets,jobs,services,ingresses,configmaps,persistentvolumeclaims " +
			`--output=go-template={{range.items}}{{.kind}}/{{.metadata.name}}/{{.metadata.uid}}/{{.spec}}/{{.data}}{{"\n"}}{{end}}`)
	}
	before := running()
	s.contains(before, "Deployment/db-v1/", "Service/db-v1/", "PersistentVolumeClaim/db-v1-data/", "PersistentVolumeClaim/resizer-scratch/", "Job/seed/")

	// No pod runs, so the replica waits for its dependency, and its claim has to be retained all the same.
	startController(t, "--leader-elect=false")
	s.await(claim, "", "items.*.metadata.name", "db-v1-data replica-data resizer-scratch", "items.*.metadata.ownerReferences", "  ")
	s.await(revision, "db-v1", "metadata.ownerReferences", "")
	s.await(configuration, "store", "status.workloads.*.instanceName", "db-v1 resizer seed replica", "status.workloads.0.pinnedRevisionName", "db-v1")
	s.awaitCondition("store", "Synced", "Applied", "release 1")
	s.awaitNames(revision, "db-v1 resizer-v1 seed-v1")
	expect.Equal(t, "what runs after the upgrade", running(), before)

	// Once on the client's side, and once on the server's.
	s.run("apply --filename=testdata/upgrade/manifests.yaml")
	s.load("upgrade/manifests.yaml")
	s.awaitCondition("store", "Synced", "Applied", "release 1")
	s.await(manifest.Schematic, "", "items.*.metadata.generation", "1 1")
	expect.Equal(t, "what runs after the manifests are applied again", running(), before)

	// The instance keeps its name when its pin moves, and its dependents may use the new one.
	s.load("upgrade/manifests.yaml", "db:1", "db:2", "db-v1", "db-v2")
	s.await(deployment, "db-v1", image, "example.com/db:2")
	s.awaitNames(deployment, "db-v1 replica")
	s.contains(s.rollBack("store"), "release 1")
	s.await(deployment, "db-v1", image, "example.com/db:1")

	s.delete(configuration, "store")
	s.awaitNames(deployment, "")
	for line := range strings.Lines(before) {
		if strings.HasPrefix(line, "PersistentVolumeClaim/") {
			s.contains(running(), line)
		}
	}
	s.await(claim, "", "items.*.metadata.deletionTimestamp", "  ")
}
