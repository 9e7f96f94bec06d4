package controller

import (
	"fmt"
	"strings"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

func checkPinKeepsObjects(s scene) {
	s.putDatabase("db", "example.com/db:1", "data")
	s.put(configuration, "store", "components: [{componentName: db}]")
	s.awaitCondition("store", "Synced", "Applied", "")
	before := map[string]manifest.Object{deployment: s.await(deployment, "db"), service: s.await(service, "db"), claim: s.await(claim, "db-data")}
	s.putDatabase("db", "example.com/db:2", "data")
	s.await(deployment, "db", image, "example.com/db:2")
	for _, version := range []int{1, 2} {
		s.put(configuration, "store", "components: [{revisionName: db-v%d}]", version)
		s.await(deployment, "", "items.*."+image, fmt.Sprint("example.com/db:", version))
		// The status is what tells the next write which pin the instance has.
		s.awaitCondition("store", "Synced", "Applied", "")
	}

	s.put(configuration, "store", "components: [{revisionName: db-v1}, {revisionName: db-v2}]")
	s.await(deployment, "", "items.*.metadata.name", "db db-v1", "items.*."+image, "example.com/db:2 example.com/db:1")
	for kind, object := range before {
		s.expectIntact(kind, object)
	}
}

func checkPinKeepsContent(s scene) {
	s.putWorker("db", "example.com/db:1")
	s.putWorker("unused", "example.com/unused")
	s.awaitNames(revision, "db-v1 unused-v1")
	s.put(configuration, "store", "components: [{revisionName: db-v1}]")
	s.awaitCondition("store", "Synced", "Applied", "release 1")

	s.run("delete component db unused")
	s.awaitNames(revision, "db-v1")
	s.putWorker("db", "example.com/another")
	s.awaitNames(revision, "db-v1 db-v2")
	s.delete(deployment, "db")
	s.await(deployment, "db", image, "example.com/db:1")
	s.awaitCondition("store", "Synced", "Applied", "release 1")

	// Not even a revision that was deleted by hand is issued again.
	s.run("delete component/db componentrevision/db-v1 componentrevision/db-v2")
	s.putWorker("db", "example.com/third")
	s.await(manifest.Component, "db", "status.latestRevision.name", "db-v2")
	s.await(deployment, "db", image, "example.com/db:1")
}

func checkNamesake(s scene) {
	platform, name := s, "shared-"+s.namespace
	platform.namespace = "oam-system"
	platform.putWorker(name, "example.com/platform")
	platform.await(revision, name+"-v1")
	s.put(configuration, "following", "components: [{componentName: %s, instanceName: following}]", name)
	s.put(configuration, "pinned", "components: [{revisionName: %s-v1, instanceName: pinned}]", name)
	s.awaitCondition("following", "Synced", "Applied", "release 1")
	s.awaitCondition("pinned", "Synced", "Applied", "release 1")

	s.putWorker(name, "example.com/own")
	s.awaitCondition("following", "Synced", "Applied", "release 2")
	s.awaitCondition("pinned", "Synced", "Applied", "release 1")
	s.await(deployment, "", "items.*."+image, "example.com/own example.com/platform")
	_, err := s.tryRollBack("following")
	s.contains(fmt.Sprint(err), "which a namesake here hides")

	// The platform's next revision has the same name as the namesake's.
	platform.putWorker(name, "example.com/platform:2")
	platform.await(revision, name+"-v2")
	s.await(revision, name+"-v2")
	s.delete(manifest.Component, name)
	s.awaitCondition("following", "Synced", "Applied", "release 3")
	s.await(deployment, "", "items.*."+image, "example.com/platform:2 example.com/platform")
}

func checkRollback(s scene) {
	// The configuration comes last, so that it is written some time after its component.
	apply := func(image string, replicas int, variables string) {
		s.t.Helper()
		obj := fmt.Sprintf(`---
{apiVersion: core.oam.dev/v1alpha2, kind: Component, metadata: {name: web}, spec: {workload: {apiVersion: core.oam.dev/v1alpha2,
  kind: ContainerizedWorkload, spec: {containers: [{name: web, image: %q}]}}}}
---
{apiVersion: core.oam.dev/v1alpha2, kind: ApplicationConfiguration, metadata: {name: shop}, spec: {%s components: [{componentName: web,
  traits: [{trait: {name: manual-scaler, properties: {replicaCount: %d}}}]}]}}`, image, variables, replicas)
		_, err := s.kubectl.Run(s.t.Context(), obj, "apply", "--server-side", "--namespace="+s.namespace, "--filename=-")
		expect.NoError(s.t, err)
	}
	apply("example.com/web:1", 1, "variables: [{name: old, value: 1}],")
	s.runPods("web")
	s.awaitCondition("shop", "Ready", "Healthy", "")

	// More releases fail than are kept.
	for attempt := range 4 {
		broken := fmt.Sprint("example.com/broken:", attempt)
		apply(broken, 2+attempt, "")
		s.await(deployment, "web", image, broken, "spec.replicas", fmt.Sprint(2+attempt))
	}
	s.contains(s.rollBack("shop"), "rolled back to release 1\n")
	s.await(deployment, "web", image, "example.com/web:1", "spec.replicas", "1")
	s.runPods("web")
	s.awaitCondition("shop", "Ready", "Healthy", "")
	_, err := s.tryRollBack("shop")
	s.contains(fmt.Sprint(err), "no earlier release that was Ready and differs")

	apply("example.com/web:2", 2, "")
	s.await(deployment, "web", image, "example.com/web:2", "spec.replicas", "2")
	managers := at(s.await(configuration, "shop", "spec.variables", ""), "metadata.managedFields.*.manager")
	if strings.Contains(managers, "oam-rollback") {
		s.t.Errorf("the managers are %s", managers)
	}
}
