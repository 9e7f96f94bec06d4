package controller

import (
	"fmt"
	"net/http"
	"strings"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

func checkStaleOutput(s scene) {
	s.put(manifest.Component, "lock", "workload: {apiVersion: data.example.com/v1, kind: Cassandra, spec: {cut: none}}, parameters: [{name: cut, fieldPaths: [spec.cut]}]")
	s.put(manifest.Component, "gate", `workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, spec: {containers: [{name: main, image: none,
		env: [{name: KEY, value: none}], ports: [{name: http, containerPort: 80}]}]}}, parameters: [{name: image, fieldPaths: ["spec.containers[0].image"]}]`)
	put := func(version string) {
		s.put(configuration, "yard", `components: [
			{componentName: lock, parameterValues: [{name: cut, value: %s}], dataOutputs: [{name: key, fieldPath: status.key}]},
			{componentName: gate, parameterValues: [{name: image, value: %[1]s}],
				dataInputs: [{valueFrom: {dataOutputName: key}, toFieldPaths: ["spec.containers[0].env[0].value"]}]}]`, version)
	}
	put("first")
	s.await(cassandra, "lock")
	s.merge(cassandra, "lock/status", "status: {observedGeneration: 1, key: one}")
	s.await(deployment, "gate", firstVariable, "one")
	s.awaitCondition("yard", "Synced", "Applied", "")

	put("second")
	s.awaitCondition("yard", "Synced", "Waiting", "waits for the status of the Cassandra lock to reflect its latest change")
	s.await(deployment, "gate", image, "first", firstVariable, "one")
	// The wait holds up the change, and no repair.
	s.delete(service, "gate")
	s.await(service, "gate")
	s.merge(cassandra, "lock/status", "status: {observedGeneration: 2, key: two}")
	s.await(deployment, "gate", image, "second", firstVariable, "two")
}

func checkRepairWhileWaiting(s scene) {
	s.putWorker("db", "example.com/db")
	s.putDatabase("web", "example.com/web:1", "data")
	s.put(configuration, "shop", `components: [{componentName: db},
		{componentName: web, dependencies: [db], traits: [{trait: {name: ingress, properties: {hostname: a.example.com}}}]}]`)
	s.runPods("db")
	s.awaitCondition("shop", "Synced", "Applied", "")
	s.merge(deployment, "db/status", "status: {readyReplicas: 0, availableReplicas: 0}")
	s.awaitObject("shop", "Deployment db", "Progressing")
	s.putDatabase("web", "example.com/web:2", "data")
	s.awaitCondition("shop", "Synced", "Waiting", "waits for db to be ready")

	s.run("delete service/web ingress/web-ingress")
	s.await(service, "web")
	s.await(ingress, "web-ingress")
	s.await(deployment, "web", image, "example.com/web:1")
}

func checkLargeStatus(s scene) {
	s.putWorker("web", "example.com/web")
	s.put(configuration, "many", "components: [{componentName: web}]")
	s.awaitCondition("many", "Synced", "Applied", "")
	// They wait for the first, so the status is large although few objects are made.
	const count = 2000
	instances := []string{"{componentName: web}"}
	for index := range count {
		instances = append(instances, fmt.Sprintf("{componentName: web, instanceName: %s-%d, dependencies: [web]}", strings.Repeat("a", 58), index))
	}
	s.put(configuration, "many", "components: [%s]", strings.Join(instances, ","))
	s.awaitCondition("many", "Synced", "Waiting", fmt.Sprintf("and %d more", count-3))
	if at(s.await(configuration, "many"), "status.omittedEntries") == "" {
		s.t.Error("the status does not say that it is incomplete")
	}
	s.delete(configuration, "many")
}

// checkRefusedStatus has the cluster refuse a write that the controller makes before it applies anything.
func checkRefusedStatus(s scene) {
	s.putWorker("web", "example.com/web")
	s.put(manifest.HealthScope, "health", "")
	s.put(configuration, "shop", "components: [{componentName: web}]")
	s.awaitCondition("shop", "Synced", "Applied", "")
	for _, object := range []manifest.Object{
		manifest.New("admissionregistration.k8s.io/v1.ValidatingAdmissionPolicy", s.namespace, `validations: [{expression: "!has(object.metadata.finalizers)"}],
			matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}},
				resourceRules: [{apiGroups: [core.oam.dev], apiVersions: ["*"], resources: [applicationconfigurations], operations: [UPDATE]}]}`, s.namespace),
		manifest.New("admissionregistration.k8s.io/v1.ValidatingAdmissionPolicyBinding", s.namespace, "policyName: %s, validationActions: [Deny]", s.namespace),
	} {
		expect.NoError(s.t, admin.MustCreate(s.t.Context(), "", object))
	}
	defer s.run("delete validatingadmissionpolicybinding/%s validatingadmissionpolicy/%[1]s", s.namespace)
	expect.Eventually(s.t, "the policy to apply", func() error {
		_, err := s.send(http.MethodPatch, s.url(configuration, "shop?dryRun=All"), "application/merge-patch+json", manifest.Fields("metadata: {finalizers: [a.io/b]}"))
		if err == nil {
			return fmt.Errorf("it does not")
		}
		return nil
	})
	s.put(configuration, "shop", "components: [{componentName: web, scopes: [{scopeRef: {apiVersion: core.oam.dev/v1alpha2, kind: HealthScope, name: health}}]}]")
	s.awaitCondition("shop", "Synced", "Failed", "the controller cannot record its work")
}

func checkSettingsWithoutEffect(s scene) {
	s.put(manifest.Schematic, "web", `workloadType: core.oam.dev/v1alpha1.Worker, containers: [{name: main, image: example.com/web,
		resources: {volumes: [{name: scratch, mountPath: /scratch, disk: {required: 1M, ephemeral: true}}]}}]`)
	s.put(manifest.HealthScope, "vitals", "probe-interval: 5")
	reply, err := s.client.Create(s.t.Context(), s.namespace, manifest.New(configuration, "shop", `
		scopes: [{name: net, type: core.oam.dev/v1alpha1.Network, properties: {network-id: vpc}},
			{name: health, type: core.oam.dev/v1alpha1.Health, properties: {probe-endpoint: /healthz}}],
		components: [{componentName: web, scopes: [{scopeRef: {apiVersion: core.oam.dev/v1alpha2, kind: HealthScope, name: vitals}}], traits: [
			{trait: {name: manual-scaler, properties: {replicaCount: 0}}}, {trait: {name: auto-scaler}},
			{trait: {name: volume-mounter, properties: {volumeName: scratch, storageClass: fast}}}]}]`), client.Strict)
	expect.NoError(s.t, err)
	s.awaitCondition("shop", "Synced", "Applied", "")
	status := at(s.await(configuration, "shop", "status.conditions.2.type", "SettingsInEffect", "status.conditions.2.status", "False"), "status.conditions.2.message")
	expect.Equal(s.t, "the status and the warnings", status, strings.Join(reply.Warnings, "; "))
	s.contains(status, "network-id", "probe-endpoint", "probe-interval", "an autoscaler sets the replicas", `"scratch" is ephemeral`)
	s.awaitNames(claim, "")
	s.contains(at(s.await(manifest.HealthScope, "vitals", "status.conditions.0.reason", "NoEffect"), "status.conditions.0.message"), "spec.probe-interval")

	s.put(configuration, "shop", "scopes: [], components: [{componentName: web}]")
	s.await(configuration, "shop", "status.conditions.*.type", "Synced Ready")
}
