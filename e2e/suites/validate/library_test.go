package validate

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAFaultyObjectIsStillInstalled(t *testing.T) {
	given := files{"-": configuration("name: own, properties: {a: 1}") +
		schematic("name: web, labels: {a: 1}") + trait("name: own, colour: red", "a")}
	wantOutput(t, given, "-", 1, "ComponentSchematic default/web: metadata.labels.a", "Trait default/own: metadata.colour", "2 errors, 0 warnings")
	given["-"] = configuration("name: own") + strings.Replace(schematic("name: web"), "v1alpha1", "v1alpha2", 1) +
		object("v1alpha1", "TRAIT", "name: own", "")
	wantOutput(t, given, "-", 1, "ComponentSchematic default/web: apiVersion", "TRAIT default/own: kind", "2 errors, 0 warnings")
}

func TestAnInputReplacesItsInstalledNamesake(t *testing.T) {
	given := files{
		"app.yaml":       configuration("name: ingress, properties: {}") + schematic("name: web"),
		"installed.yaml": trait("name: ingress", "older"),
		"upgrade.yaml":   trait("name: ingress, namespace: oam-system", "newer"),
	}
	wantOutput(t, given, "app.yaml --definitions=installed.yaml", 1, "properties.older: is required", "2 objects in 1 file")
	wantOutput(t, given, "app.yaml upgrade.yaml --definitions=installed.yaml", 1, "properties.newer: is required", "3 objects in 2 files")
	wantOutput(t, given, "app.yaml --no-built-ins", 1, `in component "web"`, `no trait "ingress"`, "no workload type", "not valid")
}

func TestNamesakesNameEachOtherAndTheirOrderDoesNotMatter(t *testing.T) {
	app, one, other := configuration("name: own")+schematic("name: web"), trait("name: own", "a"), trait("name: own, namespace: default", "b")
	wantOutput(t, files{"a.yaml": one, "b.yaml": other}, "a.yaml b.yaml", 1,
		"a.yaml:4:18: error: Trait default/own: metadata.name: this object is also defined at b.yaml:4:18",
		"b.yaml:4:18: error: Trait default/own: metadata.name: this object is also defined at a.yaml:4:18", "not valid")
	forward := runJSON(t, files{"app.yaml": app, "b.yaml": one, "c.yaml": other}, ".")
	backward := runJSON(t, files{"app.yaml": app, "b.yaml": other, "c.yaml": one}, ".")
	if diff := cmp.Diff(forward, backward); diff != "" || forward.Summary.Errors != 3 {
		t.Errorf("%+v\n%s", forward, diff)
	}
	wantOutput(t, files{"a.yaml": one, "b.yaml": other}, ". -n shop", 0, "valid: 2 objects")
	wantOutput(t, files{"-": schematic("generateName: web-") + schematic("generateName: web-")}, "-", 0, "valid: 2 objects")
}

func TestStrictnessComesFromTheNamespaceOrElseTheFlag(t *testing.T) {
	namespace := func(labels string) string {
		return "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {" + labels + "}}}"
	}
	given := files{
		"app.yaml":    configuration("name: ingres"),
		"plain.yaml":  namespace(""),
		"again.yaml":  namespace("team: a"),
		"strict.yaml": namespace("oam.dev/references: strict"),
	}
	for args, want := range map[string][2]string{
		"":                                 {"warning", "error"},
		"--references=strict":              {"error", "error"},
		"--references=lenient":             {"warning", "warning"},
		"--definitions=strict.yaml":        {"error", "error"},
		"strict.yaml --references=lenient": {"error", "error"},
		"plain.yaml again.yaml --references=strict": {"warning", "error"},
	} {
		code := strings.Count(want[1], "error")
		wantOutput(t, given, "app.yaml -n shop "+args, code, want[0]+": ApplicationConfiguration shop/app", want[1]+": ", "1 object")
	}
	wantOutput(t, given, "plain.yaml strict.yaml", 1, "error: the input holds no", "differently, at strict.yaml:1", "differently, at plain.yaml:1", "not valid")
}

func TestDefinitionsAreInstalledAndNotCounted(t *testing.T) {
	given := files{
		"app.yaml":          configuration("name: own, properties: {a: 1}") + schematic("name: web"),
		"platform/own.yaml": trait("name: own, finalizers: [warned]", "a"),
	}
	for _, args := range []string{"app.yaml --definitions=platform", ". --definitions=platform", "app.yaml --definitions=."} {
		wantOutput(t, given, args+" -n shop --platform-namespaces=first,oam-system", 0, "valid: 2 objects in 1 file, 0 errors, 0 warnings")
	}
	given["more.yaml"] = trait("name: bad, colour: red", "a") + "--- ]\n--- {swagger: '2.0'}"
	wantOutput(t, given, "app.yaml --definitions=platform --definitions=more.yaml --platform-namespaces=first,oam-system", 1,
		"more.yaml:4:23: error: Trait first/bad: metadata.colour", "more.yaml:6:5: error: ", "not the OpenAPI v3", "2 objects in 1 file")
}

func TestEmbeddedKindsAreCheckedAgainstTheGivenSchemas(t *testing.T) {
	var definitions string
	for _, name := range []string{"deployments.apps", "gadgets.example.com", "gizmos.example.com"} {
		definitions += object("v1alpha2", "WorkloadDefinition", "name: "+name, "definitionRef: {name: "+name+"}")
	}
	gadget := testdata(t, "gadget-crd.yaml")
	given := func(workload string) files {
		return files{
			"-":         object("v1alpha2", "Component", "name: a", "workload: {"+workload+"}"),
			"defs.yaml": definitions,
			"apps.json": testdata(t, "apps-v1.json"),
			"crd.yaml":  gadget,
			"ours.yaml": strings.NewReplacer("example.com", "core.oam.dev", "Gadget", "ContainerizedWorkload", "name: v1", "name: v1alpha2").Replace(gadget),
		}
	}
	const base = "- --definitions=defs.yaml "
	deployment := given("apiVersion: apps/v1, kind: Deployment, spec: {replcas: 1}")
	wantOutput(t, deployment, base, 0, "not checked: give --definitions the output of `kubectl get --raw /openapi/v3/apis/apps/v1`", "1 warning")
	wantOutput(t, deployment, base+"--definitions=apps.json", 1, `spec.workload.spec.replcas: unknown field "replcas"; did you mean "replicas"?`, "not valid")
	wantOutput(t, given("apiVersion: apps/v1, kind: Deploymnt"), base+"--definitions=apps.json", 0,
		`the cluster serves no Deploymnt in apps/v1; did you mean "Deployment"?`, "no WorkloadDefinition", "2 warnings")

	for _, args := range []string{"crd.yaml", "--definitions=crd.yaml"} {
		wantOutput(t, given("apiVersion: example.com/v1, kind: Gadget, spec: {size: big}"), base+args, 1, "spec.workload.spec.size: must be an integer", "not valid")
	}
	wantOutput(t, given("apiVersion: example.com/v1, kind: Gizmo"), base+"crd.yaml", 0,
		"not checked: give --definitions its CRD or the output of `kubectl get --raw /openapi/v3/apis/example.com/v1`", "1 warning")
	wantOutput(t, given("apiVersion: example.com/v2, kind: Gadget"), base+"crd.yaml", 0, "not checked: give --definitions its CRD", "1 warning")
	wantOutput(t, given("type: gizmos.example.com, properties: {a: 1}"), base+"crd.yaml", 0, "not checked: give --definitions its CRD", "1 warning")

	ours := given("apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, spec: {containers: [{name: a, image: a}]}")
	wantOutput(t, ours, base+"ours.yaml", 0, "0 errors, 0 warnings")
}
