// Package api tests oam-apiserver as its users meet it: through a real
// kube-apiserver, with kubectl and client-go. See docs/testing.md.
package api

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

// sharedDir holds the files of the cluster that most tests share.
var sharedDir string

var runningSharedCluster *controlplane.Cluster

// widgetType defines the workload of collection.manifest. Without it, each write
// would draw a warning, after a fresh look at the cluster's OpenAPI.
const widgetType = `{"apiVersion": "core.oam.dev/v1alpha1", "kind": "WorkloadType",
"metadata": {"name": "widget", "namespace": "oam-system"},
"spec": {"group": "example.test", "version": "v1", "names": {"kind": "Widget"}}}`

// defineWidget accepts that another replica, or an earlier try, has done so.
func (c testClient) defineWidget() testClient {
	c.t.Helper()
	expect.Eventually(c.t, "the workload type", func() error {
		return c.send("POST", "/apis/core.oam.dev/v1alpha1/namespaces/oam-system/workloadtypes", jsonType, widgetType).isOneOf(201, 409)
	})
	return c
}

// kube-apiserver gets the current etcd because on 3.4.16 it refuses streaming
// lists, and the tests compare ours with its.
var startSharedCluster = sync.OnceValues(func() (*controlplane.Cluster, error) {
	ctx := context.Background()
	cluster, err := controlplane.StartCluster(ctx, sharedDir, controlplane.ClusterOptions{
		KubernetesEtcd: controlplane.CurrentEtcd,
		ServerEtcd:     controlplane.OldEtcd,
	})
	if err != nil {
		return nil, err
	}
	runningSharedCluster = cluster
	if _, err := cluster.Kubectl.Run(ctx, widgetType, "create", "--filename=-", "--filename=testdata/reference-crd.yaml"); err != nil {
		return nil, err
	}
	return cluster, controlplane.WaitFor(ctx, "the reference CRD", func(ctx context.Context) error {
		_, err := cluster.Kubectl.Run(ctx, "", "get", "--raw", reference.path("default"))
		return err
	})
})

func TestMain(m *testing.M) {
	// Informers log every failed attempt while a test has the server down.
	klog.SetLogger(logr.Discard())
	ctrl.SetLogger(logr.Discard())

	var err error
	if sharedDir, err = os.MkdirTemp("", "oam-e2e-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	failed := m.Run() != 0
	if cluster := runningSharedCluster; cluster != nil {
		cluster.Kill()
		if err := cluster.CheckNoPanic(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			failed = true
		}
		if failed {
			fmt.Fprint(os.Stderr, cluster.Server.LogTail())
			fmt.Fprintln(os.Stderr, "All logs of the shared cluster are kept under", sharedDir)
			os.Exit(1)
		}
	}
	os.RemoveAll(sharedDir)
}

// sharedCluster is for tests that disturb nothing outside their own namespace.
func sharedCluster(t *testing.T) *controlplane.Cluster {
	t.Helper()
	cluster, err := startSharedCluster()
	expect.NoError(t, err)
	return cluster
}

// privateCluster is for tests that stop processes or change cluster-wide trust.
func privateCluster(t *testing.T, options controlplane.ClusterOptions) *controlplane.Cluster {
	t.Helper()
	cluster, err := controlplane.StartCluster(t.Context(), t.TempDir(), options)
	expect.NoError(t, err)
	fixture.KillAfterTest(t, cluster.Processes()...)
	newClient(t, cluster.Admin).defineWidget()
	return cluster
}

// startServer adds a server to the shared cluster, which only direct calls reach.
func startServer(t *testing.T, flags ...string) (*controlplane.Server, testClient) {
	t.Helper()
	cluster := sharedCluster(t)
	server, err := cluster.StartServer(t.Context(), flags...)
	expect.NoError(t, err)
	fixture.KillAfterTest(t, server.Process)
	return server, newClient(t, cluster.DirectAdmin(server)).defineWidget()
}

func startStandalone(t *testing.T) *controlplane.Standalone {
	t.Helper()
	return fixture.StartStandalone(t, t.TempDir())
}

// againstBoth runs a test on Components and on a CRD of the same shape. The
// second run proves that what the test expects is what kube-apiserver does.
func againstBoth(t *testing.T, test func(*testing.T, collection)) {
	t.Parallel()
	for name, subject := range map[string]resource{"oam": components, "crd": reference} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			admin := newClient(t, sharedCluster(t).Admin)
			test(t, admin.collection(subject, admin.newNamespace()))
		})
	}
}
