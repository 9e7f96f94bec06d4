// Package references tests the checks between objects, and the built-in
// capabilities, through the aggregator of one control plane.
package references

import (
	"context"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
)

var cluster *controlplane.Cluster

func TestMain(m *testing.M) {
	options := controlplane.ClusterOptions{KubernetesEtcd: controlplane.CurrentEtcd}
	controlplane.RunSuite("references", options, func(_ context.Context, started *controlplane.Cluster) error {
		cluster = started
		return nil
	}, m.Run)
}
