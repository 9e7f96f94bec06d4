// Command bench starts a control plane, and measures the server against the same kinds as CRDs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"

	"oam-apiserver/e2e/bench"
	"oam-apiserver/e2e/internal/controlplane"
)

func main() {
	options := bench.Options{Only: regexp.MustCompile("")}
	flag.IntVar(&options.Objects, "objects", 10_000, "how many Components each side holds")
	flag.IntVar(&options.Rounds, "rounds", 5, "how often each work is measured")
	flag.TextVar(options.Only, "only", options.Only, "measure only the rows whose names match this `pattern`")
	flag.StringVar(&options.Chart, "chart", "", "draw the ratios in this SVG `file`")
	scale := flag.Bool("scale", false, "grow the server to ten times as many objects, instead of comparing it")
	applications := flag.Int("applications", 0, "time the controller on this many applications, instead of comparing the server")
	templateTraits := flag.Bool("template-traits", false, "with -applications and without -releases, give each two traits that are templates")
	releases := flag.Int("releases", 0, "with -applications, give each this many releases and revisions, and measure the controller's memory")
	unused := flag.Int("unused", 0, "with -releases, then add this many Components that no application uses")
	asKubeVela := flag.Bool("kubevela", false, "with -applications, make them KubeVela's Applications")
	var peer bench.KubeVela
	flag.StringVar(&peer.Controller, "beside", "", "with -applications, -crds and -definitions, compare the controller with KubeVela's, which is this `program`")
	flag.StringVar(&peer.CRDs, "crds", "", "with -beside, the `folder` that has KubeVela's CRDs as kubevela__*.yaml")
	flag.StringVar(&peer.Definitions, "definitions", "", "with -beside, the `folder` that has KubeVela's built-in definitions as *.rendered.yaml")
	definitions := flag.String("rendering", "", "compare rendering with CUE's own evaluator, on KubeVela's built-in definitions in this `folder`")
	train := flag.Bool("train", false, "only put an instrumented server to work, so that it writes a profile for the compiler")
	flag.Parse()
	clusterOptions := controlplane.ClusterOptions{KubernetesEtcd: controlplane.CurrentEtcd}
	if *asKubeVela && (*applications < 1 || *releases > 0 || *templateTraits) {
		refuse("-kubevela needs -applications, and takes neither -releases nor -template-traits")
	}
	if peer != (bench.KubeVela{}) {
		if peer.Controller == "" || peer.CRDs == "" || peer.Definitions == "" || *applications < 1 || *releases > 0 || *templateTraits {
			refuse("-beside, -crds, -definitions and -applications go together, and take neither -releases nor -template-traits")
		}
		compare(peer, *applications, clusterOptions)
		return
	}
	if *applications > 0 {
		// The usual range has addresses for only 254 Services.
		clusterOptions.ExtraAPIServerFlags = []string{"--service-cluster-ip-range=10.0.0.0/16"}
	}
	controlplane.Main("bench", clusterOptions, func(ctx context.Context, cluster *controlplane.Cluster) error {
		if options.Objects < 100 || options.Rounds < 1 {
			return errors.New("it takes at least 100 objects and one round")
		}
		if *asKubeVela {
			return bench.ConvergeApplications(ctx, cluster, *applications, os.Stdout)
		}
		if *applications > 0 && *releases > 0 {
			return bench.ControllerMemory(ctx, cluster, *applications, *releases, *unused, os.Stdout)
		}
		if *applications > 0 {
			return bench.Converge(ctx, cluster, *applications, *templateTraits, os.Stdout)
		}
		if *definitions != "" {
			return bench.Rendering(ctx, cluster, *definitions, options.Rounds, os.Stdout)
		}
		if *train {
			return bench.Train(ctx, cluster)
		}
		if *scale {
			return bench.Scale(ctx, cluster, options, os.Stdout)
		}
		return bench.Run(ctx, cluster, options, os.Stdout)
	})
}

func refuse(why any) {
	fmt.Fprintln(os.Stderr, why)
	os.Exit(2)
}

// compare gives each controller a new control plane, one after the other.
func compare(peer bench.KubeVela, applications int, options controlplane.ClusterOptions) {
	comparison, err := bench.NewRuntimeComparison(peer, applications, os.Stdout)
	if err != nil {
		refuse(err)
	}
	// The children would inherit these, which change the CPU and memory of KubeVela's controller but not of ours.
	os.Unsetenv("GOGC")
	os.Unsetenv("GOMEMLIMIT")
	bare := options
	bare.Bare = true
	controlplane.Main("bench", bare, comparison.MeasureKubeVela)
	controlplane.Main("bench", options, comparison.MeasureOurs)
	if err := comparison.Report(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
