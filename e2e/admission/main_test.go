// Package admission tests that the cluster's webhooks, policies and quotas apply
// to the OAM kinds. Most tests send each request to a CRD of the same shape too,
// and require the answer that kube-apiserver gives there.
//
// Admission is cluster-wide, so the package has a control plane of its own.
package admission

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"oam-apiserver/e2e/controlplane"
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
	dir, err := os.MkdirTemp("", "oam-admission-")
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
		ExtraControllers: []string{"resourcequota-controller", "validatingadmissionpolicy-status-controller"},
		ExtraAPIServerFlags: []string{
			"--feature-gates=MutatingAdmissionPolicy=true",
			"--runtime-config=admissionregistration.k8s.io/v1beta1=true",
		},
	})
	if err != nil {
		return err
	}
	defer cluster.Kill()
	if _, err := cluster.Kubectl.Run(ctx, sampleType, "create", "--filename=-", "--filename=../testdata/reference-crd.yaml"); err != nil {
		return err
	}
	// Not `kubectl wait`, which fails on a CRD that has no conditions yet.
	err = controlplane.WaitFor(ctx, "the reference CRD", func(ctx context.Context) error {
		_, err := cluster.Kubectl.Run(ctx, "", "get", "--raw", references.path("default"))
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

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, condition func() error) {
	t.Helper()
	check(t, controlplane.WaitFor(t.Context(), what, func(context.Context) error { return condition() }))
}
