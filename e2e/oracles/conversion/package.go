// Package conversion checks what `package convert` makes of charts and bundles against independent
// references: kube-apiserver for CRDs and samples, and Helm and another JSON Schema validator for values.
package conversion

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/controlplane"
)

// Judge runs the commands, and asks its cluster. Its files go in the cluster's folder.
type Judge struct {
	Cluster *controlplane.Cluster
}

// Package is a converted chart or bundle that `package validate` accepts.
type Package struct {
	// Source is the path of the chart or the bundle, and Archive that of the zip file.
	Source, Archive string
	// Files is what Go's own zip reader finds in the archive's folder.
	Files fs.FS
	// Report is what `package validate` printed.
	Report string
}

// Name returns the name of the source.
func (p *Package) Name() string {
	return filepath.Base(p.Source)
}

func (p *Package) decode(file string, into any) error {
	text, err := fs.ReadFile(p.Files, file)
	if err != nil {
		return err
	}
	return yaml.Unmarshal(text, into)
}

func (j Judge) run(ctx context.Context, args ...string) (string, error) {
	output, err := controlplane.RunServerCommand(ctx, j.Cluster.Kubectl.Home, append([]string{"package"}, args...)...)
	if err != nil {
		return "", errors.Join(err, errors.New(output.Stdout))
	}
	return output.Stdout, nil
}

// Convert converts a source twice, requires the same bytes, and validates the result.
func (j Judge) Convert(ctx context.Context, source string) (*Package, error) {
	dir, err := os.MkdirTemp(j.Cluster.Kubectl.Home, "package-")
	if err != nil {
		return nil, err
	}
	converted := &Package{Source: source, Archive: filepath.Join(dir, "package.zip")}
	var archives [2][]byte
	for i := range archives {
		if _, err := j.run(ctx, "convert", "-i", source, "-o", converted.Archive); err != nil {
			return nil, err
		}
		if archives[i], err = os.ReadFile(converted.Archive); err != nil {
			return nil, err
		}
	}
	if !bytes.Equal(archives[0], archives[1]) {
		return nil, errors.New("two conversions differ")
	}
	if converted.Report, err = j.run(ctx, "validate", converted.Archive); err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(bytes.NewReader(archives[0]), int64(len(archives[0])))
	if err != nil {
		return nil, err
	}
	top, err := fs.ReadDir(archive, ".")
	if err != nil || len(top) != 1 {
		return nil, errors.Join(err, errors.New("the archive does not hold exactly one folder"))
	}
	converted.Files, err = fs.Sub(archive, top[0].Name())
	return converted, err
}
