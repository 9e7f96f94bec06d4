package deploy

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

func submit(t *testing.T, command string, object any) error {
	encoded, err := json.Marshal(object)
	expect.NoError(t, err)
	_, err = try(t, string(encoded), command+" --dry-run=server --warnings-as-errors --filename=-")
	return err
}

func checkPod(t *testing.T, template corev1.PodTemplateSpec) {
	pod := corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.Namespace = "trial", namespace
	expect.NoError(t, submit(t, "create", pod))
	pod.Spec.SecurityContext = nil
	if err := submit(t, "create", pod); err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
		t.Errorf("the namespace does not enforce Pod Security: %v", err)
	}
}

// checkOverlay has the cluster try the manifests, and starts the server with their arguments.
func checkOverlay(t *testing.T, overlay string, pairs []string) {
	folder := root
	if overlay != "" {
		folder = filepath.Join(root, "overlays", overlay)
	}
	all := render(t, folder)
	// The cluster has no CRDs for those, and its own Service is the test's stand-in.
	known := slices.DeleteFunc(slices.Clone(all), func(each unstructured.Unstructured) bool {
		return slices.Contains([]string{"cert-manager.io", "monitoring.coreos.com"}, each.GroupVersionKind().Group) ||
			each.GetKind() == "Service" && each.GetName() == "oam-apiserver"
	})
	list := unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List"}, Items: known}
	expect.NoError(t, submit(t, "apply", &list))
	// A pod is refused until its account exists.
	for _, each := range all {
		if each.GetKind() == "ServiceAccount" {
			encoded, err := each.MarshalJSON()
			expect.NoError(t, err)
			_, err = try(t, string(encoded), "apply --filename=-")
			expect.NoError(t, err)
		}
	}
	for _, each := range all {
		if each.GetKind() == "Deployment" {
			checkPod(t, all.template(t, each.GetName()))
		}
	}

	volume := t.TempDir()
	switch overlay {
	case "":
		etcd := all.template(t, "oam-etcd")
		claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
		etcd.Spec.Volumes = append(etcd.Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: claim})
		checkPod(t, etcd)
		return
	case "monitoring", "migration", "controller", "applications":
		return
	case "console":
		checkConsole(t, all)
		return
	case "existing-etcd":
		etcd, err := controlplane.StartEtcd(t.Context(), volume, controlplane.EtcdOptions{Release: controlplane.CurrentEtcd, MutualTLS: true})
		expect.NoError(t, err)
		defer etcd.Kill()
		pairs = []string{"$(ETCD_SERVERS)", etcd.Endpoints[0], "tls.", "client."}
	case "cert-manager":
		expect.NoError(t, exec.CommandContext(t.Context(), "../../../certs/generate.sh", volume).Run())
	}
	mounted := all.template(t, "oam-apiserver").Spec.Containers[0].VolumeMounts[0].MountPath
	// With the cluster's own record, the server would refuse this empty store and be ready all the same.
	record, err := cluster.NewRecord(t.Context())
	expect.NoError(t, err)
	// It is ready only once it has used its storage.
	startServer(t, all, append([]string{mounted, volume}, pairs...), record).Kill()
}

func checkWithoutV1beta1(t *testing.T) {
	names := func(folder string) (names []string) {
		for _, each := range render(t, folder) {
			names = append(names, each.GetKind()+"/"+each.GetName())
		}
		return names
	}
	others := slices.DeleteFunc(names(root), func(name string) bool { return name == "APIService/v1beta1.core.oam.dev" })
	expect.Equal(t, "the overlay's objects", names(filepath.Join(root, "overlays", "without-v1beta1")), others)

	kubectl(t, "delete --filename ../../../apiservice/kubevela.yaml")
	// This also renews kubectl's cache.
	expect.Eventually(t, "discovery without v1beta1", func() error {
		served, err := try(t, "", "api-resources --api-group=core.oam.dev")
		if err == nil && strings.Contains(served, "v1beta1") {
			err = fmt.Errorf("it has %s", served)
		}
		return err
	})
	checkEmptiedSecret(t)
}

func checkRoles(t *testing.T) {
	definitions := []string{
		"applicationscopes", "componentdefinitions", "policydefinitions", "scopedefinitions", "traitdefinitions",
		"traits", "workflowstepdefinitions", "workloaddefinitions", "workloadtypes",
	}
	developer := []string{"components", "componentschematics", "containerizedworkloads"}
	operator := []string{"applicationconfigurations", "healthscopes", "manualscalertraits"}
	kubevela := []string{"applications", "policies", "workflowruns", "workflows"}
	history := []string{"applicationreleases", "applicationrevisions", "componentrevisions", "definitionrevisions", "resourcetrackers"}
	both := slices.Compact(slices.Sorted(slices.Values(slices.Concat(developer, operator))))
	served := strings.Fields(strings.ReplaceAll(kubectl(t, "api-resources --api-group=core.oam.dev --output=name"), ".core.oam.dev", ""))
	expect.Equal(t, "kinds that have a role", slices.Sorted(slices.Values(slices.Concat(definitions, both, kubevela, history))), served)

	reviews := kubernetes.NewForConfigOrDie(cluster.Admin).AuthorizationV1().SubjectAccessReviews()
	allowed := func(user, verb string) (resources []string) {
		for _, resource := range served {
			asked := &authorizationv1.ResourceAttributes{Namespace: "default", Verb: verb, Group: controlplane.Group, Resource: resource}
			review := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: asked}}
			answer, err := reviews.Create(t.Context(), &review, metav1.CreateOptions{})
			expect.NoError(t, err)
			if answer.Status.Allowed {
				resources = append(resources, resource)
			}
		}
		return resources
	}
	for role, writable := range map[string][]string{
		"view": nil, "edit": both, "admin": both,
		"oam:developer": developer, "oam:application-operator": operator, "oam:platform-operator": definitions,
		"oam:kubevela-user": kubevela,
	} {
		kubectl(t, fmt.Sprintf("create rolebinding %s --clusterrole=%[1]s --user=%[1]s", role))
		expect.Eventually(t, "the binding of "+role, func() error {
			if readable := allowed(role, "watch"); !slices.Equal(readable, served) {
				return fmt.Errorf("it may watch only %v", readable)
			}
			return nil
		})
		for _, verb := range []string{"create", "patch", "deletecollection"} {
			expect.Equal(t, "what "+role+" may "+verb, allowed(role, verb), writable)
		}
	}
	if _, err := try(t, "", "create rolebinding gain --clusterrole=oam:platform-operator --user=admin --as=admin"); err == nil || !strings.Contains(err.Error(), "not currently held") {
		t.Errorf("a namespace's admin became a platform operator: %v", err)
	}
}
