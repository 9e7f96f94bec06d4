// Command cluster runs oam-apiserver, its controller and its console with a real Kubernetes control plane
// on loopback until it is interrupted. Every run starts empty.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/playground"
)

const closing = `The pods only pretend to run. An image whose tag contains "missing" cannot be pulled,
one with "crash" keeps crashing, and one with "unready" never gets ready.
To write an application of your own, start with docs/guides/developer.md.

Ctrl-C stops everything and removes the data.`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := run(ctx); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "oam-cluster-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	controlplane.UsePlaygroundPorts()
	fmt.Println("Starting etcd, kube-apiserver, oam-apiserver, kube-controller-manager and the OAM controller")
	cluster, err := controlplane.StartCluster(ctx, dir, playground.Options)
	if err != nil {
		return err
	}
	defer cluster.Kill()
	ground, err := playground.StartWithApplications(ctx, cluster)
	if err != nil {
		return err
	}
	defer ground.Controller.Kill()
	fmt.Printf("\nThe cluster is running, with its logs under %s.\n\n", dir)
	for _, step := range ground.Tour() {
		fmt.Println(step)
	}
	// The cluster is of use without a console, which a program that was built without Node.js lacks.
	if console, link, err := ground.StartConsole(ctx); err != nil {
		fmt.Printf("There is no console: %s\n", err)
	} else {
		defer console.Kill()
		fmt.Printf("The console is at %s\n\n", link)
	}
	fmt.Println(closing)

	processes := append(cluster.Processes(), ground.Controller.Process)
	exited := make(chan *controlplane.Process, len(processes))
	for _, process := range processes {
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
