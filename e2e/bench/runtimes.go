package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/manifest"
	"oam-apiserver/e2e/internal/playground"
	cueoracle "oam-apiserver/e2e/oracles/cue"
)

const (
	// KubeVela is to need this many times as much as we do.
	controllerCPUTarget, controlPlaneCPUTarget, elapsedTarget, controllerMemoryTarget = 20, 7, 6, 3
	// A controller has finished its start once it uses less than idleCPU in idleWindow.
	idleCPU, idleWindow = 40 * time.Millisecond, 2 * time.Second
)

// A RuntimeComparison runs the same Applications under KubeVela's controller on CRDs, and under ours on our server.
// Each of the two needs a new cluster.
type RuntimeComparison struct {
	program      string
	crdFiles     []string
	definitions  []cueoracle.Definition
	applications int
	out          io.Writer
	theirs, ours runtimeCosts
}

// runtimeCosts are those from the first create until all Applications are running.
type runtimeCosts struct {
	elapsed, controllerCPU, controlPlaneCPU time.Duration
	residentMiB                             float64
	// specs has that of each Deployment, by name.
	specs map[string]string
}

// NewRuntimeComparison finds KubeVela's parts, and starts nothing.
func NewRuntimeComparison(peer KubeVela, applications int, out io.Writer) (*RuntimeComparison, error) {
	program, programErr := filepath.Abs(peer.Controller)
	crdFiles, crdErr := peer.crdFiles()
	definitions, definitionErr := cueoracle.ReadFolder(peer.Definitions)
	if err := errors.Join(programErr, crdErr, definitionErr); err != nil {
		return nil, fmt.Errorf("finding KubeVela's CRDs in %s and its definitions in %s: %w", peer.CRDs, peer.Definitions, err)
	}
	for _, name := range []string{"webservice", "scaler"} {
		if !slices.ContainsFunc(definitions, func(d cueoracle.Definition) bool { return d.GetName() == name }) {
			return nil, fmt.Errorf("%s has no definition %s", peer.Definitions, name)
		}
	}
	return &RuntimeComparison{program: program, crdFiles: crdFiles, definitions: definitions, applications: applications, out: out}, nil
}

// MeasureKubeVela needs a cluster without our server.
func (c *RuntimeComparison) MeasureKubeVela(ctx context.Context, cluster *controlplane.Cluster) error {
	fmt.Fprintln(c.out, "KubeVela's controller on CRDs")
	controller, err := startKubeVela(ctx, cluster, c.program, c.crdFiles)
	if err != nil {
		return err
	}
	defer controller.Kill()
	c.theirs, err = c.measure(ctx, cluster, controller)
	return err
}

// MeasureOurs runs the controller with the rights that it is shipped with.
func (c *RuntimeComparison) MeasureOurs(ctx context.Context, cluster *controlplane.Cluster) error {
	fmt.Fprintln(c.out, "Our controller on our server")
	ground, err := playground.StartWithApplications(ctx, cluster)
	if err != nil {
		return err
	}
	defer ground.Controller.Kill()
	if c.ours, err = c.measure(ctx, cluster, ground.Controller.Process); err != nil {
		return err
	}
	writes, reconciles, err := counters(ctx, ground.Controller)
	fmt.Fprint(c.out, "Since its start, with the definitions and the Application that warmed it up, it has counted:\n", reconciles, writes)
	return err
}

func (c *RuntimeComparison) measure(ctx context.Context, cluster *controlplane.Cluster, controller *controlplane.Process) (costs runtimeCosts, err error) {
	ctx, cancel := context.WithTimeout(ctx, convergenceTimeout)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() { fail(markDeploymentsReady(ctx, cluster)) }()
	defer func() {
		if err != nil {
			err = errors.Join(err, context.Cause(ctx))
		}
	}()
	// Neither controller needs it here, and its garbage collector would watch all that they write.
	cluster.ControllerManager.Kill()
	f, err := newFleet(cluster, applicationModel, c.applications)
	if err != nil {
		return costs, err
	}
	if err := c.prepare(ctx, f, controller); err != nil {
		return costs, err
	}
	before, err := countRequests(ctx, cluster)
	if err != nil {
		return costs, err
	}
	if costs, err = c.run(ctx, f, cluster, controller); err != nil {
		return costs, err
	}
	after, err := countRequests(ctx, cluster)
	if err != nil {
		return costs, err
	}
	after.printSince(before, f.size, c.out)
	specs, err := f.specs(ctx, "Deployment")
	costs.specs = specs[controlled]
	return costs, err
}

func webservice(index int) manifest.Object {
	name := componentName(index)
	return manifest.New(velaVersion+".Application", name, `components: [{
		name: %s, type: webservice, properties: {image: "example.com/web:%d", ports: [{port: 8080}]},
		traits: [{type: scaler, properties: {replicas: 2}}]}]`, name, index)
}

// prepare keeps a controller's start out of the figures. It installs all the definitions, as KubeVela's chart does,
// has one more Application run, and waits until the controller is idle.
func (c *RuntimeComparison) prepare(ctx context.Context, f *fleet, controller *controlplane.Process) error {
	if err := f.createNamespaces(ctx, controlled); err != nil {
		return err
	}
	for _, definition := range c.definitions {
		if err := f.createObject(ctx, velaNamespace, definition.Object); err != nil {
			return err
		}
	}
	first := webservice(f.size)
	if err := f.createObject(ctx, metav1.NamespaceDefault, first); err != nil {
		return err
	}
	return controlplane.WaitFor(ctx, "the controller to run an Application and be idle", func(ctx context.Context) error {
		application, err := f.client.Resource(f.resource).Namespace(metav1.NamespaceDefault).Get(ctx, manifest.Name(first), metav1.GetOptions{})
		if err != nil {
			return err
		}
		if !isRunning(application) {
			return fmt.Errorf("its status is %v", application.Object["status"])
		}
		before, beforeErr := cpuTime(controller)
		time.Sleep(idleWindow)
		after, afterErr := cpuTime(controller)
		if after-before > idleCPU {
			return fmt.Errorf("it used %v of CPU in %v", after-before, idleWindow)
		}
		return errors.Join(beforeErr, afterErr)
	})
}

func (c *RuntimeComparison) run(ctx context.Context, f *fleet, cluster *controlplane.Cluster, controller *controlplane.Process) (costs runtimeCosts, err error) {
	processes := slices.DeleteFunc(append(cluster.Processes(), controller), func(p *controlplane.Process) bool { return p == cluster.ControllerManager })
	changes, err := f.watch(ctx)
	if err != nil {
		return costs, err
	}
	defer changes.Stop()
	before, err := cpuTimes(processes)
	if err != nil {
		return costs, err
	}
	began := time.Now()
	// The watch is read meanwhile, because a server ends one that falls behind.
	running := make(chan error, 1)
	go func() { running <- f.untilGoal(changes, controller) }()
	err = inParallel(f.size, func(index int) error {
		return f.createObject(ctx, fleetNamespace(controlled, index), webservice(index))
	})
	if err != nil {
		return costs, err
	}
	if err := <-running; err != nil {
		return costs, err
	}
	costs.elapsed = time.Since(began)
	after, err := cpuTimes(processes)
	if err != nil {
		return costs, err
	}
	var shares []string
	for _, process := range processes {
		used := after[process] - before[process]
		costs.controlPlaneCPU += used
		name := process.Name
		if process == controller {
			name, costs.controllerCPU = "the controller", used
		}
		shares = append(shares, fmt.Sprintf("%s %.2f s", name, used.Seconds()))
	}
	fmt.Fprintln(c.out, "CPU:", strings.Join(shares, ", "))
	costs.residentMiB, err = controller.ResidentMiB()
	return costs, err
}

func cpuTimes(processes []*controlplane.Process) (used map[*controlplane.Process]time.Duration, err error) {
	used = map[*controlplane.Process]time.Duration{}
	for _, process := range processes {
		if used[process], err = cpuTime(process); err != nil {
			return nil, fmt.Errorf("reading the CPU time of %s: %w", process.Name, err)
		}
	}
	return used, nil
}

// Report prints the ratios, unless the two controllers have made different Deployments.
func (c *RuntimeComparison) Report() error {
	if len(c.theirs.specs) != c.applications || len(c.ours.specs) != c.applications {
		return fmt.Errorf("for %d Applications, KubeVela made %d Deployments and we made %d", c.applications, len(c.theirs.specs), len(c.ours.specs))
	}
	for _, name := range slices.Sorted(maps.Keys(c.theirs.specs)) {
		if c.theirs.specs[name] != c.ours.specs[name] {
			return fmt.Errorf("the Deployment %s differs:\nKubeVela's %s\nours       %s", name, c.theirs.specs[name], c.ours.specs[name])
		}
	}
	fmt.Fprintf(c.out, "%d Applications of webservice with scaler, from the first create until all are running\n", c.applications)
	fmt.Fprintf(c.out, "%-32s %9s %9s %7s %9s\n", "", "KubeVela", "ours", "ratio", "at least")
	row := func(name string, theirs, ours float64, target int) {
		fmt.Fprintf(c.out, "%-32s %9.2f %9.2f %7.1f %9d\n", name, theirs, ours, theirs/ours, target)
	}
	row("controller's CPU, s", c.theirs.controllerCPU.Seconds(), c.ours.controllerCPU.Seconds(), controllerCPUTarget)
	row("control plane's CPU, s", c.theirs.controlPlaneCPU.Seconds(), c.ours.controlPlaneCPU.Seconds(), controlPlaneCPUTarget)
	row("elapsed, s", c.theirs.elapsed.Seconds(), c.ours.elapsed.Seconds(), elapsedTarget)
	row("controller's resident MiB", c.theirs.residentMiB, c.ours.residentMiB, controllerMemoryTarget)
	return nil
}
