// Package admission tests that the cluster's webhooks, policies and quotas apply
// to the OAM kinds. Most tests send each request to a CRD of the same shape too,
// and require the answer that kube-apiserver gives there.
//
// Admission is cluster-wide, so the package has a control plane of its own.
package admission

import (
	"context"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
)

// sampleType defines the workload of the tests' Components, so that every warning is admission's.
const sampleType = `
apiVersion: core.oam.dev/v1alpha1
kind: WorkloadType
metadata: {name: sample, namespace: oam-system}
spec: {group: example.com, version: v1, names: {kind: Sample}}
`

var cluster *controlplane.Cluster

func TestMain(m *testing.M) {
	controlplane.RunSuite("admission", controlplane.ClusterOptions{
		KubernetesEtcd:   controlplane.CurrentEtcd,
		ExtraControllers: []string{"resourcequota-controller", "validatingadmissionpolicy-status-controller"},
		ExtraAPIServerFlags: []string{
			"--feature-gates=MutatingAdmissionPolicy=true",
			"--runtime-config=admissionregistration.k8s.io/v1beta1=true",
		},
	}, setUp, m.Run)
}

func setUp(ctx context.Context, started *controlplane.Cluster) error {
	cluster = started
	if _, err := cluster.Kubectl.Run(ctx, sampleType, "create", "--filename=-", "--filename=../api/testdata/reference-crd.yaml"); err != nil {
		return err
	}
	// Not `kubectl wait`, which fails on a CRD that has no conditions yet.
	return controlplane.WaitFor(ctx, "the reference CRD", func(ctx context.Context) error {
		_, err := cluster.Kubectl.Run(ctx, "", "get", "--raw", references.path("default"))
		return err
	})
}
