package kubelet

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func claimNames(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			names = append(names, claim.ClaimName)
		}
	}
	return names
}

// schedulingObstacle says in the scheduler's words why the Node cannot take a pod, or returns "".
func schedulingObstacle(pod *corev1.Pod, around surroundings) string {
	for _, name := range claimNames(pod) {
		claim, exists := around.claims[name]
		if !exists {
			return fmt.Sprintf("persistentvolumeclaim %q not found", name)
		}
		if claim.DeletionTimestamp != nil {
			return fmt.Sprintf("persistentvolumeclaim %q is being deleted", name)
		}
	}
	if !labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(around.nodeLabels)) {
		return "1 node(s) didn't match Pod's node affinity/selector"
	}
	return ""
}

// claimsAreBound is no obstacle to report, because a claim that exists is bound in a moment.
func claimsAreBound(pod *corev1.Pod, around surroundings) bool {
	for _, name := range claimNames(pod) {
		if claim := around.claims[name]; claim == nil || claim.Status.Phase != corev1.ClaimBound {
			return false
		}
	}
	return true
}

func unschedulableStatus(pod *corev1.Pod, obstacle string, now metav1.Time) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	setCondition(&status, now, corev1.PodScheduled, corev1.PodReasonUnschedulable,
		"0/1 nodes are available: "+obstacle+". preemption: 0/1 nodes are available: 1 Preemption is not helpful for scheduling.")
	return status
}
