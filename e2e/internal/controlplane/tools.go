// Package controlplane runs etcd, the Kubernetes control plane and
// oam-apiserver as child processes on loopback.
//
// Everything lives in a folder that the caller provides. Nothing reads or
// writes the user's own kubeconfig, and no child outlives its parent on Linux.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// RepositoryPath returns the absolute path of a file in the checkout that
// contains the working directory.
func RepositoryPath(relative string) (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "apiservice")); err == nil {
			return filepath.Join(dir, relative), nil
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("the working directory is not inside the oam-apiserver checkout")
		}
		dir = filepath.Dir(dir)
	}
}

// ToolPath returns one of the pinned tools.
func ToolPath(name string) (string, error) {
	return requireBuilt(filepath.Join(".tools", "bin", name), "make tools")
}

// ServerPath returns the oam-apiserver binary under test.
func ServerPath() (string, error) {
	if path := os.Getenv("OAM_APISERVER"); path != "" {
		return filepath.Abs(path)
	}
	return requireBuilt("target/debug/oam-apiserver", "make build")
}

// ExamplePath returns the binary of one of the Rust workspace's examples.
func ExamplePath(name string) (string, error) {
	return requireBuilt(filepath.Join("target", "debug", "examples", name), "make examples")
}

func requireBuilt(relative, command string) (string, error) {
	path, err := RepositoryPath(relative)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s is missing: run `%s`", relative, command)
	}
	return path, nil
}

// RunServerCommand runs one of the subcommands that end by themselves, with home as its home folder.
func RunServerCommand(ctx context.Context, home string, args ...string) (Output, error) {
	path, err := ServerPath()
	if err != nil {
		return Output{}, err
	}
	return runCommand(ctx, isolatedEnvironment(home), "", path, args...)
}
