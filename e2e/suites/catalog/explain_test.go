package catalog

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

func TestExplainShowsEachCapabilitysOwnFields(t *testing.T) {
	for command, parts := range map[string][]string{
		"trait-throttle.spec": {
			"Caps the requests that reach a server.",
			"perSecond <integer> -required- Requests let through each second. At least 1.",
			"rules <[]Object> Exceptions.",
		},
		"trait-throttle.spec.rules": {
			`path <string> The prefix that the rule covers. Defaults to "/".`,
			"action <string> enum: queue, reject What happens to the excess.",
		},
		"trait-throttle.spec.rules --output=plaintext-openapiv2": {"path <string> The prefix"},
		"scope-budget.spec": {
			"costCentre <string> -required- The account that pays.",
			"alertAt <number> A percentage of the budget. Defaults to 80.",
		},
		"workload-cache.spec":                                     {"megabytes <integer> -required- How much the cache holds."},
		"workload-deployments-apps.spec":                          {"replicas <integer> Number of desired pods.", "selector <Object> -required-"},
		"workload-deployments-apps.spec.template.spec.containers": {"image <string> Container image name."},
		"capabilities.spec":                                       {"conflictsWith <[]string>"},
	} {
		prints(t, cluster.Kubectl, "explain "+command, parts...)
	}
}

// kubectl's caches are warm here, as a user's are.
func TestACapabilityIsExplainedOnceInstalledAndGoesWhenRemoved(t *testing.T) {
	prints(t, cluster.Kubectl, "explain trait-throttle.spec", "perSecond")
	t.Run("installed", func(t *testing.T) {
		for _, name := range []string{"first", "second"} {
			started := time.Now()
			installTrait(t, "oam-system", name, withField(name+"Field"))
			prints(t, cluster.Kubectl, "explain trait-"+name+".spec", name+"Field <string>")
			t.Logf("the %s trait was explained %s after it was sent", name, time.Since(started).Round(time.Millisecond))
		}
		kubectl(t, "patch", "traits", "first", "--namespace=oam-system", "--type=merge",
			`--patch={"spec":{"properties":[{"name":"edited","type":"boolean"}]}}`)
		prints(t, cluster.Kubectl, "explain trait-first.spec", "edited <boolean>")
	})
	waitForDiscovery(t, "trait-first", false)
	expect.Equal(t, "a removed resource", get(t, cluster.Admin, root+"/trait-first").Code, http.StatusNotFound)
	expect.Equal(t, "its capability", get(t, cluster.Admin, root+"/capabilities/trait-first").Code, http.StatusNotFound)
}

func crd(kind, field string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.%[1]s.example.com}
spec:
  group: %[1]s.example.com
  scope: Namespaced
  names: {kind: %[2]s, plural: %[1]ss}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                %[3]s: {type: integer, default: 3, description: From the CRD.}
`, strings.ToLower(kind), kind, field)
}

func traitDefinition(name, resource string) string {
	return fmt.Sprintf(`
apiVersion: core.oam.dev/v1alpha2
kind: TraitDefinition
metadata: {name: %s, namespace: oam-system}
spec:
  definitionRef: {name: %s}
  appliesToWorkloads: [deployments.apps]
  conflictsWith: [throttle]
`, name, resource)
}

func TestADefinitionShowsItsCRDsSchema(t *testing.T) {
	apply(t, crd("Backup", "copies"))
	apply(t, traitDefinition("backup", "backups.backup.example.com"))
	prints(t, cluster.Kubectl, "explain trait-backup.spec", "copies <integer> From the CRD. Defaults to 3.")
	prints(t, cluster.Kubectl, "get capabilities trait-backup", "trait-backup TraitDefinition deployments.apps throttle 0")

	apply(t, traitDefinition("canary", "canarys.canary.example.com"))
	prints(t, cluster.Kubectl, "explain trait-canary.spec", "The cluster publishes no schema")
	for _, field := range []string{"steps", "stages"} {
		apply(t, crd("Canary", field))
		started := time.Now()
		prints(t, cluster.Kubectl, "explain trait-canary.spec", field+" <integer>")
		t.Logf("the CRD's field %s was explained after %s", field, time.Since(started).Round(time.Millisecond))
	}
}

func TestClashingAndLongNamesGetASuffix(t *testing.T) {
	long := strings.Repeat("long.", 40) + "name"
	definitions := [][2]string{
		{"vela-system", "dns-alias"}, {"oam-system", "DNS_alias"}, {"oam-system", "dnsalias"},
		{"oam-system", long}, {"oam-system", long + "2"}, {"oam-system", "definition"},
	}
	for index, definition := range definitions {
		installTrait(t, definition[0], definition[1], withField(fmt.Sprint("field", index)))
	}
	names := resourceNames(t)
	expect.Equal(t, "the first platform namespace's", names["oam-system/DNS_alias"], "trait-dns-alias")
	expect.Equal(t, "the other has a suffix", regexp.MustCompile(`^trait-dns-alias-[0-9a-f]{8}$`).MatchString(names["vela-system/dns-alias"]), true)
	for index, definition := range definitions {
		name := names[definition[0]+"/"+definition[1]]
		expect.Equal(t, "faults of "+name, validation.IsDNS1035Label(name), nil)
		prints(t, cluster.Kubectl, "explain "+name+".spec", fmt.Sprint("field", index, " <string>"))
	}
	prints(t, cluster.Kubectl, "explain traitdefinition", "GROUP: "+controlplane.Group)
}

func TestTenantsDefinitionsAreNotPublished(t *testing.T) {
	installTrait(t, "team-a", "private", withField("secretField"))
	installTrait(t, "oam-system", "public", withField("openField"))
	waitForDiscovery(t, "trait-public", true)
	for _, path := range []string{root, root + "/capabilities", "/openapi/v3" + root} {
		body := string(get(t, cluster.Admin, path).Body)
		expect.NoError(t, expect.Lacking(body, "trait-public"))
		expect.Equal(t, path+" names the tenant's trait", strings.Contains(body, "trait-private") || strings.Contains(body, "secretField"), false)
	}
}

func TestAStandaloneServerHasACatalog(t *testing.T) {
	server := fixture.StartStandalone(t, t.TempDir())
	for _, args := range []string{"--namespace=oam-system --filename=testdata/platform.yaml", "--filename=testdata/application.yaml"} {
		_, err := server.Kubectl.Run(t.Context(), "", strings.Fields("create "+args)...)
		expect.NoError(t, err)
	}
	prints(t, server.Kubectl, "explain trait-throttle.spec", "perSecond <integer>")
	prints(t, server.Kubectl, "explain trait-throttle.spec.rules --output=plaintext-openapiv2", "path <string>")
	prints(t, server.Kubectl, "get trait-throttle", "shop east baskets")
}
