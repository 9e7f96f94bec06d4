package kubelet

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A crash loop stands still at this count, so that a status that is read twice is the same.
const crashRestarts = 3

// tag returns an image's tag. A registry's port and a digest also follow a colon.
func tag(image string) string {
	name, _, _ := strings.Cut(image, "@")
	_, tag, _ := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	return tag
}

func isSidecar(container corev1.Container) bool {
	return container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func waiting(container corev1.Container, reason, message string) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		Name: container.Name, Image: container.Image, Started: new(false),
		State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}},
	}
}

// start returns what becomes of a container when its turn comes. With exits, a sound one runs to its end.
func start(pod *corev1.Pod, container corev1.Container, exits bool, around surroundings, now metav1.Time) corev1.ContainerStatus {
	// A container reads its variables once, so it outlives the Secret that they came from.
	for _, earlier := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if earlier.Name == container.Name && earlier.Image == container.Image && earlier.ContainerID != "" {
			return *earlier.DeepCopy()
		}
	}
	asked := tag(container.Image)
	if strings.Contains(asked, "missing") {
		return waiting(container, "ImagePullBackOff", fmt.Sprintf("Back-off pulling image %[1]q: ErrImagePull: rpc error: code = NotFound "+
			"desc = failed to pull and unpack image %[1]q: failed to resolve reference %[1]q: %[1]s: not found", container.Image))
	}
	if unmet := environmentNeeds(container).firstUnmet(pod.Namespace, around); unmet != "" {
		return waiting(container, "CreateContainerConfigError", unmet)
	}
	status := corev1.ContainerStatus{
		Name: container.Name, Image: container.Image, Started: new(true),
		ImageID:     fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(container.Image))),
		ContainerID: fmt.Sprintf("pretend://%x", sha256.Sum256([]byte(string(pod.UID)+container.Name+container.Image))),
		State:       corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
	}
	switch {
	case strings.Contains(asked, "crash"):
		exit(&status, 1, now)
		if pod.Spec.RestartPolicy != corev1.RestartPolicyNever || isSidecar(container) {
			status.RestartCount, status.LastTerminationState = crashRestarts, status.State
			status.State = waiting(container, "CrashLoopBackOff",
				fmt.Sprintf("back-off 40s restarting failed container=%s pod=%s_%s(%s)", container.Name, pod.Name, pod.Namespace, pod.UID)).State
		}
	case strings.Contains(asked, "unready"):
	case exits:
		exit(&status, 0, now)
	default:
		status.Ready = true
	}
	return status
}

// exit ends a container if it is running.
func exit(status *corev1.ContainerStatus, code int32, now metav1.Time) {
	if status.State.Running == nil {
		return
	}
	reason := "Completed"
	if code != 0 {
		reason = "Error"
	}
	status.Ready, status.Started = false, new(false)
	status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: code, Reason: reason, StartedAt: status.State.Running.StartedAt, FinishedAt: now, ContainerID: status.ContainerID,
	}}
}

func hasSucceeded(status corev1.ContainerStatus) bool {
	return status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
}

func hasFailed(status corev1.ContainerStatus) bool {
	return status.State.Terminated != nil && status.State.Terminated.ExitCode != 0
}
