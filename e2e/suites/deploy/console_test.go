package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

// checkConsole starts the console with the arguments and the kubeconfig of its manifests, and then issues its certificate.
func checkConsole(t *testing.T, installed manifests) {
	volumes := t.TempDir()
	write := func(name string, content []byte) {
		path := filepath.Join(volumes, name)
		expect.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		expect.NoError(t, os.WriteFile(path, content, 0o600))
	}
	write("cluster/ca.crt", cluster.Admin.CAData)
	for _, each := range installed {
		if each.GetKind() == "ConfigMap" && each.GetName() == "oam-console" {
			kubeconfig, _, _ := unstructured.NestedString(each.Object, "data", "kubeconfig")
			before, after, found := strings.Cut(kubeconfig, "https://kubernetes.default.svc")
			if !found {
				t.Fatalf("the kubeconfig leads outside the test:\n%s", kubeconfig)
			}
			write("cluster/kubeconfig", []byte(before+cluster.Admin.Host+after))
		}
	}
	pod := installed.template(t, "oam-console").Spec
	expect.Equal(t, "automountServiceAccountToken", pod.AutomountServiceAccountToken, new(bool))

	file, err := controlplane.ServerPath()
	expect.NoError(t, err)
	address, port := freeAddress(t)
	container := pod.Containers[0]
	pairs := []string{"/etc/oam-console", volumes, fmt.Sprint("--port=", container.Ports[0].ContainerPort), fmt.Sprint("--port=", port)}
	args := append(arguments(t, container, pairs), "--bind-address=127.0.0.1", "--pages="+t.TempDir())
	process := cluster.Program(file, args, "https://"+address, container.ReadinessProbe.HTTPGet.Path)
	fixture.KillAfterTest(t, process)
	expect.NoError(t, process.Start(t.Context()))

	authority := controlplane.NewAuthority("company")
	issued := authority.IssueServer("console.example.com")
	write("tls/tls.crt", issued.Cert)
	write("tls/tls.key", issued.Key)
	user, err := client.New(&rest.Config{
		Host:            "https://" + address,
		BearerToken:     strings.TrimSpace(kubectl(t, "create token oam-console --namespace="+namespace)),
		TLSClientConfig: rest.TLSClientConfig{CAData: authority.Cert, ServerName: "console.example.com"},
	})
	expect.NoError(t, err)
	expect.Eventually(t, "a session under the issued certificate", func() error {
		session, err := user.Fetch(t.Context(), "/session")
		if err != nil {
			return err
		}
		return expect.Lacking(string(session), `"mode":"shared"`, "oam-system:oam-console")
	})
	terminate(t, &replica{process, address})
}
