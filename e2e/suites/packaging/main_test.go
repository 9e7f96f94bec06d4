// Package packaging tests the `package` commands through the real binary. It compares conversion with Helm and
// kube-apiserver, and publishes through the aggregator.
package packaging

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/oracles/conversion"
)

var judge conversion.Judge

func TestMain(m *testing.M) {
	controlplane.RunSuite("packaging", controlplane.ClusterOptions{KubernetesEtcd: controlplane.CurrentEtcd}, func(_ context.Context, cluster *controlplane.Cluster) error {
		judge.Cluster = cluster
		return nil
	}, m.Run)
}

// A workspace is a folder with a copy of testdata, in which commands run.
type workspace struct {
	t   *testing.T
	dir string
}

func newWorkspace(t *testing.T) workspace {
	t.Parallel()
	w := workspace{t, t.TempDir()}
	expect.NoError(t, os.CopyFS(w.dir, os.DirFS("testdata")))
	return w
}

func (w workspace) path(name string) string {
	return filepath.Join(w.dir, name)
}

func (w workspace) read(name string) string {
	w.t.Helper()
	text, err := os.ReadFile(w.path(name))
	expect.NoError(w.t, err)
	return string(text)
}

func (w workspace) write(name, text string) {
	w.t.Helper()
	expect.NoError(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	expect.NoError(w.t, os.WriteFile(w.path(name), []byte(text), 0o644))
}

func (w workspace) replace(name, from, to string) {
	w.t.Helper()
	w.write(name, strings.Replace(w.read(name), from, to, 1))
}

// want runs a subcommand of `package`. It requires an exit code, and lines that hold the wanted texts, one each.
func (w workspace) want(args string, wantCode int, want ...string) string {
	w.t.Helper()
	binary, err := controlplane.ServerPath()
	expect.NoError(w.t, err)
	cmd := exec.CommandContext(w.t.Context(), binary, strings.Fields("package "+args)...)
	cmd.Dir = w.dir
	output, err := cmd.CombinedOutput()
	if !errors.As(err, new(*exec.ExitError)) {
		expect.NoError(w.t, err)
	}
	lines := strings.Split(strings.TrimSuffix(string(output), "\n"), "\n")
	fits := cmd.ProcessState.ExitCode() == wantCode && len(lines) == len(want)
	for i := 0; fits && i < len(want); i++ {
		fits = strings.Contains(lines[i], want[i])
	}
	if !fits {
		w.t.Errorf("package %s: %s:\n%swant %d:\n%s", args, cmd.ProcessState, output, wantCode, strings.Join(want, "\n"))
	}
	return string(output)
}

func (w workspace) helm(version string, args ...string) (string, error) {
	output, err := judge.Cluster.Kubectl.RunTool(w.t.Context(), "", version, args...)
	return output.Stdout, err
}

func (w workspace) convert(source string) *conversion.Package {
	w.t.Helper()
	converted, err := judge.Convert(w.t.Context(), w.path(source))
	expect.NoError(w.t, err)
	return converted
}
