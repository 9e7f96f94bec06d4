package instances

import (
	"encoding/base64"
	"errors"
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

	expect.NoError(t, expect.Lacking(m.command("rollback serviceinstance/db"), "rolled back to release 1"))
	m.becomesReady("db")
	isSame("after a rollback")
	expect.NoError(t, expect.Lacking(m.command("history serviceinstance/db"),
		"release 1 (was Ready)", "release 2 (never Ready)", "upgrade of 1.1.0 by dana", "rollback of 1.0.0"))
	m.apply("db", "package: notes, version: 1.1.0")
	m.becomesReady("db")

	expect.NoError(t, expect.Lacking(m.deletes("serviceinstance db"), "and 1 more will be kept, with the label packages.oam.dev/instance=db"))
	m.waitUntilGone("deployment/db service/db")
	isSame("after the deletion")
	m.apply("db", "package: notes, version: 1.1.0")
	m.becomesReady("db")
	isSame("in a new instance of the same name")
}

func TestOnlyAnAppliedReleaseDecidesThePassword(t *testing.T) {
	m := newTeam(t, "passwords")
	const secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: db, annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '-1'}}\nstringData:\n  password: {{ .Values.password | default (randAlphaNum 12) }}\n"
	m.publishChart("db", "1.0.0", secret+job("migrate", "helm.sh/hook: pre-upgrade", "migrate:{{ .Values.text }}"))
	password := func(values string) string {
		t.Helper()
		m.apply("db", "package: db, version: 1.0.0, values: {"+values+"}")
		m.becomesReady("db")
		return m.field("secret/db", ".data.password")
	}
	first := password("")
	m.apply("db", "package: db, version: 1.0.0, values: {password: blocked, text: crash}")
	m.shows("db", "the pre-upgrade hook Job migrate: Failed")
	expect.Equal(t, "the password after a release that was never applied", password("text: b"), first)

	m.as("olga", "oam:application-operator").apply("db", "package: db, version: 1.0.0, values: {text: c}")
	m.shows("db", "olga may not get the Secret db")

	expect.Equal(t, "a password from the values", password("password: mistake"), base64.StdEncoding.EncodeToString([]byte("mistake")))
	expect.Equal(t, "the password after a return to an earlier spec", password("text: b"), first)

	m.kubectl("annotate serviceinstance db packages.oam.dev/regenerate=db/password")
	expect.Eventually(t, "a new password", func() error {
		if m.field("secret/db", ".data.password") == first {
			return errors.New("it is the same")
		}
		return nil
	})
	m.prints("get serviceinstance db --output=jsonpath={.status.releases[-1].phase}", "Ready")
	renewed := m.field("secret/db", ".data.password")
	expect.Equal(t, "the password in the release after that", password("text: d"), renewed)
	expect.Equal(t, "the password after a return to the first spec", password(""), renewed)

	m.deletes("serviceinstance db")
	_, err := m.try("---\n{apiVersion: packages.oam.dev/v1alpha1, kind: ServiceInstance, spec: {package: db, version: 1.0.0},"+
		" metadata: {name: db, annotations: {packages.oam.dev/regenerate: db/password}}}", "create --filename=-")
	expect.NoError(t, err)
	m.becomesReady("db")
	expect.Equal(t, "the password of an instance that is created again", m.field("secret/db", ".data.password"), renewed)
}

func TestARenamedWorkloadStopsBeforeAnotherMountsItsClaim(t *testing.T) {
	m := newTeam(t, "renamed")
	m.publishChart("db", "1.0.0", `---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Values.text }}}
spec:
  selector: {matchLabels: {app: {{ .Values.text }}}}
  template:
    metadata: {labels: {app: {{ .Values.text }}}}
    spec: {containers: [{name: main, image: "db:{{ .Values.text }}"}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}
`)
	m.apply("db", "package: db, version: 1.0.0")
	m.becomesReady("db")
	m.apply("db", "package: db, version: 1.0.0, values: {text: unready}")
	m.prints("get deployments", "unready")
	expect.Equal(t, "the old workload exists", m.exists("deployment/a"), false)
}

func TestAStatefulSetKeepsItsPasswordAndLeavesItsReplicasToAnAutoscaler(t *testing.T) {
	m := newTeam(t, "stateful")
	m.publishChart("db", "1.0.0", `---
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: "{{ randAlphaNum 12 }}"}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: db}, spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 1
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: "db:{{ .Values.text }}"}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
`)
	m.apply("db", "package: db, version: 1.0.0")
	m.becomesReady("db")
	m.kubectl("scale statefulset db --replicas=2")
	m.kubectl("annotate serviceinstance db oam.dev/retention=delete")
	m.apply("db", "package: db, version: 1.0.0, values: {text: b}")
	m.becomesReady("db")
	expect.Equal(t, "the replicas", m.field("statefulset/db", ".spec.replicas"), "2")
	m.deletes("serviceinstance db")
	m.waitUntilGone("statefulset/db")
	m.prints("get pvc,secret --selector=packages.oam.dev/instance=db --output=name", "data-db-0", "data-db-1", "secret/db")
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
	const from = "package: notes, version: 2.0.0, valuesFrom: [{secretKeyRef: {name: a, key: b}, path: "
	m.refuses("from", from+"connections}]", "spec.valuesFrom[0].path: the value must be an integer, but one from a Secret is a string")
	expect.NoError(t, expect.Lacking(m.apply("from", from+"pasword}]"), "spec.valuesFrom[0].path", `did you mean "password"?`))
	m.refuses("1db", "package: notes, version: 2.0.0", "must start with a letter")
	expect.NoError(t, expect.Lacking(m.apply("db", "package: notes, version: 2.0.0, values: {conections: 5}"), "spec.values.conections", `did you mean "connections"?`))
	m.becomesReady("db")
	m.refuses("db", "package: notes, version: 1.0.0", "spec.version: Forbidden", "cannot be downgraded")
	m.refuses("db", "package: other, version: 2.0.0", "spec.package: Forbidden: cannot be changed")
}

func TestAClaimsInvalidSizeIsAFault(t *testing.T) {
	m := newTeam(t, "sizes")
	m.publishNotes("1.0.0")
	m.apply("db", "package: notes, version: 1.0.0")
	m.becomesReady("db")
	m.apply("db", "package: notes, version: 1.0.0, values: {size: 2GB}")
	m.shows("db", "Not Synced: PersistentVolumeClaim db", "quantities must match", "Stalled")
	m.apply("db", "package: notes, version: 1.0.0, values: {size: 500Mi}")
	m.shows("db", "Synced Ready", "it keeps its size of 1Gi")
}

func TestAnInstanceOutlivesItsPackageAndStaysWithItsArchive(t *testing.T) {
	m := newTeam(t, "pinned")
	m.publishChart("page", "1.0.0", configMap("page", "", "first"))
	m.apply("web", "package: page, version: 1.0.0")
	m.becomesReady("web")
	expect.NoError(t, expect.Lacking(m.deletes("servicepackage page-1.0.0"), "this version is in use by 1 instance"))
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
	m.shows("web", "Not Synced: Helm cannot render the chart", "this version is broken", "Stalled")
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
	expect.Equal(t, "Stalled while the Secret may still come", m.stalled("db"), "")
	m.kubectl("create secret generic source --from-literal=word=open-sesame")
	m.becomesReady("db")
	expect.Equal(t, "the password", m.field("secret/db", ".data.password"), base64.StdEncoding.EncodeToString([]byte("open-sesame")))
}

func TestAStatusShowsNoFormOfAValueFromASecret(t *testing.T) {
	m := newTeam(t, "loud")
	m.kubectl("create secret generic source --from-literal=word=sesame")
	const loud = "{{ upper .Values.password }}"
	for name, each := range map[string]struct{ template, message string }{
		"helm":      {`{{ fail (upper .Values.password) }}`, "the reason is withheld"},
		"refused":   {"{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {a: '" + loud + " !'}}}", "its words are withheld"},
		"elsewhere": {"{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: '" + loud + "'}}", "is for another namespace"},
		// The Deployment's condition quotes the name of the missing class.
		"health": {`{apiVersion: apps/v1, kind: Deployment, metadata: {name: c}, spec: {selector: {matchLabels: {app: c}}, template: {metadata: {labels: {app: c}},
  spec: {priorityClassName: '{{ trunc 5 .Values.password }}', containers: [{name: main, image: a}]}}}}`, "see its status"},
	} {
		m.publishChart(name, "1.0.0", each.template)
		m.apply(name, "package: "+name+", version: 1.0.0, valuesFrom: [{path: password, secretKeyRef: {name: source, key: word}}]")
		m.shows(name, each.message)
	}
	m.prints("get deployment c --output=jsonpath={.status.conditions}", "sesam")
	shown := m.kubectl("get serviceinstances --output=yaml") + m.kubectl("get events --field-selector=involvedObject.kind=ServiceInstance --output=yaml")
	expect.Equal(t, "the value is in "+shown, strings.Contains(strings.ToLower(shown), "sesam"), false)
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
