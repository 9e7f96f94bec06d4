package references

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

func readManifests(t *testing.T, path string) (manifests []object) {
	content, err := os.ReadFile(path)
	expect.NoError(t, err)
	for document := range strings.SplitSeq(string(content), "\n---\n") {
		var obj object
		expect.NoError(t, yaml.UnmarshalStrict([]byte(document), &obj))
		manifests = append(manifests, obj)
	}
	return manifests
}

func inline(t *testing.T, value any) string {
	content, err := json.Marshal(value)
	expect.NoError(t, err)
	return string(content)
}

func TestATypoInAnEmbeddedDeploymentIsRefused(t *testing.T) {
	s := newScene(t)
	s.install(definition(manifest.WorkloadDefinition, "deployments.apps"))
	s.create(deployment("web", "replcas: 2")).refuses("spec.workload.spec.replcas", `did you mean "replicas"?`)
	s.create(deployment("web", "replicas: two")).refuses("spec.workload.spec.replicas", "integer", `"two"`)
	s.create(deployment("web", "replicas: 2")).clean()
}

func TestWhatKubernetesAcceptsIsAcceptedWhenEmbedded(t *testing.T) {
	s := newScene(t)
	s.install(containerized("web"))
	for _, obj := range readManifests(t, "testdata/ordinary.yaml") {
		resource := manifest.Resource(obj).GroupResource().String()
		s.install(definition(manifest.WorkloadDefinition, resource), definition(manifest.TraitDefinition, resource))
		// The second form is what `kubectl get -o yaml` prints: defaults, status and managedFields.
		printed := s.try(obj).clean().object()
		// A dry run gives a Service an address that is not a real one.
		if spec, ok := printed["spec"].(object); ok && printed["kind"] == "Service" {
			delete(spec, "clusterIP")
			delete(spec, "clusterIPs")
		}
		for _, embedded := range []object{obj, printed} {
			s.try(manifest.New(manifest.Component, "part", "workload: %s", inline(t, embedded))).clean()
			s.try(manifest.New(manifest.NewerConfiguration, "shop", "components: [{componentName: web, traits: [{trait: %s}]}]", inline(t, embedded))).clean()
		}
	}
}

func TestWhatParametersOrTheRuntimeFillInIsNotDemanded(t *testing.T) {
	s := newScene(t)
	s.install(definition(manifest.WorkloadDefinition, "cronjobs.batch"))
	const workload = "workload: {apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: {template: " + pod + "}}}}"
	s.create(manifest.New(manifest.Component, "report", workload)).refuses("spec.workload.spec.schedule", "required")
	s.create(manifest.New(manifest.Component, "report", workload+", parameters: [{name: when, required: true, fieldPaths: [spec.schedule]}]")).clean()

	s.install(containerized("web"))
	scaled := func(spec string) answer {
		return s.try(manifest.New(manifest.NewerConfiguration, "shop",
			"components: [{componentName: web, traits: [{trait: {apiVersion: core.oam.dev/v1alpha2, kind: ManualScalerTrait, spec: {%s}}}]}]", spec))
	}
	scaled("replicaCount: 2").clean()
	scaled("").refuses("spec.components[0].traits[0].trait.spec.replicaCount", "equired")
}

func TestACRDCountsAsSoonAsTheClusterPublishesIt(t *testing.T) {
	s := newScene(t)
	apiVersion := unique("data") + ".example.com/v1"
	crd := func(properties string) object {
		return manifest.CRD(apiVersion+".Database", "properties: {"+properties+"}")
	}
	first := crd("engine: {type: string}, legacy: {type: boolean}")
	database := func(spec string) answer {
		return s.try(manifest.New(manifest.Component, "orders", "workload: {apiVersion: %s, kind: Database, spec: {%s}}", apiVersion, spec))
	}
	published := func(field string) {
		expect.Eventually(t, "the CRD's schema", func() error { return s.client.Publishes(t.Context(), apiVersion, `"`+field+`"`) })
	}

	s.create(definition(manifest.WorkloadDefinition, manifest.Name(first))).code(201)
	database("engin: postgres").warns("spec.workload", "not checked")

	s.in("").install(first)
	published("engine")
	expect.Eventually(t, "the new kind", func() error { return database("engin: postgres").is(422) })
	database("engin: postgres").refuses("spec.workload.spec.engin", `did you mean "engine"?`)
	database("engine: postgres, legacy: true").clean()
	database("gigabytes: 10").refuses("spec.workload.spec.gigabytes", "unknown")

	s.in("").patch(first, "spec: %s", inline(t, crd("engine: {type: string}, gigabytes: {type: integer}")["spec"])).clean()
	published("gigabytes")
	database("gigabytes: 10").clean()
	database("gigabites: 10").refuses("spec.workload.spec.gigabites", `did you mean "gigabytes"?`)
	database("legacy: true").refuses("spec.workload.spec.legacy", "unknown")
}
