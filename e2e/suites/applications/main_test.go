// Package applications tests how the controller runs KubeVela's Applications, with the definitions in testdata.
package applications

import (
	"context"
	"path/filepath"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/playground"
)

var cluster *playground.Playground

func TestMain(m *testing.M) {
	playground.RunSuite("applications", start, m.Run)
}

func start(ctx context.Context, started *controlplane.Cluster) (_ *playground.Playground, err error) {
	if hosts, err = startOutsideHosts(filepath.Dir(started.Kubectl.Kubeconfig)); err != nil {
		return nil, err
	}
	cluster, err = playground.StartWithApplications(ctx, started, hosts.flag())
	if err != nil {
		return nil, err
	}
	if _, err := cluster.Kubectl.Run(ctx, "", "apply", "--namespace=vela-system", "--filename=testdata"); err != nil {
		cluster.Controller.Kill()
		return nil, err
	}
	return cluster, nil
}
