package learning

import (
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

// The unit tests of the kubelet's stand-in cannot tell whether Kubernetes accepts what it writes, or whether it sees changes.
func TestKubernetesControllersWorkWithTheStandIn(t *testing.T) {
	t.Parallel()
	const waitingReason = "--for=jsonpath={.status.containerStatuses[0].state.waiting.reason}="
	for _, command := range []string{
		"create namespace pods",
		"wait --for=create serviceaccount/default",
		"apply --filename=testdata/pods.yaml",
		"rollout status statefulset/store daemonset/agent",
		"wait job/import --for=condition=Complete",
		"wait pod/crashing " + waitingReason + "CrashLoopBackOff",
		"wait pod/choosy --for=jsonpath={.status.conditions[0].reason}=Unschedulable",
		"label nodes --all example.com/disk=ssd",
		"wait pod/choosy " + waitingReason + "CreateContainerConfigError",
		"create secret generic late",
		"wait pod/choosy --for=condition=Ready",
		"delete --filename=testdata/pods.yaml --cascade=foreground",
		"delete persistentvolumeclaim/data-store-0",
	} {
		_, err := cluster.Kubectl.Run(t.Context(), "", append(strings.Fields(command), "--namespace=pods")...)
		expect.NoError(t, err)
	}
}
