package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

const (
	root       = "/apis/" + controlplane.CatalogGroup + "/" + controlplane.CatalogVersion
	apiService = controlplane.CatalogVersion + "." + controlplane.CatalogGroup
)

type object = map[string]any

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	output, err := cluster.Kubectl.Run(t.Context(), "", args...)
	expect.NoError(t, err)
	return output.Stdout
}

// prints waits until the command's output has all the parts.
func prints(t *testing.T, user controlplane.Kubectl, command string, parts ...string) {
	t.Helper()
	expect.Eventually(t, "kubectl "+command, func() error {
		output, err := user.Run(t.Context(), "", strings.Fields(command)...)
		if err != nil {
			return err
		}
		return expect.Lacking(output.Stdout, parts...)
	})
}

// apply keeps the manifest's objects until the test ends.
func apply(t *testing.T, manifest string) {
	t.Helper()
	_, err := cluster.Kubectl.Run(t.Context(), manifest, "apply", "--filename=-")
	expect.NoError(t, err)
	t.Cleanup(func() {
		_, err := cluster.Kubectl.Run(context.Background(), manifest, "delete", "--filename=-", "--ignore-not-found")
		expect.NoError(t, err)
	})
}

var traitResource = schema.GroupVersionResource{Group: controlplane.Group, Version: "v1alpha1", Resource: "traits"}

func trait(t *testing.T, name string, properties object) *unstructured.Unstructured {
	t.Helper()
	text, err := json.Marshal(properties)
	expect.NoError(t, err)
	return &unstructured.Unstructured{Object: object{
		"apiVersion": traitResource.GroupVersion().String(),
		"kind":       "Trait",
		"metadata":   object{"name": name},
		"spec":       object{"properties": string(text)},
	}}
}

// installTrait keeps a Trait until the test ends.
func installTrait(t *testing.T, namespace, name string, properties object) {
	t.Helper()
	traits := dynamic.NewForConfigOrDie(cluster.Admin).Resource(traitResource).Namespace(namespace)
	_, err := traits.Create(t.Context(), trait(t, name, properties), metav1.CreateOptions{})
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, traits.Delete(context.Background(), name, metav1.DeleteOptions{})) })
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	expect.NoError(t, err)
	return string(content)
}

func withField(name string) object {
	return object{"properties": object{name: object{"type": "string"}}}
}

func send(t *testing.T, config *rest.Config, method, path, accept string) client.Reply {
	t.Helper()
	shared, err := client.New(config)
	expect.NoError(t, err)
	reply, err := shared.WithRedirects().Do(t.Context(), client.Request{Method: method, Path: path, Accept: accept})
	expect.NoError(t, err)
	return reply
}

func get(t *testing.T, config *rest.Config, path string) client.Reply {
	t.Helper()
	return send(t, config, http.MethodGet, path, "application/json")
}

func list(t *testing.T, config *rest.Config, path string) *unstructured.UnstructuredList {
	t.Helper()
	answer := get(t, config, path)
	if answer.Code != http.StatusOK {
		t.Fatalf("GET %s: %d: %s", path, answer.Code, answer.Body)
	}
	var items unstructured.UnstructuredList
	expect.NoError(t, items.UnmarshalJSON(answer.Body))
	return &items
}

// resourceNames maps each definition, as namespace/name, to its resource.
func resourceNames(t *testing.T) map[string]string {
	t.Helper()
	names := map[string]string{}
	for _, capability := range list(t, cluster.Admin, root+"/capabilities").Items {
		definition, _, err := unstructured.NestedStringMap(capability.Object, "spec", "definition")
		expect.NoError(t, err)
		names[definition["namespace"]+"/"+definition["name"]] = capability.GetName()
	}
	return names
}

// discovered reports whether the aggregator's own copy of our discovery has the resource.
func discovered(t *testing.T, resource string) bool {
	t.Helper()
	const aggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
	return strings.Contains(string(send(t, cluster.Admin, http.MethodGet, "/apis", aggregated).Body), `"resource":"`+resource+`"`)
}

func waitForDiscovery(t *testing.T, resource string, want bool) {
	t.Helper()
	expect.Eventually(t, "the cluster's discovery", func() error {
		if discovered(t, resource) != want {
			return fmt.Errorf("%s is listed: %t", resource, !want)
		}
		return nil
	})
}
