// Command corpus starts a standalone server, sends it every OAM manifest under
// a folder, and reports what it accepted and what it refused.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/controlplane"
	"oam-apiserver/e2e/corpus"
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
	dir, err := os.MkdirTemp("", "oam-corpus-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := controlplane.StartStandalone(ctx, dir)
	if err != nil {
		return err
	}
	defer server.Kill()

	results, err := corpus.Submit(ctx, server.Admin, folder)
	if err != nil {
		return err
	}
	if len(results) == 0 {
		return fmt.Errorf("there is no OAM manifest under %s", folder)
	}
	corpus.Report(os.Stdout, results)
	return errors.Join(checkExpectations(results), checkCRDs(server.Admin))
}

func checkExpectations(results []corpus.Result) error {
	if *expectedPath == "" {
		return nil
	}
	expectations, err := corpus.LoadExpectations(*expectedPath)
	if err != nil || !expectations.Cover(results) {
		return err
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
	fmt.Printf("The server's OpenAPI covers all %d fields of %d CRD schemas, with the same list types.\n", coverage.Fields, coverage.Schemas)
	return nil
}

func listError(heading string, items []string) error {
	return fmt.Errorf("%s:\n  %s", heading, strings.Join(items, "\n  "))
}
