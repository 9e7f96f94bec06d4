// Package cue compares the server's verdicts on the properties of KubeVela's definitions with those of the real CUE evaluator.
package cue

import (
	"fmt"
	"io/fs"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/manifest"
)

type object = manifest.Object

const (
	component = "ComponentDefinition"
	trait     = "TraitDefinition"
	policy    = "PolicyDefinition"
	step      = "WorkflowStepDefinition"
)

// Definition is the manifest of one of the four kinds that have a CUE template.
type Definition struct{ unstructured.Unstructured }

func newDefinition(kind, name, template string) Definition {
	obj := manifest.New("core.oam.dev/v1beta1."+kind, name, "schematic: {cue: {template: %q}}", template)
	if kind == component {
		obj["spec"].(object)["workload"] = manifest.Fields("definition: {apiVersion: apps/v1, kind: Deployment}")
	}
	return Definition{unstructured.Unstructured{Object: obj}}
}

func (d Definition) String() string {
	return d.GetKind() + " " + d.GetName()
}

func (d Definition) template() (string, error) {
	template, isFound, err := unstructured.NestedString(d.Object, "spec", "schematic", "cue", "template")
	if err == nil && !isFound {
		err = fmt.Errorf("%s has no spec.schematic.cue.template", d)
	}
	return template, err
}

// ReadFolder returns the definition in each *.rendered.yaml under dir.
func ReadFolder(dir string) ([]Definition, error) {
	var definitions []Definition
	folder := os.DirFS(dir)
	err := fs.WalkDir(folder, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".rendered.yaml") {
			return err
		}
		content, err := fs.ReadFile(folder, name)
		if err != nil {
			return err
		}
		var definition Definition
		if err := yaml.Unmarshal(content, &definition.Unstructured); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		definitions = append(definitions, definition)
		return nil
	})
	return definitions, err
}
