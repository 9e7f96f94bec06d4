// Command rendering compares `oam-apiserver render` with what KubeVela has rendered for each Application in a folder.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"oam-apiserver/e2e/oracles/rendering"
)

func main() {
	definitions := flag.String("definitions", "", "a `folder` with KubeVela's built-in definitions, each in a *.rendered.yaml")
	flag.Parse()
	if flag.NArg() != 1 || *definitions == "" {
		fmt.Fprintln(os.Stderr, "Usage: rendering -definitions FOLDER FOLDER")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, flag.Arg(0), *definitions); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, folder, definitionsFolder string) error {
	cases, err := rendering.Cases(folder)
	if err != nil {
		return err
	}
	definitions, err := rendering.Definitions(definitionsFolder)
	if err != nil {
		return err
	}
	home, err := os.MkdirTemp("", "oam-rendering-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)

	agreeing := 0
	for _, manifest := range cases {
		difference, err := rendering.Compare(ctx, home, manifest, definitions)
		if err != nil {
			return fmt.Errorf("%s: %w", manifest, err)
		}
		if difference == "" {
			agreeing++
		} else {
			fmt.Printf("%s differs (- KubeVela, + ours):\n%s", manifest, difference)
		}
	}
	fmt.Printf("%d of %d Applications render as KubeVela renders them.\n", agreeing, len(cases))
	if agreeing == 0 || agreeing < len(cases) {
		return fmt.Errorf("not every Application in %s agrees", folder)
	}
	return nil
}
