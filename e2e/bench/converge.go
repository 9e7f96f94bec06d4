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

	"oam-apiserver/e2e/internal/controlplane"
)

const (
	// The controller may take this many times as long as applying the objects directly.
	convergenceTarget, templateTraitsTarget = 3, 2
	// The timeout only turns a hang into a failure.
	convergenceTimeout = time.Hour
	// The controller's spare threads end after 10 s without work, and their memory then goes back to the system.
	memorySettlingTime = 20 * time.Second
)

// Converge times a controller on stored applications, against applying their rendered objects directly.
func Converge(ctx context.Context, cluster *controlplane.Cluster, applications int, templateTraits bool, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, convergenceTimeout)
	defer cancel()
	// Its garbage collector would still be busy with the first side's objects while the second is timed.
	cluster.ControllerManager.Kill()
	f, err := newFleet(cluster, configurationModel, applications)
	if err != nil {
		return err
	}
	f.hasTemplateTraits = templateTraits
	if err := f.store(ctx, 1); err != nil {
		return err
	}
	if err := f.render(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, "%d applications in %d namespaces, each with its own Component, a Deployment, a Service and an Ingress\n", applications, fleetNamespaces)
	target := convergenceTarget
	if templateTraits {
		target = templateTraitsTarget
		fmt.Fprintln(out, "The templates of the traits resources and env patch each Deployment")
	}

	// The controller goes first, so whatever the cluster has to warm up counts against it.
	controller, converged, err := f.converge(ctx, cluster, out)
	if err != nil {
		return err
	}
	controller.Kill()
	return f.compareWithApplying(ctx, converged, target, out)
}

// compareWithApplying applies the rendered objects directly, and compares the time and the result with the controller's.
func (f *fleet) compareWithApplying(ctx context.Context, converged time.Duration, target int, out io.Writer) error {
	began := time.Now()
	if err := f.applyDirectly(ctx); err != nil {
		return err
	}
	applied := time.Since(began)
	if err := f.check(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, "From the controller's start until all are %s: %.2f s\n", f.goal, converged.Seconds())
	fmt.Fprintf(out, "Server-side apply of their objects by %d clients: %.2f s\n", crowd, applied.Seconds())
	fmt.Fprintf(out, "Ratio: %.2f (target: at most %d)\n", converged.Seconds()/applied.Seconds(), target)
	return nil
}

// ControllerMemory measures what a controller needs for applications with history, and for Components without a use.
func ControllerMemory(ctx context.Context, cluster *controlplane.Cluster, applications, history, unused int, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, convergenceTimeout)
	defer cancel()
	// Its garbage collector would cache all the history too, and take the processors from what is measured.
	cluster.ControllerManager.Kill()
	idle, err := cluster.StartController(ctx, cluster.Kubectl.Kubeconfig, "--leader-elect=false")
	if err != nil {
		return err
	}
	empty, err := settledMiB(idle)
	idle.Kill()
	if err != nil {
		return err
	}
	f, err := newFleet(cluster, configurationModel, applications)
	if err != nil {
		return err
	}
	if err := f.store(ctx, history); err != nil {
		return err
	}
	fmt.Fprintf(out, "%d applications, each with its own Component, %d releases and as many revisions\n", applications, history)
	// A machine that the control plane saturates could cost the controller its Lease.
	controller, _, err := f.converge(ctx, cluster, out, "--leader-elect=false", fmt.Sprint("--history=", history))
	if err != nil {
		return err
	}
	defer controller.Kill()
	full, err := settledMiB(controller)
	if err != nil {
		return err
	}
	peak, err := controller.PeakMiB()
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "At rest it has %.1f MiB resident (target: at most 300 for 10,000 applications with 10 releases)\n", full)
	fmt.Fprintf(out, "Its peak was %.1f MiB\n", peak)
	fmt.Fprintf(out, "Without applications it has %.1f MiB, so each takes %.1f KiB\n", empty, (full-empty)*1024/float64(applications))
	if unused == 0 {
		return nil
	}
	if err := f.addUnusedComponents(ctx, unused); err != nil {
		return err
	}
	withUnused, err := settledMiB(controller)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Each of %d unused Components, with its revision, adds %.1f KiB\n", unused, (withUnused-full)*1024/float64(unused))
	return nil
}

func settledMiB(controller *controlplane.Controller) (float64, error) {
	time.Sleep(memorySettlingTime)
	return controller.ResidentMiB()
}

// addUnusedComponents creates Components, and waits until the controller has made a revision of each.
func (f *fleet) addUnusedComponents(ctx context.Context, count int) error {
	return inParallel(count, func(index int) error {
		namespace := fleetNamespace(controlled, index)
		name := componentName(f.size + index)
		if _, err := f.create(ctx, components, namespace, component(controlplane.Group, name, "example.com/web:1")); err != nil {
			return err
		}
		return controlplane.WaitFor(ctx, "the revision of "+name, func(ctx context.Context) error {
			_, err := f.client.Resource(revisions).Namespace(namespace).Get(ctx, name+"-v1", metav1.GetOptions{})
			return err
		})
	})
}

// converge starts a controller that the caller must kill, and returns how long it took to bring all applications to the goal.
func (f *fleet) converge(ctx context.Context, cluster *controlplane.Cluster, out io.Writer, flags ...string) (*controlplane.Controller, time.Duration, error) {
	changes, err := f.watch(ctx)
	if err != nil {
		return nil, 0, err
	}
	defer changes.Stop()
	began := time.Now()
	controller, err := cluster.StartController(ctx, cluster.Kubectl.Kubeconfig, flags...)
	if err != nil {
		return nil, 0, err
	}
	fmt.Fprintf(out, "The controller was ready after %.2f s\n", time.Since(began).Seconds())
	err = f.untilGoal(changes, controller.Process)
	took := time.Since(began)
	if err == nil {
		err = f.printCosts(ctx, controller, out)
	}
	if err != nil {
		controller.Kill()
		return nil, 0, err
	}
	return controller, took, nil
}

// watch follows the fleet's applications from now on.
func (f *fleet) watch(ctx context.Context) (watch.Interface, error) {
	stored, err := f.client.Resource(f.resource).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	return f.client.Resource(f.resource).Watch(ctx, metav1.ListOptions{FieldSelector: inFleet, ResourceVersion: stored.GetResourceVersion()})
}

// untilGoal returns when all applications are at the goal at once.
func (f *fleet) untilGoal(changes watch.Interface, controller *controlplane.Process) error {
	reached := map[types.UID]bool{}
	failure := func(what string) error {
		return fmt.Errorf("with %d of %d applications %s, %s", len(reached), f.size, f.goal, what)
	}
	for len(reached) < f.size {
		select {
		case <-controller.Exited():
			return failure("the controller exited\n" + controller.LogTail())
		case event, isOpen := <-changes.ResultChan():
			application, isObject := event.Object.(*unstructured.Unstructured)
			switch {
			case !isOpen:
				return failure("the watch ended")
			case !isObject || event.Type != watch.Added && event.Type != watch.Modified:
				return failure(fmt.Sprintf("the watch sent %s: %v", event.Type, event.Object))
			case f.hasReachedGoal(application):
				reached[application.GetUID()] = true
			default:
				delete(reached, application.GetUID())
			}
		}
	}
	return nil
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

func (f *fleet) printCosts(ctx context.Context, controller *controlplane.Controller, out io.Writer) error {
	cpu, err := cpuTime(controller.Process)
	if err != nil {
		return err
	}
	resident, err := controller.ResidentMiB()
	if err != nil {
		return err
	}
	writes, reconciles, err := counters(ctx, controller)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Once all were %s it had used %.2f s of CPU, had %.1f MiB resident, and counted:\n", f.goal, cpu.Seconds(), resident)
	fmt.Fprint(out, reconciles, writes)
	return nil
}

// counters returns those of the controller's metrics as indented lines.
func counters(ctx context.Context, controller *controlplane.Controller) (writes, reconciles string, err error) {
	metrics, err := controller.Metrics(ctx)
	for line := range strings.Lines(metrics) {
		switch name := strings.TrimPrefix(line, "oam_controller_"); {
		case strings.HasPrefix(name, "writes_total"):
			writes += "  " + name
		case strings.HasPrefix(name, "reconciles_total"):
			reconciles += "  " + name
		}
	}
	return writes, reconciles, err
}
