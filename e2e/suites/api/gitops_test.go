package api

import (
	"slices"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/ssa"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"oam-apiserver/e2e/internal/expect"
)

func TestHelmManagesARelease(t *testing.T) {
	t.Parallel()
	for helm, operation := range map[string]string{"helm3": "Update", "helm4": "Apply"} {
		t.Run(helm, func(t *testing.T) {
			sh, workers := withKubectl(t)
			try := func(command string) error {
				_, err := sh.kubectl.RunTool(t.Context(), "", helm, append(strings.Fields(command), "--wait", "-n", sh.namespace)...)
				return err
			}
			wantObjects := func(image string, instances ...string) {
				t.Helper()
				expect.Equal(t, "image", sh.run("get componentschematic web -o jsonpath={.spec.containers[0].image}"), image)
				stored := workers.collection(configurationsV2, sh.namespace).get("shop").expect(200)
				expect.Equal(t, "instances", stored.each("spec.components", "instanceName"), instances)
				expect.Equal(t, "operation", stored.text("metadata.managedFields.0.operation"), operation)
				sameStrings(t, "components", workers.list().expect(200).names(), instances[1:]...)
			}

			expect.NoError(t, try("install shop testdata/chart"))
			wantObjects("shop:1", "web", "worker")
			expect.NoError(t, try("upgrade shop testdata/chart --set=image=shop:2,worker=false"))
			wantObjects("shop:2", "web")

			err := try("upgrade shop testdata/chart --set=image=shop:3,worker=false,protocol=HTTP")
			if err == nil {
				t.Fatal("an upgrade to an unknown protocol succeeded")
			}
			contains(t, err.Error(), "spec.containers[0].ports[0].protocol")
			wantObjects("shop:2", "web")

			expect.NoError(t, try("rollback shop 1"))
			wantObjects("shop:1", "web", "worker")
			expect.NoError(t, try("uninstall shop"))
			expect.Equal(t, "what is left", sh.run("get oam -o name"), "")
		})
	}
}

func TestFluxSeesNoDriftUntilThereIsSome(t *testing.T) {
	sh, c := withKubectl(t)
	client, err := runtimeclient.New(unthrottledAdmin(t), runtimeclient.Options{})
	expect.NoError(t, err)
	flux := ssa.NewResourceManager(client, nil, ssa.Owner{Field: "flux", Group: "example.test"})
	applyAll := func() map[ssa.Action]int {
		// Flux tries a whole set as a dry run before it applies any of it, so definitions
		// need a set of their own, as with two Kustomizations and dependsOn.
		var platform, applications []*unstructured.Unstructured
		for _, manifest := range append(manifests(t, "every-kind.yaml"), c.manifest("drifting")) {
			placed := manifest.with("metadata.namespace", sh.namespace).unstructured()
			if slices.Contains([]string{configurationsV2.kind, "Application", "Policy", "Workflow", "WorkflowRun"}, placed.GetKind()) {
				applications = append(applications, placed)
			} else {
				platform = append(platform, placed)
			}
		}
		counts := map[ssa.Action]int{}
		for _, objects := range [][]*unstructured.Unstructured{platform, applications} {
			changes, err := flux.ApplyAll(t.Context(), objects, ssa.DefaultApplyOptions())
			expect.NoError(t, err)
			for _, change := range changes.Entries {
				counts[change.Action]++
			}
		}
		return counts
	}

	total := len(servedResources) + 1
	expect.Equal(t, "first apply", applyAll(), map[ssa.Action]int{ssa.CreatedAction: total})
	versions := sh.resourceVersions()
	expect.Equal(t, "second apply", applyAll(), map[ssa.Action]int{ssa.UnchangedAction: total})
	expect.Equal(t, "resource versions", sh.resourceVersions(), versions)

	c.merge("drifting", `{"spec":{"workload":{"spec":{"size":7}}}}`).expect(200)
	expect.Equal(t, "apply after drift", applyAll(), map[ssa.Action]int{ssa.UnchangedAction: total - 1, ssa.ConfiguredAction: 1})
	expect.Equal(t, "size", c.get("drifting").expect(200).text("spec.workload.spec.size"), "1")
}
