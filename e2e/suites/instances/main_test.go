// Package instances tests ServiceInstances, with the shipped controller, the real Helm, and Kubernetes' own workload controllers.
package instances

import (
	"context"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/playground"
)

var cluster *playground.Playground

func TestMain(m *testing.M) {
	start := func(ctx context.Context, started *controlplane.Cluster) (_ *playground.Playground, err error) {
		cluster, err = playground.Start(ctx, started, "--helm-timeout=10s")
		return cluster, err
	}
	playground.RunSuite("instances", start, m.Run)
}
