package catalog

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

func TestEveryUserGetsTheOriginalSchemas(t *testing.T) {
	apply(t, `---
{apiVersion: core.oam.dev/v1alpha1, kind: Trait, metadata: {name: as-text, namespace: oam-system},
  spec: {properties: '{"properties": {"zone": {"oneOf": [{"type": "string"}]}, "area": {},}}'}}
---
{apiVersion: core.oam.dev/v1beta1, kind: TraitDefinition, metadata: {name: as-cue, namespace: vela-system, annotations: {oam.dev/descriptors: '{"spec":[]}'}},
  spec: {schematic: {cue: {template: 'parameter: {zone: string, area?: int}'}}}}
---
{apiVersion: core.oam.dev/v1beta1, kind: DefinitionRevision, metadata: {name: as-cue-v1, namespace: vela-system},
  spec: {revision: 1, revisionHash: a, definitionType: Trait, traitDefinition: {spec: {schematic: {cue: {template: 'parameter: {}'}}}}}}
`)
	notes, err := controlplane.RepositoryPath("examples/notes/package")
	expect.NoError(t, err)
	_, err = controlplane.RunServerCommand(t.Context(), t.TempDir(), "package", "publish", notes, "-n", "oam-system", "--kubeconfig="+cluster.Kubectl.Kubeconfig)
	expect.NoError(t, err)
	defer kubectl(t, "delete", "servicepackage", "notes-1.0.0", "--namespace=oam-system")
	nobody, err := cluster.KubectlAs(filepath.Join(t.TempDir(), "kubeconfig"), "nobody")
	expect.NoError(t, err)

	for name, want := range map[string]struct{ first, second, descriptors, versions string }{
		"trait-as-text":             {`"oneOf"`, `"area"`, "", ""},
		"trait-as-cue":              {`"zone"`, `"area"`, `{"spec":[]}`, "v1"},
		"service-notes":             {`"password"`, `"size"`, "ui:password", "1.0.0"},
		"workload-deployments-apps": {`"io.k8s.api.core.v1.Container":`, `"io.k8s.api.core.v1.PodSpec":`, "", ""},
	} {
		output, err := nobody.Run(t.Context(), "", "get", "capability", name, "--subresource=schema", "--output=json")
		expect.NoError(t, err)
		var reply struct {
			Schema, Descriptors string
			Versions            []string
		}
		expect.NoError(t, json.Unmarshal([]byte(output.Stdout), &reply))
		expect.Equal(t, name+" is JSON", json.Valid([]byte(reply.Schema)), true)
		_, rest, _ := strings.Cut(reply.Schema, want.first)
		expect.NoError(t, expect.Lacking(rest, want.second))
		expect.NoError(t, expect.Lacking(reply.Descriptors, want.descriptors))
		expect.Equal(t, "the versions of "+name, strings.Join(reply.Versions, " "), want.versions)
	}
}
