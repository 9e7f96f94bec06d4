package bench

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"oam-apiserver/e2e/internal/controlplane"
)

const (
	convergenceTarget = 3
	// It only turns a hang into a failure.
	convergencePatience = 10 * time.Minute
)

// Converge times a controller on stored applications, against applying their rendered objects directly.
func Converge(ctx context.Context, cluster *controlplane.Cluster, applications int, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, convergencePatience)
	defer cancel()
	// Its garbage collector would still be busy with the first side's objects while the second is timed.
	cluster.ControllerManager.Kill()
	client, err := dynamic.NewForConfig(cluster.Admin)
	if err != nil {
		return err
	}
	f := &fleet{client, make([][]unstructured.Unstructured, applications)}
	if err := f.store(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, "%d applications in %d namespaces, each with its own Component, a Deployment, a Service and an Ingress\n", applications, fleetNamespaces)

	// The controller goes first, so whatever the cluster has to warm up counts against it.
	converged, err := f.converge(ctx, cluster, out)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := f.applyDirectly(ctx); err != nil {
		return err
	}
	applied := time.Since(began)
	if err := f.check(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, "From the controller's start until all are Synced: %.2f s\n", converged.Seconds())
	fmt.Fprintf(out, "Server-side apply of their objects by %d clients: %.2f s\n", crowd, applied.Seconds())
	fmt.Fprintf(out, "Ratio: %.2f (target: at most %d)\n", converged.Seconds()/applied.Seconds(), convergenceTarget)
	return nil
}

func (f *fleet) converge(ctx context.Context, cluster *controlplane.Cluster, out io.Writer) (time.Duration, error) {
	stored, err := f.client.Resource(configurations).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return 0, err
	}
	changes, err := f.client.Resource(configurations).Watch(ctx, metav1.ListOptions{ResourceVersion: stored.GetResourceVersion()})
	if err != nil {
		return 0, err
	}
	defer changes.Stop()
	began := time.Now()
	controller, err := cluster.StartController(ctx, cluster.Kubectl.Kubeconfig)
	if err != nil {
		return 0, err
	}
	defer controller.Kill()
	fmt.Fprintf(out, "The controller was ready after %.2f s\n", time.Since(began).Seconds())
	if err := untilSynced(changes, len(f.rendered)); err != nil {
		return 0, err
	}
	took := time.Since(began)
	return took, printCosts(ctx, controller, out)
}

func untilSynced(changes watch.Interface, count int) error {
	synced := map[types.UID]bool{}
	for event := range changes.ResultChan() {
		configuration, isObject := event.Object.(*unstructured.Unstructured)
		if !isObject || event.Type != watch.Modified {
			return fmt.Errorf("with %d of %d applications Synced, the watch sent %s: %v", len(synced), count, event.Type, event.Object)
		}
		if isSynced(configuration) {
			synced[configuration.GetUID()] = true
		} else {
			delete(synced, configuration.GetUID())
		}
		if len(synced) == count {
			return nil
		}
	}
	return fmt.Errorf("the watch ended with %d of %d applications Synced", len(synced), count)
}

func isSynced(configuration *unstructured.Unstructured) bool {
	conditions, _, _ := unstructured.NestedSlice(configuration.Object, "status", "conditions")
	for _, condition := range conditions {
		if fields, _ := condition.(map[string]any); fields["type"] == "Synced" {
			return fields["status"] == "True" && fields["observedGeneration"] == configuration.GetGeneration()
		}
	}
	return false
}

func printCosts(ctx context.Context, controller *controlplane.Controller, out io.Writer) error {
	cpu, err := cpuTime(controller.Process)
	if err != nil {
		return err
	}
	resident, err := controller.ResidentMiB()
	if err != nil {
		return err
	}
	metrics, err := controller.Metrics(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Once all were Synced it had used %.2f s of CPU, had %.1f MiB resident, and counted:\n", cpu.Seconds(), resident)
	for line := range strings.Lines(metrics) {
		if strings.HasPrefix(line, "oam_controller_writes_total") || strings.HasPrefix(line, "oam_controller_reconciles_total") {
			fmt.Fprint(out, "  ", strings.TrimPrefix(line, "oam_controller_"))
		}
	}
	return nil
}
