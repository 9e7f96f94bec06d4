package api

import (
	"fmt"
	"testing"
)

var brokenSchematicFaults = []string{
	"metadata.labels",
	"spec.osType",
	"spec.parameters[0].default",
	"spec.parameters[1].name",
	"spec.containers[0].image",
	"spec.containers[0].imagePulSecret",
	"spec.containers[0].env[0].fromParam",
	"spec.containers[0].ports[1].name",
	"spec.containers[0].resources.memory.required",
	"spec.containers[0].livenessProbe",
}

// collectionFor finds where a manifest belongs.
func (c testClient) collectionFor(manifest object, namespace string) collection {
	c.t.Helper()
	for _, r := range servedResources {
		if r.describes(manifest) {
			return c.collection(r, namespace)
		}
	}
	c.t.Fatalf("no resource serves %s", manifest.json())
	return collection{}
}

func TestOneRefusalListsEveryFault(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	broken := manifests(t, "broken-schematic.yaml")[0]
	c := admin.collectionFor(broken, admin.newNamespace())

	status := c.create(broken, "fieldValidation=Strict").refused(422, "Invalid")
	sameStrings(t, "faults", status.each("details.causes", "field"), brokenSchematicFaults...)
	c.get("broken").refused(404, "NotFound")
}

func TestEachKindIsValidated(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	namespace := admin.newNamespace()
	for _, example := range []struct{ version, kind, spec, field string }{
		{"v1alpha1", "ComponentSchematic", `{workloadType: Server, containers: [{name: a, image: a}]}`, "spec.workloadType"},
		{"v1alpha1", "ComponentSchematic", `{workloadType: core.oam.dev/v1alpha1.Server}`, "spec.containers"},
		{"v1alpha1", "ComponentSchematic",
			`{workloadType: core.oam.dev/v1alpha1.Worker, containers: [{name: a, image: a, ports: [{name: http, containerPort: 80}]}]}`,
			"spec.containers[0].ports"},
		{"v1alpha1", "Trait", `{properties: '{"type": "colour"}'}`, "spec.properties"},
		{"v1alpha1", "ApplicationScope", `{allowComponentOverlap: true}`, "spec.type"},
		{"v1alpha1", "WorkloadType", `{group: example.test, names: {plural: queues}}`, "spec.names.kind"},
		{"v1alpha1", "ApplicationConfiguration", `{components: [{instanceName: a}]}`, "spec.components[0].componentName"},
		{"v1alpha2", "ApplicationConfiguration",
			`{components: [{componentName: a, traits: [{trait: {apiVersion: example.test/v1}}]}]}`,
			"spec.components[0].traits[0].trait.kind"},
		{"v1alpha2", "Component", `{workload: {kind: Widget}}`, "spec.workload.apiVersion"},
		{"v1alpha2", "Component",
			`{workload: {apiVersion: example.test/v1, kind: Widget}, parameters: [{name: a, fieldPaths: ["spec.items["]}]}`,
			"spec.parameters[0].fieldPaths[0]"},
		{"v1alpha2", "ContainerizedWorkload", `{containers: [{name: a}]}`, "spec.containers[0].image"},
		{"v1alpha2", "ManualScalerTrait", `{replicaCount: many, workloadRef: {apiVersion: v1, kind: Pod, name: a}}`, "spec.replicaCount"},
		{"v1alpha2", "HealthScope", `{workloadRefs: [{apiVersion: v1, kind: Pod}]}`, "spec.workloadRefs[0].name"},
		{"v1alpha2", "WorkloadDefinition", `{definitionRef: {version: v1}}`, "spec.definitionRef.name"},
		{"v1alpha2", "TraitDefinition", `{definitionRef: {name: a.example.test}, revisionEnabled: sometimes}`, "spec.revisionEnabled"},
		{"v1alpha2", "ScopeDefinition", `{definitionRef: {name: a.example.test}, allowComponentOverlap: 1}`, "spec.allowComponentOverlap"},
		{"v1alpha2", "ComponentRevision", `{componentName: a, componentKind: Trait, revision: 1, content: {}}`, "spec.componentKind"},
		{"v1alpha2", "ApplicationRelease", `{configurationName: a, release: 0, content: {}}`, "spec.release"},
	} {
		manifest := parseYAML(t, fmt.Sprintf("{apiVersion: core.oam.dev/%s, kind: %s, metadata: {name: broken}, spec: %s}",
			example.version, example.kind, example.spec))
		status := admin.collectionFor(manifest, namespace).create(manifest, "fieldValidation=Strict").refused(422, "Invalid")
		sameStrings(t, "faults of "+example.kind+" "+example.spec, status.each("details.causes", "field"), example.field)
	}
}
