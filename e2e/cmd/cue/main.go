// Command cue installs each *.rendered.yaml under a folder in a standalone server, and
// compares the server's verdicts on generated properties, and the values that our evaluator exports, with CUE's own.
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

	"oam-apiserver/e2e/oracles/cue"
	"oam-apiserver/e2e/oracles/evaluator"
)

// Of KubeVela's 91 built-in definitions, 88 must translate in full.
const builtIn, minTranslated = 91, 88

func main() {
	var options cue.Options
	flag.Uint64Var(&options.Seed, "seed", 1, "the seed of the properties")
	flag.IntVar(&options.Rounds, "rounds", 20, "how often to generate and mutate properties for a small definition; larger ones get more")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "Usage: cue [-seed N] [-rounds N] FOLDER")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, flag.Arg(0), options); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, folder string, options cue.Options) error {
	definitions, err := cue.ReadFolder(folder)
	if err != nil {
		return err
	}
	if len(definitions) == 0 {
		fmt.Printf("There is no *.rendered.yaml under %s to compare with CUE.\n", folder)
		return nil
	}
	dir, err := os.MkdirTemp("", "oam-cue-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := cue.StartServer(ctx, dir)
	if err != nil {
		return err
	}
	defer server.Kill()

	loaded, loadErr := install(ctx, server, definitions)
	results, err := cue.Compare(ctx, loaded, server.Judge, options)
	results.Report(os.Stdout)
	return errors.Join(loadErr, err, results.Err(), server.CheckNoPanic(), compareExports(ctx, definitions, options))
}

func compareExports(ctx context.Context, definitions []cue.Definition, options cue.Options) error {
	// Evaluating a whole template takes several times as long as checking its properties.
	options.Rounds = 1 + options.Rounds/5
	cases, err := cue.Exports(definitions, options)
	if err != nil {
		return err
	}
	results, err := evaluator.Compare(ctx, cases)
	results.Report(os.Stdout)
	return errors.Join(err, results.Err())
}

func install(ctx context.Context, server *cue.Server, definitions []cue.Definition) (loaded []cue.Definition, failures error) {
	translated := 0
	for _, definition := range definitions {
		warnings, err := server.Install(ctx, definition)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		if loaded = append(loaded, definition); len(warnings) == 0 {
			translated++
		} else {
			fmt.Printf("Translated in part: %s\n  %s\n", definition, strings.Join(warnings, "\n  "))
		}
	}
	fmt.Printf("%d of %d definitions load, and %d translate in full.\n", len(loaded), len(definitions), translated)
	if translated*builtIn < minTranslated*len(definitions) {
		failures = errors.Join(failures, fmt.Errorf("fewer than %d in %d definitions translate in full", minTranslated, builtIn))
	}
	return loaded, failures
}
