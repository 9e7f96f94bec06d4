// Command corpus starts the server behind a control plane, sends it every OAM
// manifest under a folder, and reports what it accepted and what it refused. Then
// it has the controller run the projects that the file of expectations names.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/oracles/corpus"
)

var (
	expectedPath = flag.String("expected", "", "`file` of expected refusals, enforced if it describes this folder")
	crdDir       = flag.String("crds", "", "`folder` of CRDs whose fields the server must publish")
)

func main() {
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "Usage: corpus [-expected FILE] [-crds FOLDER] FOLDER")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, folder string) error {
	expectations, err := expectationsFor(folder)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "oam-corpus-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cluster, err := controlplane.StartCluster(ctx, dir, controlplane.ClusterOptions{KubernetesEtcd: controlplane.OldEtcd})
	if err != nil {
		return err
	}
	defer cluster.Kill()
	// The garbage collector would delete an object whose owner is not in the folder.
	cluster.ControllerManager.Kill()

	installed, err := corpus.InstallCRDs(ctx, cluster.Admin, slices.DeleteFunc([]string{folder, *crdDir}, func(dir string) bool { return dir == "" })...)
	if err != nil {
		return err
	}
	fmt.Printf("Installed %d CRDs.\n", installed)
	results, err := corpus.Submit(ctx, cluster.Admin, folder, expectations.Layout)
	if err != nil {
		return err
	}
	if len(results) == 0 {
		return fmt.Errorf("there is no OAM manifest under %s", folder)
	}
	corpus.Report(os.Stdout, results)
	return errors.Join(checkExpectations(expectations, results), checkCRDs(cluster.Admin), checkRuntime(ctx, cluster, folder, expectations, results), cluster.CheckNoPanic())
}

func checkRuntime(ctx context.Context, cluster *controlplane.Cluster, folder string, expectations corpus.Expectations, results []corpus.Result) error {
	if len(expectations.Runtime.Projects) == 0 {
		return nil
	}
	runs, err := corpus.Deploy(ctx, cluster, folder, expectations, results)
	if err != nil {
		return err
	}
	corpus.ReportRuns(os.Stdout, expectations.Runtime.Projects, runs)
	if differences := expectations.Runtime.Differences(runs); len(differences) > 0 {
		return listError("What the controller did differs from "+*expectedPath, differences)
	}
	fmt.Printf("The failures are exactly the %d in %s.\n", len(expectations.Runtime.Failures), *expectedPath)
	return nil
}

// expectationsFor returns none for a folder that the file does not describe.
func expectationsFor(folder string) (corpus.Expectations, error) {
	if *expectedPath == "" {
		return corpus.Expectations{}, nil
	}
	expectations, err := corpus.LoadExpectations(*expectedPath)
	if err != nil || !expectations.Cover(folder) {
		return corpus.Expectations{}, err
	}
	return expectations, nil
}

func checkExpectations(expectations corpus.Expectations, results []corpus.Result) error {
	if len(expectations.Refusals) == 0 {
		return nil
	}
	if differences := expectations.Differences(results); len(differences) > 0 {
		return listError("The result differs from "+*expectedPath, differences)
	}
	fmt.Printf("The refusals are exactly the %d in %s.\n", len(expectations.Refusals), *expectedPath)
	return nil
}

func checkCRDs(config *rest.Config) error {
	if *crdDir == "" {
		return nil
	}
	coverage, err := corpus.CompareCRDs(config, *crdDir)
	if err != nil {
		return err
	}
	if len(coverage.Missing) > 0 {
		return listError("The server's OpenAPI lacks these fields", coverage.Missing)
	}
	if len(coverage.MergedDifferently) > 0 {
		return listError("The server merges these fields differently", coverage.MergedDifferently)
	}
	if len(coverage.Unlike) > 0 {
		return listError("The server's kinds differ from KubeVela's", coverage.Unlike)
	}
	fmt.Printf("%d kinds match KubeVela's CRDs, and keep all that its controller may write.\n", coverage.KubeVelaKinds)
	fmt.Printf("The server's OpenAPI covers all %d fields of %d CRD schemas, with the same list types.\n", coverage.Fields, coverage.Schemas)
	return nil
}

func listError(heading string, items []string) error {
	return fmt.Errorf("%s:\n  %s", heading, strings.Join(items, "\n  "))
}
