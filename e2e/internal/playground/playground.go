// Package playground sets up what `make cluster` offers a newcomer, for that command and for its tests.
package playground

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"oam-apiserver/e2e/internal/controlplane"
)

// Options are those of the cluster that Start needs.
var Options = controlplane.ClusterOptions{KubernetesEtcd: controlplane.OldEtcd, RunsPods: true}

// Playground is a cluster on which applications run.
type Playground struct {
	*controlplane.Cluster
	Controller *controlplane.Controller
	// Path goes in front of PATH. It offers the tools, and the server's binary under both of its names.
	Path string
}

// Start adds a controller with the rights of the shipped ServiceAccount. The caller must kill the controller.
func Start(ctx context.Context, cluster *controlplane.Cluster, controllerFlags ...string) (*Playground, error) {
	path, err := linkPrograms(filepath.Join(cluster.Kubectl.Home, "bin"))
	if err != nil {
		return nil, err
	}
	kubeconfig := filepath.Join(cluster.Kubectl.Home, "controller.kubeconfig")
	if err := grantShippedRights(ctx, cluster, kubeconfig); err != nil {
		return nil, err
	}
	helm, err := controlplane.ToolPath("helm4")
	if err != nil {
		return nil, err
	}
	// A laptop that sleeps would cost the controller its Lease, and it would exit.
	controller, err := cluster.StartController(ctx, kubeconfig, append(controllerFlags, "--leader-elect=false", "--helm="+helm)...)
	if err != nil {
		return nil, err
	}
	return &Playground{Cluster: cluster, Controller: controller, Path: path}, nil
}

// StartWithApplications is Start for a controller that also runs KubeVela's Applications, as its overlay sets it up.
func StartWithApplications(ctx context.Context, cluster *controlplane.Cluster, controllerFlags ...string) (*Playground, error) {
	binding, err := controlplane.RepositoryPath("deploy/components/controller-any-kind/binding.yaml")
	if err != nil {
		return nil, err
	}
	if _, err := cluster.Kubectl.Run(ctx, "", "apply", "--filename", binding); err != nil {
		return nil, err
	}
	if _, err := cluster.Kubectl.Run(ctx, "", "create", "namespace", "vela-system"); err != nil {
		return nil, err
	}
	return Start(ctx, cluster, append(controllerFlags, "--run-applications")...)
}

// RunSuite runs a suite's tests on the playground that start returns. It fails if the controller has panicked.
func RunSuite(name string, start func(context.Context, *controlplane.Cluster) (*Playground, error), run func() int) {
	var started *Playground
	setUp := func(ctx context.Context, cluster *controlplane.Cluster) (err error) {
		started, err = start(ctx, cluster)
		return err
	}
	controlplane.RunSuite(name, Options, setUp, func() int {
		defer started.Controller.Kill()
		code := run()
		if err := started.Controller.CheckNoPanic(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return code
	})
}

func linkPrograms(dir string) (path string, err error) {
	server, err := controlplane.ServerPath()
	if err != nil {
		return "", err
	}
	kubectl, err := controlplane.ToolPath("kubectl")
	if err != nil {
		return "", err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	for _, name := range []string{"oam-apiserver", "kubectl-oam"} {
		if err := os.Symlink(server, filepath.Join(dir, name)); err != nil {
			return "", err
		}
	}
	return dir + string(os.PathListSeparator) + filepath.Dir(kubectl), nil
}

// grantShippedRights leaves out the controller's Deployment, whose pods would only pretend to run.
func grantShippedRights(ctx context.Context, cluster *controlplane.Cluster, kubeconfig string) error {
	rights, err := controlplane.RepositoryPath("deploy/components/controller/rbac.yaml")
	if err != nil {
		return err
	}
	if _, err := cluster.Kubectl.Run(ctx, "", "apply", "--filename", rights); err != nil {
		return err
	}
	if err := cluster.WriteAccountKubeconfig(ctx, kubeconfig, "oam-controller"); err != nil {
		return err
	}
	return controlplane.WaitFor(ctx, "the controller's aggregated role", func(ctx context.Context) error {
		_, err := cluster.Kubectl.Run(ctx, "", "auth", "can-i", "create", "deployments.apps", "--kubeconfig", kubeconfig)
		return err
	})
}
