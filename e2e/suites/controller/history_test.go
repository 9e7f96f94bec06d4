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
	}

	s.put(configuration, "store", "components: [{revisionName: db-v1}, {revisionName: db-v2}]")
	s.await(deployment, "", "items.*.metadata.name", "db db-v1", "items.*."+image, "example.com/db:2 example.com/db:1")
	for kind, object := range before {
		s.expectIntact(kind, object)
	}
}

// putVersions makes the revisions db-v1 to db-vN.
func (s scene) putVersions(count int) {
	s.t.Helper()
	for version := 1; version <= count; version++ {
		s.putDatabase("db", fmt.Sprint("example.com/db:", version), "data")
		s.await(revision, fmt.Sprint("db-v", version))
	}
}

// Each spec is written as soon as the last one's workloads exist, which is before its status is complete.
func checkQuickPinChanges(s scene) {
	s.putVersions(3)
	s.put(configuration, "store", "components: [{revisionName: db-v1}, {revisionName: db-v2}]")
	s.awaitNames(deployment, "db-v1 db-v2")
	s.put(configuration, "store", "components: [{revisionName: db-v1}, {revisionName: db-v3}]")
	s.await(deployment, "db-v2", image, "example.com/db:3")
	s.put(configuration, "store", "components: [{revisionName: db-v3}, {revisionName: db-v1}]")
	s.awaitCondition("store", "Synced", "Applied", "")
	s.await(deployment, "", "items.*.metadata.name", "db-v1 db-v2", "items.*."+image, "example.com/db:1 example.com/db:3")
	s.awaitNames(claim, "db-v1-data db-v2-data")
}

func checkNamesOutliveTheirConfiguration(s scene) {
	const mountedClaims = "items.*.spec.template.spec.volumes.0.persistentVolumeClaim.claimName"
	recreate := func(components string) {
		s.t.Helper()
		s.awaitCondition("store", "Synced", "Applied", "")
		s.run("delete appconfig store")
		s.awaitNames(deployment, "")
		s.put(configuration, "store", "%s", components)
		s.awaitCondition("store", "Synced", "Applied", "")
	}
	s.putVersions(2)
	s.put(configuration, "store", "components: [{revisionName: db-v1}]")
	s.awaitNames(deployment, "db")

	s.t.Log("a new configuration would call these two db-v2 and db-v1")
	const withCanary = "components: [{revisionName: db-v2}, {revisionName: db-v1}]"
	s.put(configuration, "store", withCanary)
	recreate(withCanary)
	s.await(deployment, "", mountedClaims, "db-data db-v2-data", "items.*."+image, "example.com/db:1 example.com/db:2")

	s.t.Log("the original instance outlasts the canary, although it came second in the list")
	s.put(configuration, "store", "components: [{componentName: db}]")
	s.await(deployment, "", mountedClaims, "db-data", "items.*."+image, "example.com/db:2")

	s.t.Log("the claim of the ended canary gives its name to nobody")
	recreate("components: [{revisionName: db-v2}]")
	s.await(deployment, "", mountedClaims, "db-data")
	s.awaitNames(claim, "db-data db-v2-data")
}

func checkNamesOutliveTheirEntry(s scene) {
	const mountedClaim = "spec.template.spec.volumes.0.persistentVolumeClaim.claimName"
	write := func(reason, components string) {
		s.t.Helper()
		s.put(configuration, "store", "components: [%s]", components)
		s.awaitCondition("store", "Synced", reason, "")
	}
	s.putVersions(2)
	s.putWorker("web", "example.com/web")
	const missing = "{componentName: missing}"
	write("Waiting", "{revisionName: db-v1},"+missing)
	write("Waiting", "{revisionName: db-v1}, {revisionName: db-v2},"+missing)
	write("Waiting", "{revisionName: db-v2},"+missing)

	s.t.Log("the configuration is deleted while an instance is unresolved, and comes back with a typo")
	s.run("delete appconfig store")
	s.awaitNames(deployment, "")
	write("Waiting", "{componentName: dbb}")
	write("Applied", "{revisionName: db-v2}")
	s.await(deployment, "", "items.*."+mountedClaim, "db-v2-data")

	s.t.Log("the entry is removed, and added again")
	write("Applied", "{componentName: web}")
	s.runPods("web")
	s.awaitNames(deployment, "web")
	write("Applied", "{componentName: db}, {componentName: web}")
	s.await(deployment, "db-v2", mountedClaim, "db-v2-data")
	s.awaitNames(deployment, "db-v2 web")
}

func checkDryRunOfMovedPin(s scene) {
	s.putVersions(1)
	s.put(configuration, "store", "components: [{revisionName: db-v1}]")
	s.awaitCondition("store", "Synced", "Applied", "")
	const file = `---
{apiVersion: core.oam.dev/v1alpha2, kind: Component, metadata: {name: db}, spec: {workload: {apiVersion: core.oam.dev/v1alpha2,
  kind: ContainerizedWorkload, spec: {containers: [{name: main, image: "example.com/db:2"}]}}}}
---
{apiVersion: core.oam.dev/v1alpha2, kind: ApplicationConfiguration, metadata: {name: store}, spec: {components: [{revisionName: db-v2}]}}`
	output, err := s.kubectl.Run(s.t.Context(), file, "replace", "--dry-run=server", "--namespace="+s.namespace, "--filename=-")
	expect.NoError(s.t, err)
	s.contains(output.Stderr,
		"moving a pinned instance to this version will delete the Service db",
		"moving a pinned instance to this version will detach and keep the PersistentVolumeClaim db-data",
		"it is not known whether this will delete the Deployment db, the Service db")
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
