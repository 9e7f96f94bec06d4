package kubelet

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

var (
	earlier = metav1.Unix(1000, 0)
	later   = metav1.NewTime(earlier.Add(time.Minute))
	stocked = surroundings{keys: map[source][]string{{secretKind, "db"}: {"url"}, {configMapKind, "settings"}: nil}}
)

func newPod(t *testing.T, owner, spec string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "shop", UID: "1"}}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: owner, Controller: new(true)}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &pod.Spec); err != nil {
		t.Fatal(err)
	}
	return pod
}

// summary gives the phase, whether the pod is Ready, and each container's state.
func summary(status corev1.PodStatus) string {
	words := []string{string(status.Phase)}
	if hasCondition(status, corev1.PodReady) {
		words = append(words, "Ready")
	}
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		state := "running"
		if waits := container.State.Waiting; waits != nil {
			state = waits.Reason
		} else if ended := container.State.Terminated; ended != nil {
			state = fmt.Sprint("exit", ended.ExitCode)
		}
		words = append(words, container.Name+"="+state)
	}
	return strings.Join(words, " ")
}

func TestWhatBecomesOfAPod(t *testing.T) {
	const sound = `containers: [{name: a, image: "web:1"}]`
	for _, c := range []struct{ owner, spec, want string }{
		{"ReplicaSet", sound, "Running Ready a=running"},
		{"ReplicaSet", `containers: [{name: a, image: "crash:5000/missing/unready@sha256:missing"}]`, "Running Ready a=running"},
		{"ReplicaSet", `containers: [{name: a, image: "web:1"}, {name: b, image: "host:5000/web:2-missing"}]`, "Pending a=running b=ImagePullBackOff"},
		{"ReplicaSet", `containers: [{name: a, image: "web:crash"}]`, "Running a=CrashLoopBackOff"},
		{"ReplicaSet", `containers: [{name: a, image: "web:unready"}]`, "Running a=running"},
		{"ReplicaSet", sound + `, initContainers: [{name: i}, {name: s, restartPolicy: Always}]`, "Running Ready i=exit0 s=running a=running"},
		{"ReplicaSet", sound + `, initContainers: [{name: i, image: "i:crash"}, {name: j}]`, "Pending i=CrashLoopBackOff j=PodInitializing a=PodInitializing"},
		{"ReplicaSet", sound + `, initContainers: [{name: i, image: "i:unready"}]`, "Pending i=running a=PodInitializing"},
		{"ReplicaSet", sound + `, initContainers: [{name: s, image: "s:unready", restartPolicy: Always}]`, "Running s=running a=running"},
		{"ReplicaSet", sound + `, volumes: [{name: v, secret: {secretName: other}}]`, "Pending a=ContainerCreating"},
		{"ReplicaSet", sound + `, volumes: [{name: v, configMap: {name: settings}}]`, "Running Ready a=running"},
		{"Job", sound + `, initContainers: [{name: s, restartPolicy: Always}]`, "Succeeded s=exit0 a=exit0"},
		{"Job", `restartPolicy: Never, containers: [{name: a, image: "web:crash"}]`, "Failed a=exit1"},
		{"Job", sound + `, restartPolicy: Never, initContainers: [{name: i, image: "i:crash"}]`, "Failed i=exit1 a=PodInitializing"},
		{"Job", `restartPolicy: OnFailure, containers: [{name: a, image: "web:crash"}]`, "Running a=CrashLoopBackOff"},
		{"Job", `containers: [{name: a, image: "web:unready"}]`, "Running a=running"},
	} {
		pod := newPod(t, c.owner, c.spec)
		pod.Status = runningStatus(pod, stocked, earlier)
		if got := summary(pod.Status); got != c.want {
			t.Errorf("%s: got %q, want %q", c.spec, got, c.want)
		}
		// Each write brings the pod back, so a status that kept changing would never rest.
		if difference := cmp.Diff(pod.Status, runningStatus(pod, stocked, later)); difference != "" && !hasEnded(pod) {
			t.Errorf("%s: the status changes by itself: %s", c.spec, difference)
		}
	}
}

func TestACrashLoopShowsItsLastExit(t *testing.T) {
	container := runningStatus(newPod(t, "ReplicaSet", `containers: [{name: a, image: "web:crash"}]`), stocked, earlier).ContainerStatuses[0]
	if last := container.LastTerminationState.Terminated; container.RestartCount == 0 || last == nil || last.ExitCode != 1 {
		t.Errorf("got %+v", container)
	}
}

func TestVariablesNeedTheirSources(t *testing.T) {
	for fields, want := range map[string]string{
		`env: [{name: A, value: b}, {name: B, valueFrom: {secretKeyRef: {name: db, key: url}}}]`: "",
		`env: [{name: A, valueFrom: {secretKeyRef: {name: other, key: url, optional: true}}}]`:   "",
		`env: [{name: A, valueFrom: {secretKeyRef: {name: other, key: url}}}]`:                   `secret "other" not found`,
		`env: [{name: A, valueFrom: {secretKeyRef: {name: db, key: user}}}]`:                     "couldn't find key user in Secret shop/db",
		`env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: url}}}]`:             "couldn't find key url in ConfigMap shop/settings",
		`envFrom: [{secretRef: {name: db}}, {configMapRef: {name: db}}]`:                         `configmap "db" not found`,
	} {
		var got, wanted corev1.ContainerStateWaiting
		if want != "" {
			wanted = corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: want}
		}
		status := runningStatus(newPod(t, "ReplicaSet", "containers: [{name: a, "+fields+"}]"), stocked, earlier)
		if waits := status.ContainerStatuses[0].State.Waiting; waits != nil {
			got = *waits
		}
		if got != wanted {
			t.Errorf("%s: got %+v, want %+v", fields, got, wanted)
		}
	}
}

func TestAPodWaitsForItsSecretAndThenOutlivesIt(t *testing.T) {
	pod := newPod(t, "ReplicaSet", `containers: [{name: a, envFrom: [{secretRef: {name: db}}]}]`)
	for step, around := range []surroundings{{}, stocked, {}} {
		pod.Status = runningStatus(pod, around, earlier)
		if hasCondition(pod.Status, corev1.PodReady) != (step > 0) {
			t.Errorf("after step %d: %s", step, summary(pod.Status))
		}
	}
	if got := summary(stoppedStatus(pod, later)); got != "Failed a=exit143" {
		t.Errorf("once stopped: %s", got)
	}
}

func TestWhatKeepsAPodOffTheNode(t *testing.T) {
	around := surroundings{nodeLabels: newNode().Labels, claims: map[string]*corev1.PersistentVolumeClaim{
		"bound":   {Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound}},
		"pending": {},
		"leaving": {ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &earlier}},
	}}
	const mounts = `volumes: [{name: v, persistentVolumeClaim: {claimName: %s}}]`
	for _, c := range []struct {
		spec, obstacle string
		bound          bool
	}{
		{`nodeSelector: {kubernetes.io/os: linux}`, "", true},
		{`nodeSelector: {disk: ssd}`, "1 node(s) didn't match Pod's node affinity/selector", true},
		{fmt.Sprintf(mounts, "bound"), "", true},
		{fmt.Sprintf(mounts, "pending"), "", false},
		{fmt.Sprintf(mounts, "leaving"), `persistentvolumeclaim "leaving" is being deleted`, false},
		{fmt.Sprintf(mounts, "other"), `persistentvolumeclaim "other" not found`, false},
	} {
		pod := newPod(t, "ReplicaSet", c.spec)
		if obstacle, bound := schedulingObstacle(pod, around), claimsAreBound(pod, around); obstacle != c.obstacle || bound != c.bound {
			t.Errorf("%s: got %q and %t", c.spec, obstacle, bound)
		}
	}
}
