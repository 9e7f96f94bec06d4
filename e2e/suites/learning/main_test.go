// Package learning follows what a newcomer reads, on the cluster of `make cluster`.
package learning

import (
	"context"
	"fmt"
	"os"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/playground"
)

var cluster *playground.Playground

func TestMain(m *testing.M) {
	setUp := func(ctx context.Context, started *controlplane.Cluster) (err error) {
		cluster, err = playground.Start(ctx, started)
		return err
	}
	controlplane.RunSuite("learning", playground.Options, setUp, func() int {
		defer cluster.Controller.Kill()
		code := m.Run()
		if err := cluster.Controller.CheckNoPanic(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return code
	})
}
