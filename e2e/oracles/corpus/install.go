package corpus

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/openapi3"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
)

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// InstallCRDs creates the CRDs under dirs that the cluster takes, so that embedded objects of
// their kinds can be checked. It returns their number once the cluster publishes their schemas.
func InstallCRDs(ctx context.Context, config *rest.Config, dirs ...string) (int, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return 0, err
	}
	var installed []*manifest
	for _, dir := range dirs {
		files, err := readFolder(dir, crdResource.GroupVersion().String())
		if err != nil {
			return 0, err
		}
		for _, file := range files {
			for _, object := range file.objects {
				if !isForeignCRD(object) {
					continue
				}
				_, err := client.Resource(crdResource).Create(ctx, object, metav1.CreateOptions{})
				if err == nil {
					installed = append(installed, object)
				} else if !isRefusal(err) && !apierrors.IsAlreadyExists(err) {
					return 0, fmt.Errorf("%s: %w", file.path, err)
				}
			}
		}
	}
	return len(installed), waitForSchemas(ctx, config, installed)
}

func waitForSchemas(ctx context.Context, config *rest.Config, crds []*manifest) error {
	discoverer, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	for _, crd := range crds {
		err := controlplane.WaitFor(ctx, "the schema of "+crd.GetName(), func(context.Context) error { return checkPublished(discoverer, crd) })
		if err != nil {
			return err
		}
	}
	return nil
}

// installOldCRDs creates, without their schemas, the CRDs that are written in the
// version v1beta1, which no cluster serves any more.
func installOldCRDs(ctx context.Context, config *rest.Config, files []manifestFile) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	var installed []*manifest
	for _, file := range files {
		for _, old := range file.objects {
			if old.GetAPIVersion() != crdResource.Group+"/v1beta1" {
				continue
			}
			crd := withoutSchema(old)
			if !isForeignCRD(crd) {
				continue
			}
			if _, err := client.Resource(crdResource).Create(ctx, crd, metav1.CreateOptions{}); err == nil {
				installed = append(installed, crd)
			} else if !apierrors.IsAlreadyExists(err) {
				return fmt.Errorf("%s: %w", file.path, err)
			}
		}
	}
	return waitForSchemas(ctx, config, installed)
}

func withoutSchema(old *manifest) *manifest {
	names, _, _ := unstructured.NestedMap(old.Object, "spec", "names")
	return &manifest{Object: map[string]any{
		"apiVersion": crdResource.GroupVersion().String(),
		"kind":       old.GetKind(),
		"metadata":   map[string]any{"name": old.GetName()},
		"spec": map[string]any{
			"group": specText(old, "group"), "scope": specText(old, "scope"), "names": names,
			"versions": []any{map[string]any{
				"name": specText(old, "version"), "served": true, "storage": true,
				"schema": map[string]any{"openAPIV3Schema": map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
			}},
		},
	}}
}

func specText(crd *manifest, path ...string) string {
	text, _, _ := unstructured.NestedString(crd.Object, slices.Concat([]string{"spec"}, path)...)
	return text
}

func isForeignCRD(object *manifest) bool {
	return object.GroupVersionKind() == crdResource.GroupVersion().WithKind("CustomResourceDefinition") &&
		specText(object, "group") != controlplane.Group
}

func checkPublished(discoverer discovery.DiscoveryInterface, crd *manifest) error {
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, version := range versions {
		version, _ := version.(map[string]any)
		if version["served"] != true {
			continue
		}
		groupVersion := schema.GroupVersion{Group: specText(crd, "group"), Version: fmt.Sprint(version["name"])}
		document, err := openapi3.NewRoot(discoverer.OpenAPIV3()).GVSpec(groupVersion)
		if err != nil {
			return err
		}
		if path := "/apis/" + groupVersion.String() + "/" + specText(crd, "names", "plural"); document.Paths == nil || document.Paths.Paths[path] == nil {
			return fmt.Errorf("the cluster's OpenAPI lacks %s", path)
		}
	}
	return nil
}
