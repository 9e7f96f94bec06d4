// Package catalog tests catalog.oam.dev through a real control plane.
//
// Capabilities are cluster-wide, so the package has a control plane of its own
// and its tests run one at a time.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"oam-apiserver/e2e/controlplane"
)

var cluster *controlplane.Cluster

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "oam-catalog-")
	if err == nil {
		err = run(m, dir)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%v\nThe cluster's logs are kept under %s\n", err, dir)
		os.Exit(1)
	}
	os.RemoveAll(dir)
}

func run(m *testing.M, dir string) (err error) {
	ctx := context.Background()
	cluster, err = controlplane.StartCluster(ctx, dir, controlplane.ClusterOptions{
		KubernetesEtcd:   controlplane.CurrentEtcd,
		ExtraControllers: []string{"validatingadmissionpolicy-status-controller"},
	})
	if err != nil {
		return err
	}
	defer cluster.Kill()
	for _, namespace := range []string{"vela-system", "team-a", "team-b"} {
		if _, err := cluster.Kubectl.Run(ctx, "", "create", "namespace", namespace); err != nil {
			return err
		}
	}
	for _, args := range [][]string{
		{"--namespace=oam-system", "--filename=testdata/platform.yaml"},
		{"--namespace=team-a", "--filename=testdata/application.yaml"},
		{"--namespace=team-b", "--filename=testdata/application.yaml"},
	} {
		if _, err := cluster.Kubectl.Run(ctx, "", append([]string{"create"}, args...)...); err != nil {
			return err
		}
	}
	err = controlplane.WaitFor(ctx, "the platform's capabilities", func(ctx context.Context) error {
		_, err := cluster.Kubectl.Run(ctx, "", "get", "trait-throttle,scope-budget,workload-cache,workload-deployments-apps")
		return err
	})
	if err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("tests failed")
	}
	return nil
}
