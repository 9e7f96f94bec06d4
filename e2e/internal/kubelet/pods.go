package kubelet

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// syncPod takes a pod one step further. The write of each step brings the pod back for the next.
func (k *kubelet) syncPod(ctx context.Context, pod *corev1.Pod) error {
	switch {
	case pod.Spec.NodeName != "" && pod.Spec.NodeName != NodeName, len(pod.Spec.SchedulingGates) > 0:
		return nil
	case pod.DeletionTimestamp != nil:
		return k.remove(ctx, pod)
	case hasEnded(pod):
		return nil
	}
	around, err := k.lookAround(ctx, pod)
	if err != nil {
		return err
	}
	if pod.Spec.NodeName != "" {
		if err := k.reportFailedMount(ctx, pod, around); err != nil {
			return err
		}
		return k.writeStatus(ctx, pod, runningStatus(pod, around, now()))
	}
	if obstacle := schedulingObstacle(pod, around); obstacle != "" {
		return k.writeStatus(ctx, pod, unschedulableStatus(pod, obstacle, now()))
	}
	if !claimsAreBound(pod, around) {
		return nil
	}
	return k.client.Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: NodeName},
	}, metav1.CreateOptions{})
}

// reportFailedMount records an Event, since a pod's status does not say which volume it waits for.
func (k *kubelet) reportFailedMount(ctx context.Context, pod *corev1.Pod, around surroundings) error {
	unmet := volumeNeeds(pod).firstUnmet(pod.Namespace, around)
	if unmet == "" {
		return nil
	}
	_, err := k.client.Events(pod.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: string(pod.UID) + ".mount"},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Type:           corev1.EventTypeWarning, Reason: "FailedMount", Message: "MountVolume.SetUp failed: " + unmet,
		LastTimestamp: now(),
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (k *kubelet) remove(ctx context.Context, pod *corev1.Pod) error {
	// The Job controller can keep its finalizer until the pod has a last phase.
	if len(pod.Finalizers) > 0 && !hasEnded(pod) {
		return k.writeStatus(ctx, pod, stoppedStatus(pod, now()))
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		return nil
	}
	options := metav1.NewDeleteOptions(0)
	// A StatefulSet gives the next pod the same name.
	options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
	return k.client.Pods(pod.Namespace).Delete(ctx, pod.Name, *options)
}

func (k *kubelet) writeStatus(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(pod.Status, status) {
		return nil
	}
	pod.Status = status
	_, err := k.client.Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// now has whole seconds, as times have once they are stored.
func now() metav1.Time {
	return metav1.Now().Rfc3339Copy()
}
