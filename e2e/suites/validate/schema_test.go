package validate

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

const (
	examples       = "../../../examples"
	schemaPlatform = "testdata/schema/platform.yaml"
	schemaAccepted = "testdata/schema/accepted.yaml"
)

func absolute(t *testing.T, path string) string {
	whole, err := filepath.Abs(path)
	expect.NoError(t, err)
	return whole
}

func schemaDefinitions(t *testing.T) []string {
	return []string{"--definitions=" + absolute(t, examples), "--definitions=" + absolute(t, schemaPlatform)}
}

func printSchema(t *testing.T, flags ...string) string {
	t.Helper()
	output, err := controlplane.RunServerCommand(t.Context(), t.TempDir(), append([]string{"schema"}, flags...)...)
	expect.NoError(t, err)
	return output.Stdout
}

// editorSchema compiles the command's output, which also checks it against the meta-schema of draft-07.
func editorSchema(t *testing.T, flags ...string) *jsonschema.Schema {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(printSchema(t, flags...)))
	expect.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	expect.NoError(t, compiler.AddResource("oam.schema.json", document))
	schema, err := compiler.Compile("oam.schema.json")
	expect.NoError(t, err)
	return schema
}

func decoded(t *testing.T, text string) (value any) {
	t.Helper()
	expect.NoError(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

// acceptedDocuments returns the examples, and the manifests that a careless schema would refuse.
func acceptedDocuments(t *testing.T) []any {
	paths, err := filepath.Glob(filepath.Join(examples, "*.yaml"))
	expect.NoError(t, err)
	return documentsIn(t, append(paths, schemaPlatform, schemaAccepted)...)
}

func documentsIn(t *testing.T, paths ...string) (documents []any) {
	for _, path := range paths {
		text, err := os.ReadFile(path)
		expect.NoError(t, err)
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			documents = append(documents, decoded(t, document))
		}
	}
	return documents
}

// refusedByValidate tells for each document whether `validate` finds an error in it. Each gets a namespace of its own.
func refusedByValidate(t *testing.T, documents []any, flags ...string) map[int]string {
	var input strings.Builder
	for index, document := range documents {
		placed := maps.Clone(document.(map[string]any))
		if metadata, ok := placed["metadata"].(map[string]any); ok {
			metadata = maps.Clone(metadata)
			metadata["namespace"], placed["metadata"] = fmt.Sprint("team-", index), metadata
		}
		line, err := json.Marshal(placed)
		expect.NoError(t, err)
		fmt.Fprintf(&input, "%s\n", line)
	}
	refused := map[int]string{}
	result := runJSON(t, files{"all.json": input.String()}, slices.Concat([]string{"all.json"}, schemaDefinitions(t), flags)...)
	for _, each := range result.Diagnostics {
		if each.Severity == "error" && each.File == "all.json" {
			refused[each.Line-1] = each.Field + ": " + each.Message
		}
	}
	return refused
}

func TestTheEditorSchemaAcceptsWhatTheServerDoes(t *testing.T) {
	t.Parallel()
	schema, documents := editorSchema(t, schemaDefinitions(t)...), acceptedDocuments(t)
	expect.Equal(t, "what validate refuses", refusedByValidate(t, documents), map[int]string{})
	for _, document := range append(documents, nil, decoded(t, "{apiVersion: apps/v1, kind: Deployment, spec: 1}")) {
		if err := schema.Validate(document); err != nil {
			t.Errorf("%v\n%v", document, err)
		}
	}
}

func newerConfiguration(trait string) string {
	return object("v1alpha2", "ApplicationConfiguration", "name: app", "components: [{componentName: web, traits: [{trait: {"+trait+"}}]}]")
}

func application(component string) string {
	return object("v1beta1", "Application", "name: app", "components: [{name: a, "+component+"}]")
}

func TestTheEditorSchemaFindsMistakes(t *testing.T) {
	t.Parallel()
	// Each mistake has a part of the complaint about it.
	mistakes := map[string]string{
		object("v1alpha3", "Component", "name: a", ""):                                                                                "/apiVersion",
		object("v1alpha2", "Componnet", "name: a", ""):                                                                                "/kind",
		object("v1alpha2", "HealthScope", "name: a, lables: {}", ""):                                                                  "lables",
		object("v1alpha1", "ComponentSchematic", "name: a", "osType: beos"):                                                           "/spec/osType",
		application("type: shop-servise"):                                                                                             "/components/0/type",
		application("type: shop-service"):                                                                                             "missing property 'properties'",
		application("type: shop-service, properties: {memory: 1Gi}"):                                                                  "missing property 'image'",
		application("type: shop-service, properties: {image: a, memroy: 1Gi}"):                                                        "memroy",
		application("type: settings, properties: {colour: 1}"):                                                                        "/properties/colour",
		application("type: settings, properties: {colour: a}, traits: [{type: copy}]"):                                                "/traits/0/type",
		application("type: settings, properties: {colour: a}, traits: [{type: ingress}]"):                                             "/traits/0/type",
		application("type: shop-service, properties: {image: a}, traits: [{type: copies, properties: {count: '[fromVariable(a)]'}}]"): "/properties/count",
	}
	for trait, complaint := range map[string]string{
		"name: ingres":  "/name",
		"name: ingress": "missing property 'properties'",
		"name: ingress, properties: {hostname: A}":                        "/properties/hostname",
		"name: manual-scaler, properties: {replicaCount: '2'}":            "/properties/replicaCount",
		"name: manual-scaler, parameterValues: {replicaCount: -1}":        "/parameterValues/replicaCount",
		"name: auto-scaler, properties: [{name: maximun, value: 2}]":      "/properties/0/name",
		"name: rate-limit, properties: {burst: 1}":                        "missing property 'perSecond'",
		"name: rate-limit, properties: {perSecond: 1, brust: 1}":          "brust",
		"name: rate-limit, properties: {perSecond: 'x[fromVariable(a)]'}": "/properties/perSecond",
		"name: resources, properties: {reqests: {cpu: 1}}":                "reqests",
		"name: tangled, properties: {tree: {sise: 1}}":                    "sise",
		"name: tangled, properties: {mode: slow}":                         "/properties/mode",
		"name: route, properties: {wieght: 1}":                            "wieght",
		"name: listed, properties: {count: []}":                           "/properties/count",
	} {
		mistakes[configuration(trait)], mistakes[newerConfiguration(trait)] = complaint, complaint
	}
	schema := editorSchema(t, schemaDefinitions(t)...)
	var documents []any
	for text, complaint := range mistakes {
		documents = append(documents, decoded(t, text))
		if err := schema.Validate(decoded(t, text)); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("want a complaint with %q about\n%sbut got %v", complaint, text, err)
		}
	}
	expect.Equal(t, "how many of them validate refuses", len(refusedByValidate(t, documents)), len(documents))
}

// mutations returns copies of a value that each have one part replaced, removed or added.
func mutations(value any) []any {
	changed := []any{nil, "[fromVariable(two)]", "7", 7}
	switch held := value.(type) {
	case map[string]any:
		with := func(edit func(map[string]any)) {
			copied := maps.Clone(held)
			edit(copied)
			changed = append(changed, copied)
		}
		with(func(fields map[string]any) { fields["stray"] = "a" })
		for _, name := range slices.Sorted(maps.Keys(held)) {
			with(func(fields map[string]any) { delete(fields, name) })
			for _, mutated := range mutations(held[name]) {
				with(func(fields map[string]any) { fields[name] = mutated })
			}
		}
	case []any:
		changed = append(changed, []any{})
		for index, item := range held {
			for _, mutated := range mutations(item) {
				changed = append(changed, slices.Replace(slices.Clone(held), index, index+1, mutated))
			}
		}
	}
	return changed
}

func TestWhatTheEditorSchemaFlagsIsRefused(t *testing.T) {
	t.Parallel()
	var mutants []any
	for _, document := range append(acceptedDocuments(t), documentsIn(t, "../api/testdata/every-kind.yaml")...) {
		for _, mutated := range mutations(document) {
			if fields, ok := mutated.(map[string]any); ok {
				mutants = append(mutants, fields)
			}
		}
	}
	for _, mode := range []string{"--field-validation=strict", "--field-validation=ignore"} {
		schema := editorSchema(t, append(schemaDefinitions(t), mode)...)
		flagged := slices.DeleteFunc(slices.Clone(mutants), func(mutant any) bool { return schema.Validate(mutant) == nil })
		t.Logf("%s flags %d of %d mutants", mode, len(flagged), len(mutants))
		if len(flagged) < len(mutants)/4 {
			t.Errorf("%s flags too few to prove anything", mode)
		}
		refused := refusedByValidate(t, flagged, mode)
		for index, mutant := range flagged {
			if refused[index] == "" {
				t.Errorf("%s: validate accepts %v\n%v", mode, mutant, schema.Validate(mutant))
			}
		}
	}
}

func TestTheEditorSchemaOfAServerIsThatOfItsFiles(t *testing.T) {
	t.Parallel()
	kubectl := fixture.StartStandalone(t, t.TempDir()).Kubectl
	own := filepath.Join(t.TempDir(), "own.yaml")
	expect.NoError(t, os.WriteFile(own, []byte(trait("name: ingress, namespace: default", "shadow")), 0o600))
	platform := absolute(t, filepath.Join(examples, "1-platform-v1alpha1.yaml"))
	for _, arguments := range [][]string{{platform, "--namespace=oam-system"}, {own}} {
		_, err := kubectl.Run(t.Context(), "", append([]string{"create", "--filename"}, arguments...)...)
		expect.NoError(t, err)
	}

	live := printSchema(t, "--kubeconfig="+kubectl.Kubeconfig, "--namespace=default")
	expect.Equal(t, "the schema", live, printSchema(t, "--definitions="+platform, "--definitions="+own))
	for _, text := range []string{`"shadow"`, "Caps the requests that reach a server.", "Requests let through each second."} {
		if !strings.Contains(live, text) {
			t.Errorf("the schema lacks %s", text)
		}
	}
	if strings.Contains(printSchema(t, "--kubeconfig="+kubectl.Kubeconfig), `"shadow"`) {
		t.Error("the platform's schema has a namespace's own trait")
	}
}

func TestNoEditorSchemaIsMadeOfBrokenDefinitions(t *testing.T) {
	t.Parallel()
	broken := filepath.Join(t.TempDir(), "broken.yaml")
	expect.NoError(t, os.WriteFile(broken, []byte(object("v1alpha1", "Trait", "name: a", "properties: '{'")), 0o600))
	output, err := controlplane.RunServerCommand(t.Context(), t.TempDir(), "schema", "--definitions="+broken)
	if err == nil || output.Stdout != "" || !strings.Contains(output.Stderr, "broken.yaml:5:") {
		t.Errorf("got %v with %+v", err, output)
	}
}
