package instances

import (
	"encoding/base64"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func TestADatabaseKeepsItsPasswordAndItsClaim(t *testing.T) {
	admin := newTeam(t, "life")
	admin.publishNotes("1.0.0")
	admin.publishNotes("1.1.0")
	m := admin.as("dana", "edit")
	m.apply("db", "package: notes, version: 1.0.0")
	m.becomesReady("db")
	m.prints("get serviceinstances", "NAME PACKAGE VERSION SYNCED READY", "db notes 1.0.0 True True")
	password, claim := m.field("secret/db", ".data.password"), m.field("pvc/db", ".metadata.uid")
	isSame := func(when string) {
		t.Helper()
		expect.Equal(t, "the password "+when, m.field("secret/db", ".data.password"), password)
		expect.Equal(t, "the claim "+when, m.field("pvc/db", ".metadata.uid"), claim)
	}

	m.kubectl("delete service db")
	m.kubectl("set image deployment/db database=other:1")
	m.prints("get service/db deployment/db --output=wide", "service/db", "postgres:17")

	const upgrade = "package: notes, version: 1.1.0, values: {image: 'postgres:missing'}"
	m.apply("db", upgrade)
	m.shows("db", "Synced Not Ready: Deployment db")
	m.prints("get deployment/db --output=wide", "postgres:missing")
	isSame("after an upgrade")

	expect.NoError(t, lacking(m.command("rollback serviceinstance/db"), "rolled back to release 1"))
	m.becomesReady("db")
	isSame("after a rollback")
	expect.NoError(t, lacking(m.command("history serviceinstance/db"),
		"release 1 (was Ready)", "release 2 (never Ready)", "upgrade of 1.1.0 by dana", "rollback of 1.0.0"))
	m.apply("db", "package: notes, version: 1.1.0")
	m.becomesReady("db")

	expect.NoError(t, lacking(m.deletes("serviceinstance db"), "and 1 more will be kept, with the label packages.oam.dev/instance=db"))
	m.waitUntilGone("deployment/db service/db")
	isSame("after the deletion")
	m.apply("db", "package: notes, version: 1.1.0")
	m.becomesReady("db")
	isSame("in a new instance of the same name")
}

func TestAWriteIsCheckedAgainstThePackage(t *testing.T) {
	m := newTeam(t, "checks")
	m.publishNotes("1.0.0")
	m.publishNotes("2.0.0")
	m.refuses("db", "package: ntoes, version: 1.0.0", `spec.package: no package "ntoes" is published; did you mean "notes"?`)
	m.refuses("db", "package: notes, version: 3.0.0", "spec.version: notes has no version 3.0.0; its latest are 2.0.0, 1.0.0")
	m.refuses("db", "package: notes, version: latest", "must be a version such as 1.2.3")
	m.refuses("db", "package: notes, version: 2.0.0, values: {connections: lots}", `spec.values.connections: must be an integer, not the string "lots"`)
	m.refuses("db", "package: notes, version: 2.0.0, valuesFrom: [{path: image.tag.x, secretKeyRef: {name: a, key: b}}], values: {image: a}", "spec.valuesFrom[0].path")
	m.refuses("1db", "package: notes, version: 2.0.0", "must start with a letter")
	expect.NoError(t, lacking(m.apply("db", "package: notes, version: 2.0.0, values: {conections: 5}"), "spec.values.conections", `did you mean "connections"?`))
	m.becomesReady("db")
	m.refuses("db", "package: notes, version: 1.0.0", "spec.version: Forbidden", "cannot be downgraded")
	m.refuses("db", "package: other, version: 2.0.0", "spec.package: Forbidden: cannot be changed")
}

func TestAnInstanceOutlivesItsPackageAndStaysWithItsArchive(t *testing.T) {
	m := newTeam(t, "pinned")
	m.publishChart("page", "1.0.0", configMap("page", "", "first"))
	m.apply("web", "package: page, version: 1.0.0")
	m.becomesReady("web")
	expect.NoError(t, lacking(m.deletes("servicepackage page-1.0.0"), "this version is in use by 1 instance"))
	m.publishChart("page", "1.0.0", configMap("page", "", "second"))
	m.kubectl("delete configmap page")
	m.prints("get configmap page --output=yaml", "text: first")
	m.refuses("web", "package: page, version: 1.0.0, values: {text: b}", "is no longer published")
}

func TestAnUpgradePrunesUnlessItFailsOrTheChartSaysKeep(t *testing.T) {
	m := newTeam(t, "prune")
	m.publishChart("page", "1.0.0", configMap("old", "", "a")+configMap("kept", "helm.sh/resource-policy: keep", "a"))
	m.publishChart("page", "1.1.0", `{{ fail "this version is broken" }}`)
	m.publishChart("page", "1.2.0", configMap("new", "", `{{ .Capabilities.APIVersions.Has "packages.oam.dev/v1alpha1/ServiceInstance" }}-{{ .Release.Namespace }}`))
	m.apply("web", "package: page, version: 1.0.0")
	m.becomesReady("web")
	m.apply("web", "package: page, version: 1.1.0")
	m.shows("web", "Not Synced: Helm cannot render the chart", "this version is broken")
	m.kubectl("delete configmap old")
	m.prints("get configmap old", "old")
	m.apply("web", "package: page, version: 1.2.0")
	m.shows("web", "Synced Ready", "ConfigMap kept Retained")
	m.waitUntilGone("configmap/old")
	expect.Equal(t, "what the chart knows of the cluster", m.field("configmap/new", ".data.text"), "true-prune")
	m.deletes("serviceinstance web")
	m.waitUntilGone("configmap/new")
	expect.Equal(t, "the kept object exists", m.exists("configmap/kept"), true)
}

func TestAValueFromASecretStaysOutOfTheInstance(t *testing.T) {
	m := newTeam(t, "secrets")
	m.publishNotes("1.0.0")
	const fromSecret = "valuesFrom: [{path: password, secretKeyRef: {name: source, key: word}}]"
	m.as("olga", "oam:application-operator").refuses("db", "package: notes, version: 1.0.0, "+fromSecret, `cannot get resource "secrets"`)
	m.apply("db", "package: notes, version: 1.0.0, "+fromSecret)
	m.shows("db", `there is no Secret source with text under the key "word"`)
	m.kubectl("create secret generic source --from-literal=word=open-sesame")
	m.becomesReady("db")
	expect.Equal(t, "the password", m.field("secret/db", ".data.password"), base64.StdEncoding.EncodeToString([]byte("open-sesame")))

	m.publishChart("loud", "1.0.0", `{{ fail (print "bad password " .Values.password) }}`)
	m.apply("loud", "package: loud, version: 1.0.0, "+fromSecret)
	m.shows("loud", "bad password [from a Secret]")
	expect.Equal(t, "the password is shown", strings.Contains(m.kubectl("get serviceinstances,events --output=yaml"), "open-sesame"), false)
}

func TestNothingIsWrittenAtRest(t *testing.T) {
	m := newTeam(t, "rest")
	m.publishNotes("1.0.0")
	m.apply("db", "package: notes, version: 1.0.0")
	m.becomesReady("db")
	versions := func() string { return m.field("secret/db pvc/db deployment/db", ".items[*].metadata.resourceVersion") }
	before := versions()
	m.kubectl("annotate serviceinstance db packages.oam.dev/rerun=1")
	m.prints("get serviceinstance db --output=jsonpath={.status.releases[*].phase}", "Ready Ready")
	expect.Equal(t, "the versions after another rendering", versions(), before)
}
