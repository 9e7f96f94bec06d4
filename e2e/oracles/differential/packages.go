package differential

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
)

const (
	instanceKind = "ServiceInstance"
	packageKind  = "ServicePackage"
	// Instances run this package, which is public.
	packageName, packageVersion = "tiny", "1.0.0"
)

const chartFile = `apiVersion: v2
name: %s
version: %s
appVersion: "1"
description: A chart without objects
annotations: {categories: database}
`

// Only size has a rule. The next three are the keys of a free-form map.
const valuesSchema = `{"type": "object", "properties": {
  "size": {"type": "integer", "minimum": 1}, "p": {}, "q": {}, "r.s": {}, "password": {}, "token": {}
}}`

// An archive holds one version of the package.
type archive struct {
	bytes string
	// spec is the only one that the server accepts for it.
	spec object
}

// preparePackages publishes the package that instances run, and makes an archive for each name that a ServicePackage gets.
func (a *arena) preparePackages(ctx context.Context, dir string, kinds []*kind) error {
	public, err := a.newArchive(ctx, dir, packageName+"-"+packageVersion)
	if err != nil {
		return err
	}
	for _, k := range kinds {
		if k.Kind != packageKind {
			continue
		}
		k.archives = map[string]archive{}
		for _, short := range []string{"a", "b", "c", "d", markerName} {
			if k.archives[k.named(short)], err = a.newArchive(ctx, dir, k.named(short)); err != nil {
				return err
			}
		}
	}
	return a.create(ctx, packagesIn("oam-system"), object{
		"apiVersion": controlplane.PackagesGroup + "/" + controlplane.PackagesVersion, "kind": packageKind,
		"metadata": object{"name": packageName + "-" + packageVersion}, "spec": public.spec,
	})
}

// newArchive converts a chart for the ServicePackage of this name, and uploads it to oam-system to learn its spec.
func (a *arena) newArchive(ctx context.Context, dir, name string) (archive, error) {
	server, err := controlplane.ServerPath()
	if err != nil {
		return archive{}, err
	}
	chart := filepath.Join(dir, name)
	err = os.CopyFS(chart, fstest.MapFS{
		"Chart.yaml":         {Data: fmt.Appendf(nil, chartFile, packageName, name[len(packageName+"-"):])},
		"values.yaml":        {Data: []byte("size: 1\n")},
		"values.schema.json": {Data: []byte(valuesSchema)},
	})
	if err != nil {
		return archive{}, err
	}
	if printed, err := exec.CommandContext(ctx, server, "package", "convert", "-i", chart, "-o", chart+".zip").CombinedOutput(); err != nil {
		return archive{}, fmt.Errorf("converting %s: %w\n%s", name, err, printed)
	}
	converted, err := os.ReadFile(chart + ".zip")
	if err != nil {
		return archive{}, err
	}
	spec, err := a.upload(ctx, "oam-system", name, string(converted))
	return archive{bytes: string(converted), spec: spec}, err
}

// uploadFor uploads the archives whose digests the steps give.
func (a *arena) uploadFor(ctx context.Context, namespace string, k *kind, steps []step) error {
	for name, each := range k.archives {
		if !slices.ContainsFunc(steps, func(s step) bool { return strings.Contains(s.body, textAt(each.spec, "digest")) }) {
			continue
		}
		if _, err := a.upload(ctx, namespace, name, each.bytes); err != nil {
			return err
		}
	}
	return nil
}

// upload lets a namespace have the named ServicePackage, and returns its spec.
func (a *arena) upload(ctx context.Context, namespace, name, bytes string) (object, error) {
	path := packagesIn(namespace) + "/" + name + "/archive"
	reply, err := a.client.Do(ctx, client.Request{Method: http.MethodPut, Path: path, Body: bytes})
	if err != nil {
		return nil, err
	}
	if !reply.Succeeded() {
		return nil, fmt.Errorf("PUT %s: %s", path, reply)
	}
	described, err := decode(reply.Body)
	spec, _ := at(described, "spec").(object)
	return spec, err
}

func packagesIn(namespace string) string {
	return fmt.Sprintf("/apis/%s/%s/namespaces/%s/servicepackages", controlplane.PackagesGroup, controlplane.PackagesVersion, namespace)
}
