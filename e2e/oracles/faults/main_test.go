package faults

import (
	"context"
	"testing"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

// compactionInterval is that of kube-apiserver, and of the servers that compact.
const compactionInterval = 2 * time.Second

// cluster is there to be delegated to. The tests call servers of their own.
var cluster *controlplane.Cluster

func TestMain(m *testing.M) {
	options := controlplane.ClusterOptions{
		KubernetesEtcd:      controlplane.CurrentEtcd,
		ExtraAPIServerFlags: []string{"--etcd-compaction-interval=" + compactionInterval.String()},
	}
	controlplane.RunSuite("faults", options, func(_ context.Context, started *controlplane.Cluster) error {
		cluster = started
		return nil
	}, m.Run)
}

func startServer(t *testing.T, flags ...string) (*controlplane.Process, componentClient) {
	t.Helper()
	server, err := cluster.StartServer(t.Context(), flags...)
	expect.NoError(t, err)
	fixture.KillAfterTest(t, server.Process)
	direct, err := newClient(cluster.DirectAdmin(server))
	expect.NoError(t, err)
	return server.Process, direct
}
