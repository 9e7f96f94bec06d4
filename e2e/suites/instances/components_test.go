package instances

import (
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// embedding returns the Component "db". `fields` are those of its instance.
func embedding(fields string) string {
	return "---\n{apiVersion: core.oam.dev/v1alpha2, kind: Component, metadata: {name: db}, spec: {workload: {apiVersion: packages.oam.dev/v1alpha1, kind: ServiceInstance, " + fields + "}}}\n"
}

const shop = "---\n{apiVersion: core.oam.dev/v1alpha2, kind: ApplicationConfiguration, metadata: {name: shop}, spec: {components: [{componentName: db}]}}\n"

// applyManifest returns the server's warnings.
func (m team) applyManifest(manifest string) string {
	m.t.Helper()
	output, err := m.try(manifest, "apply --filename=-")
	expect.NoError(m.t, err)
	return output.Stderr
}

func TestAnEmbeddedMapCanBecomeEmpty(t *testing.T) {
	m := newTeam(t, "emptied")
	m.publishChart("page", "1.0.0", configMap("page", "", "{{ toJson .Values.extra | quote }}"))
	m.applyManifest(embedding("spec: {package: page, version: 1.0.0, values: {extra: {a: b}}}") + shop)
	m.becomesReady("db")
	m.kubectl(`patch component db --type=json --patch=[{"op":"replace","path":"/spec/workload/spec/values/extra","value":{}}]`)
	m.prints("get configmap page --output=jsonpath={.data.text}", "{}")
	m.becomesReady("db")
}

func TestOnlyItsComponentAsksAnEmbeddedInstanceForARelease(t *testing.T) {
	admin := newTeam(t, "asked")
	admin.publishChart("page", "1.0.0", configMap("page", "", "{{ .Values.text }}"))
	m := admin.as("dana", "edit")
	const spec = "spec: {package: page, version: 1.0.0, values: {text: b}}"
	m.applyManifest(embedding(spec) + shop)
	m.becomesReady("db")
	writers := m.field("serviceinstance/db", ".spec.writtenFor.users")

	// The repair of the value makes the controller the recorded writer, and leaves the annotation.
	admin.as("olga", "oam:application-operator").kubectl(`patch serviceinstance db --type=merge --patch={"metadata":{"annotations":{"packages.oam.dev/rerun":"1"}},"spec":{"values":{"text":"c"}}}`)
	m.prints("get serviceinstance db --output=jsonpath={.spec.values.text}", "b")
	m.shows("db", "its annotation rerun or regenerate, is not the one that its configuration has given it")

	// The instance keeps its writers through that failure, although the configuration gets another.
	admin.kubectl(`patch appconfig shop --type=json --patch=[{"op":"add","path":"/spec/components/0/dataOutputs","value":[{"name":"a","fieldPath":"status.appliedVersion"}]}]`)
	m.prints("get appconfig shop --output=jsonpath={.status.observedGeneration}", "2")
	m.kubectl("annotate serviceinstance db packages.oam.dev/rerun-")
	m.becomesReady("db")
	expect.Equal(t, "the writers", m.field("serviceinstance/db", ".spec.writtenFor.users"), writers)
	expect.Equal(t, "the releases", m.field("serviceinstance/db", ".status.releases[*].number"), "1")

	m.applyManifest(embedding("metadata: {annotations: {packages.oam.dev/rerun: a}}, " + spec))
	m.prints("get serviceinstance db --output=jsonpath={.status.releases[*].phase}", "Ready Ready")
}

func TestAConfigurationStallsWithItsInstance(t *testing.T) {
	m := newTeam(t, "stalled")
	m.publishNeeding("part", `{{ if eq .Values.text "broken" }}{{ fail "the part is broken" }}{{ end }}`, "", "")
	m.publishNeeding("whole", configMap("whole", "", "a"), "part", "text: broken")
	m.applyManifest(embedding("spec: {package: whole, version: 1.0.0}") + shop)
	const stalled = `.status.conditions[?(@.type=="Stalled")]`
	m.prints("get appconfig shop --output=jsonpath={"+stalled+"}", `"status":"True"`, "InstanceStalled", "ServiceInstance db", "db-part")

	m.publishChart("whole", "2.0.0", configMap("whole", "", "a"))
	m.applyManifest(embedding("spec: {package: whole, version: 2.0.0}"))
	m.kubectl("wait appconfig/shop --for=condition=Ready --timeout=90s")
	expect.Equal(t, "Stalled afterwards", m.field("appconfig/shop", stalled), "")
}

func TestAnEmbeddedInstanceGetsTheWarningsOfAnInstance(t *testing.T) {
	m := newTeam(t, "warned")
	m.publishNotes("1.0.0")
	withValues := func(values string) string {
		return embedding("spec: {package: notes, version: 1.0.0, values: {" + values + "}}")
	}
	const hint = `did you mean "connections"?`
	for _, manifests := range []string{withValues("conections: 5"), withValues("conections: 5") + shop} {
		m.write("all.yaml", manifests)
		output, _ := controlplane.RunServerCommand(t.Context(), m.dir, m.arguments("validate $DIR/all.yaml")...)
		expect.NoError(t, expect.Lacking(output.Stdout, `"notes" is not checked`))
		output, _ = controlplane.RunServerCommand(t.Context(), m.dir, m.arguments("validate $DIR/all.yaml --definitions "+example(t, "package"))...)
		expect.NoError(t, expect.Lacking(output.Stdout, "spec.workload.spec.values.conections"))
		expect.Equal(t, "the hints", strings.Count(output.Stdout, hint), 1)
	}

	expect.NoError(t, expect.Lacking(m.applyManifest(withValues("connections: 0")), "Warning: spec.workload.spec.values.connections"))
	expect.NoError(t, expect.Lacking(m.applyManifest(withValues("conections: 5")), "Warning: spec.workload.spec.values.conections", hint))
	expect.NoError(t, expect.Lacking(m.applyManifest(shop), "Warning: spec.components[0]", hint))
	expect.NoError(t, expect.Lacking(m.applyManifest(withValues("conections: 6")), "this affects the ApplicationConfiguration warned/shop", hint))
	expect.NoError(t, expect.Lacking(m.applyManifest(withValues("connections: 0")), "this breaks the ApplicationConfiguration warned/shop: in the ServiceInstance db at spec.values.connections"))
}
