package mutation

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/manifest"
)

// upstreamFiles has a CRD for each OAM kind that is generated. For v1alpha1 they are
// oam-go-sdk's, because Rudr's have no schema and so would catch nothing.
var upstreamFiles = []string{
	"v1alpha1/oam-go-sdk__core.oam.dev_applicationconfigurations.yaml",
	"v1alpha1/oam-go-sdk__core.oam.dev_componentschematics.yaml",
	"v1alpha1/oam-go-sdk__core.oam.dev_traits.yaml",
	"v1alpha2/runtime__core.oam.dev_applicationconfigurations.yaml",
	"v1alpha2/runtime__core.oam.dev_components.yaml",
	"v1alpha2/runtime__core.oam.dev_healthscopes.yaml",
}

// Each generation has a group, because both define applicationconfigurations.
func upstreamGroup(version string) string {
	return version + ".upstream.example.com"
}

// forUpstream returns an OAM object under the group of its upstream CRD, and nil for any other.
func forUpstream(obj object) object {
	version, isOAM := strings.CutPrefix(obj["apiVersion"].(string), controlplane.Group+"/")
	if !isOAM {
		return nil
	}
	obj = maps.Clone(obj)
	obj["apiVersion"] = upstreamGroup(version) + "/" + version
	return obj
}

// InstallUpstream installs the upstream CRDs under dir in groups of their own.
func InstallUpstream(ctx context.Context, admin client.Client, dir string) error {
	var crds []object
	for _, file := range upstreamFiles {
		crd, err := readUpstream(filepath.Join(dir, file))
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		crds = append(crds, crd)
	}
	return installCRDs(ctx, admin, crds)
}

func readUpstream(path string) (object, error) {
	type validation struct{ OpenAPIV3Schema object }
	var source struct {
		Spec struct {
			Names      struct{ Kind string }
			Validation validation
			Versions   []struct {
				Name   string
				Schema validation
			}
		}
	}
	content, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(content, &source)
	}
	if err != nil {
		return nil, err
	}
	if len(source.Spec.Versions) != 1 {
		return nil, fmt.Errorf("it has %d versions, not 1", len(source.Spec.Versions))
	}
	version := source.Spec.Versions[0]
	schema := version.Schema.OpenAPIV3Schema
	if schema == nil {
		schema = source.Spec.Validation.OpenAPIV3Schema
		openBareObjects(schema)
		set(schema, steps("properties.metadata"), object{"type": "object"})
	}
	crd := manifest.CRD(fmt.Sprintf("%s/%s.%s", upstreamGroup(version.Name), version.Name, source.Spec.Names.Kind), "")
	set(crd, steps("spec.versions[0].schema.openAPIV3Schema"), schema)
	return crd, nil
}

// openBareObjects fits a schema of apiextensions.k8s.io/v1beta1, which Kubernetes no longer
// serves, to v1. An object without properties still holds anything. The others now refuse
// unknown fields, which they did not, so this favours the CRDs.
func openBareObjects(schema object) {
	properties, _ := schema["properties"].(object)
	if schema["type"] == "object" && properties == nil && schema["additionalProperties"] == nil {
		schema["x-kubernetes-preserve-unknown-fields"] = true
	}
	for _, property := range properties {
		if child, isObject := property.(object); isObject {
			openBareObjects(child)
		}
	}
	if items, isObject := schema["items"].(object); isObject {
		openBareObjects(items)
	}
}
