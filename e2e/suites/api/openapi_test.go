package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/openapi3"
	"k8s.io/kube-openapi/pkg/util/proto"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

const gvkExtension = "x-kubernetes-group-version-kind"

// mergedOpenAPIV2 waits until the aggregator has merged our document into the cluster's.
func mergedOpenAPIV2(t *testing.T) []byte {
	t.Helper()
	admin := newClient(t, sharedCluster(t).Admin).withHeader("Accept", jsonType)
	var reply response
	expect.Eventually(t, "our paths in the cluster's OpenAPI v2", func() error {
		reply = admin.fetch("/openapi/v2")
		err := reply.is(200)
		for _, r := range []resource{configurationsV1, configurationsV2} {
			if !bytes.Contains(reply.Body, []byte(r.path("{namespace}"))) {
				err = errors.Join(err, fmt.Errorf("%s is missing", r.id()))
			}
		}
		return err
	})
	return reply.Body
}

func TestMergedOpenAPIV2DefinesEachKindOnce(t *testing.T) {
	t.Parallel()
	var document spec.Swagger
	expect.NoError(t, json.Unmarshal(mergedOpenAPIV2(t), &document))

	definitions := map[schema.GroupVersionKind][]string{}
	for name, definition := range document.Definitions {
		var kinds []schema.GroupVersionKind
		expect.NoError(t, definition.Extensions.GetObject(gvkExtension, &kinds))
		for _, kind := range kinds {
			definitions[kind] = append(definitions[kind], name)
		}
	}
	for kind, names := range definitions {
		if len(names) > 1 {
			t.Errorf("%s is defined by each of %v", kind, names)
		}
	}
	for _, r := range servedResources {
		expect.Equal(t, "definitions of "+r.id(), len(definitions[r.groupVersionKind()]), 1)
	}
}

// These are the parsers behind kubectl and Argo CD, which reject the whole
// cluster's document over one bad definition.
func TestMergedOpenAPIV2ParsesAsProtobuf(t *testing.T) {
	t.Parallel()
	mergedOpenAPIV2(t)
	client, err := discovery.NewDiscoveryClientForConfig(sharedCluster(t).Admin)
	expect.NoError(t, err)
	document, err := client.OpenAPISchema()
	expect.NoError(t, err)
	models, err := proto.NewOpenAPIData(document)
	expect.NoError(t, err)
	parser, err := managedfields.NewGVKParser(models, false)
	expect.NoError(t, err)

	for _, manifest := range manifests(t, "every-kind.yaml") {
		kind := schema.FromAPIVersionAndKind(manifest.text("apiVersion"), manifest.text("kind"))
		model := parser.Type(kind)
		if model == nil {
			t.Errorf("no model for %s", kind)
		} else if _, err := model.FromUnstructured(map[string]any(manifest)); err != nil {
			t.Errorf("a valid %s does not fit its model: %v", kind, err)
		}
	}
}

func TestOpenAPIV3DescribesEveryField(t *testing.T) {
	t.Parallel()
	client, err := discovery.NewDiscoveryClientForConfig(sharedCluster(t).Admin)
	expect.NoError(t, err)
	for _, version := range controlplane.Versions {
		document, err := openapi3.NewRoot(client.OpenAPIV3()).GVSpec(schema.GroupVersion{Group: controlplane.Group, Version: version})
		expect.NoError(t, err)
		schemas := document.Components.Schemas
		for name, definition := range schemas {
			checkSchema(t, schemas, name, definition)
		}
		for _, r := range servedResources {
			if r.version == version && document.Paths.Paths[r.path("{namespace}")+"/{name}"] == nil {
				t.Errorf("no path for %s", r.id())
			}
		}
	}
}

func checkSchema(t *testing.T, schemas map[string]*spec.Schema, path string, node *spec.Schema) {
	if target := node.Ref.String(); target != "" && schemas[strings.TrimPrefix(target, "#/components/schemas/")] == nil {
		t.Errorf("%s refers to %s, which does not exist", path, target)
	}
	for name, field := range node.Properties {
		if field.Description == "" {
			t.Errorf("%s.%s has no description", path, name)
		}
		checkSchema(t, schemas, path+"."+name, &field)
	}
	for _, part := range node.AllOf {
		checkSchema(t, schemas, path, &part)
	}
	if node.Items != nil && node.Items.Schema != nil {
		checkSchema(t, schemas, path+"[]", node.Items.Schema)
	} else if node.Type.Contains("array") {
		t.Errorf("%s is an array without items", path)
	}
	if values := node.AdditionalProperties; values != nil && values.Schema != nil {
		checkSchema(t, schemas, path+".*", values.Schema)
	} else if values != nil {
		t.Errorf("%s has a boolean additionalProperties, which crashes kube-controller-manager's policy checker", path)
	}
}

// The aggregator turns a redirect into a 502, which would break kubectl explain after an upgrade.
func TestStaleOpenAPIHashGetsTheCurrentDocument(t *testing.T) {
	t.Parallel()
	reply := newClient(t, sharedCluster(t).Admin).fetch("/openapi/v3/apis/core.oam.dev/v1alpha2?hash=STALE")
	contains(t, reply.expect(200).text("openapi"), "3.0")
	expect.Equal(t, "cached for good", strings.Contains(reply.Header.Get("Cache-Control"), "immutable"), false)
}
