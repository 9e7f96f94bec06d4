package conversion

import (
	"context"
	"fmt"
	"strings"
)

// Install publishes a package and installs it, which upgrades an earlier version. It requires that a second run changes
// nothing. It returns the package's name, and the flags that it needed.
func (j Judge) Install(ctx context.Context, converted *Package) (name string, flags []string, err error) {
	var metadata struct{ Name, Version string }
	if err := converted.decode("metadata.yaml", &metadata); err != nil {
		return "", nil, err
	}
	if _, err := j.runInCluster(ctx, "publish", converted.Archive, "-n", "oam-system"); err != nil {
		return "", nil, err
	}
	install := []string{"install", metadata.Name, "--version", metadata.Version, "--yes"}
	output, err := j.runInCluster(ctx, install...)
	if err != nil {
		if strings.Contains(err.Error(), "cannot watch all namespaces") {
			flags = append(flags, "--operator-namespace="+metadata.Name, "--watch-namespace="+metadata.Name)
		}
		if strings.Contains(err.Error(), "the package requires") {
			flags = append(flags, "--ignore-requirements")
		}
		install = append(install, flags...)
		output, err = j.runInCluster(ctx, install...)
	}
	if err != nil {
		return "", nil, err
	}
	if !strings.HasSuffix(output, metadata.Version+" installed\n") {
		return "", nil, fmt.Errorf("the first run printed:\n%s", output)
	}
	if output, err = j.runInCluster(ctx, install...); err == nil && !strings.HasSuffix(output, " unchanged\n") {
		err = fmt.Errorf("a second run made changes:\n%s", output)
	}
	return metadata.Name, flags, err
}

// Uninstall removes an installed package. Its CRDs stay.
func (j Judge) Uninstall(ctx context.Context, name string) error {
	_, err := j.runInCluster(ctx, "uninstall", name, "--yes")
	return err
}

func (j Judge) runInCluster(ctx context.Context, args ...string) (string, error) {
	return j.run(ctx, append(args, "--kubeconfig", j.Cluster.Kubectl.Kubeconfig)...)
}
