package controller

import (
	"encoding/json"
	"net/http"
	"strings"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

func checkEverything(s scene) {
	output, err := controlplane.RunServerCommand(s.t.Context(), s.t.TempDir(), "render", "--namespace="+s.namespace, "--output=json", "testdata/everything.yaml")
	expect.NoError(s.t, err)
	var printed manifest.Object
	expect.NoError(s.t, json.Unmarshal([]byte(output.Stdout), &printed))
	expect.Equal(s.t, "kinds", at(printed, "items.*.kind"), "NetworkPolicy HealthScope "+
		"Deployment Service ConfigMap PersistentVolumeClaim PersistentVolumeClaim Ingress NetworkPolicy Ingress NetworkPolicy "+
		"StatefulSet Service Deployment HorizontalPodAutoscaler StatefulSet Job Job Deployment")
	asYAML, err := controlplane.RunServerCommand(s.t.Context(), s.t.TempDir(), "render", "--namespace="+s.namespace, "testdata/everything.yaml")
	expect.NoError(s.t, err)
	_, err = s.kubectl.Run(s.t.Context(), asYAML.Stdout, strings.Fields("create --dry-run=server --validate=strict --warnings-as-errors --filename=-")...)
	expect.NoError(s.t, err)

	s.load("everything.yaml")
	for _, version := range []string{manifest.OlderConfiguration, manifest.NewerConfiguration} {
		expect.Equal(s.t, "the subresource", s.must(s.get(version, "everything/rendered")), printed)
		reply, err := s.client.Send(s.t.Context(), http.MethodPut, s.url(version, "everything/rendered"), "application/json", printed)
		expect.NoError(s.t, err)
		expect.Equal(s.t, "the answer to a write", reply.Code, http.StatusMethodNotAllowed)
	}
	s.awaitCondition("everything", "Synced", "Applied", "")
	s.await(service, "server", "spec.ports.*.name", "http a-name-that-is-too-long sidecar-http")
	s.await(deployment, "server", "spec.replicas", "2", firstVariable, "3", "spec.template.spec.containers.0.resources.requests.memory", "100M")

	const verdict = "items.0.status.scopeHealthCondition.healthStatus"
	s.await(manifest.HealthScope, "", "items.0.spec.workloadRefs.*.name", "server worker")
	s.runPods("server")
	s.await(manifest.HealthScope, "", "items.0.status.scopeHealthCondition.healthyWorkloads", "1", verdict, "UNHEALTHY")
	s.runPods("worker")
	s.merge(deployment, "server/status", "status: {readyReplicas: 0, availableReplicas: 0}")
	s.await(manifest.HealthScope, "", "items.0.status.scopeHealthCondition.unhealthyWorkloads", "1", verdict, "HEALTHY")

	s.await(job, "task", "spec.completions", "4")
	s.load("everything.yaml", "image: example.com/main}", "image: example.com/next}")
	s.await(job, "task", image, "example.com/next")
	s.awaitCondition("everything", "Synced", "Applied", "")
}

func checkPlainDeployment(s scene) {
	s.put(manifest.Component, "web", `workload: {apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: example.com/web, ports: [{containerPort: 8080}]}]}}}}`)
	const scaler = "{trait: {name: manual-scaler, properties: {replicaCount: 2}}}"
	s.put(configuration, "shop", "components: [{componentName: web, traits: [%s, {trait: {name: ingress, properties: {hostname: a.example.com}}}]}]", scaler)
	s.awaitCondition("shop", "Synced", "Applied", "")
	s.await(service, "web-ingress", "spec.selector.app", "web", "spec.ports.*.port", "8080")
	s.await(ingress, "web-ingress", "spec.rules.0.http.paths.0.backend.service.port.number", "8080")

	s.put(configuration, "shop", "components: [{componentName: web, traits: [%s]}]", scaler)
	s.awaitNames(service, "")
	s.await(deployment, "web", "spec.replicas", "2", "metadata.generation", "1")
}
