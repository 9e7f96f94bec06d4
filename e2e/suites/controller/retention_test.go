package controller

import (
	"fmt"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

const (
	claim       = "v1.PersistentVolumeClaim"
	statefulSet = "apps/v1.StatefulSet"
	retained    = "runtime.oam.dev/retained"
)

// putDatabase makes a component that is rendered as a Deployment, a Service and a claim.
func (s scene) putDatabase(name, image, volume string) {
	s.t.Helper()
	s.put(manifest.Component, name, `workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, spec: {containers: [{name: main,
		image: %q, ports: [{name: sql, containerPort: 5432}], resources: {volumes: [{name: %s, mountPath: /data, disk: {required: 1Gi}}]}}]}}`, image, volume)
}

// bind stands in for the cluster's volume controller.
func (s scene) bind(name string) {
	s.t.Helper()
	s.await(claim, name)
	s.merge(claim, name+"/status", "status: {phase: Bound}")
}

// expectIntact checks that an object is the one that it was, and that nobody has tried to delete it.
func (s scene) expectIntact(kind string, before manifest.Object) {
	s.t.Helper()
	s.await(kind, manifest.Name(before), "metadata.uid", at(before, "metadata.uid"), "metadata.deletionTimestamp", "")
}

// awaitObject waits until the status lists an object, given as "Kind name", in a state.
func (s scene) awaitObject(name, object, state string) (entry manifest.Object) {
	s.t.Helper()
	expect.Eventually(s.t, object+" to be "+state, func() error {
		found, err := s.get(configuration, name)
		if err != nil {
			return err
		}
		status, _ := found["status"].(manifest.Object)
		entries, _ := status["objects"].([]any)
		for _, each := range entries {
			if at(each, "kind")+" "+at(each, "name") == object && at(each, "status") == state {
				entry = each.(manifest.Object)
				return nil
			}
		}
		return fmt.Errorf("the status is %v", status)
	})
	return entry
}

func checkClaimsAreRetained(s scene) {
	s.putDatabase("db", "example.com/db:1", "data")
	s.put(configuration, "store", "components: [{componentName: db}]")
	data := s.await(claim, "db-data", "metadata.ownerReferences", "")
	s.contains(s.run("get pvc --selector=%s=true", retained), "db-data")
	s.awaitCondition("store", "Synced", "Applied", "release 1")
	running := s.await(deployment, "db")

	s.t.Log("a typo deletes nothing")
	s.put(configuration, "store", "components: [{componentName: bd}]")
	s.awaitObject("store", "Deployment db", "Kept")
	s.put(configuration, "store", "components: [{componentName: db}]")
	s.awaitCondition("store", "Synced", "Applied", "release 3")
	s.expectIntact(deployment, running)

	s.t.Log("a developer renames the volume, and an operator rolls back")
	s.putDatabase("db", "example.com/db:1", "files")
	s.awaitObject("store", "PersistentVolumeClaim db-data", "Retained")
	s.awaitEvent("retained the PersistentVolumeClaim db-data")
	files := s.await(claim, "db-files")
	s.rollBack("store")
	s.awaitObject("store", "PersistentVolumeClaim db-files", "Retained")
	s.await(deployment, "db", "spec.template.spec.volumes.0.persistentVolumeClaim.claimName", "db-data")

	s.t.Log("the instance is renamed")
	s.put(configuration, "store", "components: [{revisionName: db-v1, instanceName: main}]")
	s.bind("main-data")
	s.runPods("main")
	s.awaitNames(deployment, "main")
	s.awaitEvent("deleted the Deployment db", "deleted the Service db")

	s.t.Log("the configuration is deleted, and only one of its name takes the claim up again")
	s.delete(configuration, "store")
	s.awaitNames(deployment, "")
	s.awaitEvent("the Deployment main was deleted with the configuration")
	s.put(configuration, "other", "components: [{revisionName: db-v1}]")
	s.awaitCondition("other", "Synced", "Failed", "to adopt it, label it runtime.oam.dev/configuration=other runtime.oam.dev/instance=db")
	s.awaitNames(deployment, "")
	s.put(configuration, "store", "components: [{revisionName: db-v1}]")
	s.awaitCondition("store", "Synced", "Applied", "")
	s.delete(configuration, "store")
	s.run("label pvc db-data --overwrite runtime.oam.dev/configuration=other")
	s.awaitCondition("other", "Synced", "Applied", "")
	s.expectIntact(claim, data)
	s.expectIntact(claim, files)
}

func checkRetentionMarks(s scene) {
	s.putDatabase("cache", "example.com/cache", "data")
	s.run("annotate component cache oam.dev/retention=delete")
	s.put(manifest.Component, "ring", "workload: {apiVersion: data.example.com/v1, kind: Cassandra}")
	s.run("label component ring oam.dev/retention=keep")
	s.put(configuration, "store", `components: [{componentName: cache, traits: [{trait: {name: ingress, properties: {hostname: a.example.com}}}]},
		{componentName: ring, traits: [{trait: {apiVersion: data.example.com/v1, kind: Route}}]}]`)
	s.awaitCondition("store", "Synced", "Applied", "")
	s.await(claim, "cache-data", "metadata.ownerReferences.*.name", "store")
	ring := s.await(cassandra, "ring", "metadata.ownerReferences", "")

	s.run("annotate service cache oam.dev/retention=keep")
	byHand := s.await(service, "cache", "metadata.ownerReferences", "")
	s.run("annotate ingress cache-ingress oam.dev/retention=keep")
	s.await(ingress, "cache-ingress", "metadata.ownerReferences", "")
	s.run("annotate ingress cache-ingress --overwrite oam.dev/retention=delete")
	s.await(ingress, "cache-ingress", "metadata.ownerReferences.*.name", "store")
	// Only the word delete ends retention.
	s.run("label component ring oam.dev/retention-")
	s.put(manifest.Component, "ring", "workload: {apiVersion: data.example.com/v1, kind: Cassandra, spec: {size: 2}}")
	s.await(cassandra, "ring", "spec.size", "2", "metadata.ownerReferences", "")

	s.put(configuration, "store", "components: []")
	s.awaitEvent("deleted the PersistentVolumeClaim cache-data")
	s.awaitObject("store", "Cassandra ring", "Retained")
	for _, kind := range []string{deployment, ingress, route} {
		s.awaitNames(kind, "")
	}
	s.expectIntact(cassandra, ring)
	s.expectIntact(service, byHand)
}

func checkLateKeep(s scene) {
	write := func(retention, instance string) {
		object := manifest.New(configuration, "store", "components: [{componentName: db, instanceName: %s}]", instance)
		object["metadata"].(manifest.Object)["annotations"] = manifest.Object{"oam.dev/retention": retention}
		s.apply(object)
	}
	s.putDatabase("db", "example.com/db", "data")
	write("delete", "old")
	data := s.await(claim, "old-data", "metadata.ownerReferences.*.name", "store")
	write("keep", "new")
	s.await(claim, "old-data", "metadata.ownerReferences", "")
	s.awaitObject("store", "PersistentVolumeClaim old-data", "Retained")
	s.expectIntact(claim, data)
}

func checkGrownClaim(s scene) {
	expect.NoError(s.t, admin.MustCreate(s.t.Context(), "", manifest.Fields(`apiVersion: storage.k8s.io/v1, kind: StorageClass,
		metadata: {name: %s}, provisioner: example.com/disks, allowVolumeExpansion: true`, s.namespace)))
	s.putDatabase("db", "example.com/db:1", "data")
	s.put(configuration, "store", "components: [{componentName: db, traits: [{trait: {name: volume-mounter, properties: {volumeName: data, storageClass: %s}}}]}]", s.namespace)
	s.bind("db-data")
	expect.Eventually(s.t, "the claim to grow", func() error {
		_, err := s.send("PATCH", s.url(claim, "db-data"), "application/merge-patch+json", manifest.Fields("spec: {resources: {requests: {storage: 5Gi}}}"))
		return err
	})
	s.putDatabase("db", "example.com/db:2", "data")
	s.await(deployment, "db", image, "example.com/db:2")
	s.awaitCondition("store", "Synced", "Applied", "")
	s.await(claim, "db-data", "spec.resources.requests.storage", "5Gi")
	s.contains(at(s.awaitObject("store", "PersistentVolumeClaim db-data", "Ready"), "message"), "keeps its size of 5Gi")
}
