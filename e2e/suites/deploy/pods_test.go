package deploy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

type manifests []unstructured.Unstructured

func render(t *testing.T, folder string) manifests {
	return parse(t, kubectl(t, "kustomize "+folder))
}

func parse(t *testing.T, text string) (all manifests) {
	documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	for {
		var next unstructured.Unstructured
		err := documents.Decode(&next)
		if errors.Is(err, io.EOF) {
			return all
		}
		expect.NoError(t, err)
		all = append(all, next)
	}
}

// template is that of the Deployment or StatefulSet of this name.
func (m manifests) template(t *testing.T, name string) (template corev1.PodTemplateSpec) {
	index := slices.IndexFunc(m, func(each unstructured.Unstructured) bool {
		return each.GetName() == name && (each.GetKind() == "Deployment" || each.GetKind() == "StatefulSet")
	})
	if index < 0 {
		t.Fatalf("there is no workload %s", name)
	}
	fields, _, _ := unstructured.NestedMap(m[index].Object, "spec", "template")
	expect.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &template))
	return template
}

// arguments replaces what a pod would have with what is here, given in pairs and in turn.
func arguments(t *testing.T, container corev1.Container, pairs []string) []string {
	args := slices.Clone(container.Args)
	for index := range args {
		for pair := range slices.Chunk(pairs, 2) {
			args[index] = strings.ReplaceAll(args[index], pair[0], pair[1])
		}
		if strings.Contains(args[index], ".svc:") || strings.Contains(args[index], "0.0.0.0") || strings.Contains(args[index], "=/var/") && !strings.Contains(args[index], os.TempDir()) {
			t.Fatalf("%s leads outside the test", args[index])
		}
	}
	return args
}

func freeAddress(t *testing.T) (string, int) {
	port, err := controlplane.FreePort()
	expect.NoError(t, err)
	return controlplane.Loopback(port), port
}

type replica struct {
	*controlplane.Process
	address string
}

func startServer(t *testing.T, installed manifests, pairs []string, more ...string) *replica {
	container := installed.template(t, "oam-apiserver").Spec.Containers[0]
	file, err := controlplane.ServerPath()
	expect.NoError(t, err)
	address, port := freeAddress(t)
	pairs = append([]string{fmt.Sprint("--secure-port=", container.Ports[0].ContainerPort), fmt.Sprint("--secure-port=", port)}, pairs...)
	args := append(arguments(t, container, pairs), "--bind-address=127.0.0.1", "--kubeconfig="+cluster.ServerKubeconfig())
	process := cluster.Program(file, append(args, more...), "https://"+address, container.ReadinessProbe.HTTPGet.Path)
	fixture.KillAfterTest(t, process)
	expect.NoError(t, process.Start(t.Context()))
	return &replica{process, address}
}

// terminate stops replicas as a kubelet would, and requires a clean exit.
func terminate(t *testing.T, replicas ...*replica) {
	stopped := make(chan error)
	for _, each := range replicas {
		go func() { stopped <- each.Stop(syscall.SIGTERM) }()
	}
	for range replicas {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	}
}
