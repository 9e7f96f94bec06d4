package bench

import (
	"context"
	"fmt"
	"io"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/manifest"
)

const (
	velaNamespace = "vela-system"
	velaVersion   = controlplane.Group + "/v1beta1"
	// A revision's status is written after its Application is running, and the last of these writes end by then.
	lastWritesPause = 2 * time.Second

	serverTemplate = `
parameter: {image: string, variables: [string]: string}
output: {
	apiVersion: "apps/v1"
	kind:       "Deployment"
	spec: selector: matchLabels: app: context.name
	spec: template: metadata: labels: app: context.name
	spec: template: spec: containers: [{
		name:  "web"
		image: parameter.image
		env: [for key, text in parameter.variables {name: key, value: text}]
		readinessProbe: httpGet: {path: "/ready", port: 8080}
	}]
}`
	limitsTemplate = `
parameter: memory: string
patch: spec: template: spec: {
	// +patchKey=name
	containers: [{name: "web", resources: limits: memory: parameter.memory}]
}`
	portTemplate = `
parameter: number: int
outputs: service: {
	apiVersion: "v1"
	kind:       "Service"
	metadata: name: context.name
	spec: {selector: app: context.name, ports: [{port: parameter.number}]}
}`
)

var applicationModel = model{
	resource:       schema.GroupVersionResource{Group: controlplane.Group, Version: "v1beta1", Resource: "applications"},
	renderedKinds:  map[string]schema.GroupVersionResource{"Deployment": deployments, "Service": services},
	goal:           "running",
	hasReachedGoal: isRunning,
	isOwned: func(object *unstructured.Unstructured) bool {
		labels := object.GetLabels()
		return labels["app.oam.dev/name"] == object.GetName() && labels["app.oam.dev/namespace"] == object.GetNamespace()
	},
}

func isRunning(application *unstructured.Unstructured) bool {
	status, _ := application.Object["status"].(map[string]any)
	return status["status"] == "running" && status["observedGeneration"] == application.GetGeneration()
}

// ConvergeApplications is Converge for KubeVela's Applications. It fails if the controller writes once all are running.
func ConvergeApplications(ctx context.Context, cluster *controlplane.Cluster, applications int, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, convergenceTimeout)
	defer cancel()
	// Its garbage collector would still be busy with the first side's objects while the second is timed.
	cluster.ControllerManager.Kill()
	f, err := newFleet(cluster, applicationModel, applications)
	if err != nil {
		return err
	}
	if err := f.storeApplications(ctx); err != nil {
		return err
	}
	if err := f.render(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, "%d of KubeVela's Applications in %d namespaces, each with a Deployment, a trait that patches it and one that adds a Service\n", applications, fleetNamespaces)
	controller, converged, err := f.converge(ctx, cluster, out, "--run-applications")
	if err != nil {
		return err
	}
	err = checkRest(ctx, controller, out)
	controller.Kill()
	if err != nil {
		return err
	}
	return f.compareWithApplying(ctx, converged, convergenceTarget, out)
}

func (f *fleet) createObject(ctx context.Context, namespace string, object manifest.Object) error {
	collection := f.client.Resource(manifest.Resource(object)).Namespace(namespace)
	if _, err := collection.Create(ctx, &unstructured.Unstructured{Object: object}, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating %s %s: %w", object["kind"], manifest.Name(object), err)
	}
	return nil
}

// storeApplications creates both sides' namespaces, the definitions, and Applications whose properties all differ.
func (f *fleet) storeApplications(ctx context.Context) error {
	if err := f.createNamespaces(ctx, controlled, direct); err != nil {
		return err
	}
	if err := f.createObject(ctx, "", manifest.Namespace(velaNamespace, "")); err != nil {
		return err
	}
	const schematic = "schematic: {cue: {template: %q}}"
	for _, definition := range []manifest.Object{
		manifest.New(velaVersion+".ComponentDefinition", "server", "workload: {definition: {apiVersion: apps/v1, kind: Deployment}}, "+schematic, serverTemplate),
		manifest.New(velaVersion+".TraitDefinition", "limits", schematic, limitsTemplate),
		manifest.New(velaVersion+".TraitDefinition", "port", schematic, portTemplate),
	} {
		if err := f.createObject(ctx, velaNamespace, definition); err != nil {
			return err
		}
	}
	return inParallel(f.size, func(index int) error {
		name := componentName(index)
		return f.createObject(ctx, fleetNamespace(controlled, index), manifest.New(velaVersion+".Application", name, `components: [{
			name: %s, type: server, properties: {image: "example.com/web:2", variables: {APPLICATION: %[1]s, MODE: production}},
			traits: [{type: limits, properties: {memory: %dMi}}, {type: port, properties: {number: 8080}}]}]`, name, 512+index))
	})
}

// checkRest leaves the controller alone for a while, and wants it to write nothing.
func checkRest(ctx context.Context, controller *controlplane.Controller, out io.Writer) error {
	time.Sleep(lastWritesPause)
	writesBefore, reconcilesBefore, err := counters(ctx, controller)
	if err != nil {
		return err
	}
	cpuBefore, err := cpuTime(controller.Process)
	if err != nil {
		return err
	}
	resident, err := settledMiB(controller)
	if err != nil {
		return err
	}
	cpu, err := cpuTime(controller.Process)
	if err != nil {
		return err
	}
	writes, reconciles, err := counters(ctx, controller)
	if err != nil {
		return err
	}
	if writes != writesBefore {
		return fmt.Errorf("the controller wrote at rest: its counters went from\n%sto\n%s", writesBefore, writes)
	}
	fmt.Fprintf(out, "In %v at rest it wrote nothing and used %.2f s of CPU, and then had %.1f MiB resident\n", memorySettlingTime, (cpu - cpuBefore).Seconds(), resident)
	if reconciles != reconcilesBefore {
		fmt.Fprint(out, "It went on reconciling, up to:\n", reconciles)
	}
	return nil
}
