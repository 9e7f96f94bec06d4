package instances

import (
	"fmt"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func job(name, annotations, image string) string {
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata:
  name: %s
  annotations: {%s}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: %q}
`, name, annotations, image)
}

func TestHooksRunInOrderAndAFailedOneStopsTheRelease(t *testing.T) {
	m := newTeam(t, "hooks")
	m.publishChart("app", "1.0.0", configMap("app", "", "{{ .Values.text }}")+
		job("a-second", `helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "5"`, "migrate:{{ .Values.text }}")+
		job("b-first", `helm.sh/hook: pre-install, helm.sh/hook-weight: "-5", helm.sh/hook-delete-policy: hook-succeeded`, "prepare:1")+
		job("last", `helm.sh/hook: post-install`, "seed:1")+
		job("test", `helm.sh/hook: test`, "test:1"))
	m.apply("web", "package: app, version: 1.0.0")
	m.becomesReady("web")
	expect.Equal(t, "the hooks", m.field("serviceinstance/web", ".status.completedHooks[*]"),
		"pre-install Job/b-first pre-install Job/a-second post-install Job/last")
	m.waitUntilGone("job/b-first job/test")
	seeded := m.field("job/last", ".metadata.uid")

	m.apply("web", "package: app, version: 1.0.0, values: {text: crash}")
	m.shows("web", "Not Synced: the pre-upgrade hook Job a-second: Failed is True")
	expect.Equal(t, "Stalled after a failed hook", m.stalled("web"), "True")
	expect.Equal(t, "the object behind a failed hook", m.field("configmap/app", ".data.text"), "a")

	m.apply("web", "package: app, version: 1.0.0, values: {text: b}")
	m.becomesReady("web")
	expect.Equal(t, "Stalled afterwards", m.stalled("web"), "")
	expect.Equal(t, "the object", m.field("configmap/app", ".data.text"), "b")
	expect.Equal(t, "the Job of the installation", m.field("job/last", ".metadata.uid"), seeded)
}

func TestAChangeWaitsForARunningHook(t *testing.T) {
	m := newTeam(t, "running")
	m.publishChart("app", "1.0.0", configMap("app", "", "a")+job("migrate", "helm.sh/hook: pre-install", "migrate:{{ .Values.text }}"))
	m.apply("web", "package: app, version: 1.0.0, values: {text: unready}")
	m.shows("web", "the pre-install hook Job migrate: it has not finished")
	m.kubectl("annotate serviceinstance web oam.dev/retention=keep")
	m.apply("web", "package: app, version: 1.0.0")
	m.shows("web", "the change waits for the hook Job migrate")
	expect.Equal(t, "the object exists", m.exists("configmap/app"), false)
	expect.Equal(t, "the hook's owner", m.field("job/migrate", ".metadata.ownerReferences[0].name"), "web")
	m.kubectl("delete job migrate")
	m.becomesReady("web")
}

func TestDeleteHooksRunBeforeAndAfterTheObjectsGo(t *testing.T) {
	m := newTeam(t, "deletion")
	m.publishChart("app", "1.0.0", configMap("{{ .Release.Name }}", "", "a")+
		job("{{ .Release.Name }}-backup", "helm.sh/hook: pre-delete", "backup:{{ .Values.text }}")+
		configMap("{{ .Release.Name }}-farewell", "helm.sh/hook: post-delete, helm.sh/resource-policy: keep", "a"))
	for name, text := range map[string]string{"good": "a", "bad": "crash", "orphaned": "a"} {
		m.apply(name, "package: app, version: 1.0.0, values: {text: "+text+"}")
		m.becomesReady(name)
	}
	// A release that is stuck before its objects does not cancel the hooks of the one that runs.
	m.publishChart("app", "2.0.0", job("stuck", "helm.sh/hook: pre-upgrade", "migrate:crash"))
	m.apply("good", "package: app, version: 2.0.0")
	m.shows("good", "the pre-upgrade hook Job stuck: Failed")
	m.deletes("serviceinstance good")
	m.deletes("serviceinstance orphaned --cascade=orphan")
	m.deletes("serviceinstance bad --wait=false")
	m.shows("bad", "the pre-delete hook Job bad-backup: Failed is True")
	names := strings.Fields(m.kubectl("get configmaps --output=name --selector=packages.oam.dev/instance"))
	expect.Equal(t, "what is left", names, []string{"configmap/bad", "configmap/good-farewell", "configmap/orphaned"})
	// A hook that has failed must not keep a namespace from being deleted.
	m.deletes("namespace deletion")
}
