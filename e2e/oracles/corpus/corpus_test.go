package corpus

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/fixture"
)

func startServer(t *testing.T) *rest.Config {
	t.Helper()
	return fixture.StartStandalone(t, t.TempDir()).Admin
}

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestSubmitJudgesEachOAMObject(t *testing.T) {
	const scope = `apiVersion: core.oam.dev/v1alpha1
kind: ApplicationScope
metadata: {name: zone, namespace: fresh, finalizers: [e2e.test/hold]}
spec: {type: example.test/v1.Zone, allowComponentOverlap: Y}
`
	results, err := Submit(t.Context(), startServer(t), folderWith(t, map[string]string{
		"a-repeats.yaml":  scope + "---\n# nothing\n---\napiVersion: v1\nkind: ConfigMap\n---\n" + scope,
		"b-invalid.yml":   strings.Replace(scope, "type: example.test/v1.Zone, ", "", 1),
		"c-unknown.yaml":  scope + "extra: true\n",
		"d-unserved.json": `{"kind": "List", "items": [{"apiVersion": "standard.oam.dev/v1", "kind": "Route", "metadata": {"name": "r"}}]}`,
		"e-garbled.yaml":  scope + "  - [",
		"f-other.yaml":    "{{ not a manifest",
	}), Layout{})
	if err != nil {
		t.Fatal(err)
	}
	const zone = "ApplicationScope/zone"
	want := []Result{
		{File: "a-repeats.yaml", Object: zone, Outcome: Accepted},
		{File: "a-repeats.yaml", Object: zone, Outcome: Accepted},
		{File: "b-invalid.yml", Object: zone, Outcome: Refused, Fields: []string{"spec.type"}},
		{File: "c-unknown.yaml", Object: zone, Outcome: Refused, Fields: []string{"extra"}},
		{File: "d-unserved.json", Object: "Route/r", Outcome: Skipped},
		{File: "e-garbled.yaml", Outcome: Refused},
	}
	if diff := cmp.Diff(want, results, cmpopts.IgnoreFields(Result{}, "Detail")); diff != "" {
		t.Errorf("results (-want +got):\n%s", diff)
	}
}

func TestAFileMeetsTheNearestDefinitionsOfItsProject(t *testing.T) {
	trait := func(property string) string {
		return `---
{apiVersion: core.oam.dev/v1alpha1, kind: Trait, metadata: {name: tune}, spec: {properties: [{name: ` + property + `, type: int}]}}`
	}
	// It has no warning only if the component is there.
	using := func(property string) string {
		return `---
{apiVersion: core.oam.dev/v1alpha1, kind: ApplicationConfiguration, metadata: {name: app},
  spec: {components: [{componentName: web, instanceName: web, traits: [{name: tune, properties: {` + property + `: 1}}]}]}}`
	}
	const component = `---
{apiVersion: core.oam.dev/v1alpha1, kind: ComponentSchematic, metadata: {name: web, namespace: elsewhere},
  spec: {workloadType: core.oam.dev/v1alpha1.Server, containers: [{name: web, image: web}]}}`
	results, err := Submit(t.Context(), startServer(t), folderWith(t, map[string]string{
		"one/a/1-trait.yaml": trait("first"),
		"one/a/2-app.yaml":   using("first"),
		"one/a/3-trait.yaml": trait("second"),
		"one/a/4-app.yaml":   using("second"),
		"one/a/5-own.yaml":   using("own") + "\n" + trait("own"),
		"one/b__app.yaml":    using("near"),
		"one/b__left.yaml":   trait("left"),
		"one/b__trait.yaml":  trait("near"),
		"one/b__wrong.yaml":  using("first"),
		"one/web.yaml":       component,
		"two/app.yaml":       using("near"),
	}), Layout{ProjectDepth: 1, NotInstalled: []string{"one/b__left.yaml"}})
	if err != nil {
		t.Fatal(err)
	}
	got := map[string][]string{}
	for _, result := range results {
		if result.Outcome != Accepted || result.Warnings != nil {
			got[result.File] = result.Fields
		}
	}
	want := map[string][]string{
		"one/b__wrong.yaml": {"spec.components[0].traits[0].properties.first"},
		"two/app.yaml":      {"spec.components[0].traits[0].name"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("faults (-want +got):\n%s%+v", diff, results)
	}
}

func TestDifferencesGoBothWays(t *testing.T) {
	expectations := Expectations{Accepted: 1, Refusals: []ExpectedRefusal{{File: "bad", Object: "Trait/a", Fields: []string{"spec.x"}}}}
	good := Result{File: "good", Object: "Trait/a", Outcome: Accepted}
	refused := func(file, field string) Result {
		return Result{File: file, Object: "Trait/a", Outcome: Refused, Fields: []string{field}}
	}
	if differences := expectations.Differences([]Result{good, refused("bad", "spec.x")}); differences != nil {
		t.Errorf("the expected results differ: %v", differences)
	}
	for want, results := range map[string][]Result{
		"newly refused":           {good, refused("bad", "spec.x"), refused("other", "spec.x")},
		"no longer refused":       {good},
		"refused for [spec.y]":    {good, refused("bad", "spec.y")},
		"0 objects were accepted": {refused("bad", "spec.x")},
	} {
		if differences := expectations.Differences(results); len(differences) != 1 || !strings.Contains(differences[0], want) {
			t.Errorf("got %v, want one difference with %q", differences, want)
		}
	}
}

func TestCompareCRDsFindsAMissingFieldAndAnotherListType(t *testing.T) {
	coverage, err := CompareCRDs(startServer(t), folderWith(t, map[string]string{"crd.yaml": `
kind: CustomResourceDefinition
spec:
  group: core.oam.dev
  names: {kind: Component}
  versions:
    - name: v1alpha2
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                workload: {properties: {anything: {}}}
                parameters: {x-kubernetes-list-type: set, items: {properties: {name: {}, colour: {}}}}
`}))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"crd.yaml: v1alpha2 Component: spec.parameters[*].colour"}, coverage.Missing); diff != "" {
		t.Errorf("missing fields (-want +got):\n%s", diff)
	}
	if got := coverage.MergedDifferently; len(got) != 1 || !strings.Contains(got[0], "spec.parameters is (list atomic") {
		t.Errorf("merged differently: %v, want only spec.parameters", got)
	}
}

func TestCompareCRDsFindsWhereAKindIsUnlikeKubeVelas(t *testing.T) {
	coverage, err := CompareCRDs(startServer(t), folderWith(t, map[string]string{"crd.yaml": `
kind: CustomResourceDefinition
spec:
  group: core.oam.dev
  scope: Cluster
  names: {kind: ResourceTracker, plural: resourcetrackers, shortNames: [rt, tracker]}
  versions:
    - name: v1beta1
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                applicationGeneration: {type: integer, default: 1}
`}))
	if err != nil {
		t.Fatal(err)
	}
	wanted := []string{"what .spec requires", "the default of .spec.applicationGeneration", "/status", "tracker is a short name", "the table"}
	if len(coverage.Unlike) != len(wanted) {
		t.Fatalf("got %q, want %q", coverage.Unlike, wanted)
	}
	for index, part := range wanted {
		if !strings.Contains(coverage.Unlike[index], part) {
			t.Errorf("%q is not about %q", coverage.Unlike[index], part)
		}
	}
}
