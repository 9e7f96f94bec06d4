package api

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

// A balancer stands in front of kube-apiserver. After freeze, its open connections deliver
// nothing, although TCP still acknowledges, and new connections work.
type balancer struct {
	net.Listener
	url      string
	freezes  atomic.Int32
	testDone <-chan struct{}
	// quietLists counts the lists of a kind that never changes in the test.
	quietLists atomic.Int32
}

type balancedConnection struct {
	net.Conn
	balancer      *balancer
	freezesAtOpen int32
}

func startBalancer(t *testing.T, cluster *controlplane.Cluster, hasHTTP2 bool) *balancer {
	target, err := url.Parse(cluster.Admin.Host)
	expect.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(cluster.Admin))
	expect.NoError(t, err)

	b := &balancer{testDone: t.Context().Done()}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/mutatingwebhookconfigurations") && !request.URL.Query().Has("watch") {
			b.quietLists.Add(1)
		}
		proxy.ServeHTTP(reply, request)
	}))
	b.Listener = server.Listener
	server.Listener = b
	server.Config.ErrorLog = proxy.ErrorLog
	server.EnableHTTP2 = hasHTTP2
	server.StartTLS()
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

func (b *balancer) freeze() {
	b.freezes.Add(1)
}

func (b *balancer) Accept() (net.Conn, error) {
	connection, err := b.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return balancedConnection{connection, b, b.freezes.Load()}, nil
}

// leadThrough makes a kubeconfig lead through the balancer.
func (b *balancer) leadThrough(t *testing.T, kubeconfig string) {
	file, err := clientcmd.LoadFromFile(kubeconfig)
	expect.NoError(t, err)
	for _, cluster := range file.Clusters {
		cluster.Server = b.url
		cluster.CertificateAuthorityData = nil
		cluster.InsecureSkipTLSVerify = true
	}
	expect.NoError(t, clientcmd.WriteToFile(*file, kubeconfig))
}

func (c balancedConnection) waitIfFrozen() {
	if c.balancer.freezes.Load() != c.freezesAtOpen {
		<-c.balancer.testDone
	}
}

func (c balancedConnection) Read(data []byte) (int, error) {
	defer c.waitIfFrozen()
	return c.Conn.Read(data)
}

func (c balancedConnection) Write(data []byte) (int, error) {
	c.waitIfFrozen()
	return c.Conn.Write(data)
}

const writtenDuringTheSilence = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-trials}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [core.oam.dev], apiVersions: ["*"], operations: [CREATE], resources: [components]}]
  validations: [{expression: "object.metadata.name != 'trial'"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-trials}
spec: {policyName: no-trials, validationActions: [Deny]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: web}
spec: {workloadType: core.oam.dev/v1alpha1.Worker, containers: [{name: web, image: example.com/web}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: shop}
spec: {components: [{componentName: web, instanceName: web}]}
`

// Everything is frozen at once, so that the test waits only once. A client that does not
// notice stays blind for about five minutes, which is longer than any wait here.
func TestASilentAPIServerIsLeftForAnother(t *testing.T) {
	t.Parallel()
	cluster := privateCluster(t, controlplane.ClusterOptions{KubernetesEtcd: controlplane.CurrentEtcd})
	admin := newClient(t, cluster.Admin)
	balancers := map[string]*balancer{"HTTP/2": startBalancer(t, cluster, true), "HTTP/1.1": startBalancer(t, cluster, false)}

	servers := map[string]*controlplane.Server{}
	for protocol, balancer := range balancers {
		balancer.leadThrough(t, cluster.ServerKubeconfig())
		server, err := cluster.StartServer(t.Context(), cluster.Etcd.Flags()...)
		expect.NoError(t, err)
		fixture.KillAfterTest(t, server.Process)
		servers[protocol] = server
	}
	newShell(t, cluster.Kubectl, "oam-system").run("apply --kustomize ../../../deploy/components/controller")
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	expect.NoError(t, cluster.WriteAccountKubeconfig(t.Context(), kubeconfig, "oam-controller"))
	balancers["HTTP/2"].leadThrough(t, kubeconfig)
	controller, err := cluster.StartController(t.Context(), kubeconfig)
	expect.NoError(t, err)
	fixture.KillAfterTest(t, controller.Process)

	// A new token takes a TokenReview, and a new namespace a SubjectAccessReview.
	expectReviews := func(server *controlplane.Server, namespace string) {
		token := admin.post("/api/v1/namespaces/default/serviceaccounts/default/token", object{}).expect(201).text("status.token")
		newClient(t, controlplane.WithToken(server.Direct, token)).fetch(components.path(namespace)).refused(403, "Forbidden")
	}
	for protocol, balancer := range balancers {
		expectReviews(servers[protocol], "before")
		balancer.freeze()
	}
	frozen := time.Now()
	_, err = newShell(t, cluster.Kubectl, "default").try(writtenDuringTheSilence, "create --filename=-")
	expect.NoError(t, err)
	for _, server := range servers {
		expectReviews(server, "afterwards")
	}

	expect.Eventually(t, "the controller to see the configuration", func() error {
		return admin.fetch("/apis/apps/v1/namespaces/default/deployments/web").is(200)
	})
	t.Logf("the controller had noticed after %s", time.Since(frozen))
	for _, protocol := range []string{"HTTP/2", "HTTP/1.1"} {
		c := newClient(t, cluster.DirectAdmin(servers[protocol])).collection(components, "default")
		expect.Eventually(t, "the policy over "+protocol, func() error { return c.create(c.manifest("trial"), "dryRun=All").is(422) })
		t.Logf("over %s the server had noticed after %s", protocol, time.Since(frozen))
		expect.Equal(t, fmt.Sprint("lists of a quiet kind over ", protocol), balancers[protocol].quietLists.Load(), 1)
	}
	select {
	case <-controller.Exited():
		t.Error("the controller lost its Lease")
	default:
	}
}
