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

	"oam-apiserver/e2e/internal/controlplane"
)

// Coverage says how much of some CRDs' fields the server publishes.
type Coverage struct {
	Schemas, Fields int
	Missing         []string
	// MergedDifferently lists the fields that server-side apply would treat in another way.
	MergedDifferently []string
	// KubeVelaKinds must be like their CRDs in more ways, and Unlike lists where they are not.
	KubeVelaKinds int
	Unlike        []string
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
			theirs, err := crdVersions(object)
			if err != nil {
				return coverage, fmt.Errorf("%s: %w", file.path, err)
			}
			for _, kind := range theirs {
				ours, label := published.kinds[kind.GroupVersionKind], fmt.Sprintf("%s: %s %s: ", file.path, kind.Version, kind.Kind)
				// An old release that is filed under an earlier version has a v1beta1 that KubeVela has since changed.
				if ours == nil || kind.Version == "v1beta1" && strings.HasPrefix(file.path, "v1alpha") {
					continue
				}
				coverage.compareRoot(published, label, kind.root, ours)
				if kind.isKubeVelas() {
					differences, err := compareWithKubeVela(config, kind, ours)
					if err != nil {
						return coverage, fmt.Errorf("%s%w", label, err)
					}
					coverage.KubeVelaKinds++
					for _, difference := range differences {
						coverage.Unlike = append(coverage.Unlike, label+difference)
					}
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
	for name, field := range theirs.Properties {
		// A spec or status without fields is scaffolding that nothing writes to.
		if len(field.Properties) > 0 || !slices.Contains([]string{"apiVersion", "kind", "metadata", "spec", "status"}, name) {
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

// A crdVersion is one kind, as a CRD has it.
type crdVersion struct {
	schema.GroupVersionKind
	plural     string
	shortNames []string
	namespaced bool
	hasStatus  bool
	columns    []column
	root       *spec.Schema
}

// crdVersions reads both apiextensions.k8s.io/v1 and v1beta1, where one schema
// could serve all versions. Those without a schema are left out.
func crdVersions(object *unstructured.Unstructured) ([]crdVersion, error) {
	if object.GetKind() != "CustomResourceDefinition" {
		return nil, nil
	}
	type validation struct{ OpenAPIV3Schema *spec.Schema }
	type version struct {
		Name                     string
		Schema                   validation
		Subresources             struct{ Status *struct{} }
		AdditionalPrinterColumns []column
	}
	var crd struct {
		Group, Version, Scope string
		Names                 struct {
			Kind, Plural string
			ShortNames   []string
		}
		Validation validation
		Versions   []version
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
	var all []crdVersion
	for _, version := range crd.Versions {
		if root := cmp.Or(version.Schema.OpenAPIV3Schema, crd.Validation.OpenAPIV3Schema); root != nil {
			all = append(all, crdVersion{
				GroupVersionKind: schema.GroupVersionKind{Group: crd.Group, Version: version.Name, Kind: crd.Names.Kind},
				plural:           crd.Names.Plural, shortNames: crd.Names.ShortNames, namespaced: crd.Scope != "Cluster",
				hasStatus: version.Subresources.Status != nil, columns: version.AdditionalPrinterColumns, root: root,
			})
		}
	}
	return all, nil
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
