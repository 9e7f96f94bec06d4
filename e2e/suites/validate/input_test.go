package validate

import (
	"encoding/binary"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

func TestExamplesAreValid(t *testing.T) {
	examples, err := controlplane.RepositoryPath("examples")
	expect.NoError(t, err)
	if result := runJSON(t, nil, examples, "--warnings-as-errors"); !result.Valid || result.Summary.Objects < 10 {
		t.Errorf("%+v", result)
	}
}

func TestDiagnosticsPointAtTheirFields(t *testing.T) {
	text := testdata(t, "places.yaml")
	var want []string
	for index, line := range strings.Split(text, "\n") {
		code, _, _ := strings.Cut(line, " # ")
		for _, match := range regexp.MustCompile(` # (\w+) (\S+) at (\S+)`).FindAllStringSubmatch(line, -1) {
			column := utf8.RuneCountInString(code[:strings.LastIndex(code, match[3])]) + 1
			want = append(want, fmt.Sprintf("%d:%d %s %s", index+1, column, match[1], match[2]))
		}
	}
	windows := "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	powerShell, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows)))
	expect.NoError(t, err)
	for name, variant := range map[string]string{
		"plain":                 text,
		"a mark and CRLF":       windows,
		"UTF-16":                string(powerShell),
		"joined marked files":   strings.ReplaceAll(windows, "---\r\n", "---\r\n\ufeff"),
		"trailing blanks":       strings.ReplaceAll(text, "\n", " \n"),
		"no final line break":   strings.TrimSuffix(text, "\n"),
		"empty documents after": text + "---\n# nothing\n---\n",
	} {
		var got []string
		for _, each := range runJSON(t, files{"-": variant}, "-").Diagnostics {
			got = append(got, fmt.Sprintf("%d:%d %s %s", each.Line, each.Column, each.Severity, each.Field))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestFoldersAreSearched(t *testing.T) {
	asJSON, err := yaml.YAMLToJSON([]byte(schematic("name: web")))
	expect.NoError(t, err)
	given := files{
		"z/app.yml":       configuration("name: own, properties: {a: 1}"),
		"a/b/web.json":    `{"apiVersion": "v1", "kind": "Service"}` + string(asJSON),
		"trait.yaml":      trait("name: own", "a"),
		"values.yaml":     "replicas: 1",
		"dapr.yaml":       "apiVersion: dapr.io/v1alpha1\nkind: Component",
		"README.md":       "{",
		".cache/old.yaml": "{",
	}
	wantOutput(t, given, ". trait.yaml", 0, "valid: 3 objects in 5 files, 0 errors, 0 warnings; 3 skipped as not OAM")
}

func TestASyntaxErrorHidesNothingElse(t *testing.T) {
	given := files{
		"a.yaml": "kind: a: b\n" + configuration("name: ingres"),
		"b.json": "{\n  \"kind\": \"é\" \"a\": 1\n}\n",
		"c.yaml": schematic("name: web"),
	}
	wantOutput(t, given, "c.yaml b.json a.yaml", 1,
		"a.yaml:1:8: error: ",
		`a.yaml:6:75: error: ApplicationConfiguration default/app: spec.components[0].traits[0].name: no trait "ingres" is installed; did you mean "ingress"?`,
		"b.json:2:15: error: expected `,` or `}`",
		"not valid: 2 objects in 3 files, 3 errors, 0 warnings")
}

func TestAMissingSeparatorDoesNotHideAnObject(t *testing.T) {
	wantOutput(t, files{"-": schematic("name: web") + "apiVersion: v1\nkind: Service\n"}, "-", 1,
		`<stdin>:6:1: error: Service web: apiVersion: duplicate field "apiVersion"; is a --- missing above?`, "not valid")
}

func TestMisspeltKindsAndVersionsAreErrors(t *testing.T) {
	for head, want := range map[string]string{
		"apiVersion: core.oam.dev/v1alpha2\nkind: Compnent":    `2:7: error: Compnent: kind: no kind "Compnent" is served in core.oam.dev/v1alpha2; did you mean "Component"?`,
		"apiVersion: core.oam.dev/v1alpha2\nkind: Triat":       `did you mean "Trait", in core.oam.dev/v1alpha1?`,
		"apiVersion: core.oam.dev/v1alpha1\nkind: Component":   "it is in core.oam.dev/v1alpha2",
		"apiVersion: core.oam.dev/v1alhpa1\nkind: Trait":       "1:13: error: Trait: apiVersion: no Trait is served",
		"apiVersion: core.oam.dev/v1btea1\nkind: Application":  "it is in core.oam.dev/v1beta1",
		"apiVersion: core.oam.io/v1alpha1\nkind: Trait":        "it is in core.oam.dev/v1alpha1",
		"apiVersion: core.oam.dev.v1alpha1\nkind: Trait":       "it is in core.oam.dev/v1alpha1",
		"apiversion: core.oam.dev/v1alpha1\nkind: Trait":       "apiVersion: Required value",
		"apiVersion: core.oam.dev/v1alpha1\nKind: Trait":       "kind: Required value",
		"apiVersion: core.oam.dev/v1alpha1\nkind: [Component]": `no kind ["Component"] is served`,
	} {
		wantOutput(t, files{"-": head}, "-", 1, want, "not valid: 1 object")
	}
}

func TestKubeVelaKindsAreChecked(t *testing.T) {
	definition := object("v1beta1", "ComponentDefinition", "name: site", `workload: {}, schematic: {cue: {template: 'output: {apiVersion: "v1", kind: "Service", spec: ports: [parameter]}, parameter: port: int'}}`)
	using := func(port string) files {
		application := object("v1beta1", "Application", "name: a", "components: [{name: a, type: site, properties: {port: "+port+"}}]")
		return files{"-": application + definition + object("v1beta1", "ResourceTracker", "name: a", "applicationGeneration: 1")}
	}
	wantOutput(t, using("80"), "- --warnings-as-errors", 0, "valid: 3 objects")
	apart := files{"-": strings.Replace(using("80")["-"], definition, "", 1), "site.yaml": definition}
	wantOutput(t, apart, "- --definitions=site.yaml --warnings-as-errors", 0, "valid: 2 objects")
	wantOutput(t, using("http"), "-", 1, "error: Application default/a: spec.components[0].properties.port: must be an integer", "not valid")
}

func TestNothingToCheckIsNoSuccess(t *testing.T) {
	given := files{"empty.yaml": "", "service.yaml": "apiVersion: v1\nkind: Service", "defs/t.yaml": trait("name: a", "a")}
	for _, args := range []string{"-", "empty.yaml", "service.yaml --definitions=defs"} {
		wantOutput(t, given, args, 1, "error: the input holds no object of core.oam.dev", "not valid: 0 objects")
	}
	wantOutput(t, given, "service.yaml missing.yaml", 2, "error: cannot read missing.yaml")
	wantOutput(t, given, "service.yaml --definitions=missing", 2, "error: cannot read missing")
	for _, args := range [][]string{nil, {"-", "-n", "Bad"}, {"-", "--output=xml"}} {
		if output, code := run(t, given, args...); code != 2 || !strings.Contains(output, "--help") {
			t.Errorf("validate %q: exit code %d:\n%s", args, code, output)
		}
	}
}

func TestControlCharactersAreEscaped(t *testing.T) {
	given := files{"a\nb.yaml": object("v1alpha2", "HealthScope", `name: "\e[2J"`, `"x\ry": 1`)}
	wantOutput(t, given, ".", 1, `./a\nb.yaml:4:18: error: HealthScope default/\u{1b}[2J: metadata.name: `, `spec.x\ry: unknown field`, "not valid")
}

func TestJSONOutputHasEveryKey(t *testing.T) {
	output, _ := run(t, files{"-": object("v1alpha2", "HealthScope", "generateName: a-", "b: 1") + "--- ]"}, "-", "-o", "json")
	var got, want any
	expect.NoError(t, yaml.Unmarshal([]byte(output), &got))
	expect.NoError(t, yaml.Unmarshal([]byte(`
valid: false
summary: {files: 1, objects: 1, unchecked: 0, skipped: 0, errors: 2, warnings: 0}
diagnostics:
  - {file: <stdin>, line: 5, column: 8, severity: error, field: spec.b, path: [spec, b], within: [], message: unknown field "spec.b",
     object: {apiVersion: core.oam.dev/v1alpha2, kind: HealthScope, namespace: default, name: "", generateName: a-}}
  - {file: <stdin>, line: 6, column: 5, severity: error, field: "", path: [], within: [], message: "misplaced bracket", object: null}`), &want))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestJSONOutputGivesThePathInsideAVariable(t *testing.T) {
	configuration := `
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: shop}
spec:
  variables: [{name: count, value: many}]
  components:
    - componentName: web
      instanceName: web
      traits: [{name: manual-scaler, properties: {replicaCount: "[fromVariable(count)]"}}]
`
	var errors []diagnostic
	for _, found := range runJSON(t, files{"-": configuration}, "-").Diagnostics {
		if found.Severity == "error" {
			errors = append(errors, diagnostic{Path: found.Path, Within: found.Within})
		}
	}
	want := []diagnostic{{
		Path:   []any{"spec", "components", 0.0, "traits", 0.0, "properties", "replicaCount"},
		Within: []within{{In: "variable", Name: "count", Path: []any{}}},
	}}
	if diff := cmp.Diff(want, errors); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAClosedPipeKeepsTheVerdict(t *testing.T) {
	for wantCode, text := range []string{schematic("name: web"), schematic("")} {
		for _, format := range []string{"text", "json"} {
			reader, writer, err := os.Pipe()
			expect.NoError(t, err)
			expect.NoError(t, reader.Close())
			var complaints strings.Builder
			cmd := command(t, files{"-": text}, "-", "--output", format)
			cmd.Stdout, cmd.Stderr = writer, &complaints
			err = cmd.Run()
			expect.NoError(t, writer.Close())
			if cmd.ProcessState.ExitCode() != wantCode || complaints.Len() > 0 {
				t.Errorf("%s: %v, want exit code %d: %s", format, err, wantCode, &complaints)
			}
		}
	}
}

func TestAFloodOfWarningsHidesNoError(t *testing.T) {
	flood := strings.Repeat("---\n{metadata: {name: headless}}\n", 10_002)
	output, code := run(t, files{"-": flood + schematic("")}, "-")
	if code != 1 || !strings.Contains(output, "name or generateName is required") || !strings.Contains(output, "10002 warnings; 2 not listed") {
		t.Errorf("exit code %d, and at the end:\n%s", code, output[max(0, len(output)-500):])
	}
}

func TestADocumentThatLostItsHeaderIsNotPassedInSilence(t *testing.T) {
	for _, broken := range []string{
		"metadata: {name: b}\nspec: {}",
		"apiversion: core.oam.dev/v1alpha2\nKind: HealthScope",
		"apiVersion:core.oam.dev/v1alpha2\nkind:HealthScope",
		"- {apiVersion: core.oam.dev/v1alpha2, kind: HealthScope}",
	} {
		given := files{"a.yaml": schematic("name: web") + "---#next\n" + broken + "\n"}
		wantOutput(t, given, "a.yaml --warnings-as-errors", 1, "a.yaml:7:1: warning: ", "1 warning")
	}
}
