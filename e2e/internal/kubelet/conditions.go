package kubelet

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func hasCondition(status corev1.PodStatus, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == kind && condition.Status == corev1.ConditionTrue
	})
}

// putCondition keeps the time of the last transition unless the condition's status changes.
func putCondition(status *corev1.PodStatus, now metav1.Time, condition corev1.PodCondition) {
	condition.LastTransitionTime = now
	index := slices.IndexFunc(status.Conditions, func(earlier corev1.PodCondition) bool { return earlier.Type == condition.Type })
	if index < 0 {
		status.Conditions = append(status.Conditions, condition)
		return
	}
	if earlier := status.Conditions[index]; earlier.Status == condition.Status {
		condition.LastTransitionTime = earlier.LastTransitionTime
	}
	status.Conditions[index] = condition
}

// setCondition makes a condition false for a reason, and true without one.
func setCondition(status *corev1.PodStatus, now metav1.Time, kind corev1.PodConditionType, reason, message string) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reason, Message: message}
	if reason != "" {
		condition.Status = corev1.ConditionFalse
	}
	putCondition(status, now, condition)
}

// setListCondition makes a condition true unless some containers are in the given state.
func setListCondition(status *corev1.PodStatus, now metav1.Time, kind corev1.PodConditionType, reason, state string, containers []string) {
	if len(containers) == 0 {
		setCondition(status, now, kind, "", "")
	} else {
		setCondition(status, now, kind, reason, fmt.Sprintf("containers with %s status: %s", state, containers))
	}
}
