package migrate

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

type resource = schema.GroupVersionResource

func oam(version, plural string) resource {
	return resource{Group: controlplane.Group, Version: version, Resource: plural}
}

var (
	configurations = oam("v1alpha2", "applicationconfigurations")
	components     = oam("v1alpha2", "components")
	definitions    = oam("v1alpha2", "traitdefinitions")
	traits         = oam("v1alpha1", "traits")
	configMaps     = resource{Version: "v1", Resource: "configmaps"}
	deployments    = resource{Group: "apps", Version: "v1", Resource: "deployments"}
	apiServices    = resource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	crds           = resource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
)

var anything = object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}

// crd stores its first version.
func crd(kind, scope string, schema object, versions ...string) object {
	plural := strings.ToLower(kind) + "s"
	var served []object
	for index, name := range versions {
		served = append(served, object{
			"name": name, "served": true, "storage": index == 0,
			"schema": object{"openAPIV3Schema": schema}, "subresources": object{"status": object{}},
		})
	}
	return object{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": object{"name": plural + "." + controlplane.Group},
		"spec":     object{"group": controlplane.Group, "scope": scope, "names": object{"kind": kind, "plural": plural}, "versions": served},
	}
}

func originalCRDs(configurationSchema object) []object {
	return []object{
		crd("ApplicationConfiguration", "Namespaced", configurationSchema, "v1alpha2"),
		crd("Component", "Namespaced", anything, "v1alpha2"),
		crd("TraitDefinition", "Cluster", anything, "v1alpha2"),
		crd("Trait", "Namespaced", anything, "v1alpha1"),
		crd("Application", "Namespaced", anything, "v1beta1"),
		crd("ResourceTracker", "Cluster", anything, "v1beta1"),
	}
}

// installCRDs restarts the collector, which would otherwise take half a minute to find them.
func installCRDs(t *testing.T, all ...object) {
	apply(t, all...)
	kubectl(t, "wait --for=condition=Established --timeout=2m crds --all")
	plural := all[0]["spec"].(object)["names"].(object)["plural"].(string)
	expect.Eventually(t, "discovery", func() error {
		_, err := cluster.Kubectl.Run(t.Context(), "", "get", plural+"."+controlplane.Group)
		return err
	})
	cluster.ControllerManager.Kill()
	expect.NoError(t, cluster.ControllerManager.Start(t.Context()))
	watched := regexp.MustCompile(`apiserver_longrunning_requests\{.*resource="` + plural + `".*\} [1-9]`)
	expect.Eventually(t, "the collector's watch", func() error {
		metrics, err := kubernetes.NewForConfigOrDie(cluster.Admin).Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
		if err == nil && !watched.Match(metrics) {
			err = fmt.Errorf("nobody watches %s", plural)
		}
		return err
	})
}

// place is where an object is.
type place struct {
	resource        resource
	namespace, name string
}

var (
	shop       = place{configurations, "default", "shop"}
	web        = place{components, "default", "web"}
	ingress    = place{traits, home, "ingress"}
	definition = place{definitions, "", "poddisruptionbudgets.policy"}
	moved      = place{definitions, home, definition.name}
	deployment = place{deployments, "default", "workload"}
	configMap  = place{configMaps, "default", "workload"}
)

func (s *scene) in(p place) dynamic.ResourceInterface {
	return s.client.Resource(p.resource).Namespace(p.namespace)
}

func (s *scene) get(t *testing.T, p place) *unstructured.Unstructured {
	t.Helper()
	found, err := s.in(p).Get(t.Context(), p.name, metav1.GetOptions{})
	expect.NoError(t, err)
	return found
}

// create waits out a freeze that has only just been lifted.
func (s *scene) create(t *testing.T, p place, kind string, spec object) {
	t.Helper()
	made := &unstructured.Unstructured{Object: object{"apiVersion": p.resource.GroupVersion().String(), "kind": kind}}
	made.SetName(p.name)
	if spec != nil {
		made.Object["spec"] = spec
	}
	expect.Eventually(t, "creating "+p.name, func() error {
		_, err := s.in(p).Create(t.Context(), made, metav1.CreateOptions{})
		return err
	})
}

func (s *scene) tryPatch(t *testing.T, p place, patch object, subresources ...string) error {
	_, err := s.in(p).Patch(t.Context(), p.name, types.MergePatchType, []byte(encode(t, patch)), metav1.PatchOptions{}, subresources...)
	return err
}

func (s *scene) patch(t *testing.T, p place, patch object, subresources ...string) {
	t.Helper()
	expect.Eventually(t, "patching "+p.name, func() error { return s.tryPatch(t, p, patch, subresources...) })
}

func (s *scene) remove(t *testing.T, places ...place) {
	t.Helper()
	for _, p := range places {
		expect.NoError(t, s.in(p).Delete(t.Context(), p.name, metav1.DeleteOptions{}))
		s.awaitGone(t, p)
	}
}

func (s *scene) awaitGone(t *testing.T, p place) {
	t.Helper()
	expect.Eventually(t, "the end of "+p.name, func() error {
		if _, err := s.in(p).Get(t.Context(), p.name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("it is there (%v)", err)
		}
		return nil
	})
}

func (s *scene) reference(t *testing.T, p place) metav1.OwnerReference {
	owner := s.get(t, p)
	return *metav1.NewControllerRef(owner, owner.GroupVersionKind())
}

func ownedBy(owner metav1.OwnerReference) object {
	return object{"metadata": object{"ownerReferences": []metav1.OwnerReference{owner}}}
}

func (s *scene) own(t *testing.T, owner, dependent place) {
	s.patch(t, dependent, ownedBy(s.reference(t, owner)))
}

// sacrifice makes an owner and its dependent. The returned function deletes the owner, and waits for
// the collector: by then that works with the owner's present store, and has seen all that came before.
func (s *scene) sacrifice(t *testing.T, name string) func() {
	owner, dependent := place{configurations, "default", name}, place{configMaps, "default", name}
	s.create(t, owner, "ApplicationConfiguration", object{"components": []any{object{"componentName": "web"}}})
	s.create(t, dependent, "ConfigMap", nil)
	s.own(t, owner, dependent)
	return func() {
		s.get(t, dependent)
		expect.Eventually(t, "deleting the owner", func() error { return s.in(owner).Delete(t.Context(), name, metav1.DeleteOptions{}) })
		s.awaitGone(t, dependent)
	}
}

// state is each object less the given fields of its metadata.
func (s *scene) state(t *testing.T, places []place, less ...string) (all []object) {
	t.Helper()
	for _, p := range places {
		found := s.get(t, p).Object
		for _, field := range append(less, "resourceVersion", "namespace") {
			unstructured.RemoveNestedField(found, "metadata", field)
		}
		all = append(all, found)
	}
	return all
}
