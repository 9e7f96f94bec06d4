package applications

import (
	"encoding/json"
	"fmt"
	"syscall"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// joinCluster starts another Kubernetes, and registers it as `vela cluster join` does.
func (m team) joinCluster(name string) (*controlplane.Cluster, team) {
	other, err := controlplane.StartCluster(m.t.Context(), m.t.TempDir(), controlplane.ClusterOptions{KubernetesEtcd: controlplane.OldEtcd, Bare: true})
	expect.NoError(m.t, err)
	m.t.Cleanup(other.Kill)
	admin := other.Admin
	data, err := json.Marshal(map[string][]byte{"endpoint": []byte(admin.Host), "ca.crt": admin.CAData, "tls.crt": admin.CertData, "tls.key": admin.KeyData})
	expect.NoError(m.t, err)
	m.in("vela-system").put(fmt.Sprintf(`{apiVersion: v1, kind: Secret, data: %s,
  metadata: {name: %s, labels: {cluster.core.oam.dev/cluster-credential-type: X509Certificate, stage: production}}}`, data, name))
	there := team{m.t, m.namespace, other.Kubectl}
	there.kubectl("create namespace " + m.namespace)
	return other, there
}

func TestDeliveryToTwoClusters(t *testing.T) {
	m := newTeam(t, "two-clusters")
	other, there := m.joinCluster("second")
	m.apply("shop", "components: ["+settings("part", "test")+`], policies: [
  {name: test, type: topology, properties: {clusters: [local]}},
  {name: production, type: topology, properties: {clusterLabelSelector: {stage: production, cluster.core.oam.dev/control-plane: "false"}}},
  {name: serious, type: override, properties: {components: [{type: settings, properties: {text: production}}]}}],
  workflow: {steps: [
    {name: test, type: deploy, properties: {policies: [test]}},
    {name: approval, type: suspend},
    {name: production, type: deploy, properties: {policies: [production, serious]}}]}`)
	m.reaches("shop", "workflowSuspending")
	expect.Equal(t, "the objects before the approval", there.configMaps(), "")
	m.approve("shop", 1)
	m.reaches("shop", "running", `"cluster":"second"`)
	expect.Equal(t, "the text here", m.field("configmap/part", ".data.text"), "test")
	there.kubectl("delete configmap part")
	there.becomes("configmap/part", ".data.text", "production")

	// A stopped process answers nothing, as with a broken network.
	expect.NoError(t, other.APIServer.Signal(syscall.SIGSTOP))
	m.kubectl("delete application shop --wait=false")
	m.apply("both", "components: ["+settings("everywhere", "a")+"], "+policy("topology", "clusters: [second, local]"))
	m.becomes("configmap/everywhere", ".data.text", "a")
	m.waitUntilGone("configmap/part")
	m.reaches("shop", "deleting", "second")
	m.reaches("both", "runningWorkflow", "the cluster second cannot be reached")

	expect.NoError(t, other.APIServer.Signal(syscall.SIGCONT))
	m.reaches("both", "running")
	m.waitUntilGone("application/shop")
	expect.Equal(t, "the objects there", there.configMaps(), "everywhere")
	m.remove("both")
}
