package api

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

func TestDiscoveryListsEveryResource(t *testing.T) {
	t.Parallel()
	cluster := sharedCluster(t)
	for route, config := range map[string]*rest.Config{"proxied": cluster.Admin, "direct": cluster.DirectAdmin(cluster.Server)} {
		for form, legacy := range map[string]bool{"aggregated": false, "legacy": true} {
			t.Run(route+"/"+form, func(t *testing.T) {
				client, err := discovery.NewDiscoveryClientForConfig(config)
				expect.NoError(t, err)
				client.UseLegacyDiscovery = legacy
				checkDiscovery(t, client)
			})
		}
	}
}

func checkDiscovery(t *testing.T, client discovery.DiscoveryInterface) {
	groups, lists, err := client.ServerGroupsAndResources()
	expect.NoError(t, err)

	var preferred, got, want []string
	for _, group := range groups {
		if group.Name == controlplane.Group {
			preferred = append(preferred, group.PreferredVersion.Version)
		}
	}
	sameStrings(t, "preferred version", preferred, "v1beta1")

	for _, list := range lists {
		if !strings.HasPrefix(list.GroupVersion, controlplane.Group+"/") {
			continue
		}
		for _, found := range list.APIResources {
			got = append(got, list.GroupVersion+" "+found.Name+" "+found.Kind)
			expect.Equal(t, found.Name+" is namespaced", found.Namespaced, found.Kind != trackers.kind)
			if strings.HasSuffix(found.Name, "/status") {
				sameStrings(t, "verbs of "+found.Name, found.Verbs, "get", "patch", "update")
				continue
			}
			if strings.HasSuffix(found.Name, "/rendered") {
				sameStrings(t, "verbs of "+found.Name, found.Verbs, "get")
				continue
			}
			if strings.HasSuffix(found.Name, "/preview") {
				sameStrings(t, "verbs of "+found.Name, found.Verbs, "get", "update")
				continue
			}
			sameStrings(t, "verbs of "+found.Name, found.Verbs, "create", "delete", "deletecollection", "get", "list", "patch", "update", "watch")
			expect.Equal(t, "singular of "+found.Name, found.SingularName, strings.ToLower(found.Kind))
			if isHistory(found.Kind) || found.Kind == trackers.kind {
				sameStrings(t, "categories of "+found.Name, found.Categories)
			} else {
				expect.Equal(t, found.Name+" is in the category oam", slices.Contains(found.Categories, "oam"), true)
			}
		}
	}
	for _, r := range append([]resource{trackers}, servedResources...) {
		want = append(want, r.apiVersion()+" "+r.plural+" "+r.kind)
		if r.hasStatus {
			want = append(want, r.apiVersion()+" "+r.plural+"/status "+r.kind)
		}
		if r.plural == configurationsV2.plural || r.plural == "applications" {
			want = append(want, r.apiVersion()+" "+r.plural+"/rendered List", r.apiVersion()+" "+r.plural+"/preview Preview")
		}
	}
	sameStrings(t, "resources", got, want...)
}

// The aggregator recognises the format by its Content-Type alone, and polls with the ETag.
func TestAggregatedDiscoveryIsTypedAndCacheable(t *testing.T) {
	t.Parallel()
	cluster := sharedCluster(t)
	direct := newClient(t, cluster.DirectAdmin(cluster.Server)).withHeader("Accept", discovery.AcceptV2)
	reply := direct.fetch("/apis")
	expect.Equal(t, "kind", reply.expect(200).text("kind"), "APIGroupDiscoveryList")
	contains(t, reply.Header.Get("Content-Type"), "g=apidiscovery.k8s.io", "v=v2", "as=APIGroupDiscoveryList")
	expect.NoError(t, direct.withHeader("If-None-Match", reply.Header.Get("ETag")).fetch("/apis").is(304))
}

func TestUnknownResourcesAreNotFound(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	for _, path := range []string{
		"/apis/core.oam.dev/v1alpha2/namespaces/default/widgets",
		"/apis/core.oam.dev/v1alpha1/namespaces/default/components",
		"/apis/core.oam.dev/v1alpha2/namespaces/default/components/web/scale",
	} {
		admin.fetch(path).refused(404, "NotFound")
	}
}

func TestOnlyConfigurationsAreRenderedAndOnlyForReading(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	namespace := admin.newNamespace()
	stored := admin.addEveryKind(namespace)
	admin.collection(components, namespace).get(stored[components].name()+"/rendered").refused(404, "NotFound")
	for _, r := range []resource{configurationsV1, configurationsV2} {
		c := admin.collection(r, namespace)
		const target = "shop/rendered"
		rendered := c.get(target).expect(200)
		hasFields(t, rendered, map[string]string{"apiVersion": "v1", "kind": "List"})
		expect.Equal(t, "has a Deployment", slices.Contains(rendered.each("items", "kind"), "Deployment"), true)
		c.get("missing/rendered").refused(404, "NotFound")
		for _, reply := range []response{c.update(target, c.get("shop").expect(200)), c.merge(target, `{}`), c.delete(target)} {
			reply.refused(405, "MethodNotAllowed")
		}
	}
}

// A stale version blocks every namespace deletion, while the APIService looks healthy.
func TestTheClustersDiscoveryOfUsIsCurrent(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin).withHeader("Accept", "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList")
	var freshness []string
	for _, group := range admin.fetch("/apis").expect(200).children("items") {
		if group.name() == components.group {
			freshness = group.each("versions", "freshness")
		}
	}
	expect.Equal(t, "freshness of each version", freshness, []string{"Current", "Current", "Current"})
}
