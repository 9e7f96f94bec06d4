// Command cluster runs oam-apiserver behind a real Kubernetes control plane on
// loopback until it is interrupted. Every run starts empty.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"oam-apiserver/e2e/internal/controlplane"
)

const usage = `
The cluster is running, with its logs under %[1]s. In another terminal, try:

  export KUBECONFIG='%[2]s'
  export PATH='%[3]s':"$PATH"
  kubectl get apiservices -l app.kubernetes.io/name=oam-apiserver
  kubectl apply -f examples/
  kubectl get oam
  kubectl explain components.spec.parameters

No kubelet runs, so no pod starts. Ctrl-C stops everything and removes the data.
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := run(ctx); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	tools, err := controlplane.RepositoryPath(".tools/bin")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "oam-cluster-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	fmt.Println("Starting etcd, kube-apiserver, oam-apiserver and kube-controller-manager")
	cluster, err := controlplane.StartCluster(ctx, dir, controlplane.ClusterOptions{KubernetesEtcd: controlplane.OldEtcd})
	if err != nil {
		return err
	}
	defer cluster.Kill()
	fmt.Printf(usage, dir, cluster.Kubectl.Kubeconfig, tools)

	exited := make(chan *controlplane.Process, len(cluster.Processes()))
	for _, process := range cluster.Processes() {
		go func() {
			<-process.Exited()
			exited <- process
		}()
	}
	select {
	case <-ctx.Done():
		return nil
	case process := <-exited:
		return fmt.Errorf("%s stopped\n%s", process.Name, process.LogTail())
	}
}
