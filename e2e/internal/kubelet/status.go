package kubelet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A process that SIGTERM ends has this exit code.
const terminatedCode = 143

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// runningStatus returns the status of a pod that is bound to the Node.
func runningStatus(pod *corev1.Pod, around surroundings, now metav1.Time) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.ObservedGeneration, status.InitContainerStatuses, status.ContainerStatuses = pod.Generation, nil, nil
	if status.StartTime == nil {
		status.StartTime = &now
	}
	mounted := hasCondition(status, corev1.PodReadyToStartContainers) || volumeNeeds(pod).firstUnmet(pod.Namespace, around) == ""
	notYet := "ContainerCreating"
	if len(pod.Spec.InitContainers) > 0 {
		notYet = "PodInitializing"
	}

	var incomplete, unready []string
	next := func(container corev1.Container, exits bool) corev1.ContainerStatus {
		if !mounted || len(incomplete) > 0 {
			return waiting(container, notYet, "")
		}
		return start(pod, container, exits, around, now)
	}
	for _, container := range pod.Spec.InitContainers {
		result := next(container, !isSidecar(container))
		if !isSidecar(container) {
			result.Ready = hasSucceeded(result)
		} else if !result.Ready {
			unready = append(unready, container.Name)
		}
		// The next container waits for a sidecar to start, but not for it to be ready.
		if !hasSucceeded(result) && !(isSidecar(container) && *result.Started) {
			incomplete = append(incomplete, container.Name)
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, result)
	}
	owner := metav1.GetControllerOf(pod)
	for _, container := range pod.Spec.Containers {
		result := next(container, owner != nil && owner.Kind == "Job")
		if !result.Ready {
			unready = append(unready, container.Name)
		}
		status.ContainerStatuses = append(status.ContainerStatuses, result)
	}

	sandbox := corev1.PodCondition{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionFalse}
	if mounted {
		sandbox.Status = corev1.ConditionTrue
	}
	putCondition(&status, now, sandbox)
	setListCondition(&status, now, corev1.PodInitialized, "ContainersNotInitialized", "incomplete", incomplete)
	setListCondition(&status, now, corev1.PodReady, "ContainersNotReady", "unready", unready)
	setListCondition(&status, now, corev1.ContainersReady, "ContainersNotReady", "unready", unready)
	setCondition(&status, now, corev1.PodScheduled, "", "")
	if status.Phase = phase(status); status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed {
		end(&status, 0, now)
	}
	return status
}

func phase(status corev1.PodStatus) corev1.PodPhase {
	some := func(test func(corev1.ContainerStatus) bool) bool {
		return slices.ContainsFunc(status.ContainerStatuses, test)
	}
	switch {
	case slices.ContainsFunc(status.InitContainerStatuses, hasFailed):
		return corev1.PodFailed
	case some(func(container corev1.ContainerStatus) bool { return container.ContainerID == "" }):
		return corev1.PodPending
	case some(func(container corev1.ContainerStatus) bool { return container.State.Terminated == nil }):
		return corev1.PodRunning
	case some(hasFailed):
		return corev1.PodFailed
	}
	return corev1.PodSucceeded
}

// stoppedStatus returns the status of a pod that was deleted before it ended.
func stoppedStatus(pod *corev1.Pod, now metav1.Time) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.Phase = corev1.PodFailed
	end(&status, terminatedCode, now)
	return status
}

// end stops what still runs in a pod that has its last phase.
func end(status *corev1.PodStatus, code int32, now metav1.Time) {
	for _, containers := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for index := range containers {
			exit(&containers[index], code, now)
		}
	}
	reason := "PodFailed"
	if status.Phase == corev1.PodSucceeded {
		reason = "PodCompleted"
	}
	putCondition(status, now, corev1.PodCondition{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionFalse})
	setCondition(status, now, corev1.PodReady, reason, "")
	setCondition(status, now, corev1.ContainersReady, reason, "")
}
