// Package operating tests rollouts, diagnosis and the operator's commands, with Kubernetes' own workload controllers.
package operating

import (
	"context"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/playground"
)

var cluster *playground.Playground

const grants = `
{apiVersion: core.oam.dev/v1alpha2, kind: WorkloadDefinition, metadata: {name: deployments.apps}, spec: {definitionRef: {name: deployments.apps}}}
---
{apiVersion: core.oam.dev/v1alpha2, kind: WorkloadDefinition, metadata: {name: statefulsets.apps}, spec: {definitionRef: {name: statefulsets.apps}}}
---
{apiVersion: core.oam.dev/v1alpha2, kind: WorkloadDefinition, metadata: {name: persistentvolumeclaims}, spec: {definitionRef: {name: persistentvolumeclaims}}}`

func TestMain(m *testing.M) {
	start := func(ctx context.Context, started *controlplane.Cluster) (_ *playground.Playground, err error) {
		if _, err := started.Kubectl.Run(ctx, "---"+grants, "apply", "--namespace=oam-system", "--filename=-"); err != nil {
			return nil, err
		}
		cluster, err = playground.Start(ctx, started)
		return cluster, err
	}
	playground.RunSuite("operating", start, m.Run)
}
