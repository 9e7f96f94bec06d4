package corpus

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/openapi3"
	"k8s.io/client-go/rest"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"oam-apiserver/e2e/controlplane"
)

// Coverage says how much of some CRDs' spec and status the server publishes.
type Coverage struct {
	Schemas, Fields int
	Missing         []string
	// MergedDifferently lists the fields that server-side apply would treat in another way.
	MergedDifferently []string
}

// CompareCRDs looks for each field of the CRDs under dir in the server's
// OpenAPI v3. Kinds and versions that the server lacks are left out.
func CompareCRDs(config *rest.Config, dir string) (Coverage, error) {
	var coverage Coverage
	files, err := readFolder(dir, oamDomain)
	if err != nil {
		return coverage, err
	}
	published, err := fetchPublished(config)
	if err != nil {
		return coverage, err
	}
	for _, file := range files {
		if file.parseError != nil {
			return coverage, fmt.Errorf("%s: %w", file.path, file.parseError)
		}
		for _, object := range file.objects {
			theirs, err := crdSchemas(object)
			if err != nil {
				return coverage, fmt.Errorf("%s: %w", file.path, err)
			}
			for kind, root := range theirs {
				if ours := published.kinds[kind]; ours != nil {
					coverage.compareRoot(published, fmt.Sprintf("%s: %s %s: ", file.path, kind.Version, kind.Kind), root, ours)
				}
			}
		}
	}
	if coverage.Schemas == 0 {
		return coverage, fmt.Errorf("no CRD under %s has a schema for a served kind", dir)
	}
	slices.Sort(coverage.Missing)
	slices.Sort(coverage.MergedDifferently)
	return coverage, nil
}

func (c *Coverage) compareRoot(published publishedSchemas, label string, theirs, ours *spec.Schema) {
	c.Schemas++
	for _, name := range []string{"spec", "status"} {
		// A status without fields is scaffolding that nothing writes to.
		if field := theirs.Properties[name]; len(field.Properties) > 0 {
			c.compareField(published, label, name, &field, ours)
		}
	}
}

func (c *Coverage) compareField(published publishedSchemas, prefix, name string, theirs, ourParent *spec.Schema) {
	c.Fields++
	if ours, declared := ourParent.Properties[name]; declared {
		c.compareChildren(published, prefix+name, theirs, &ours)
	} else if !preservesUnknownFields(ourParent) {
		c.Missing = append(c.Missing, prefix+name)
	}
}

func (c *Coverage) compareChildren(published publishedSchemas, path string, theirs, ours *spec.Schema) {
	ours = published.resolve(ours)
	if got, want := mergeRule(ours), mergeRule(theirs); got != want {
		c.MergedDifferently = append(c.MergedDifferently, fmt.Sprintf("%s is %s, not %s", path, got, want))
	}
	for name, field := range theirs.Properties {
		c.compareField(published, path+".", name, &field, ours)
	}
	if theirElement := element(theirs); theirElement != nil {
		if ourElement := element(ours); ourElement != nil {
			c.compareChildren(published, path+"[*]", theirElement, ourElement)
		} else if !preservesUnknownFields(ours) {
			c.Missing = append(c.Missing, path+"[*]")
		}
	}
}

// mergeRule describes a node's list and map types, with the defaults filled in.
func mergeRule(node *spec.Schema) string {
	listType, _ := node.Extensions.GetString("x-kubernetes-list-type")
	mapType, _ := node.Extensions.GetString("x-kubernetes-map-type")
	keys, _ := node.Extensions.GetStringSlice("x-kubernetes-list-map-keys")
	return fmt.Sprintf("(list %s%v, map %s)", cmp.Or(listType, "atomic"), keys, cmp.Or(mapType, "granular"))
}

// element returns the schema of a list's items or of a map's values.
func element(node *spec.Schema) *spec.Schema {
	switch {
	case node.Items != nil:
		return node.Items.Schema
	case node.AdditionalProperties != nil:
		return node.AdditionalProperties.Schema
	}
	return nil
}

func preservesUnknownFields(node *spec.Schema) bool {
	preserves, _ := node.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	return preserves
}

// crdSchemas reads both apiextensions.k8s.io/v1 and v1beta1, where one schema
// could serve all versions.
func crdSchemas(object *unstructured.Unstructured) (map[schema.GroupVersionKind]*spec.Schema, error) {
	if object.GetKind() != "CustomResourceDefinition" {
		return nil, nil
	}
	type validation struct{ OpenAPIV3Schema *spec.Schema }
	type version struct {
		Name   string
		Schema validation
	}
	var crd struct {
		Group, Version string
		Names          struct{ Kind string }
		Validation     validation
		Versions       []version
	}
	content, err := json.Marshal(object.Object["spec"])
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(content, &crd); err != nil {
		return nil, err
	}
	if len(crd.Versions) == 0 {
		crd.Versions = []version{{Name: crd.Version}}
	}
	schemas := map[schema.GroupVersionKind]*spec.Schema{}
	for _, version := range crd.Versions {
		root := version.Schema.OpenAPIV3Schema
		if root == nil {
			root = crd.Validation.OpenAPIV3Schema
		}
		if root != nil {
			schemas[schema.GroupVersionKind{Group: crd.Group, Version: version.Name, Kind: crd.Names.Kind}] = root
		}
	}
	return schemas, nil
}

type publishedSchemas struct {
	named map[string]*spec.Schema
	kinds map[schema.GroupVersionKind]*spec.Schema
}

func fetchPublished(config *rest.Config) (publishedSchemas, error) {
	published := publishedSchemas{named: map[string]*spec.Schema{}, kinds: map[schema.GroupVersionKind]*spec.Schema{}}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return published, err
	}
	root := openapi3.NewRoot(client.OpenAPIV3())
	versions, err := root.GroupVersions()
	if err != nil {
		return published, err
	}
	for _, version := range versions {
		if version.Group != controlplane.Group {
			continue
		}
		document, err := root.GVSpec(version)
		if err != nil {
			return published, err
		}
		maps.Copy(published.named, document.Components.Schemas)
	}
	for _, definition := range published.named {
		var kinds []schema.GroupVersionKind
		if err := definition.Extensions.GetObject("x-kubernetes-group-version-kind", &kinds); err != nil {
			return published, err
		}
		for _, kind := range kinds {
			published.kinds[kind] = definition
		}
	}
	return published, nil
}

// resolve follows a reference, which Kubernetes wraps in allOf to give it a description.
func (p publishedSchemas) resolve(node *spec.Schema) *spec.Schema {
	if len(node.AllOf) == 1 {
		return p.resolve(&node.AllOf[0])
	}
	if target := p.named[strings.TrimPrefix(node.Ref.String(), "#/components/schemas/")]; target != nil {
		return target
	}
	return node
}
