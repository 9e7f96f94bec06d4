package api

import (
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"oam-apiserver/e2e/internal/controlplane"
)

type resource struct {
	group, version, plural, kind string
	hasStatus                    bool
}

var (
	components       = resource{controlplane.Group, "v1alpha2", "components", "Component", true}
	configurationsV1 = resource{controlplane.Group, "v1alpha1", "applicationconfigurations", "ApplicationConfiguration", true}
	configurationsV2 = resource{controlplane.Group, "v1alpha2", "applicationconfigurations", "ApplicationConfiguration", true}
	schematics       = resource{controlplane.Group, "v1alpha1", "componentschematics", "ComponentSchematic", true}
	releases         = resource{controlplane.Group, "v1alpha2", "applicationreleases", "ApplicationRelease", true}
	revisions        = resource{controlplane.Group, "v1alpha2", "componentrevisions", "ComponentRevision", false}
	applications     = resource{controlplane.Group, "v1beta1", "applications", "Application", true}
	traitsV2         = resource{controlplane.Group, "v1alpha2", "traitdefinitions", "TraitDefinition", true}
	traitsBeta       = resource{controlplane.Group, "v1beta1", "traitdefinitions", "TraitDefinition", true}
	workloadsBeta    = resource{controlplane.Group, "v1beta1", "workloaddefinitions", "WorkloadDefinition", false}
	scopesBeta       = resource{controlplane.Group, "v1beta1", "scopedefinitions", "ScopeDefinition", false}
	trackers         = resource{controlplane.Group, "v1beta1", "resourcetrackers", "ResourceTracker", true}
	reference        = resource{"e2e.test", "v1", "references", "Reference", true}
)

// servedResources is written out so that discovery is tested, not trusted. It
// lacks only trackers, which have no namespace.
var servedResources = []resource{
	configurationsV1,
	{controlplane.Group, "v1alpha1", "applicationscopes", "ApplicationScope", false},
	schematics,
	{controlplane.Group, "v1alpha1", "traits", "Trait", false},
	{controlplane.Group, "v1alpha1", "workloadtypes", "WorkloadType", false},
	configurationsV2,
	releases,
	revisions,
	components,
	{controlplane.Group, "v1alpha2", "containerizedworkloads", "ContainerizedWorkload", true},
	{controlplane.Group, "v1alpha2", "healthscopes", "HealthScope", true},
	{controlplane.Group, "v1alpha2", "manualscalertraits", "ManualScalerTrait", true},
	{controlplane.Group, "v1alpha2", "scopedefinitions", "ScopeDefinition", false},
	traitsV2,
	{controlplane.Group, "v1alpha2", "workloaddefinitions", "WorkloadDefinition", true},
	{controlplane.Group, "v1alpha1", "policies", "Policy", false},
	{controlplane.Group, "v1alpha1", "workflowruns", "WorkflowRun", true},
	{controlplane.Group, "v1alpha1", "workflows", "Workflow", false},
	{controlplane.Group, "v1beta1", "applicationrevisions", "ApplicationRevision", true},
	applications,
	{controlplane.Group, "v1beta1", "componentdefinitions", "ComponentDefinition", true},
	{controlplane.Group, "v1beta1", "definitionrevisions", "DefinitionRevision", false},
	{controlplane.Group, "v1beta1", "policydefinitions", "PolicyDefinition", true},
	scopesBeta,
	traitsBeta,
	{controlplane.Group, "v1beta1", "workflowstepdefinitions", "WorkflowStepDefinition", true},
	workloadsBeta,
}

// served is the first version of a plural.
func served(plural string) resource {
	return servedResources[slices.IndexFunc(servedResources, func(r resource) bool { return r.plural == plural })]
}

// isHistory tells the kinds that the controller writes, which `kubectl get oam` leaves out.
func isHistory(kind string) bool { return kind == releases.kind || kind == revisions.kind }

// everyKind names all of servedResources to kubectl.
const everyKind = "oam,applicationreleases,componentrevisions"

func (r resource) apiVersion() string { return r.group + "/" + r.version }
func (r resource) id() string         { return r.plural + "." + r.version }

func (r resource) groupVersionResource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: r.group, Version: r.version, Resource: r.plural}
}

func (r resource) groupVersionKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: r.group, Version: r.version, Kind: r.kind}
}

// path gives the collection in one namespace, or with "" in all of them.
func (r resource) path(namespace string) string {
	if namespace == "" {
		return "/apis/" + r.apiVersion() + "/" + r.plural
	}
	return "/apis/" + r.apiVersion() + "/namespaces/" + namespace + "/" + r.plural
}

func (r resource) describes(manifest object) bool {
	return manifest.text("apiVersion") == r.apiVersion() && manifest.text("kind") == r.kind
}

// collection is one resource in one namespace. Wherever a method takes a
// target, that is a name, optionally followed by "/status" or a query.
type collection struct {
	testClient
	resource
	namespace string
}

func (c testClient) collection(r resource, namespace string) collection {
	return collection{testClient: c, resource: r, namespace: namespace}
}

func (c collection) accepting(mediaTypes ...string) collection {
	c.testClient = c.withHeader("Accept", strings.Join(mediaTypes, ","))
	return c
}

func (c collection) in(namespace string) collection {
	c.namespace = namespace
	return c
}

func (c collection) url(query ...string) string {
	return c.path(c.namespace) + "?" + strings.Join(query, "&")
}

func (c collection) itemURL(target string) string {
	return c.path(c.namespace) + "/" + target
}

// manifest makes a valid object in the shape that Component and Reference share.
func (c collection) manifest(name string) object {
	return object{"apiVersion": c.apiVersion(), "kind": c.kind}.
		with("metadata.name", name).
		with("spec.workload", object{"apiVersion": "example.test/v1", "kind": "Widget", "spec": object{"size": 1}})
}

func (c collection) create(manifest object, query ...string) response {
	return c.post(c.url(query...), manifest)
}

// add creates an object with labels given as "key=value", and returns it as stored.
func (c collection) add(name string, labels ...string) object {
	c.t.Helper()
	manifest := c.manifest(name)
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		manifest = manifest.with("metadata.labels."+key, value)
	}
	return c.create(manifest).expect(201)
}

func (c collection) get(target string) response {
	return c.fetch(c.itemURL(target))
}

func (c collection) list(query ...string) response {
	return c.fetch(c.url(query...))
}

func (c collection) update(target string, body object) response {
	return c.send(http.MethodPut, c.itemURL(target), jsonType, body.json())
}

func (c collection) merge(target, patch string) response {
	return c.send(http.MethodPatch, c.itemURL(target), mergePatchType, patch)
}

func (c collection) jsonPatch(target, patch string) response {
	return c.send(http.MethodPatch, c.itemURL(target), jsonPatchType, patch)
}

// apply sends a manifest to its own name, with a target's suffix such as "/status".
func (c collection) apply(manager string, manifest object, suffix string, query ...string) response {
	target := manifest.name() + suffix + "?" + strings.Join(append(query, "fieldManager="+manager), "&")
	return c.send(http.MethodPatch, c.itemURL(target), applyType, manifest.json())
}

func (c collection) delete(target string) response {
	return c.send(http.MethodDelete, c.itemURL(target), "", "")
}

func (c collection) deleteWith(target string, options object) response {
	return c.send(http.MethodDelete, c.itemURL(target), jsonType, options.with("apiVersion", "v1").with("kind", "DeleteOptions").json())
}

func (c collection) deleteAll(query ...string) response {
	return c.send(http.MethodDelete, c.url(query...), "", "")
}

// addEveryKind creates one object for each served resource, and returns them as stored.
func (c testClient) addEveryKind(namespace string) map[resource]object {
	c.t.Helper()
	stored := map[resource]object{}
	for _, manifest := range manifests(c.t, "every-kind.yaml") {
		for _, r := range servedResources {
			if r.describes(manifest) {
				stored[r] = c.collection(r, namespace).create(manifest, "fieldValidation=Strict").expect(201)
			}
		}
	}
	if len(stored) != len(servedResources) {
		c.t.Fatalf("every-kind.yaml covers %d of %d resources", len(stored), len(servedResources))
	}
	return stored
}
