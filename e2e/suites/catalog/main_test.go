// Package catalog tests catalog.oam.dev through a real control plane.
//
// Capabilities are cluster-wide, so the package has a control plane of its own
// and its tests run one at a time.
package catalog

import (
	"context"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
)

var cluster *controlplane.Cluster

func TestMain(m *testing.M) {
	controlplane.RunSuite("catalog", controlplane.ClusterOptions{
		KubernetesEtcd:   controlplane.CurrentEtcd,
		ExtraControllers: []string{"validatingadmissionpolicy-status-controller"},
	}, setUp, m.Run)
}

func setUp(ctx context.Context, started *controlplane.Cluster) error {
	cluster = started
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
	return controlplane.WaitFor(ctx, "the platform's capabilities", func(ctx context.Context) error {
		_, err := cluster.Kubectl.Run(ctx, "", "get", "trait-throttle,scope-budget,workload-cache,workload-deployments-apps")
		return err
	})
}
