// Package manifest builds Kubernetes objects from short YAML text.
package manifest

import (
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// Object is a decoded manifest, or a part of one.
type Object = map[string]any

// These name the OAM kinds in the form APIVERSION.KIND, which New and Typed take.
const (
	OlderConfiguration = "core.oam.dev/v1alpha1.ApplicationConfiguration"
	Schematic          = "core.oam.dev/v1alpha1.ComponentSchematic"
	Trait              = "core.oam.dev/v1alpha1.Trait"
	ApplicationScope   = "core.oam.dev/v1alpha1.ApplicationScope"
	WorkloadType       = "core.oam.dev/v1alpha1.WorkloadType"
	NewerConfiguration = "core.oam.dev/v1alpha2.ApplicationConfiguration"
	Component          = "core.oam.dev/v1alpha2.Component"
	TraitDefinition    = "core.oam.dev/v1alpha2.TraitDefinition"
	ScopeDefinition    = "core.oam.dev/v1alpha2.ScopeDefinition"
	WorkloadDefinition = "core.oam.dev/v1alpha2.WorkloadDefinition"
	HealthScope        = "core.oam.dev/v1alpha2.HealthScope"
)

// Fields parses a YAML flow mapping without its braces, such as "a: 1, b: [2]".
// It panics on bad syntax,
// because the text is a part of the program.
func Fields(format string, args ...any) Object {
	var object Object
	text := "{" + fmt.Sprintf(format, args...) + "}"
	if err := yaml.UnmarshalStrict([]byte(text), &object); err != nil {
		panic(fmt.Sprintf("%v in %s", err, text))
	}
	return object
}

// Typed returns an object that has only an apiVersion and a kind, from a name of the form APIVERSION.KIND.
func Typed(typeName string) Object {
	dot := strings.LastIndex(typeName, ".")
	return Object{"apiVersion": typeName[:dot], "kind": typeName[dot+1:]}
}

// New returns a manifest whose spec is read by Fields.
func New(typeName, name, spec string, args ...any) Object {
	object := Typed(typeName)
	object["metadata"], object["spec"] = Object{"name": name}, Fields(spec, args...)
	return object
}

// Namespace returns a namespace. Its label oam.dev/references is left out if empty.
func Namespace(name, references string) Object {
	object := New("v1.Namespace", name, "")
	if references != "" {
		object["metadata"].(Object)["labels"] = Object{"oam.dev/references": references}
	}
	return object
}

// CRD defines a namespaced APIVERSION.KIND whose spec has the given schema keywords.
func CRD(typeName, spec string) Object {
	typed := Typed(typeName)
	resource := Resource(typed)
	return New("apiextensions.k8s.io/v1.CustomResourceDefinition", resource.GroupResource().String(), `
		group: %s, scope: Namespaced, names: {kind: %s, plural: %s},
		versions: [{name: %s, served: true, storage: true,
			schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, %s}}}}}]`,
		resource.Group, typed["kind"], resource.Resource, resource.Version, spec)
}

// Name returns metadata.name.
func Name(object Object) string {
	return object["metadata"].(Object)["name"].(string)
}

// Resource returns the resource of an object. It guesses the plural, which is right for every kind in these tests.
func Resource(object Object) schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(object["apiVersion"].(string), object["kind"].(string)))
	return resource
}

// Collection is the path to which an object is posted. The namespace is empty for a cluster-scoped kind.
func Collection(namespace string, object Object) string {
	resource, root := Resource(object), "/apis"
	if resource.Group == "" {
		root = "/api"
	}
	if namespace != "" {
		namespace = "namespaces/" + namespace
	}
	return path.Join(root, resource.Group, resource.Version, namespace, resource.Resource)
}
