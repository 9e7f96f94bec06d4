package api

import (
	"slices"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// shell runs kubectl in one namespace, with a cache that no other test has filled.
type shell struct {
	t         *testing.T
	kubectl   controlplane.Kubectl
	namespace string
}

func newShell(t *testing.T, kubectl controlplane.Kubectl, namespace string) shell {
	kubectl.Home = t.TempDir()
	return shell{t: t, kubectl: kubectl, namespace: namespace}
}

func sharedShell(t *testing.T) shell {
	cluster := sharedCluster(t)
	return newShell(t, cluster.Kubectl, newClient(t, cluster.Admin).newNamespace())
}

// try splits the command at spaces.
func (s shell) try(stdin, command string) (controlplane.Output, error) {
	return s.kubectl.Run(s.t.Context(), stdin, append(strings.Fields(command), "-n", s.namespace)...)
}

func (s shell) run(command string) string {
	s.t.Helper()
	output, err := s.try("", command)
	expect.NoError(s.t, err)
	return output.Stdout
}

// fails returns what a command that must fail printed.
func (s shell) fails(command string) string {
	s.t.Helper()
	output, err := s.try("", command)
	if err == nil {
		s.t.Fatalf("kubectl %s succeeded: %s", command, output.Stdout)
	}
	return output.Stderr
}

// resourceVersions tells whether an apply stored anything. kubectl's own word
// does not: see TestReapplyingAListWithDefaultsStoresNothing.
func (s shell) resourceVersions() string {
	s.t.Helper()
	return s.run("get " + everyKind + " -o jsonpath={.items[*].metadata.resourceVersion}")
}

// kubectl resends a list whose items gained defaults, and says "configured"
// whenever it sent something.
func TestReapplyingAListWithDefaultsStoresNothing(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		sh := newShell(t, sharedCluster(t).Kubectl, c.namespace)
		manifest := c.manifest("web").with("spec.parameters", []object{{"name": "size", "fieldPaths": []string{"spec.size"}}})
		_, err := sh.try(manifest.json(), "apply -f -")
		expect.NoError(t, err)
		stored := c.get("web").expect(200)

		output, err := sh.try(manifest.json(), "apply -f -")
		expect.NoError(t, err)
		contains(t, output.Stdout, "web configured")
		expect.Equal(t, "stored object", c.get("web").expect(200), stored)
	})
}

func TestKubectlAppliesAndShowsEveryKind(t *testing.T) {
	t.Parallel()
	checkApplyAndGet(t, sharedShell(t))
}

func checkApplyAndGet(t *testing.T, sh shell) {
	const apply = "apply --warnings-as-errors -f testdata/every-kind.yaml"
	expect.Equal(t, "objects created", strings.Count(sh.run(apply), " created\n"), len(servedResources))
	stored := sh.resourceVersions()
	sh.run(apply)
	expect.Equal(t, "resourceVersions after a second apply", sh.resourceVersions(), stored)

	contains(t, sh.run("get components"), "NAME", "WORKLOAD-KIND", "AGE", "checkout", "ContainerizedWorkload")
	contains(t, sh.run("get traits"), "NAME", "APPLIES-TO", "AGE", "throttle", "*")
	contains(t, sh.run("get componentschematics"), "storefront", "core.oam.dev/v1alpha1.Server")
	sameStrings(t, "configurations", strings.Fields(sh.run("get appconfig -o jsonpath={.items[*].metadata.name}")), "shop", "shop-classic")

	contains(t, sh.run("get appconfig -o wide"), "RELEASE")
	contains(t, sh.run("get appreleases"), "CONFIGURATION", "RELEASE", "REVISIONS", "shop-1", "checkout-v1")
	contains(t, sh.run("get componentrevisions"), "COMPONENT", "REVISION", "checkout-v1")

	category := sh.run("get oam")
	for _, manifest := range manifests(t, "every-kind.yaml") {
		row := strings.ToLower(manifest.text("kind")) + ".core.oam.dev/" + manifest.name() + " "
		want := 1
		if isHistory(manifest.text("kind")) {
			want = 0
		}
		expect.Equal(t, "rows of `get oam` for "+row, strings.Count(category, row), want)
	}

	read := func(target string) object { return parseYAML(t, sh.run("get -o yaml "+target)) }
	hasFields(t, read("trait/throttle"), map[string]string{"spec.appliesTo": "[*]"})
	hasFields(t, read("component/checkout"), map[string]string{"spec.parameters.0.required": "false"})
	schematic := read("componentschematic/storefront")
	hasFields(t, schematic, map[string]string{"spec.osType": "linux", "spec.parameters.0.required": "false"})
	hasFields(t, schematic.child("spec.containers.0"), map[string]string{
		"ports.0.protocol":                  "TCP",
		"resources.volumes.0.accessMode":    "RW",
		"resources.volumes.0.sharingPolicy": "Exclusive",
		"livenessProbe.initialDelaySeconds": "0",
		"livenessProbe.periodSeconds":       "10",
		"livenessProbe.timeoutSeconds":      "1",
		"livenessProbe.successThreshold":    "1",
		"livenessProbe.failureThreshold":    "3",
	})
}

func TestKubectlExplains(t *testing.T) {
	t.Parallel()
	sh := sharedShell(t)
	mergedOpenAPIV2(t)
	checkExplain(t, sh)
	for _, format := range explainFormats {
		contains(t, sh.run("explain deployment "+format), "Deployment", "spec")
	}
}

var explainFormats = []string{"--output=plaintext", "--output=plaintext-openapiv2"}

func checkExplain(t *testing.T, sh shell) {
	for _, format := range explainFormats {
		contains(t, sh.run("explain components.spec.parameters "+format), "v1alpha2", "fieldPaths\t<[]string> -required-")
		contains(t, sh.run("explain traits.spec "+format), "v1alpha1", "appliesTo\t<[]string>", "properties")
		contains(t, sh.run("explain componentschematics --recursive "+format), "workloadType", "containerPort", "failureThreshold", "ownerReferences")
		contains(t, sh.run("explain appconfig.spec.components.traits --api-version=core.oam.dev/v1alpha1 "+format), "v1alpha1", "properties")
	}
}

func TestKubectlNamesEveryFaultOfABrokenManifest(t *testing.T) {
	t.Parallel()
	sh := sharedShell(t)
	contains(t, sh.fails("apply -f testdata/broken-schematic.yaml"), slices.Concat([]string{`"broken" is invalid`}, brokenSchematicFaults)...)
	expect.Equal(t, "stored objects", sh.run("get oam -o name"), "")

	keys, err := sharedCluster(t).Etcd.Etcdctl(t.Context(), "get", "--prefix", "--keys-only", "/oam/")
	expect.NoError(t, err)
	expect.Equal(t, "etcd has a key in the namespace", strings.Contains(keys.Stdout, sh.namespace), false)
}
