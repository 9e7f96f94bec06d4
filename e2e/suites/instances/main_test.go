// Package instances tests ServiceInstances, with the shipped controller, the real Helm, and Kubernetes' own workload controllers.
package instances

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
		cluster, err = playground.Start(ctx, started, "--helm-timeout=10s")
		return err
	}
	controlplane.RunSuite("instances", playground.Options, setUp, func() int {
		defer cluster.Controller.Kill()
		code := m.Run()
		if err := cluster.Controller.CheckNoPanic(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return code
	})
}
