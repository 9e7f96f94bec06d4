package conversion

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// CheckInstances sends each sample of a published package's service entity as a ServiceInstance, in a dry run.
// The server may refuse one only if `package validate` has warned that a sample does not fit its CRD.
func (j Judge) CheckInstances(ctx context.Context, bundle *Package) (count, accepted int, failures error) {
	var metadata struct{ Name, Version string }
	files, err := fs.Glob(bundle.Files, "manifests/*_csd.yaml")
	if err := errors.Join(err, bundle.decode("metadata.yaml", &metadata)); err != nil {
		return 0, 0, err
	}
	for _, file := range files {
		var csd struct {
			Spec struct {
				Role, DefaultConfiguration string
				Samples                    []string
			}
		}
		if err := bundle.decode(file, &csd); err != nil {
			return 0, 0, err
		}
		for _, text := range append(csd.Spec.Samples, csd.Spec.DefaultConfiguration) {
			if text == "" || csd.Spec.Role != "serviceEntity" {
				continue
			}
			count++
			err := j.tryInstance(ctx, metadata.Name, metadata.Version, text)
			if err == nil {
				accepted++
			} else if !strings.Contains(bundle.Report, "does not fit the CRD") {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", bundle.Name(), err))
			}
		}
	}
	return count, accepted, failures
}

func (j Judge) tryInstance(ctx context.Context, name, version, text string) error {
	var sample struct{ Spec map[string]any }
	if err := json.Unmarshal([]byte(text), &sample); err != nil {
		return err
	}
	instance, err := json.Marshal(map[string]any{
		"apiVersion": "packages.oam.dev/v1alpha1",
		"kind":       "ServiceInstance",
		"metadata":   map[string]any{"name": "sample", "namespace": "default"},
		"spec":       map[string]any{"package": name, "version": version, "values": sample.Spec},
	})
	if err == nil {
		_, err = j.Cluster.Kubectl.Run(ctx, string(instance), "create", "--dry-run=server", "--filename=-")
	}
	return err
}
