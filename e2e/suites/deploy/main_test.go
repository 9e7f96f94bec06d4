// Package deploy tests the manifests in deploy/. No pod can start here, so each container's
// program is run on loopback with the manifest's own arguments.
package deploy

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

const (
	namespace   = "oam-system"
	servingName = "oam-apiserver.oam-system.svc"
	root        = "../../../deploy"
)

var cluster *controlplane.Cluster

func TestMain(m *testing.M) {
	options := controlplane.ClusterOptions{KubernetesEtcd: controlplane.CurrentEtcd, Bare: true}
	controlplane.RunSuite("deploy", options, func(_ context.Context, started *controlplane.Cluster) error {
		cluster = started
		return nil
	}, m.Run)
}

func try(t *testing.T, stdin, command string) (string, error) {
	output, err := cluster.Kubectl.Run(t.Context(), stdin, strings.Fields(command)...)
	return strings.TrimSpace(output.Stdout), err
}

func kubectl(t *testing.T, command string) string {
	t.Helper()
	output, err := try(t, "", command)
	expect.NoError(t, err)
	return output
}

// The steps share one installation, and follow its life.
func TestAnInstallation(t *testing.T) {
	kubectl(t, "apply --warnings-as-errors --kustomize "+root)
	expect.NoError(t, cluster.WriteServerKubeconfig(t.Context()))
	installed := render(t, root)
	etcd := startEtcd(t, installed).serverPairs(t, installed)
	service := newBalancer(t)
	// The shortest lifetime, so that a rotation comes within the test.
	start := func() *replica { return startServer(t, installed, etcd, "--certificate-lifetime=1m") }
	replicas := []*replica{start(), start()}
	service.add(replicas...)
	kubectl(t, "delete service oam-apiserver --namespace "+namespace)
	expect.NoError(t, cluster.Route(t.Context(), service.port))
	expect.NoError(t, cluster.WaitForAggregation(t.Context()))

	t.Run("every request that is sent succeeds during a rolling restart and a rotation", func(step *testing.T) {
		var first string
		expect.Eventually(step, "one certificate on both replicas", func() error {
			if first = servedBy(step, replicas[0]); servedBy(step, replicas[1]) != first {
				return errors.New("they differ")
			}
			return nil
		})
		load := startLoad(step)
		for index, old := range replicas {
			replicas[index] = start()
			service.add(replicas[index])
			load.advance()
			terminate(step, old)
			service.remove(old)
		}
		awaitRotation(step, replicas, first)
		// Only a new connection shows the aggregator the new certificate.
		old := replicas[0]
		replicas[0] = start()
		service.add(replicas[0])
		terminate(step, old, replicas[1])
		service.remove(old, replicas[1])
		replicas = replicas[:1]
		load.advance()
		load.stop()
	})
	t.Run("an emptied Secret is filled again", checkEmptiedSecret)
	t.Run("each role writes only its own kinds", checkRoles)
	t.Run("only the issuer reaches the CA of etcd", func(t *testing.T) { checkWhoReachesTheCA(t, installed) })
	for _, overlay := range []string{"", "existing-etcd", "embedded", "cert-manager", "monitoring", "migration", "controller", "applications", "console"} {
		t.Run("the cluster takes the manifests of "+cmp.Or(overlay, "the default"), func(t *testing.T) { checkOverlay(t, overlay, etcd) })
	}
	t.Run("the APIService of v1beta1 can be left out", checkWithoutV1beta1)
	t.Run("uninstalling leaves namespaces deletable", func(t *testing.T) {
		kubectl(t, "create namespace bystander")
		kubectl(t, "delete oam,serviceinstances --all --all-namespaces")
		expect.Eventually(t, "the server to release its APIServices", func() error {
			if strings.Contains(kubectl(t, "get apiservices --output=yaml"), "oam.dev/outage:") {
				return errors.New("one is marked for an outage")
			}
			return nil
		})
		kubectl(t, "delete apiservices --selector app.kubernetes.io/name=oam-apiserver")
		replicas[0].Kill()
		kubectl(t, "delete --ignore-not-found --kustomize "+root)
		kubectl(t, "delete configmap oam-apiserver-store --namespace kube-system")
		kubectl(t, "delete validatingadmissionpolicies,validatingadmissionpolicybindings --selector app.kubernetes.io/name=oam-apiserver")
		kubectl(t, "delete namespace bystander")
		expect.Equal(t, "what is left", kubectl(t, "get namespaces,clusterroles,clusterrolebindings,rolebindings --all-namespaces --output=name --selector app.kubernetes.io/name=oam-apiserver"), "")
	})
}
