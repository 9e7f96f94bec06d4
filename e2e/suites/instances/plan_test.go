package instances

import (
	"encoding/base64"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func instance(spec string) string {
	return "---\n{apiVersion: packages.oam.dev/v1alpha1, kind: ServiceInstance, metadata: {name: db}, spec: {" + spec + "}}\n"
}

// plan returns the plan for the instance "db", whether or not that is valid.
func (m team) plan(spec string) string {
	m.write("db.yaml", instance(spec))
	output, _ := m.run("plan $DIR/db.yaml")
	return output.Stdout + output.Stderr
}

func TestAPlanShowsNoFormOfAValueFromASecret(t *testing.T) {
	m := newTeam(t, "plan-secrets")
	m.kubectl("create secret generic source --from-literal=word=sesame")
	m.publishChart("loud", "1.0.0", `{{ $loud := .Values.password | default "" | upper }}{{ if eq .Values.text "fail" }}{{ fail $loud }}{{ end }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: loud, labels: {text: "{{ $loud }}{{ .Values.text }}"}}}`)
	const plain = "package: loud, version: 1.0.0"
	const spec = plain + ", valuesFrom: [{path: password, secretKeyRef: {name: source, key: word}}]"
	m.applyManifest(instance(spec))
	m.becomesReady("db")
	for changed, expected := range map[string]string{
		spec + ", values: {text: b}":     "the difference is not shown",
		spec + ", values: {text: 'a b'}": "refused: the cluster's words are withheld",
		spec + ", values: {text: fail}":  "the reason is withheld",
		plain:                            "the difference is not shown",
	} {
		plan := m.plan(changed)
		expect.NoError(t, expect.Lacking(plan, expected))
		expect.Equal(t, "the value is in "+plan, strings.Contains(plan, "SESAME"), false)
	}
}

func TestAPlanShowsNoSecretThatAnOlderReleaseHasLeft(t *testing.T) {
	m := newTeam(t, "plan-left")
	m.kubectl("create secret generic source --from-literal=word=sesame")
	m.publishChart("left", "1.0.0", "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {text: '{{ .Values.text }}'}}}\n"+
		configMap("b", "helm.sh/resource-policy: keep", "{{ .Values.password | default .Values.text | upper }}"))
	const plain = "package: left, version: 1.0.0"
	m.applyManifest(instance(plain + ", valuesFrom: [{path: password, secretKeyRef: {name: source, key: word}}]"))
	m.becomesReady("db")
	hidesIt := func() {
		t.Helper()
		expect.Equal(t, "the live value", m.field("configmap/b", ".data.text"), "SESAME")
		plan := m.plan(plain)
		expect.NoError(t, expect.Lacking(plan, "change ConfigMap plan-left/b", "the difference is not shown"))
		expect.Equal(t, "the value is in "+plan, strings.Contains(plan, "SESAME"), false)
	}

	// This release has no secret, and stops at its first object.
	m.applyManifest(instance(plain + ", values: {text: 'a b'}"))
	m.shows("db", "Not Synced: ConfigMap a")
	hidesIt()
	m.deletes("serviceinstance db")
	hidesIt()

	m.waitUntilGone("configmap/a")
	m.applyManifest(instance(plain))
	m.becomesReady("db")
	expect.NoError(t, expect.Lacking(m.plan(plain+", values: {text: b}"), "- text: A + text: B"))
}

func TestAPlanShowsNoGeneratedPassword(t *testing.T) {
	m := newTeam(t, "plan-passwords")
	m.publishChart("db", "1.0.0", "{{ $password := randAlphaNum 12 }}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: '{{ $password }}'}}\n"+
		configMap("url", "", "db://{{ $password }}@{{ .Values.text }}")+configMap("open", "", "{{ .Values.text }}"))
	m.applyManifest(instance("package: db, version: 1.0.0"))
	m.becomesReady("db")
	password, err := base64.StdEncoding.DecodeString(m.field("secret/db", ".data.password"))
	expect.NoError(t, err)
	plan := m.plan("package: db, version: 1.0.0, values: {text: b}")
	expect.NoError(t, expect.Lacking(plan, "the difference is not shown", "- text: a + text: b"))
	expect.Equal(t, "the password is in "+plan, strings.Contains(plan, string(password)), false)
}

func TestAPlanTakesAnInstanceAsItWouldBeStored(t *testing.T) {
	m := newTeam(t, "plan-stored")
	m.publishNotes("1.0.0")
	const spec = "package: notes, version: 1.0.0, values: {image: null, size: 1Gi}"
	m.applyManifest(instance(spec))
	m.kubectl(`patch serviceinstance db --type=merge --patch={"spec":{"values":{"connections":7}}}`)
	m.becomesReady("db")
	expect.NoError(t, expect.Lacking(m.plan(spec), "0 to change", "0 restarts"))
	expect.NoError(t, expect.Lacking(m.plan(strings.Replace(spec, "size", "password: a, size", 1)), "change Secret", "0 restarts"))
}

func TestAPlanShowsThatADependencyIsDropped(t *testing.T) {
	m := newTeam(t, "plan-needs")
	m.publishNeeding("index", configMap("index", "", "a"), "", "")
	m.publishNeeding("wiki", configMap("wiki", "", "{{ .Values.text | default 1 | quote }}"), "index", "")
	m.applyManifest(instance("package: wiki, version: 1.0.0"))
	m.becomesReady("db")
	expect.NoError(t, expect.Lacking(m.plan("package: wiki, version: 1.0.0, values: {text: b}"), "2 to change, 0 to delete"))
	m.publishChart("wiki", "2.0.0", configMap("wiki", "", "a"))
	expect.NoError(t, expect.Lacking(m.plan("package: wiki, version: 2.0.0"), "delete ServiceInstance plan-needs/db-index"))
}
