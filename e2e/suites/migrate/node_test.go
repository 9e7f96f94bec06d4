package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

const (
	home       = "oam-system"
	serverName = "oam-apiserver"
)

// node stands in for the deployment controller and a kubelet: the server runs, and has a Pod,
// while its Deployment has replicas.
type node struct {
	port   int
	client kubernetes.Interface

	mutex   sync.Mutex
	storage []string
	server  *controlplane.Process
}

func newNode(t *testing.T) *node {
	port, err := controlplane.FreePort()
	expect.NoError(t, err)
	n := &node{port: port, client: kubernetes.NewForConfigOrDie(cluster.Admin)}
	var running sync.WaitGroup
	running.Go(func() {
		for t.Context().Err() == nil {
			if err := n.reconcile(t.Context()); err != nil && t.Context().Err() == nil {
				t.Errorf("the node: %v", err)
				return
			}
			time.Sleep(200 * time.Millisecond)
		}
	})
	t.Cleanup(func() {
		running.Wait()
		if n.server != nil {
			n.server.Kill()
			expect.NoError(t, n.server.CheckNoPanic())
		}
	})
	return n
}

func (n *node) reconcile(ctx context.Context) error {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.storage == nil {
		return nil
	}
	deployment, err := n.client.AppsV1().Deployments(home).Get(ctx, serverName, metav1.GetOptions{})
	if err != nil || (*deployment.Spec.Replicas > 0) == (n.server != nil) {
		return err
	}
	if n.server != nil {
		return n.stop(ctx)
	}
	pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	pod.Name = serverName
	if _, err := n.client.CoreV1().Pods(home).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return err
	}
	path, err := controlplane.ServerPath()
	if err != nil {
		return err
	}
	args := []string{"serve", "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", n.port), "--kubeconfig=" + cluster.ServerKubeconfig()}
	n.server = cluster.Program(path, append(args, n.storage...), "https://"+controlplane.Loopback(n.port), "/readyz")
	if err := n.server.Start(ctx); err != nil {
		return err
	}
	// A change of endpoints would make the aggregator look again at once. Without any, this does.
	apiServices := dynamic.NewForConfigOrDie(cluster.Admin).Resource(apiServices)
	ours, err := apiServices.List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + serverName})
	if err != nil {
		return err
	}
	for _, each := range ours.Items {
		patch := fmt.Sprintf(`{"metadata":{"annotations":{"started":"%d"}}}`, n.server.PID())
		if _, err := apiServices.Patch(ctx, each.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) stop(ctx context.Context) error {
	n.server.Kill()
	if err := n.server.CheckNoPanic(); err != nil {
		return err
	}
	n.server = nil
	return n.client.CoreV1().Pods(home).Delete(ctx, serverName, metav1.DeleteOptions{})
}

// install applies the overlay for migrations, with its Service as an alias of localhost, and starts a new server.
func (n *node) install(t *testing.T, storage ...string) {
	n.mutex.Lock()
	func() {
		defer n.mutex.Unlock()
		if n.server != nil {
			expect.NoError(t, n.stop(t.Context()))
		}
		apply(t, n.manifests(t)...)
		if n.storage == nil {
			expect.NoError(t, cluster.WriteServerKubeconfig(t.Context()))
		}
		n.storage = storage
	}()
	expect.Eventually(t, "the catalog", func() error {
		return n.client.Discovery().RESTClient().Get().AbsPath("/apis/catalog.oam.dev/v1alpha1/capabilities").Do(t.Context()).Error()
	})
}

func (n *node) manifests(t *testing.T) (all []object) {
	documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(kubectl(t, "kustomize ../../../deploy/overlays/migration")))
	for {
		var next unstructured.Unstructured
		err := documents.Decode(&next)
		if errors.Is(err, io.EOF) {
			return all
		}
		expect.NoError(t, err)
		switch {
		case next.GetKind() == "APIService":
			expect.Equal(t, next.GetName()+" hides CRDs", strings.HasSuffix(next.GetName(), ".core.oam.dev"), false)
			expect.NoError(t, unstructured.SetNestedField(next.Object, int64(n.port), "spec", "service", "port"))
		case next.GetKind() == "Service" && next.GetName() == serverName:
			next.Object["spec"] = object{"type": "ExternalName", "externalName": "localhost"}
		}
		all = append(all, next.Object)
	}
}

func (n *node) log() string {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.server == nil {
		return ""
	}
	content, _ := os.ReadFile(n.server.LogPath())
	return string(content)
}
