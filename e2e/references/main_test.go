// Package references tests the checks between objects, and the built-in
// capabilities, through the aggregator of one control plane.
package references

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
	dir, err := os.MkdirTemp("", "oam-references-")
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
	cluster, err = controlplane.StartCluster(context.Background(), dir, controlplane.ClusterOptions{KubernetesEtcd: controlplane.CurrentEtcd})
	if err != nil {
		return err
	}
	defer cluster.Kill()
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
