// Package runtime tests rendering and the controller. No kubelet runs, so tests write workloads' status themselves.
package runtime

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"oam-apiserver/e2e/controlplane"
	"oam-apiserver/e2e/expect"
	"oam-apiserver/e2e/fixture"
	"oam-apiserver/e2e/references/api"
)

const components = "../../deploy/components/"

var (
	cluster *controlplane.Cluster
	admin   api.Client
	// kubeconfig has only the rights of the controller's ServiceAccount.
	kubeconfig string
)

func TestMain(m *testing.M) {
	controlplane.RunSuite("runtime", controlplane.ClusterOptions{KubernetesEtcd: controlplane.CurrentEtcd}, setUp, m.Run)
}

func setUp(ctx context.Context, started *controlplane.Cluster) (err error) {
	cluster, kubeconfig = started, filepath.Join(started.Kubectl.Home, "controller.kubeconfig")
	if admin, err = api.NewClient(cluster.Admin); err != nil {
		return err
	}
	for _, command := range []string{
		"label namespace oam-system pod-security.kubernetes.io/warn=restricted",
		"apply --warnings-as-errors --kustomize " + components + "controller",
		"apply --filename testdata/platform.yaml",
	} {
		if _, err := cluster.Kubectl.Run(ctx, "", strings.Fields(command)...); err != nil {
			return err
		}
	}
	if err := cluster.WriteAccountKubeconfig(ctx, kubeconfig, "oam-controller"); err != nil {
		return err
	}
	return controlplane.WaitFor(ctx, "the platform's kinds", func(ctx context.Context) error {
		if _, err := cluster.Kubectl.Run(ctx, "", "get", "backups,routes,cassandras", "--kubeconfig="+kubeconfig); err != nil {
			return err
		}
		for _, kind := range []string{"Backup", "Route", "Cassandra"} {
			if err := admin.Publishes(ctx, "data.example.com/v1", kind); err != nil {
				return err
			}
		}
		return nil
	})
}

func startController(t *testing.T, flags ...string) *controlplane.Controller {
	t.Helper()
	return startControllerWith(t, kubeconfig, append([]string{"--history=3"}, flags...)...)
}

func startControllerWith(t *testing.T, kubeconfig string, flags ...string) *controlplane.Controller {
	t.Helper()
	controller, err := cluster.StartController(t.Context(), kubeconfig, flags...)
	expect.NoError(t, err)
	fixture.KillAfterTest(t, controller.Process)
	return controller
}

func inParallel(t *testing.T, scenarios map[string]func(scene)) {
	t.Run("", func(t *testing.T) {
		for name, scenario := range scenarios {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				scenario(newScene(t))
			})
		}
	})
}

func TestWithTheShippedRights(t *testing.T) {
	controller := startController(t)
	inParallel(t, map[string]func(scene){
		"a v1alpha1 application's life":  checkOlderApplication,
		"a v1alpha2 application's life":  checkNewerApplication,
		"everything that is rendered":    checkEverything,
		"what arrives late is picked up": checkLateArrivals,
		"nothing is taken over":          checkNoTakeover,
		"a quota bounds its members":     checkQuota,
		"history is bounded":             checkHistory,
		"an autoscaler takes over":       checkAutoscalerHandover,
	})
	t.Run("at rest it writes nothing", func(t *testing.T) { checkRest(newScene(t), controller) })
	expect.NoError(t, controller.Stop(syscall.SIGTERM))
}

func TestNoPrivilegeGain(t *testing.T) {
	_, err := cluster.Kubectl.Run(t.Context(), "", "apply", "--kustomize", components+"controller-any-kind")
	expect.NoError(t, err)
	controller := startController(t)
	inParallel(t, map[string]func(scene){
		"a ClusterRoleBinding, and another namespace": checkConfinement,
		"a RoleBinding":                      checkEscalation,
		"an edit to someone's component":     checkComponentEdit,
		"a value from an unreadable object":  checkUnreadableValue,
		"a configuration without its writer": checkNoRecordedWriter,
		"a component inside a component":     checkNoLaundering,
		"a definition in the namespace":      checkOwnDefinition,
		"a forged membership":                checkForgedMembership,
		"a Job of one's own runs anew":       checkOwnJob,
	})
	expect.NoError(t, controller.Stop(syscall.SIGTERM))
}

// uniqueName makes no two namespaces alike, even if the tests are repeated.
func uniqueName() string {
	return fmt.Sprint("scene-", scenes.Add(1))
}
