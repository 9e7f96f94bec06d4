// Package validate tests `oam-apiserver validate` through the real binary, and
// compares its verdicts with those of a running server.
package validate

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// files maps names to contents. The one named "-" is standard input.
type files map[string]string

type report struct {
	Valid   bool
	Summary struct {
		Files, Objects, Unchecked, Skipped, Errors, Warnings int
	}
	Diagnostics []diagnostic
}

type diagnostic struct {
	File         string
	Line, Column int
	Severity     string
	Object       struct{ APIVersion, Kind, Namespace, Name, GenerateName string }
	Field        string
	Path         []any
	Within       []within
	Message      string
}

type within struct {
	In, Name string
	Path     []any
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	expect.NoError(t, err)
	return string(text)
}

// command prepares a run in a new folder that holds the files.
func command(t *testing.T, given files, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := controlplane.ServerPath()
	expect.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"validate"}, args...)...)
	cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader(given["-"])
	for name, text := range given {
		path := filepath.Join(cmd.Dir, name)
		expect.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if name != "-" {
			expect.NoError(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
	return cmd
}

// run returns all that the command printed, and its exit code.
func run(t *testing.T, given files, args ...string) (string, int) {
	t.Helper()
	cmd := command(t, given, args...)
	output, err := cmd.CombinedOutput()
	if !errors.As(err, new(*exec.ExitError)) {
		expect.NoError(t, err)
	}
	return string(output), cmd.ProcessState.ExitCode()
}

func runJSON(t *testing.T, given files, args ...string) report {
	t.Helper()
	output, code := run(t, given, append(args, "--output=json")...)
	var result report
	decoder := json.NewDecoder(strings.NewReader(output))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&result); err != nil || result.Valid != (code == 0) {
		t.Fatalf("exit code %d, %v:\n%s", code, err, output)
	}
	return result
}

// wantOutput requires an exit code, and output whose lines hold the wanted texts, one each.
func wantOutput(t *testing.T, given files, args string, wantCode int, want ...string) {
	t.Helper()
	output, code := run(t, given, strings.Fields(args)...)
	lines := strings.Split(strings.TrimSuffix(output, "\n"), "\n")
	fits := code == wantCode && len(lines) == len(want)
	for i := 0; fits && i < len(want); i++ {
		fits = strings.Contains(lines[i], want[i])
	}
	if !fits {
		t.Errorf("validate %s: exit code %d:\n%swant %d:\n%s", args, code, output, wantCode, strings.Join(want, "\n"))
	}
}

// object is one document, with its kind on line 3, its metadata on line 4 and its spec on line 5.
func object(version, kind, metadata, spec string) string {
	return fmt.Sprintf("---\napiVersion: core.oam.dev/%s\nkind: %s\nmetadata: {%s}\nspec: {%s}\n", version, kind, metadata, spec)
}

func schematic(metadata string) string {
	return object("v1alpha1", "ComponentSchematic", metadata,
		"workloadType: core.oam.dev/v1alpha1.Server, containers: [{name: a, image: a}]")
}

// configuration uses the component "web" with one trait.
func configuration(trait string) string {
	return object("v1alpha1", "ApplicationConfiguration", "name: app",
		"components: [{componentName: web, instanceName: a, traits: [{"+trait+"}]}]")
}

// trait declares one required property.
func trait(metadata, property string) string {
	return object("v1alpha1", "Trait", metadata, `properties: '{"required": ["`+property+`"]}'`)
}
