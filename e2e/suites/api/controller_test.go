package api

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	runtimeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

const scalerFinalizer = "example.test/scaler"

var scalers = resource{controlplane.Group, "v1alpha2", "manualscalertraits", "ManualScalerTrait", true}

func (r resource) empty() *unstructured.Unstructured {
	return object{"apiVersion": r.apiVersion(), "kind": r.kind}.unstructured()
}

// scalerController gives each Component a ManualScalerTrait with the size of its workload.
type scalerController struct {
	runtimeclient.Client
	finalized atomic.Int32
}

func (s *scalerController) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	component := components.empty()
	if err := s.Get(ctx, request.NamespacedName, component); err != nil {
		return ctrl.Result{}, runtimeclient.IgnoreNotFound(err)
	}
	if component.GetDeletionTimestamp() != nil {
		controllerutil.RemoveFinalizer(component, scalerFinalizer)
		s.finalized.Add(1)
		return ctrl.Result{}, s.Update(ctx, component)
	}
	if before := component.DeepCopy(); controllerutil.AddFinalizer(component, scalerFinalizer) {
		return ctrl.Result{}, s.Patch(ctx, component, runtimeclient.MergeFromWithOptions(before, runtimeclient.MergeFromWithOptimisticLock{}))
	}

	scaler := object(scalers.empty().Object).
		with("metadata", object{"name": request.Name, "namespace": request.Namespace}).
		with("spec.replicaCount", object(component.Object).at("spec.workload.spec.size")).
		with("spec.workloadRef", object{"apiVersion": "example.test/v1", "kind": "Widget", "name": request.Name}).unstructured()
	if err := ctrl.SetControllerReference(component, scaler, s.Scheme()); err != nil {
		return ctrl.Result{}, err
	}
	if err := s.Apply(ctx, runtimeclient.ApplyConfigurationFromUnstructured(scaler), runtimeclient.FieldOwner("scaler"), runtimeclient.ForceOwnership); err != nil {
		return ctrl.Result{}, err
	}
	// Written at every pass, as careless controllers do. It settles only if a no-op sends no event.
	return ctrl.Result{}, s.Status().Update(ctx, object(component.Object).with("status.observedGeneration", component.GetGeneration()).unstructured())
}

func startScalerController(t *testing.T, namespace string) *scalerController {
	options := ctrl.Options{
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Client:  runtimeclient.Options{Cache: &runtimeclient.CacheOptions{Unstructured: true}},
		Metrics: metricsserver.Options{BindAddress: "0"},
	}
	manager, err := ctrl.NewManager(unthrottledAdmin(t), options)
	expect.NoError(t, err)
	controller := &scalerController{Client: manager.GetClient()}
	expect.NoError(t, ctrl.NewControllerManagedBy(manager).Named(namespace).For(components.empty()).Owns(scalers.empty()).Complete(controller))
	stopped := make(chan error)
	go func() { stopped <- manager.Start(t.Context()) }()
	t.Cleanup(func() { expect.NoError(t, <-stopped) })
	return controller
}

func TestControllerRuntimeManager(t *testing.T) {
	t.Parallel()
	admin := newClient(t, sharedCluster(t).Admin)
	namespace := admin.newNamespace()
	c, owned := admin.collection(components, namespace), admin.collection(scalers, namespace)
	changes := c.watchFromNow()
	controller := startScalerController(t, namespace)
	awaitReplicas := func(want string) {
		t.Helper()
		expect.Eventually(t, "the scaler to have "+want+" replicas", func() error {
			if got := owned.list().expect(200).text("items.0.spec.replicaCount"); got != want {
				return fmt.Errorf("it has %q", got)
			}
			return nil
		})
	}

	c.add("web")
	changes.expect("ADDED web")
	expect.Equal(t, "finalizer", changes.expect("MODIFIED web").text("metadata.finalizers.0"), scalerFinalizer)
	expect.Equal(t, "observed", changes.expect("MODIFIED web").text("status.observedGeneration"), "1")
	awaitReplicas("1")

	owned.merge("web", `{"spec":{"replicaCount":9}}`).expect(200)
	awaitReplicas("1")
	owned.delete("web").expect(200)
	awaitReplicas("1")

	c.merge("web", `{"spec":{"workload":{"spec":{"size":3}}}}`).expect(200)
	expect.Equal(t, "generation of the very next event", changes.expect("MODIFIED web").text("metadata.generation"), "2")
	expect.Equal(t, "observed", changes.expect("MODIFIED web").text("status.observedGeneration"), "2")
	awaitReplicas("3")

	c.delete("web").expect(200)
	expect.Eventually(t, "the component and its scaler to go", func() error { return errors.Join(c.get("web").is(404), owned.get("web").is(404)) })
	if controller.finalized.Load() == 0 {
		t.Error("the component went without being finalized")
	}
}
