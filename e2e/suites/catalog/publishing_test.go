package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

const hashAnnotation = "catalog.oam.dev/hash"

func apiServices() dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(cluster.Admin).Resource(schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"})
}

func documentHash(t *testing.T, server *rest.Config) string {
	t.Helper()
	return strings.Trim(get(t, server, "/openapi/v3"+root).Header.Get("ETag"), `"`)
}

// announced waits until the APIService has the hash of the server's current document.
func announced(t *testing.T) (service *unstructured.Unstructured) {
	t.Helper()
	expect.Eventually(t, "the announcement", func() (err error) {
		if service, err = apiServices().Get(t.Context(), apiService, metav1.GetOptions{}); err != nil {
			return err
		}
		return expect.Lacking(service.GetAnnotations()[hashAnnotation], documentHash(t, cluster.DirectAdmin(cluster.Server)))
	})
	return service
}

func startReplica(t *testing.T, etcd *controlplane.Etcd) (*controlplane.Server, *rest.Config) {
	t.Helper()
	server, err := cluster.StartServer(t.Context(), etcd.Flags()...)
	expect.NoError(t, err)
	fixture.KillAfterTest(t, server.Process)
	return server, cluster.DirectAdmin(server)
}

func waitForResource(t *testing.T, server *rest.Config, resource string) {
	t.Helper()
	expect.Eventually(t, resource, func() error { return expect.Lacking(string(get(t, server, root).Body), `"`+resource+`"`) })
}

func TestABurstOfInstallsIsAnnouncedInFewWrites(t *testing.T) {
	const installs = 60
	before, err := apiServices().Get(t.Context(), apiService, metav1.GetOptions{})
	expect.NoError(t, err)
	events, err := apiServices().Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + apiService, ResourceVersion: before.GetResourceVersion()})
	expect.NoError(t, err)
	defer events.Stop()

	started := time.Now()
	for index := range installs {
		installTrait(t, "oam-system", fmt.Sprint("burst-", index), withField("a"))
	}
	waitForDiscovery(t, fmt.Sprint("trait-burst-", installs-1), true)
	last := announced(t).GetResourceVersion()
	elapsed, writes := time.Since(started), 0
	for event := range events.ResultChan() {
		writes++
		if event.Object.(*unstructured.Unstructured).GetResourceVersion() == last {
			break
		}
	}
	t.Logf("%d installs in %s caused %d writes", installs, elapsed.Round(time.Millisecond), writes)
	// Writes are at least two seconds apart, however slow the machine.
	if most := 2 + int(elapsed/(2*time.Second)); writes > most {
		t.Errorf("%d writes, but at most %d are due", writes, most)
	}
}

// The aggregator turns a redirect into a 502, and its index names an old hash for up to a minute.
func TestAnyHashGetsTheCurrentDocumentUncached(t *testing.T) {
	stale := documentHash(t, cluster.Admin)
	installTrait(t, "oam-system", "newer", withField("a"))
	waitForResource(t, cluster.Admin, "trait-newer")
	for _, hash := range []string{stale, documentHash(t, cluster.Admin)} {
		answer := get(t, cluster.Admin, "/openapi/v3"+root+"?hash="+hash)
		expect.Equal(t, "status", answer.Code, http.StatusOK)
		expect.NoError(t, expect.Lacking(string(answer.Body), "TraitNewerUse"))
		expect.Equal(t, "cached for good", strings.Contains(strings.Join(answer.Header.Values("Cache-Control"), ","), "immutable"), false)
	}
}

func TestReplicasPublishTheSameDocuments(t *testing.T) {
	first := cluster.DirectAdmin(cluster.Server)
	installTrait(t, "oam-system", "before", withField("a"))
	_, second := startReplica(t, cluster.Etcd)
	installTrait(t, "oam-system", "after", withField("b"))
	waitForResource(t, first, "trait-after")
	expect.Eventually(t, "the replicas to agree", func() error {
		for _, path := range []string{root, "/openapi/v2", "/openapi/v3"} {
			if string(get(t, first, path).Body) != string(get(t, second, path).Body) {
				return fmt.Errorf("%s differs", path)
			}
		}
		return nil
	})
	announced(t)

	token := list(t, first, root+"/trait-throttle?limit=3").GetContinue()
	expect.Equal(t, "the rest of a list from the other replica", len(list(t, second, root+"/trait-throttle?continue="+token).Items), 1)
}

func TestAnAnnouncementWaitsForTheRightToMakeIt(t *testing.T) {
	const binding = "oam-apiserver:catalog-announcer"
	canPatch := func(name, want string) {
		expect.Eventually(t, "the server's rights", func() error {
			output, _ := cluster.Kubectl.Run(t.Context(), "", "auth", "can-i", "patch", "apiservices/"+name, "--as=system:serviceaccount:oam-system:oam-apiserver")
			return expect.Lacking(output.Stdout, want)
		})
	}
	canPatch("v1.apps", "no")
	kubectl(t, "delete", "clusterrolebinding", binding)
	canPatch(apiService, "no")
	installTrait(t, "oam-system", "unannounced", withField("a"))
	waitForResource(t, cluster.Admin, "trait-unannounced")
	expect.Eventually(t, "a warning", func() error {
		return expect.Lacking(readFile(t, cluster.Server.LogPath()), "cannot annotate the catalog's APIService")
	})
	kubectl(t, "apply", "--filename=../../../apiservice/catalog-rbac.yaml")
	announced(t)
}

func TestDiscoveryOutlivesStorage(t *testing.T) {
	etcd := fixture.StartEtcd(t, controlplane.EtcdOptions{Release: controlplane.CurrentEtcd})
	server, direct := startReplica(t, etcd)
	_, err := dynamic.NewForConfigOrDie(direct).Resource(traitResource).Namespace("oam-system").Create(t.Context(), trait(t, "kept", object{}), metav1.CreateOptions{})
	expect.NoError(t, err)
	waitForResource(t, direct, "trait-kept")

	etcd.Kill()
	expect.Eventually(t, "the outage to be noticed", func() error {
		return expect.Lacking(string(get(t, direct, "/healthz").Body), "etcd failed")
	})
	var resources metav1.APIResourceList
	expect.NoError(t, json.Unmarshal(get(t, direct, root).Body, &resources))
	expect.NoError(t, expect.Lacking(resources.String(), "trait-kept"))
	expect.NoError(t, expect.Lacking(string(get(t, direct, "/openapi/v3"+root).Body), "TraitKeptUse"))

	// A server that starts during the outage knows no capability, and must not deny that one exists.
	server.Kill()
	starting, cancel := context.WithCancel(t.Context())
	cancel()
	if server.Start(starting) == nil {
		t.Fatal("the server is ready without its storage")
	}
	client, err := discovery.NewDiscoveryClientForConfig(direct)
	expect.NoError(t, err)
	expect.Eventually(t, "discovery from a cold server", func() error {
		found, err := client.ServerResourcesForGroupVersion(strings.TrimPrefix(root, "/apis/"))
		if err != nil {
			return err
		}
		return expect.Lacking(found.String(), "capabilities")
	})
	expect.Equal(t, "a resource that is not loaded", get(t, direct, root+"/trait-kept").Code, http.StatusTooManyRequests)
}
