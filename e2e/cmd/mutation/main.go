// Command mutation starts a control plane, puts mistakes into valid applications,
// and reports the share that the server catches, and that the upstream CRDs do.
package main

import (
	"context"
	"flag"
	"os"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/oracles/mutation"
)

var (
	crdDir       = flag.String("crds", "", "`folder` of the upstream CRDs to compare with")
	seed         = flag.Uint64("seed", 1, "the seed of the first application")
	applications = flag.Uint64("applications", 200, "how many applications to generate")
)

func main() {
	flag.Parse()
	controlplane.Main("mutation", controlplane.ClusterOptions{KubernetesEtcd: controlplane.CurrentEtcd}, run)
}

func run(ctx context.Context, cluster *controlplane.Cluster) error {
	admin, err := client.New(cluster.Admin)
	if err != nil {
		return err
	}
	if *crdDir != "" {
		if err := mutation.InstallUpstream(ctx, admin, *crdDir); err != nil {
			return err
		}
	}
	if err := mutation.InstallPlatform(ctx, admin); err != nil {
		return err
	}
	options := mutation.Options{Seed: *seed, Applications: *applications, Mutated: *applications, Upstream: *crdDir != ""}
	results, err := mutation.Run(ctx, admin, options)
	if err != nil {
		return err
	}
	results.Report(os.Stdout)
	return results.Err()
}
