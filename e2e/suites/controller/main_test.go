// Package controller tests rendering and the controller. No kubelet runs, so tests write workloads' status themselves.
package controller

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

const components = "../../../deploy/components/"

var (
	cluster *controlplane.Cluster
	admin   client.Client
	// kubeconfig has only the rights of the controller's ServiceAccount.
	kubeconfig string
)

func TestMain(m *testing.M) {
	options := controlplane.ClusterOptions{
		KubernetesEtcd:      controlplane.CurrentEtcd,
		ExtraControllers:    []string{"statefulset", "ttl-after-finished"},
		ExtraAPIServerFlags: []string{"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"},
	}
	controlplane.RunSuite("controller", options, setUp, m.Run)
}

func setUp(ctx context.Context, started *controlplane.Cluster) (err error) {
	cluster, kubeconfig = started, filepath.Join(started.Kubectl.Home, "controller.kubeconfig")
	if admin, err = client.New(cluster.Admin); err != nil {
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
		"traits on a plain Deployment":   checkPlainDeployment,
		"what arrives late is picked up": checkLateArrivals,
		"nothing is taken over":          checkNoTakeover,
		"a quota bounds its members":     checkQuota,
		"history is bounded":             checkHistory,
		"an autoscaler takes over":       checkAutoscalerHandover,
	})
	t.Run("at rest it writes nothing", func(t *testing.T) { checkRest(newScene(t), controller) })
	expect.NoError(t, controller.Stop(syscall.SIGTERM))
}

func TestNothingIsLost(t *testing.T) {
	controller := startController(t)
	inParallel(t, map[string]func(scene){
		"claims are retained":                     checkClaimsAreRetained,
		"marks decide what is retained":           checkRetentionMarks,
		"a claim that was grown by hand":          checkGrownClaim,
		"an old workload waits for its successor": checkReplacement,
		"a keep that comes with a rename":         checkLateKeep,
		"a successor that an operator runs":       checkReplacementByOperator,
		"a singleton stops first":                 checkSingletonStopsFirst,
		"the holder of a claim stops first":       checkClaimHolderStopsFirst,
		"a pin renames nothing":                   checkPinKeepsObjects,
		"pins that change quickly":                checkQuickPinChanges,
		"names outlive their configuration":       checkNamesOutliveTheirConfiguration,
		"names outlive their entry":               checkNamesOutliveTheirEntry,
		"the dry run of a pin that moves":         checkDryRunOfMovedPin,
		"a pinned revision keeps its content":     checkPinKeepsContent,
		"a namesake of a platform's component":    checkNamesake,
		"members of a network stay isolated":      checkNetworkOutlivesItsConfiguration,
	})
	expect.NoError(t, controller.Stop(syscall.SIGTERM))
}

func TestResultsAreRight(t *testing.T) {
	controller := startController(t)
	inParallel(t, map[string]func(scene){
		"a rollback finds the last good release": checkRollback,
		"a broken singleton recovers":            checkBrokenSingleton,
		"an output is of the latest generation":  checkStaleOutput,
		"a wait stops no repair":                 checkRepairWhileWaiting,
		"a status that is too large":             checkLargeStatus,
		"a write that the cluster refuses":       checkRefusedStatus,
		"a release that the cluster refuses":     checkRefusedRelease,
		"a status that is malformed":             checkMalformedStatus,
		"settings without effect":                checkSettingsWithoutEffect,
	})
	expect.NoError(t, controller.Stop(syscall.SIGTERM))
}

func TestTemplates(t *testing.T) {
	installGuidePlatform(t)
	controller := startController(t)
	inParallel(t, map[string]func(scene){
		"the guide's application":         checkGuideApplication,
		"mistakes are refused on write":   checkTemplateMistakes,
		"a broken template loses nothing": checkBrokenTemplate,
		"a template gives no right":       checkTemplateRights,
		"another's claim is not mounted":  checkForeignClaimOfTemplate,
		"every core type in production":   checkProductionTraits,
		"a policy for a plain kind":       checkPolicyWithoutTemplate,
	})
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
