package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// Main starts a cluster for a command, calls run, and removes the cluster. After a
// failure it keeps the cluster's logs and exits with status 1.
func Main(name string, options ClusterOptions, run func(context.Context, *Cluster) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	withCluster(ctx, name, options, run)
}

// RunSuite starts the cluster that a package's tests share, calls setUp, and runs the tests.
// It cleans up as Main does, and also fails if any process has panicked.
func RunSuite(name string, options ClusterOptions, setUp func(context.Context, *Cluster) error, tests func() int) {
	withCluster(context.Background(), name, options, func(ctx context.Context, cluster *Cluster) error {
		err := setUp(ctx, cluster)
		if err == nil && tests() != 0 {
			err = errors.New("tests failed")
		}
		return errors.Join(err, cluster.CheckNoPanic())
	})
}

func withCluster(ctx context.Context, name string, options ClusterOptions, run func(context.Context, *Cluster) error) {
	dir, err := os.MkdirTemp("", "oam-"+name+"-")
	var cluster *Cluster
	if err == nil {
		cluster, err = StartCluster(ctx, dir, options)
	}
	if err == nil {
		err = run(ctx, cluster)
		cluster.Kill()
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%v\nThe cluster's logs are kept under %s\n", err, dir)
		os.Exit(1)
	}
	os.RemoveAll(dir)
}
