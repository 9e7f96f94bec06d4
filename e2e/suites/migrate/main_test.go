// Package migrate moves one cluster between CRDs and the server, with two kube-apiservers and
// the garbage collector running.
package migrate

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

var cluster *controlplane.Cluster

func TestMain(m *testing.M) {
	controlplane.UseSparePorts()
	options := controlplane.ClusterOptions{KubernetesEtcd: controlplane.CurrentEtcd, Bare: true}
	controlplane.RunSuite("migrate", options, func(_ context.Context, started *controlplane.Cluster) error {
		cluster = started
		return nil
	}, m.Run)
}

// scene is what the steps share.
type scene struct {
	apiServers [2]*rest.Config
	client     dynamic.Interface
	node       *node
	front      *front
}

// Each step starts from where the last one left the cluster.
func TestAClusterMovesInAndOut(t *testing.T) {
	second, admin, err := cluster.StartAPIServer(t.Context())
	expect.NoError(t, err)
	t.Cleanup(second.Kill)
	addLease(t, "second")
	s := &scene{apiServers: [2]*rest.Config{cluster.Admin, admin}, client: dynamic.NewForConfigOrDie(cluster.Admin)}
	s.front, s.node = newFront(t, s.apiServers), newNode(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"the naive order deletes a workload", s.checkNaiveOrder},
		{"what would be hidden, lost or collected is refused", s.checkRefusals},
		{"a copy into the wrong store is never switched to", s.checkWrongStore},
		{"a takeover that is killed after every write keeps everything", s.checkTakeover},
		{"a way back that would lose a field can be undone", s.checkAbortedWayBack},
		{"a way back that is killed in every step keeps everything", s.checkWayBack},
		{"the embedded store takes over, and gives back to its own CRDs, without v1beta1", s.checkEmbedded},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func kubectl(t *testing.T, command string, last ...string) string {
	t.Helper()
	output, err := cluster.Kubectl.Run(t.Context(), "", append(strings.Fields(command), last...)...)
	expect.NoError(t, err)
	return strings.TrimSpace(output.Stdout)
}

type object = map[string]any

func encode(t *testing.T, value any) string {
	encoded, err := json.Marshal(value)
	expect.NoError(t, err)
	return string(encoded)
}

func listOf(t *testing.T, items ...object) string {
	return encode(t, object{"apiVersion": "v1", "kind": "List", "items": items})
}

func apply(t *testing.T, items ...object) {
	t.Helper()
	_, err := cluster.Kubectl.Run(t.Context(), listOf(t, items...), "apply", "--validate=false", "--filename=-")
	expect.NoError(t, err)
}

// addLease does for a kube-apiserver what it would do itself on a host of its own.
func addLease(t *testing.T, name string) {
	labels := object{"apiserver.kubernetes.io/identity": "kube-apiserver"}
	apply(t, object{
		"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
		"metadata": object{"name": "apiserver-" + name, "namespace": "kube-system", "labels": labels},
		"spec":     object{"leaseDurationSeconds": 3600, "renewTime": "2200-01-01T00:00:00.000000Z"},
	})
}

func contains(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("%q is not in:\n%s", part, output)
		}
	}
}
