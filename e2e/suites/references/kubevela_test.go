package references

import (
	"fmt"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

const vela = "core.oam.dev/v1beta1."

func cueDefinition(kind, name, more, template string) object {
	return manifest.New(vela+kind, name, "%s schematic: {cue: {template: %q}}", more, template)
}

func application(name, components string, args ...any) object {
	return manifest.New(vela+"Application", name, "components: [%s]", fmt.Sprintf(components, args...))
}

const siteTemplate = `output: {apiVersion: "v1", kind: "ConfigMap", data: image: parameter.image}
parameter: {
	image: string
	// +immutable
	zone?: string
	// +usage=Where the site listens
	ports?: [...{
		// +usage=The number to listen on
		port: int
	}]
}`

func TestAnApplicationIsHeldToItsCUEParameters(t *testing.T) {
	s := newScene(t)
	site := cueDefinition("ComponentDefinition", "site", "workload: {definition: {apiVersion: apps/v1, kind: Deployment}},", siteTemplate)
	s.install(site)
	const properties = "spec.components[0].properties."
	s.try(application("a", "{name: a, type: site, properties: {ports: [{port: http}]}, traits: [{type: ingress}]}")).
		refuses(properties+"image", "is required").
		refuses(properties+"ports[0].port", "integer").
		refuses("spec.components[0].traits[0].type", `no trait "ingress" is installed`)

	stray := application("a", "{name: a, type: site, properties: {image: x, zone: east, prots: []}}")
	s.try(stray).refuses(properties+"prots", `did you mean "ports"`)
	s.post(stray, "?fieldValidation=Ignore&dryRun=All").clean()
	s.post(stray, "").refuses(properties + "prots")
	s.post(application("a", "{name: a, type: site, properties: {image: x, zone: east, colour: red}}"), "").warns("colour")

	const moved = "spec: {components: [{name: a, type: site, properties: {image: x, zone: west}}]}"
	s.patch(stray, moved).refuses(properties+"zone", "immutable", `"east"`)
	s.patch(stray, `metadata: {annotations: {app.oam.dev/force-param-mutations: "true"}}, `+moved).clean()

	s.delete(site).warns("this breaks the Application "+s.namespace+"/a", `no component type "site" is installed`)
	s.patch(stray, "metadata: {labels: {seen: today}}").clean()
}

func TestAWorkflowsInputsCountForItsApplication(t *testing.T) {
	s := newScene(t)
	s.install(cueDefinition("ComponentDefinition", "site", "workload: {},", siteTemplate))
	workflow := func(name, steps string) object {
		return manifest.Fields("apiVersion: core.oam.dev/v1alpha1, kind: Workflow, metadata: {name: %s}, steps: [%s]", name, steps)
	}
	s.install(workflow("feeds", "{name: a, type: apply-component, properties: {component: a}, inputs: [{from: x, parameterKey: image}]}"))
	s.create(workflow("idle", "{name: a, type: deplyo}")).warns("steps[0].type", `no step type "deplyo"`)
	following := func(name string) object {
		return manifest.New(vela+"Application", "a", "components: [{name: a, type: site}], workflow: {ref: %s}", name)
	}
	s.try(following("feeds")).clean()
	s.try(following("idle")).refuses("spec.components[0].properties.image", "is required")
	s.try(following("absent")).warns("spec.workflow.ref", "absent")
}

func TestAnOlderDefinitionsTemplateIsCheckedToo(t *testing.T) {
	s := newScene(t)
	s.install(manifest.New(manifest.WorkloadDefinition, "site", "definitionRef: {name: deployments.apps}, extension: {template: %q}", siteTemplate))
	s.try(manifest.New(manifest.Component, "a", "workload: {type: site, spec: {image: 1}}")).refuses("spec.workload.spec.image", "string")
	s.try(application("a", "{name: a, type: site, properties: {image: x}}")).clean()
}

func TestTheCatalogShowsKubeVelasDefinitions(t *testing.T) {
	s, name := newScene(t), unique("shown")
	s.in("").send("POST", "/api/v1/namespaces", "application/json", manifest.Namespace("vela-system", ""))
	s.in("vela-system").install(
		cueDefinition("ComponentDefinition", name, "workload: {},", siteTemplate),
		cueDefinition("TraitDefinition", name, "", "parameter: replicas: *2 | int"),
		cueDefinition("PolicyDefinition", name, "", `output: {apiVersion: "v1", kind: "ConfigMap"}, parameter: limit?: int`),
		cueDefinition("WorkflowStepDefinition", name, "", "parameter: url?: string"),
	)
	s.install(manifest.New(vela+"Application", "shop", `components: [{name: front, type: %s, properties: {image: x}, traits: [{type: %[1]s}]}],
		policies: [{name: thrift, type: %[1]s, properties: {}}], workflow: {steps: [{name: tell, type: %[1]s}]}`, name))
	for command, parts := range map[string][]string{
		"explain workload-%s.spec.ports": {"Where the site listens", "port <integer> -required- The number to listen on"},
		"explain policy-%s.spec":         {"limit <integer>"},
		"explain step-%s.spec":           {"url <string>"},
		"get trait-%s -A -o wide":        {`shop front front {"replicas":2}`},
		"get workload-%s -A -o yaml":     {"configuration: shop", "kind: Application"},
		"get policy-%s -A":               {"shop thrift"},
		"get step-%s -A":                 {"shop tell"},
	} {
		expect.Eventually(t, command, func() error {
			output, err := cluster.Kubectl.Run(t.Context(), "", strings.Fields(fmt.Sprintf(command, name))...)
			if err == nil && !containsAll(strings.Join(strings.Fields(output.Stdout), " "), parts) {
				err = fmt.Errorf("want %q in %s", parts, output.Stdout)
			}
			return err
		})
	}
}

const serviceTemplate = `output: {
	apiVersion: "apps/v1"
	kind:       "Deployment"
	metadata: labels: minor: "\(context.clusterVersion.minor)"
	spec: selector: matchLabels: app: context.name
	spec: template: metadata: labels: app: context.name
	spec: template: spec: containers: [{name: "main", image: "web", resources: limits: memory: parameter.memory, env: parameter.env}]
}
parameter: {memory: *"1Gi" | string, env: [...{name: string}]}`

func TestAnApplicationIsJudgedByItsObjects(t *testing.T) {
	s := newScene(t)
	lenient := s.neighbour("lenient")
	for _, each := range []scene{s, lenient} {
		each.install(cueDefinition("ComponentDefinition", "service", "workload: {},", serviceTemplate))
	}
	with := func(properties string) object {
		return application("a", "{name: web, type: service, properties: {%s}}", properties)
	}
	const memory = "spec.components[0].properties.memory"
	s.try(with("memory: 512MB")).refuses(memory, `"512MB" is not a quantity; did you mean "512Mi"?`, "in the Deployment web at spec.template")
	lenient.try(with("memory: 512MB")).warns(memory, "not a quantity")
	s.try(with("env: [{name: A, value: 1}]")).refuses("spec.components[0].properties.env[0].value", "must be a string")
	s.try(with("env: [{name: A, vaule: a}]")).refuses("spec.components[0].properties.env[0].vaule", `did you mean "value"?`)

	stored := with("env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")
	s.install(stored)
	rendered, err := cluster.Kubectl.Run(t.Context(), "", "get", "application", "a", "--namespace", s.namespace, "--subresource=rendered", "--output=yaml")
	expect.NoError(t, err)
	if !containsAll(rendered.Stdout, []string{"kind: Deployment", "fieldPath: metadata.name", `minor: "34"`}) {
		t.Errorf("the rendered objects are:\n%s", rendered.Stdout)
	}
}

func TestDeletingARevisionInUseWarns(t *testing.T) {
	s := newScene(t)
	revision := manifest.New(vela+"DefinitionRevision", "site-v1",
		"revision: 1, revisionHash: a, definitionType: Component, componentDefinition: {metadata: {name: site}, spec: {workload: {}, schematic: {cue: {template: %q}}}}", siteTemplate)
	s.install(revision, application("street", "{name: a, type: site@v1, properties: {image: x}}"))
	s.delete(revision).warns("this breaks the Application", "street", "site@v1")
}
