package api

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/expect"
)

func unthrottledAdmin(t *testing.T) *rest.Config {
	config := rest.CopyConfig(sharedCluster(t).Admin)
	config.QPS = -1
	return config
}

func (o object) unstructured() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: o}
}

func TestDynamicClient(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		ctx := t.Context()
		objects := dynamic.NewForConfigOrDie(unthrottledAdmin(t)).Resource(c.groupVersionResource()).Namespace(c.namespace)
		created, err := objects.Create(ctx, c.manifest("web").unstructured(), metav1.CreateOptions{})
		expect.NoError(t, err)
		_, err = objects.Create(ctx, c.manifest("web").unstructured(), metav1.CreateOptions{})
		expect.Equal(t, "a second create already exists", apierrors.IsAlreadyExists(err), true)

		observed := object(created.Object).with("status.observedGeneration", 1).unstructured()
		_, err = objects.UpdateStatus(ctx, observed, metav1.UpdateOptions{})
		expect.NoError(t, err)
		_, err = objects.Update(ctx, created, metav1.UpdateOptions{})
		expect.Equal(t, "a stale update conflicts", apierrors.IsConflict(err), true)

		larger := c.manifest("web").with("spec.workload.spec.size", 2).unstructured()
		_, err = objects.Apply(ctx, "web", larger, metav1.ApplyOptions{FieldManager: "test"})
		expect.Equal(t, "an apply conflicts", apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict), true)
		_, err = objects.Apply(ctx, "web", larger, metav1.ApplyOptions{FieldManager: "test", Force: true})
		expect.NoError(t, err)

		list, err := objects.List(ctx, metav1.ListOptions{})
		expect.NoError(t, err)
		hasFields(t, list.UnstructuredContent(), map[string]string{"items.0.metadata.generation": "2", "items.0.status.observedGeneration": "1"})
		expect.NoError(t, objects.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
		_, err = objects.Get(ctx, "web", metav1.GetOptions{})
		expect.Equal(t, "it is gone", apierrors.IsNotFound(err), true)
	})
}

// This is the client of the garbage collector and of namespace cleanup.
func TestMetadataClientOnEveryResource(t *testing.T) {
	t.Parallel()
	ctx, admin := t.Context(), newClient(t, sharedCluster(t).Admin)
	client := metadata.NewForConfigOrDie(unthrottledAdmin(t))
	for _, r := range servedResources {
		namespace := admin.newNamespace()
		stored := admin.addEveryKind(namespace)[r]
		objects := client.Resource(r.groupVersionResource()).Namespace(namespace)
		got, err := objects.Get(ctx, stored.name(), metav1.GetOptions{})
		expect.NoError(t, err)
		expect.Equal(t, r.id()+" uid", string(got.UID), stored.text("metadata.uid"))

		list, err := objects.List(ctx, metav1.ListOptions{})
		expect.NoError(t, err)
		changes, err := objects.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
		expect.NoError(t, err)
		label := []byte(`{"metadata":{"labels":{"seen":"yes"}}}`)
		_, err = objects.Patch(ctx, got.Name, types.StrategicMergePatchType, label, metav1.PatchOptions{})
		expect.Equal(t, r.id()+" refuses a strategic patch", apierrors.IsUnsupportedMediaType(err), true)
		_, err = objects.Patch(ctx, got.Name, types.MergePatchType, label, metav1.PatchOptions{})
		expect.NoError(t, err)
		change := <-changes.ResultChan()
		changes.Stop()
		expect.Equal(t, r.id()+" event", change.Type, watch.Modified)
		expect.Equal(t, r.id()+" label", change.Object.(*metav1.PartialObjectMetadata).Labels["seen"], "yes")

		expect.NoError(t, objects.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
		list, err = objects.List(ctx, metav1.ListOptions{})
		expect.NoError(t, err)
		expect.Equal(t, r.id()+" left", len(list.Items), 0)
	}
}
