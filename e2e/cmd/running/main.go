// Command running has the controller run the KubeVela Applications under some folders, on a control plane with pretend
// pods. It checks the result against a file of expectations, or compares it with that of KubeVela's controller.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/playground"
	"oam-apiserver/e2e/oracles/corpus"
	"oam-apiserver/e2e/oracles/running"
)

// A wait can be a passing one, so an unexpected result counts only once no phase has changed for this long.
const quietPeriod = 20 * time.Second

var (
	layoutPath   = flag.String("layout", "", "the corpus command's `file` of expectations, which says what is installed beside a file")
	expectedPath = flag.String("expected", "", "`file` of reasons to wait or fail, enforced if -layout describes the first folder")
	kubeVela     = flag.String("kubevela", "", "KubeVela's controller `program`, to run and to compare with")
	crdDir       = flag.String("crds", "", "`folder` of KubeVela's CRDs, for -kubevela")
	recordPath   = flag.String("record", "", "`file` in which -kubevela keeps its result; without that flag, the result to compare with")
)

func main() {
	flag.Parse()
	if flag.NArg() == 0 || *layoutPath == "" || (*kubeVela == "") != (*crdDir == "") {
		fmt.Fprintln(os.Stderr, "Usage: running -layout FILE [-expected FILE] [-kubevela PROGRAM -crds FOLDER] [-record FILE] FOLDER...")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, folders []string) error {
	known, err := corpus.LoadExpectations(*layoutPath)
	if err != nil {
		return err
	}
	collection, err := running.Read(known.Layout, folders...)
	if err != nil {
		return err
	}
	switch {
	case *kubeVela != "" || *recordPath != "":
		return compare(ctx, collection.WithoutCallsOut())
	case *expectedPath != "" && known.Cover(folders[0]):
		return check(ctx, collection)
	case len(collection.Examples) == 0:
		fmt.Println("There is no Application to run.")
		return nil
	}
	outcomes, err := runOurs(ctx, collection, never)
	if err == nil {
		report(running.Expectations{}, outcomes)
	}
	return err
}

func never(running.Outcomes) bool { return false }

func check(ctx context.Context, collection running.Collection) error {
	expected, err := running.LoadExpectations(*expectedPath)
	if err != nil {
		return err
	}
	outcomes, err := runOurs(ctx, collection, func(outcomes running.Outcomes) bool { return len(expected.Differences(outcomes)) == 0 })
	if err != nil {
		return err
	}
	report(expected, outcomes)
	if differences := expected.Differences(outcomes); len(differences) > 0 {
		return fmt.Errorf("the result differs from %s:\n  %s", *expectedPath, strings.Join(differences, "\n  "))
	}
	return nil
}

func report(expected running.Expectations, outcomes running.Outcomes) {
	fmt.Printf("%d of %d valid Applications are running.\n", outcomes.Running(), len(outcomes))
	counts, unexplained := expected.Explain(outcomes)
	for index, reason := range expected.Reasons {
		fmt.Printf("%4d: %s\n", counts[index], reason.Reason)
	}
	for _, line := range unexplained {
		fmt.Println("  " + line)
	}
}

// compare only reports the differences, since some are deliberate.
func compare(ctx context.Context, collection running.Collection) error {
	ours, err := runOurs(ctx, collection, never)
	if err != nil {
		return err
	}
	theirs, err := outcomesOfKubeVela(ctx, collection.Among(ours))
	if err != nil {
		return err
	}
	compared, same, sameAndRunning := 0, 0, 0
	for _, name := range ours.Names() {
		if theirs[name] == nil {
			fmt.Printf("%s has no result from KubeVela.\n", name)
			continue
		}
		compared++
		if differences := running.Compare(theirs[name], ours[name]); len(differences) > 0 {
			fmt.Printf("%s differs:\n  %s\n", name, strings.Join(differences, "\n  "))
			continue
		}
		same++
		if ours[name].Phase == "running" {
			sameAndRunning++
		}
	}
	fmt.Printf("%d of %d Applications end as under KubeVela, and %d of those are running.\n", same, compared, sameAndRunning)
	return nil
}

func outcomesOfKubeVela(ctx context.Context, collection running.Collection) (outcomes running.Outcomes, err error) {
	if *kubeVela == "" {
		content, err := os.ReadFile(*recordPath)
		if err != nil {
			return nil, err
		}
		err = json.Unmarshal(content, &outcomes)
		return outcomes, err
	}
	options := playground.Options
	options.Bare = true
	outcomes, err = runUnder(ctx, options, collection, never, func(cluster *controlplane.Cluster) (*controlplane.Process, error) {
		return running.StartKubeVela(ctx, cluster, *kubeVela, *crdDir)
	})
	if err != nil || *recordPath == "" {
		return outcomes, err
	}
	content, err := json.Marshal(outcomes)
	if err != nil {
		return nil, err
	}
	return outcomes, os.WriteFile(*recordPath, content, 0o600)
}

// runOurs allows no host, so no step calls out.
func runOurs(ctx context.Context, collection running.Collection, isDone func(running.Outcomes) bool) (running.Outcomes, error) {
	return runUnder(ctx, playground.Options, collection, isDone, func(cluster *controlplane.Cluster) (*controlplane.Process, error) {
		started, err := playground.StartWithApplications(ctx, cluster)
		if err != nil {
			return nil, err
		}
		return started.Controller.Process, nil
	})
}

func runUnder(ctx context.Context, options controlplane.ClusterOptions, collection running.Collection, isDone func(running.Outcomes) bool,
	startController func(*controlplane.Cluster) (*controlplane.Process, error),
) (running.Outcomes, error) {
	dir, err := os.MkdirTemp("", "oam-running-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	cluster, err := controlplane.StartCluster(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	defer cluster.Kill()
	controller, err := startController(cluster)
	if err != nil {
		return nil, err
	}
	defer controller.Kill()
	site, err := running.Install(ctx, cluster.Admin, collection)
	if err != nil {
		return nil, err
	}
	outcomes, err := site.Settle(ctx, quietPeriod, isDone)
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, controller.LogTail())
	}
	return outcomes, errors.Join(site.FetchObjects(ctx, outcomes), controller.CheckNoPanic(), cluster.CheckNoPanic())
}
