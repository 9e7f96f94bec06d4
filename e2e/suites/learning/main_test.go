// Package learning follows what a newcomer reads, on the cluster of `make cluster`.
package learning

import (
	"context"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/playground"
)

var cluster *playground.Playground

func TestMain(m *testing.M) {
	start := func(ctx context.Context, started *controlplane.Cluster) (_ *playground.Playground, err error) {
		cluster, err = playground.StartWithApplications(ctx, started)
		return cluster, err
	}
	playground.RunSuite("learning", start, m.Run)
}
