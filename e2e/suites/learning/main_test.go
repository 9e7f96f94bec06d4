// Package learning follows what a newcomer reads, on the cluster of `make cluster`.
package learning

import (
	"context"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
)

var cluster *controlplane.Cluster

func TestMain(m *testing.M) {
	controlplane.RunSuite("learning", controlplane.ClusterOptions{KubernetesEtcd: controlplane.OldEtcd, RunsPods: true}, func(_ context.Context, started *controlplane.Cluster) error {
		cluster = started
		return nil
	}, m.Run)
}
