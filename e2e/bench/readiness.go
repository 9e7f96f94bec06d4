package bench

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"oam-apiserver/e2e/internal/controlplane"
)

// markDeploymentsReady stands in for Kubernetes' workload controllers and a kubelet, with one write for each generation
// of a Deployment. Pretend pods would cost the control plane more than the controller that is measured.
// It returns when ctx ends or a request fails, and always with an error.
func markDeploymentsReady(ctx context.Context, cluster *controlplane.Cluster) error {
	client, err := kubernetes.NewForConfig(cluster.Admin)
	if err != nil {
		return err
	}
	changes, err := client.AppsV1().Deployments("").Watch(ctx, metav1.ListOptions{TimeoutSeconds: new(int64(convergenceTimeout.Seconds()))})
	if err != nil {
		return err
	}
	err = together(crowd, func(*worker) error {
		defer changes.Stop()
		for event := range changes.ResultChan() {
			deployment, isDeployment := event.Object.(*appsv1.Deployment)
			if !isDeployment {
				return fmt.Errorf("the watch sent %s: %v", event.Type, event.Object)
			}
			if deployment.Status.ObservedGeneration == deployment.Generation {
				continue
			}
			patch := fmt.Appendf(nil, `{"status":{"observedGeneration":%d,"replicas":%d,"updatedReplicas":%[2]d,"readyReplicas":%[2]d,"availableReplicas":%[2]d}}`,
				deployment.Generation, *deployment.Spec.Replicas)
			_, err := client.AppsV1().Deployments(deployment.Namespace).Patch(ctx, deployment.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
			if err != nil {
				return err
			}
		}
		return nil
	})
	return errors.Join(errors.New("the stand-in that marks Deployments ready has stopped"), err)
}
