package validate

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

// cappedRun is what a run under a cap on its address space printed, and its exit code.
type cappedRun struct {
	output string
	code   int
}

// runCapped runs validate or render on a folder. What render prints on standard output is dropped.
func runCapped(t *testing.T, capMiB int, subcommand string, given files) cappedRun {
	t.Helper()
	prepared := command(t, given)
	script := fmt.Sprintf(`ulimit -v %d && exec "$0" %s .`, capMiB<<10, subcommand)
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script, prepared.Path)
	var output bytes.Buffer
	cmd.Dir = prepared.Dir
	cmd.Stdout = &output
	cmd.Stderr = &output
	if subcommand == "render" {
		cmd.Stdout = io.Discard
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return cappedRun{output.String(), cmd.ProcessState.ExitCode()}
}

func (r cappedRun) want(t *testing.T, code int, text string) {
	t.Helper()
	if r.code != code || !strings.Contains(r.output, text) {
		t.Errorf("want exit code %d and %q, got %d:\n%.2000s", code, text, r.code, r.output)
	}
}

// tinyMaps is a Component in JSON, which is YAML too. Each map takes about a hundred times its length once it is decoded.
func tinyMaps(name string, count int) string {
	return fmt.Sprintf(`{"apiVersion":"core.oam.dev/v1alpha2","kind":"Component","metadata":{"name":%q},`+
		`"spec":{"workload":{"apiVersion":"example.com/v1","kind":"Widget","spec":{"items":[%s{}]}}}}`,
		name, strings.Repeat(`{"a":0},`, count))
}

func TestADocumentOfTinyMapsIsRefusedInPlainWords(t *testing.T) {
	t.Parallel()
	huge := tinyMaps("huge", 2_000_000)
	for name, example := range map[string]struct{ text, bound string }{
		"JSON":                  {huge, "192 MiB"},
		"JSON that breaks off":  {strings.TrimSuffix(huge, "}"), "192 MiB"},
		"YAML":                  {"# comment\n" + huge, "32 MiB"},
		"past the server's cap": {tinyMaps("large", 100_000), "32 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			result := runCapped(t, 1024, "validate", files{"a.yaml": example.text})
			result.want(t, 1, "too many maps, lists and values: it would take more than "+example.bound)
		})
	}
}

func TestManyFilesOfTinyMapsAreNotAllHeldDecoded(t *testing.T) {
	t.Parallel()
	given := files{}
	// Decoded, they take 256 MiB. Each draws warnings, whose fields have to be found in its text.
	for index := range 40 {
		given[fmt.Sprint(index, ".json")] = tinyMaps(fmt.Sprint("part-", index), 10_000)
	}
	runCapped(t, 256, "validate", given).want(t, 0, "valid: 40 objects in 40 files, 0 errors, 80 warnings")
}

func TestSchemasPastTheBoundOnMemoryEndTheRun(t *testing.T) {
	t.Parallel()
	given := files{}
	for index := range 8 {
		given[fmt.Sprint(index, ".json")] = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition",` +
			`"spec":{"description":"` + strings.Repeat("{", 100_000) + `"}}`
	}
	runCapped(t, 256, "validate", given).want(t, 2, "takes the input past 320 MiB of memory; give fewer files at a time")
}

func TestRenderDoesNotHoldAllThatItPrints(t *testing.T) {
	t.Parallel()
	text := object("v1alpha2", "WorkloadDefinition", "name: widgets.example.com", "definitionRef: {name: widgets.example.com}") +
		"---\n" + tinyMaps("part", 5000) + "\n"
	// Decoded, what they render takes 320 MiB.
	for index := range 100 {
		spec := fmt.Sprintf("components: [{componentName: part, instanceName: part-%d}]", index)
		text += object("v1alpha2", "ApplicationConfiguration", fmt.Sprint("name: app-", index), spec)
	}
	runCapped(t, 256, "render", files{"a.yaml": text}).want(t, 0, "")
}

func TestTheSearchForNearNamesIsBoundedForTheWholeRun(t *testing.T) {
	t.Parallel()
	const components, configurations = 2000, 1100
	var text strings.Builder
	for index := range components {
		text.WriteString(schematic(fmt.Sprintf("name: component-%d", index)))
	}
	for index := range configurations {
		instance := fmt.Sprintf("components: [{componentName: compnent-%d, instanceName: a}]", index%components)
		text.WriteString(object("v1alpha1", "ApplicationConfiguration", fmt.Sprint("name: app-", index), instance))
	}
	diagnostics := runJSON(t, files{"a.yaml": text.String()}, ".").Diagnostics
	expect.Equal(t, "warnings", len(diagnostics), configurations)
	for index, each := range diagnostics {
		want := fmt.Sprintf(`no Component or ComponentSchematic "compnent-%d" exists`, index%components)
		if index < 2_000_000/components {
			want += fmt.Sprintf(`; did you mean "component-%d"?`, index%components)
		}
		if each.Message != want {
			t.Fatalf("warning %d is %q, not %q", index, each.Message, want)
		}
	}
}
