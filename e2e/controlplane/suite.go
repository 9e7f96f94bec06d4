package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// RunSuite is the TestMain of a package whose tests share one cluster, which it
// hands to setUp first. After a failure it keeps the cluster's logs and exits.
func RunSuite(name string, options ClusterOptions, setUp func(context.Context, *Cluster) error, tests func() int) {
	dir, err := os.MkdirTemp("", "oam-"+name+"-")
	if err == nil {
		err = runSuite(context.Background(), dir, options, setUp, tests)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%v\nThe cluster's logs are kept under %s\n", err, dir)
		os.Exit(1)
	}
	os.RemoveAll(dir)
}

func runSuite(ctx context.Context, dir string, options ClusterOptions, setUp func(context.Context, *Cluster) error, tests func() int) error {
	cluster, err := StartCluster(ctx, dir, options)
	if err != nil {
		return err
	}
	defer cluster.Kill()
	if err := setUp(ctx, cluster); err != nil {
		return err
	}
	if tests() != 0 {
		return errors.New("tests failed")
	}
	return nil
}
