package references

import (
	"fmt"
	"testing"

	"oam-apiserver/e2e/internal/manifest"
)

// A pairing is a version of the configuration with a kind of component.
type pairing struct {
	name, configuration string
	component           func(name string) object
}

var pairings = []pairing{
	{"v1alpha1", manifest.OlderConfiguration, schematic},
	{"v1alpha2", manifest.NewerConfiguration, containerized},
	{"v1alpha1 with a Component", manifest.OlderConfiguration, containerized},
	{"v1alpha2 with a ComponentSchematic", manifest.NewerConfiguration, schematic},
}

// inEachPairing runs a test in namespaces that have the component "web".
func inEachPairing(t *testing.T, test func(scene, pairing)) {
	t.Parallel()
	for _, p := range pairings {
		t.Run(p.name, func(t *testing.T) {
			s := newScene(t)
			s.install(p.component("web"))
			test(s, p)
		})
	}
}

// web is a configuration with one instance of "web". It has the variables "domain" and "number".
func (p pairing) web(instance string, args ...any) object {
	return manifest.New(p.configuration, "shop", `variables: [{name: domain, value: shop.example.com}, {name: number, value: '8080'}],
		components: [{componentName: web, instanceName: front, %s}]`, fmt.Sprintf(instance, args...))
}

// withTraits is web with traits, each given as the fields of {name, properties}.
func (p pairing) withTraits(traits ...string) object {
	list := ""
	for _, fields := range traits {
		if p.configuration == manifest.NewerConfiguration {
			fields = "trait: {" + fields + "}"
		}
		list += "{" + fields + "},"
	}
	return p.web("traits: [%s]", list)
}

func (p pairing) traitPath(index int) string {
	path := fmt.Sprintf("spec.components[0].traits[%d]", index)
	if p.configuration == manifest.NewerConfiguration {
		path += ".trait"
	}
	return path
}

// schematic and containerized both take the text "greeting" and the number "port".
func schematic(name string) object {
	return manifest.New(manifest.Schematic, name, `workloadType: core.oam.dev/v1alpha1.Server,
		parameters: [{name: greeting, type: string, default: hello}, {name: port, type: number, default: 80}],
		containers: [{name: main, image: example.com/web, env: [{name: GREETING, fromParam: greeting}], ports: [{name: http, containerPort: 80}]}]`)
}

func containerized(name string) object {
	return manifest.New(manifest.Component, name, `workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, spec: {containers: [
			{name: main, image: example.com/web, env: [{name: GREETING, value: hello}], ports: [{name: http, containerPort: 80}]}]}},
		parameters: [{name: greeting, fieldPaths: ['spec.containers[0].env[0].value']},
			{name: port, fieldPaths: ['spec.containers[0].ports[0].containerPort']}]`)
}

// trait has one property, a required integer.
func trait(name, property string) object {
	return manifest.New(manifest.Trait, name, "properties: %q",
		fmt.Sprintf(`{"type": "object", "required": [%[1]q], "properties": {%[1]q: {"type": "integer"}}}`, property))
}

// using is a configuration that attaches a trait to an instance of "web".
func using(name, trait, properties string) object {
	return renamed(manifest.New(manifest.OlderConfiguration, "",
		"components: [{componentName: web, traits: [{name: %s, properties: {%s}}]}]", trait, properties), name)
}

// renamed names a manifest. A configuration's instances are named after it, so that no other renders their objects.
func renamed(obj object, name string) object {
	obj["metadata"] = object{"name": name}
	instances, _ := obj["spec"].(object)["components"].([]any)
	for index, instance := range instances {
		instance.(object)["instanceName"] = fmt.Sprintf("in-%s-%d", name, index)
	}
	return obj
}

func definition(typeName, resource string) object {
	return manifest.New(typeName, resource, "definitionRef: {name: %s}", resource)
}

const pod = "{metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: example.com/web}]}}"

func deployment(name, extra string) object {
	return manifest.New(manifest.Component, name, `workload: {apiVersion: apps/v1, kind: Deployment,
		spec: {selector: {matchLabels: {app: web}}, template: %s, %s}}`, pod, extra)
}
