package references

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/ssa"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

// setVersion is an application in the order in which Helm sends it: the users come before what they use.
// The second version adds a required parameter, a trait with its definition, and a property of a template.
func setVersion(isSecond bool) []object {
	parameters, instance, properties, parameter := "", "", "", ""
	var more []object
	if isSecond {
		parameters = "parameters: [{name: image, required: true, fieldPaths: ['spec.containers[0].image']}],"
		instance = "parameterValues: [{name: image, value: 'web:2'}], traits: [{trait: {name: budget, properties: {minAvailable: 1}}}]"
		properties, parameter = "texts: [a]", "texts: [...string]"
		more = append(more, manifest.New(manifest.TraitDefinition, "budget", "definitionRef: {name: poddisruptionbudgets.policy}"))
	}
	return append([]object{
		application("memo", "{name: memo, type: note, properties: {text: a, %s}}", properties),
		manifest.New(manifest.NewerConfiguration, "shop", "components: [{componentName: web, %s}]", instance),
		manifest.New(manifest.Component, "web", `%s workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload,
			spec: {containers: [{name: main, image: web}]}}`, parameters),
		cueDefinition("ComponentDefinition", "note", "workload: {},",
			`output: {apiVersion: "v1", kind: "ConfigMap", data: text: parameter.text}, parameter: {text: string, `+parameter+"}"),
	}, more...)
}

func asYAML(t *testing.T, objects []object) string {
	var documents []string
	for _, each := range objects {
		text, err := yaml.Marshal(each)
		expect.NoError(t, err)
		documents = append(documents, string(text))
	}
	return strings.Join(documents, "---\n")
}

func TestAToolMaySendItsSetInAnyOrder(t *testing.T) {
	t.Parallel()
	helm := func(tool string) func(scene, []object) error {
		return func(s scene, objects []object) error {
			chart := s.t.TempDir()
			expect.NoError(s.t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
			expect.NoError(s.t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: shop, version: 1.0.0}"), 0o600))
			expect.NoError(s.t, os.WriteFile(filepath.Join(chart, "templates", "all.yaml"), []byte(asYAML(s.t, objects)), 0o600))
			_, err := cluster.Kubectl.RunTool(s.t.Context(), "", tool, "upgrade", "--install", "shop", chart, "--namespace", s.namespace)
			return err
		}
	}
	tools := map[string]func(scene, []object) error{
		"helm3": helm("helm3"),
		"helm4": helm("helm4"),
		"ApplySet": func(s scene, objects []object) error {
			kubectl := cluster.Kubectl
			kubectl.Environment = []string{"KUBECTL_APPLYSET=true"}
			_, err := kubectl.Run(s.t.Context(), asYAML(s.t, objects), "apply", "--prune", "--applyset=shop", "--filename=-", "--namespace", s.namespace)
			return err
		},
		// Flux tries the whole set as a dry run before it applies any of it.
		"Flux": func(s scene, objects []object) error {
			client, err := runtimeclient.New(cluster.Admin, runtimeclient.Options{})
			expect.NoError(s.t, err)
			flux := ssa.NewResourceManager(client, nil, ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"})
			var set []*unstructured.Unstructured
			for _, each := range objects {
				set = append(set, &unstructured.Unstructured{Object: each})
				set[len(set)-1].SetNamespace(s.namespace)
			}
			flux.SetOwnerLabels(set, "shop", "flux-system")
			_, err = flux.ApplyAll(s.t.Context(), set, ssa.DefaultApplyOptions())
			return err
		},
	}
	for name, apply := range tools {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			for _, isSecond := range []bool{false, true, false} {
				expect.NoError(t, apply(s, setVersion(isSecond)))
			}
		})
	}
}

func TestASetExcusesOnlyWhatALaterMemberCouldMend(t *testing.T) {
	s := newScene(t)
	inSet := func(set string, obj object) object {
		obj["metadata"].(object)["annotations"] = object{"argocd.argoproj.io/tracking-id": set + ":core.oam.dev/Kind:team/" + manifest.Name(obj)}
		return obj
	}
	with := func(instance string) object {
		return inSet("shop", manifest.New(manifest.NewerConfiguration, "shop", "components: [{%s}]", instance))
	}
	const entry = "spec.components[0]."
	const stray = "parameterValues: [{name: colour, value: red}]"
	strict := s.neighbour("strict")
	for _, each := range []scene{s, strict} {
		each.install(inSet("shop", containerized("web")), inSet("blog", containerized("foreign")), containerized("plain"))
	}

	s.try(with("componentName: web, "+stray)).warns(entry+"parameterValues[0].name", "a later object of the same Argo CD application may mend this")
	s.try(with("componentName: web, traits: [{trait: {name: budget}}]")).warns(`no trait "budget"`)
	s.try(with("componentName: web, traits: [{trait: {name: volume-mounter, properties: {volumeName: data, storageClass: a}}}]")).warns(`volume "data"`)
	strict.try(with("componentName: web, " + stray)).refuses(entry + "parameterValues[0].name")

	s.try(with("componentName: foreign, " + stray)).refuses(entry + "parameterValues[0].name")
	s.try(with("componentName: plain, " + stray)).refuses(entry + "parameterValues[0].name")
	s.try(with("componentName: web, traits: [{trait: {name: ingres}}]")).refuses(entry+"traits[0].trait.name", `did you mean "ingress"`)
	s.try(with("componentName: web, parameterValues: [{name: port, value: 80800}]")).refuses(entry + "parameterValues[0].value")
	s.try(with("componentName: web, traits: [{trait: {name: ingress, properties: {hostname: 10.0.0.1}}}]")).refuses(entry + "traits[0].trait.properties.hostname")
}
