package controller

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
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

// deny has the cluster refuse the writes in the namespace for which a CEL condition holds, until undo is called.
func (s scene) deny(operation, resource, condition string) (undo func()) {
	for _, object := range []manifest.Object{
		manifest.New("admissionregistration.k8s.io/v1.ValidatingAdmissionPolicy", s.namespace, `validations: [{expression: "!(%s)"}],
			matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}},
				resourceRules: [{apiGroups: [core.oam.dev], apiVersions: ["*"], resources: [%s], operations: [%s]}]}`, condition, s.namespace, resource, operation),
		manifest.New("admissionregistration.k8s.io/v1.ValidatingAdmissionPolicyBinding", s.namespace, "policyName: %s, validationActions: [Deny]", s.namespace),
	} {
		expect.NoError(s.t, admin.MustCreate(s.t.Context(), "", object))
	}
	return func() {
		s.run("delete validatingadmissionpolicybinding/%s validatingadmissionpolicy/%[1]s", s.namespace)
	}
}

func checkRefusedRelease(s scene) {
	undo := s.deny("CREATE", "applicationreleases", "true")
	expect.Eventually(s.t, "the policy to apply", func() error {
		trial := manifest.New(release, "trial", "configurationName: shop, release: 1, content: {}")
		reply, err := s.client.Create(s.t.Context(), s.namespace, trial, "?dryRun=All")
		if err == nil && !strings.Contains(reply.String(), "ValidatingAdmissionPolicy") {
			err = fmt.Errorf("it does not: %s", reply)
		}
		return err
	})
	s.putWorker("web", "example.com/web")
	s.put(configuration, "shop", "components: [{componentName: web}]")
	s.awaitCondition("shop", "Synced", "Applied", "the objects are applied, but release 1 cannot be recorded")
	s.await(deployment, "web")
	s.contains(s.run("get events --field-selector=type=Warning,reason=ReleaseNotRecorded"), "ValidatingAdmissionPolicy")
	undo()
	s.awaitCondition("shop", "Synced", "Applied", "release 1 is applied")
}

// checkMalformedStatus stores a status that the API would refuse. The instance must keep the name that it records.
func checkMalformedStatus(s scene) {
	s.putWorker("web", "example.com/web")
	old := manifest.New(configuration, "old", "components: [{componentName: web}]")
	old["metadata"] = manifest.Fields("name: old, namespace: %s, uid: 00000000-0000-4000-8000-%012d, generation: 1", s.namespace, scenes.Add(1))
	old["status"] = manifest.Fields(`phase: theirs, release: many, jobs: 5, objects: [7], conditions: [{type: Theirs, status: Maybe, message: 1}],
		workloads: [{instanceName: web-v9, componentName: web, pinnedRevisionName: "", traits: none}]`)
	stored, err := json.Marshal(old)
	expect.NoError(s.t, err)
	fixture.Etcdctl(s.t, cluster.Etcd, "put", fmt.Sprintf("/oam/core.oam.dev/applicationconfigurations/%s/old", s.namespace), string(stored))
	s.awaitCondition("old", "Synced", "Applied", "")
	s.await(configuration, "old", "status.phase", "theirs", "status.conditions.2.status", "Maybe", "status.objects.*.name", "web-v9")
}

// checkRefusedStatus has the cluster refuse a write that the controller makes before it applies anything.
func checkRefusedStatus(s scene) {
	s.putWorker("web", "example.com/web")
	s.put(manifest.HealthScope, "health", "")
	s.put(configuration, "shop", "components: [{componentName: web}]")
	s.awaitCondition("shop", "Synced", "Applied", "")
	defer s.deny("UPDATE", "applicationconfigurations", "has(object.metadata.finalizers)")()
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
