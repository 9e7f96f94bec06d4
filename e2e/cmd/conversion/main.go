// Command conversion converts each bundle in FOLDER/bundles and each chart in FOLDER/charts, and has
// kube-apiserver, Helm and another JSON Schema validator judge the packages. It also publishes, installs and
// uninstalls each bundle.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/oracles/conversion"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "Usage: conversion FOLDER")
		os.Exit(2)
	}
	controlplane.Main("conversion", controlplane.ClusterOptions{KubernetesEtcd: controlplane.CurrentEtcd}, func(ctx context.Context, cluster *controlplane.Cluster) error {
		judge := conversion.Judge{Cluster: cluster}
		bundles, bundlesErr := convertAll(ctx, judge, filepath.Join(os.Args[1], "bundles"))
		charts, chartsErr := convertAll(ctx, judge, filepath.Join(os.Args[1], "charts"))
		if len(bundles)+len(charts) == 0 {
			return errors.Join(bundlesErr, chartsErr, fmt.Errorf("nothing under %s was converted", os.Args[1]))
		}
		// Installing comes first, because it refuses the CRDs that checkCRDs leaves behind.
		installErr := errors.Join(installAll(ctx, judge, bundles), checkInstances(ctx, judge, bundles))
		crdsErr := checkCRDs(ctx, judge, slices.Concat(bundles, charts))
		return errors.Join(bundlesErr, chartsErr, installErr, crdsErr, checkSamples(ctx, judge, bundles), checkDefaults(ctx, judge, charts))
	})
}

func convertAll(ctx context.Context, judge conversion.Judge, folder string) (packages []*conversion.Package, failures error) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		converted, err := judge.Convert(ctx, filepath.Join(folder, entry.Name()))
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", entry.Name(), err))
			continue
		}
		packages = append(packages, converted)
	}
	fmt.Printf("%d of %d %s convert to the same bytes twice, and validate.\n", len(packages), len(entries), filepath.Base(folder))
	return packages, failures
}

// installAll goes by the names of the folders, so a later version of a package upgrades an earlier one.
func installAll(ctx context.Context, judge conversion.Judge, bundles []*conversion.Package) (failures error) {
	var names []string
	installed := 0
	for _, bundle := range bundles {
		name, flags, err := judge.Install(ctx, bundle)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", bundle.Name(), err))
			continue
		}
		installed++
		if len(flags) > 0 {
			fmt.Printf("  %s: needs %s\n", bundle.Name(), strings.Join(flags, " "))
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	fmt.Printf("%d of %d bundles publish and install, %d of them as an upgrade, and a second run changes nothing.\n",
		installed, len(bundles), installed-len(names))
	for _, name := range names {
		failures = errors.Join(failures, judge.Uninstall(ctx, name))
	}
	return failures
}

func checkInstances(ctx context.Context, judge conversion.Judge, bundles []*conversion.Package) (failures error) {
	accepted, all := 0, 0
	for _, bundle := range bundles {
		count, taken, err := judge.CheckInstances(ctx, bundle)
		failures = errors.Join(failures, err)
		accepted, all = accepted+taken, all+count
		if taken < count {
			fmt.Printf("  %s: %d of its samples are refused as instances\n", bundle.Name(), count-taken)
		}
	}
	fmt.Printf("The server accepts %d of %d samples of service entities as instances.\n", accepted, all)
	return failures
}

func checkCRDs(ctx context.Context, judge conversion.Judge, packages []*conversion.Package) (failures error) {
	for _, converted := range packages {
		if err := judge.InstallCRDs(ctx, converted); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", converted.Name(), err))
		}
	}
	if failures == nil {
		fmt.Printf("The cluster takes the CRDs of all %d packages.\n", len(packages))
	}
	return failures
}

func checkSamples(ctx context.Context, judge conversion.Judge, bundles []*conversion.Package) (failures error) {
	accepted, all := 0, 0
	for _, bundle := range bundles {
		count, refusals, err := judge.CheckSamples(ctx, bundle)
		failures = errors.Join(failures, err)
		accepted, all = accepted+count-len(refusals), all+count
		for _, refusal := range refusals {
			fmt.Printf("  %s: its own CRD refuses %s\n", bundle.Name(), refusal)
		}
	}
	if failures == nil {
		fmt.Printf("The cluster accepts %d of %d samples, and `package validate` warns of exactly the others.\n", accepted, all)
	}
	return failures
}

func checkDefaults(ctx context.Context, judge conversion.Judge, charts []*conversion.Package) (failures error) {
	accepted := 0
	for _, chart := range charts {
		refusal, err := judge.CheckDefaults(ctx, chart)
		failures = errors.Join(failures, err)
		if refusal == "" {
			accepted++
		} else {
			fmt.Printf("  %s: Helm refuses its defaults too: %s\n", chart.Name(), refusal)
		}
	}
	if failures == nil {
		fmt.Printf("%d of %d charts' schemas accept their own defaults, and Helm refuses those of the others.\n", accepted, len(charts))
	}
	return failures
}
