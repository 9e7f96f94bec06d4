package applications

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func restartController(t *testing.T) {
	t.Helper()
	cluster.Controller.Kill()
	expect.NoError(t, cluster.Controller.Start(t.Context()))
}

// versions returns the resource version of everything that the controller writes in the namespace.
func (m team) versions() string {
	m.t.Helper()
	return m.field("applications,applicationrevisions,configmaps,services", ".items[*].metadata.resourceVersion") +
		m.field("resourcetrackers --selector=app.oam.dev/namespace="+m.namespace, ".items[*].metadata.resourceVersion") +
		m.field("deployments", ".items[*].metadata.generation")
}

func TestTheControllerIsKilledAtEachStep(t *testing.T) {
	m := newTeamAlone(t, "killed")
	m.apply("shop", "components: ["+server("web:1", "{type: port, properties: {number: 80}}")+"], workflow: {steps: ["+
		await("read", "outputs: [{name: word, valueFrom: found.value.data.word}]")+`,
  {name: web, type: apply-component, properties: {component: web}},
  {name: approval, type: suspend},
  {name: result, type: note, inputs: [{from: word, parameterKey: text}]}]}`)
	restartController(t)
	m.steps("shop", "read=running")
	restartController(t)
	m.kubectl("create configmap go --from-literal=word=sesame")
	m.prints("get deployments", "web")
	restartController(t)
	m.reaches("shop", "workflowSuspending")
	// The first step would wait for ever if it ran again.
	m.kubectl("delete configmap go")
	m.approve("shop", 2)
	restartController(t)
	m.reaches("shop", "running")
	expect.Equal(t, "the text", m.field("configmap/result", ".data.text"), "sesame")
	m.becomes("applicationrevisions", ".items[*].status.succeeded", "true")

	before := m.versions()
	restartController(t)
	m.kubectl("create namespace killed-later")
	later := m.in("killed-later")
	later.apply("shop", "components: ["+server("web:1", "")+"]")
	later.reaches("shop", "running")
	expect.Equal(t, "the versions after a restart", m.versions(), before)
}

func TestNothingRunsWhileKubeVelaHoldsItsLease(t *testing.T) {
	m := newTeamAlone(t, "lease")
	platform := m.in("vela-system")
	platform.put("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: kubevela}, spec: {holderIdentity: theirs, leaseDurationSeconds: 600}}")
	expect.Eventually(t, "the reason in the log", func() error {
		log, err := os.ReadFile(cluster.Controller.LogPath())
		if err == nil && !strings.Contains(string(log), "holds the Lease vela-system/kubevela") {
			return fmt.Errorf("the log gives none")
		}
		return err
	})
	m.apply("shop", "components: ["+settings("part", "a")+"]")
	restartController(t)
	expect.Equal(t, "the status", m.field("application/shop", ".status.status"), "")
	platform.kubectl("delete lease kubevela")
	m.reaches("shop", "running")
}
