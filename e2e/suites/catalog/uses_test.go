package catalog

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

func TestCapabilitiesAreListedWithTheirUses(t *testing.T) {
	prints(t, cluster.Kubectl, "get capabilities",
		"NAME KIND APPLIES-TO CONFLICTS USES DESCRIPTION AGE",
		"trait-throttle Trait Server,data.example.com/v1.Cache 4 Caps the requests that reach a server. ",
		"scope-budget ApplicationScope 2",
		"workload-cache WorkloadType 4",
		"workload-deployments-apps WorkloadDefinition 0")
	expect.Equal(t, "selected by label", kubectl(t, "get", "capabilities", "--selector=tier=edge", "--output=name"),
		"capability.catalog.oam.dev/trait-throttle\n")

	apply(t, `
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: outlet, namespace: team-a}
spec:
  components:
    - {componentName: baskets, instanceName: north}
`)
	prints(t, cluster.Kubectl, "get capability workload-cache", "workload-cache WorkloadType 5")
}

func TestEachUseIsAnObject(t *testing.T) {
	table := kubectl(t, "get", "trait-throttle", "--all-namespaces", "--output=wide")
	expect.NoError(t, expect.Lacking(table, "NAMESPACE NAME CONFIGURATION INSTANCE COMPONENT SPEC AGE", "team-a shop-east-", "team-b shop-west-",
		`shop east baskets {"perSecond":200}`, `shop west baskets {"perSecond":50}`))
	expect.NoError(t, expect.Lacking(kubectl(t, "get", "scope-budget", "--namespace=team-a", "--output=wide"), `shop retail {"alertAt":80,"costCentre":"eu"}`))
	expect.NoError(t, expect.Lacking(kubectl(t, "get", "workload-cache", "--namespace=team-a", "--output=wide"), `shop east baskets {"megabytes":64}`))

	uses := list(t, cluster.Admin, root+"/namespaces/team-a/trait-throttle")
	configuration := list(t, cluster.Admin, "/apis/core.oam.dev/v1alpha1/namespaces/team-a/applicationconfigurations").Items[0]
	expect.Equal(t, "uses", len(uses.Items), 2)
	use := uses.Items[0]
	expect.Equal(t, "faults of its name", validation.IsDNS1123Label(use.GetName()), nil)
	expect.Equal(t, "metadata", use.Object["metadata"], any(object{
		"name":              use.GetName(),
		"namespace":         "team-a",
		"labels":            object{"stage": "live"},
		"creationTimestamp": configuration.Object["metadata"].(object)["creationTimestamp"],
		"resourceVersion":   uses.GetResourceVersion(),
	}))

	// What kubectl prints as an object's name leads back to it, after an edit too.
	name, _, _ := strings.Cut(kubectl(t, "get", "trait-throttle", "--namespace=team-a", "--output=name"), "\n")
	kubectl(t, "annotate", "applicationconfigurations", "shop", "--namespace=team-a", "--overwrite", "edited=yes")
	expect.Equal(t, "its property", kubectl(t, "get", name, "--namespace=team-a", "--output=jsonpath={.spec.perSecond}"), "200")
}

func TestUsesAreSelectedPagedAndNegotiated(t *testing.T) {
	const all = root + "/trait-throttle"
	for query, want := range map[string]int{
		"labelSelector=stage%3Dlive": 4, "labelSelector=stage%3Dtest": 0, "fieldSelector=metadata.namespace%3Dteam-b": 2,
		"fieldSelector=metadata.namespace!%3Dteam-b": 2, "resourceVersion=0": 4,
	} {
		expect.Equal(t, query, len(list(t, cluster.Admin, all+"?"+query).Items), want)
	}

	first := list(t, cluster.Admin, all+"?limit=3")
	expect.Equal(t, "remaining", *first.GetRemainingItemCount(), 1)
	kubectl(t, "annotate", "applicationconfigurations", "shop", "--namespace=team-b", "--overwrite", "paged="+first.GetResourceVersion())
	second := list(t, cluster.Admin, all+"?limit=3&continue="+first.GetContinue())
	expect.Equal(t, "the second page", []any{len(second.Items), second.GetContinue(), second.GetResourceVersion()}, []any{1, "", first.GetResourceVersion()})
	expect.Equal(t, "a past state", get(t, cluster.Admin, all+"?resourceVersion=1&resourceVersionMatch=Exact").Code, http.StatusGone)

	var partial metav1.PartialObjectMetadataList
	expect.NoError(t, json.Unmarshal(send(t, cluster.Admin, http.MethodGet, all, "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1").Body, &partial))
	expect.Equal(t, "metadata alone", []any{partial.Kind, len(partial.Items)}, []any{"PartialObjectMetadataList", 4})
	expect.NoError(t, expect.Lacking(string(send(t, cluster.Admin, http.MethodGet, all, "application/yaml").Body), "kind: TraitThrottleUseList", "perSecond: 200"))
}

func TestTheCatalogIsReadOnly(t *testing.T) {
	var resources metav1.APIResourceList
	expect.NoError(t, json.Unmarshal(get(t, cluster.Admin, root).Body, &resources))
	expect.Equal(t, "there are resources", len(resources.APIResources) > 4, true)
	for _, resource := range resources.APIResources {
		verbs := metav1.Verbs{"get", "list"}
		if resource.Name == "capabilities/schema" {
			verbs = metav1.Verbs{"get"}
		}
		expect.Equal(t, "verbs of "+resource.Name, resource.Verbs, verbs)
		expect.Equal(t, "categories of "+resource.Name, resource.Categories, nil)
	}
	for request, want := range map[string]int{
		"POST /namespaces/team-a/trait-throttle":     405,
		"DELETE /namespaces/team-a/trait-throttle":   405,
		"PUT /capabilities/trait-throttle":           405,
		"PATCH /capabilities/trait-throttle":         405,
		"GET /capabilities?watch=true":               405,
		"GET /namespaces/team-a/capabilities":        404,
		"GET /capabilities/trait-throttle/status":    404,
		"GET /namespaces/team-a/trait-throttle/none": 404,
	} {
		method, path, _ := strings.Cut(request, " ")
		expect.Equal(t, request, send(t, cluster.Admin, method, root+path, "application/json").Code, want)
	}
}

func TestAUserSeesOnlyTheUsesInTheirNamespace(t *testing.T) {
	for _, role := range []string{"view", "edit", "admin"} {
		kubectl(t, "create", "rolebinding", role, "--namespace=team-a", "--clusterrole="+role, "--user="+role)
		prints(t, cluster.Kubectl, "get trait-throttle --namespace=team-a --as="+role, "shop east")
	}
	prints(t, cluster.Kubectl, "get capabilities --as=nobody", "trait-throttle")
	prints(t, cluster.Kubectl, "explain trait-throttle.spec --as=nobody", "perSecond")

	viewer, nobody := cluster.ClientCA.IssueClient("view"), cluster.ClientCA.IssueClient("nobody")
	elsewhere := list(t, cluster.Admin, root+"/trait-throttle?limit=3")
	foreign := elsewhere.Items[2].GetName()
	const own = root + "/namespaces/team-a/trait-throttle"
	// Directly too, where only our own check stands in the way.
	for route, base := range map[string]*rest.Config{"proxied": cluster.Admin, "direct": cluster.Server.Direct} {
		user := controlplane.WithCertificate(base, viewer)
		for _, path := range []string{"/trait-throttle", "/namespaces/team-b/trait-throttle", "/namespaces/team-b/trait-throttle/" + foreign} {
			expect.Equal(t, route+" "+path, get(t, user, root+path).Code, http.StatusForbidden)
		}
		expect.Equal(t, route+" without a role", get(t, controlplane.WithCertificate(base, nobody), own).Code, http.StatusForbidden)
		expect.Equal(t, route+" by another namespace's name", get(t, user, own+"/"+foreign).Code, http.StatusNotFound)
		for _, query := range []string{"fieldSelector=metadata.namespace%3Dteam-b", "continue=" + elsewhere.GetContinue()} {
			expect.Equal(t, route+" "+query, len(list(t, user, own+"?"+query).Items), 0)
		}
	}
}

func TestMetricsDoNotNameCapabilities(t *testing.T) {
	list(t, cluster.Admin, root+"/trait-throttle")
	expect.Eventually(t, "the request's metrics", func() error {
		metrics := string(get(t, cluster.DirectAdmin(cluster.Server), "/metrics").Body)
		expect.Equal(t, "a capability is named", strings.Contains(metrics, "throttle"), false)
		return expect.Lacking(metrics, `resource="trait-*"`)
	})
}
