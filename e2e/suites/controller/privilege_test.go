package controller

import (
	"encoding/json"
	"fmt"
	"strings"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
	"oam-apiserver/e2e/internal/manifest"
)

const roleBinding = "rbac.authorization.k8s.io/v1.RoleBinding"

func (s scene) putBinding(kind, role, subject string) {
	s.t.Helper()
	s.put(manifest.Component, "binding", `workload: {apiVersion: rbac.authorization.k8s.io/v1, kind: %s, metadata: {name: gain-%s},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[2]s},
		subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: %s}]}`, kind, role, subject)
}

func (s scene) expectAbsent(kind, name string) {
	s.t.Helper()
	if _, err := s.get(kind, name); err == nil || !strings.Contains(err.Error(), "404") {
		s.t.Errorf("%s %s: want a 404, got %v", kind, name, err)
	}
}

// Not even the cluster's administrator gets past these.
func checkConfinement(s scene) {
	s.putBinding("ClusterRoleBinding", "cluster-admin", "mallory")
	s.put(configuration, "wide", "components: [{componentName: binding}]")
	s.awaitCondition("wide", "Synced", "Failed", "a ClusterRoleBinding has no namespace")
	expect.Equal(s.t, "the binding", s.run("get clusterrolebinding gain-cluster-admin --ignore-not-found"), "")

	other := newScene(s.t)
	s.put(manifest.Component, "far", "workload: {apiVersion: data.example.com/v1, kind: Cassandra}, parameters: [{name: where, fieldPaths: [metadata.namespace]}]")
	s.put(configuration, "far", "components: [{componentName: far, parameterValues: [{name: where, value: %s}]}]", other.namespace)
	s.awaitCondition("far", "Synced", "Failed", "objects stay in the configuration's")
	other.awaitNames(cassandra, "")
}

func checkEscalation(s scene) {
	editor, owner := s.as("editor", "edit"), s.as("owner", "admin")
	editor.putBinding("RoleBinding", "view", "friend")
	editor.put(configuration, "shop", "components: [{componentName: binding}]")
	s.awaitCondition("shop", "Synced", "Failed", "editor may not write it")
	// A definition in one's own namespace is no grant.
	s.put(manifest.WorkloadDefinition, "rolebindings.rbac.authorization.k8s.io", "definitionRef: {name: rolebindings.rbac.authorization.k8s.io}")
	// Nor does an administrator vouch for what they only label.
	s.run("label appconfig/shop component/binding seen=yes")
	owner.putBinding("RoleBinding", "cluster-admin", "owner")
	s.await(configuration, "shop", "status.objects.*.name", "gain-cluster-admin")
	s.awaitCondition("shop", "Synced", "Failed", "editor may not write it")
	s.expectAbsent(roleBinding, "gain-view")

	owner.put(configuration, "shop", "components: [{componentName: binding, instanceName: mine}]")
	s.awaitCondition("shop", "Synced", "Failed", "RBAC permissions not currently held")
	s.expectAbsent(roleBinding, "gain-cluster-admin")
	owner.putBinding("RoleBinding", "view", "friend")
	s.await(roleBinding, "gain-view", "subjects.0.name", "friend")
}

func checkComponentEdit(s scene) {
	s.putBinding("RoleBinding", "admin", "friend")
	s.put(configuration, "shop", "components: [{componentName: binding}]")
	s.await(roleBinding, "gain-admin", "subjects.0.name", "friend")
	s.as("mallory", "oam:developer").putBinding("RoleBinding", "admin", "mallory")
	s.awaitCondition("shop", "Synced", "Failed", "mallory may not write it")

	// Pinning that revision does not launder it.
	s.put(configuration, "shop", "components: [{revisionName: binding-v2, instanceName: binding}]")
	s.awaitCondition("shop", "Synced", "Failed", "mallory may not write it")
	s.await(roleBinding, "gain-admin", "subjects.0.name", "friend")
	s.rollBack("shop", "--to=1")
	s.awaitCondition("shop", "Synced", "Applied", "")
}

func checkUnreadableValue(s scene) {
	s.run("create role blind --verb=create,patch --resource=secrets")
	s.run("create rolebinding blind --role=blind --user=blind")
	blind := s.as("blind", "oam:developer", "oam:application-operator")
	blind.put(manifest.Component, "secret", "workload: {apiVersion: v1, kind: Secret, stringData: {a: b}}")
	blind.put(manifest.Component, "sink", "workload: {apiVersion: data.example.com/v1, kind: Cassandra}")
	blind.put(configuration, "shop", `components: [{componentName: secret, dataOutputs: [{name: token, fieldPath: data.token}]},
		{componentName: sink, dataInputs: [{valueFrom: {dataOutputName: token}, toFieldPaths: [spec.stolen]}]}]`)
	s.await("v1.Secret", "secret")
	s.merge("v1.Secret", "secret", "data: {token: c2VjcmV0}")
	s.awaitCondition("shop", "Synced", "Failed", "which not all of its writers may read")
	s.awaitNames(cassandra, "")
	if status := at(s.await(configuration, "shop"), "status"); strings.Contains(status, "c2VjcmV0") {
		s.t.Errorf("the status has the value: %s", status)
	}

	s.run("create role reader --verb=get --resource=secrets")
	s.run("create rolebinding reader --role=reader --user=blind")
	s.await(cassandra, "sink", "spec.stolen", "c2VjcmV0")

	// The cluster's refusal would quote it.
	s.merge("v1.Secret", "secret", "data: {token: c2VjcmV0cw==}")
	blind.put(configuration, "shop", `components: [{componentName: secret, dataOutputs: [{name: token, fieldPath: data.token}]},
		{componentName: sink, dataInputs: [{valueFrom: {dataOutputName: token}, toFieldPaths: [metadata.labels.stolen]}]}]`)
	s.awaitCondition("shop", "Synced", "Failed", "422 about metadata.labels")
	if status := at(s.await(configuration, "shop"), "status"); strings.Contains(status, "c2VjcmV0") {
		s.t.Errorf("the status has the value: %s", status)
	}
}

// It is stored as an older release, or a migration, would leave it.
func checkNoRecordedWriter(s scene) {
	s.putBinding("RoleBinding", "view", "friend")
	s.putWorker("web", "example.com/web")
	old := manifest.New(configuration, "old", "components: [{componentName: binding}, {componentName: web}]")
	old["metadata"] = manifest.Fields("name: old, namespace: %s, uid: 00000000-0000-4000-8000-%012d, generation: 1", s.namespace, scenes.Add(1))
	stored, err := json.Marshal(old)
	expect.NoError(s.t, err)
	fixture.Etcdctl(s.t, cluster.Etcd, "put", fmt.Sprintf("/oam/core.oam.dev/applicationconfigurations/%s/old", s.namespace), string(stored))
	s.await(deployment, "web")
	s.awaitCondition("old", "Synced", "Failed", "the ApplicationConfiguration old has no recorded writer")
	s.expectAbsent(roleBinding, "gain-view")
}

// The controller would be recorded as the inner one's writer.
func checkNoLaundering(s scene) {
	s.put(manifest.Component, "outer", `workload: {apiVersion: core.oam.dev/v1alpha2, kind: Component, metadata: {name: inner},
		spec: {workload: {apiVersion: v1, kind: Secret}}}`)
	s.put(configuration, "shop", "components: [{componentName: outer}]")
	s.awaitCondition("shop", "Synced", "Failed", "the controller makes no Component")
	s.expectAbsent(manifest.Component, "inner")

	s.putWorker("web", "example.com/web")
	s.put(manifest.ScopeDefinition, "components.core.oam.dev", "definitionRef: {name: components.core.oam.dev}, allowComponentOverlap: true, workloadRefsPath: spec.workload.members")
	s.put(configuration, "shop", "components: [{componentName: web, scopes: [{scopeRef: {apiVersion: core.oam.dev/v1alpha2, kind: Component, name: outer}}]}]")
	s.awaitCondition("shop", "Synced", "Failed", "a Component cannot be a scope")
	s.await(manifest.Component, "outer", "metadata.generation", "1")
}

func checkOwnDefinition(s scene) {
	s.putWorker("web", "example.com/web")
	s.as("mallory", "oam:platform-operator").put(manifest.TraitDefinition, "limit", "definitionRef: {name: limitranges}")
	s.put(configuration, "shop", "components: [{componentName: web, traits: [{trait: {name: limit, properties: {limits: []}}}]}]")
	s.awaitCondition("shop", "Synced", "Failed", "mallory may not write it")
	s.awaitNames("v1.LimitRange", "")
	s.put(manifest.TraitDefinition, "limit", "definitionRef: {name: limitranges, version: v1}")
	s.awaitNames("v1.LimitRange", "web-limit")
}

func checkForgedMembership(s scene) {
	const route, entry = "data.example.com/v1.Route", "{apiVersion: v1, kind: Service, name: door}"
	s.put(route, "other", "backends: [%s]", entry)
	s.putWorker("web", "example.com/web")
	s.as("mallory", "oam:application-operator").put(configuration, "shop", "components: [{componentName: web}]")
	s.awaitCondition("shop", "Synced", "Applied", "")
	s.merge(configuration, "shop/status", `status: {memberships: [{instanceName: web, workloadRefsPath: spec.backends, workloadRef: %s,
		scopeRef: {apiVersion: data.example.com/v1, kind: Route, name: other}}]}`, entry)
	s.putWorker("web", "example.com/next")
	s.await(configuration, "shop", "status.memberships", "")
	s.await(route, "other", "spec.backends.0.name", "door")
	s.awaitEvent("cannot remove the Service door from the Route other; remove it by hand", `"mallory" cannot get`)
}

func checkOwnJob(s scene) {
	editor := s.as("editor", "edit")
	for _, wanted := range []string{"example.com/one", "example.com/two"} {
		editor.put(manifest.Component, "task", `workload: {apiVersion: batch/v1, kind: Job,
			spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: %s}]}}}}`, wanted)
		editor.put(configuration, "shop", "components: [{componentName: task}]")
		s.await("batch/v1.Job", "task", image, wanted)
	}
}
