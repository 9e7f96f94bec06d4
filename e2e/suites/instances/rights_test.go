package instances

import (
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

const binding = `---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: more
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: User, name: {{ .Values.text }}}
`

func TestAPrivateChartGivesATenantNothing(t *testing.T) {
	admin := newTeam(t, "tenant")
	m := admin.as("tom", "edit", "oam:platform-operator")
	m.kubectl("create configmap theirs --from-literal=text=before")
	for name, each := range map[string]struct{ template, refusal string }{
		"binding":   {binding, "rolebindings.rbac.authorization.k8s.io, which tom may not create"},
		"elsewhere": {"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: kube-system}}", "is for the namespace kube-system"},
		"nested":    {"---\n{apiVersion: packages.oam.dev/v1alpha1, kind: ServiceInstance, metadata: {name: a}}", "would run with the controller's rights"},
		"wide":      {strings.Replace(binding, "kind: RoleBinding", "kind: ClusterRoleBinding", 1), "an administrator has to run"},
	} {
		m.publishChart(name, "1.0.0", configMap(name, "", "a")+each.template)
		m.apply(name, "package: "+name+", version: 1.0.0")
		m.shows(name, "Not Synced", each.refusal)
		expect.Equal(t, "a part of "+name+" is applied", m.exists("configmap/"+name), false)
	}
	m.publishChart("taker", "1.0.0", configMap("theirs", "", "after"))
	m.apply("taker", "package: taker, version: 1.0.0")
	m.shows("taker", "it exists already, and this instance does not own it")

	// The publisher of a private chart has a say, whoever creates its instance.
	admin.apply("by-admin", "package: binding, version: 1.0.0")
	admin.shows("by-admin", "which tom may not create")

	// A namespace's admin may write bindings, but not one to cluster-admin, which only admission can tell.
	owner := admin.as("ann", "admin", "oam:platform-operator")
	owner.publishChart("higher", "1.0.0", binding)
	owner.apply("higher", "package: higher, version: 1.0.0")
	owner.shows("higher", "the package makes a RoleBinding, for which the controller needs the component controller-any-kind")
	expect.Equal(t, "the binding exists", admin.exists("rolebinding/more clusterrolebinding/more"), false)
}

func TestAWriterNeedsTheRightsToTheObjects(t *testing.T) {
	admin := newTeam(t, "writers")
	admin.publishChart("page", "1.0.0", configMap("page", "", "a"))
	m := admin.as("olga", "oam:application-operator")
	m.apply("web", "package: page, version: 1.0.0")
	m.shows("web", "configmaps, which olga may not create")
	expect.Equal(t, "Stalled without the right", m.stalled("web"), "True")
	admin.as("olga", "edit")
	m.becomesReady("web")
	expect.Equal(t, "Stalled with it", m.stalled("web"), "")
}

func TestAnEditedReleaseIsNeverApplied(t *testing.T) {
	m := newTeam(t, "edited")
	m.publishChart("page", "1.0.0", configMap("page", "", "{{ .Values.text }}"))
	m.apply("web", "package: page, version: 1.0.0")
	m.becomesReady("web")
	first := m.field("serviceinstance/web", ".status.releases[0].secretName")
	m.apply("web", "package: page, version: 1.0.0, values: {text: b}")
	m.becomesReady("web")
	m.kubectl("delete secret " + first)
	m.kubectl("create secret generic " + first + " --from-literal=release=other")
	output, err := m.run("rollback serviceinstance/web")
	if err == nil {
		t.Fatal("the rollback succeeded")
	}
	expect.NoError(t, expect.Lacking(output.Stderr, "is not the one that the controller wrote"))
}

func TestASecretCannotChooseRoles(t *testing.T) {
	m := newTeam(t, "injected")
	m.kubectl("create secret generic source --from-literal=word=mallory")
	m.publishChart("roles", "1.0.0", binding)
	m.apply("roles", "package: roles, version: 1.0.0, valuesFrom: [{path: text, secretKeyRef: {name: source, key: word}}]")
	m.shows("roles", "its roles or role bindings depend on a value from a Secret")
}

func TestATemplateThatRunsAwayIsStopped(t *testing.T) {
	m := newTeam(t, "runaway")
	for name, each := range map[string]struct{ template, refusal string }{
		"loop":   {`{{ $n := until 100000 }}{{ range $n }}{{ range $n }}{{ range $n }}{{ end }}{{ end }}{{ end }}`, "did not end within 10s"},
		"memory": {`{{ len (repeat 2000000000 "x") }}`, "need more than 768 MiB of memory"},
		"output": {configMap("a", "", `{{ repeat 9000000 "x" }}`), "take more than 8 MiB"},
	} {
		m.publishChart(name, "1.0.0", each.template)
		m.apply(name, "package: "+name+", version: 1.0.0")
		m.shows(name, each.refusal)
	}
}

func TestAnAdministratorInstallsWhatHasNoNamespace(t *testing.T) {
	m := newTeam(t, "wide")
	m.publishChart("agent", "1.0.0", configMap("agent", "", "a")+
		"---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: agent}, rules: [{apiGroups: [''], resources: [nodes], verbs: [get]}]}")
	m.apply("agent", "package: agent, version: 1.0.0")
	m.shows("agent", "oam-apiserver package install --instance agent -n wide", "ClusterRole agent Waiting")
	expect.NoError(t, expect.Lacking(m.command("package install --instance agent --dry-run"), "create ClusterRole agent may get: nodes"))
	expect.Equal(t, "the annotation after a dry run", strings.Contains(m.field("serviceinstance/agent", ".metadata.annotations"), "cluster-objects"), false)
	m.command("package install --instance agent --yes")
	m.becomesReady("agent")
	expect.NoError(t, expect.Lacking(m.deletes("serviceinstance agent"), "package uninstall --instance agent -n wide"))
	expect.Equal(t, "the role exists", m.exists("clusterrole/agent"), true)
	m.command("package uninstall --instance agent --yes")
	expect.Equal(t, "the role exists afterwards", m.exists("clusterrole/agent"), false)
}

func TestAChartCannotForgeTheRecordOfAnInstallation(t *testing.T) {
	m := newTeam(t, "forged")
	m.publishChart("forger", "1.0.0", "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'oam:installed:other'}}")
	m.apply("forger", "package: forger, version: 1.0.0")
	m.shows("forger", "an administrator has to run")
	output, _ := m.run("package install --instance forger --yes")
	expect.NoError(t, expect.Lacking(output.Stderr, "is reserved for the records of installations"))
}

func TestAWebhookThatFailsClosedIsNotInstalledUnasked(t *testing.T) {
	m := newTeam(t, "webhook")
	m.publishChart("guard", "1.0.0", `---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
  - {name: guard.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: guard, namespace: webhook}},
     rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}
`)
	m.apply("guard", "package: guard, version: 1.0.0")
	m.shows("guard", "an administrator has to run")
	output, err := m.run("package install --instance guard --yes")
	if err == nil {
		t.Fatal("the webhook was installed")
	}
	expect.NoError(t, expect.Lacking(output.Stderr, "ValidatingWebhookConfiguration guard can block requests"))
	expect.NoError(t, expect.Lacking(m.command("package install --instance guard --dry-run --allow-broad-webhooks"), "clientConfig: service: name: guard"))
}
