// Package rendering compares what `oam-apiserver render` makes of Applications with what KubeVela makes of them.
package rendering

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-cmp/cmp"

	"oam-apiserver/e2e/internal/controlplane"
)

const expectedSuffix = ".expected.json"

// Cases returns the manifests in dir that have KubeVela's objects beside them: NAME.yaml for each NAME.expected.json.
func Cases(dir string) ([]string, error) {
	names, err := filepath.Glob(filepath.Join(dir, "*"+expectedSuffix))
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, expectedSuffix) + ".yaml"
	}
	return names, err
}

// Definitions returns the *.rendered.yaml under dir, which are the definitions of KubeVela's chart.
func Definitions(dir string) (names []string, err error) {
	err = filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".rendered.yaml") {
			names = append(names, name)
		}
		return err
	})
	return names, err
}

// Compare renders one case, and describes how the objects differ from KubeVela's. That is empty if they do not.
func Compare(ctx context.Context, home, manifest string, definitions []string) (string, error) {
	// KubeVela takes no notice of an undeclared property.
	args := []string{"render", manifest, "--output=json", "--field-validation=ignore"}
	for _, name := range definitions {
		args = append(args, "--definitions="+name)
	}
	output, err := controlplane.RunServerCommand(ctx, home, args...)
	if err != nil {
		return fmt.Sprintf("%v\n", err), ctx.Err()
	}
	var got struct{ Items []any }
	if err := json.Unmarshal([]byte(output.Stdout), &got); err != nil {
		return "", err
	}
	expected, err := os.ReadFile(strings.TrimSuffix(manifest, ".yaml") + expectedSuffix)
	if err != nil {
		return "", err
	}
	var want []any
	if err := json.Unmarshal(expected, &want); err != nil {
		return "", err
	}
	return cmp.Diff(want, got.Items), nil
}
