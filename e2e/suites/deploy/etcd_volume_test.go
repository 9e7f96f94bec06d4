package deploy

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// checkStoppedWithoutData requires that a member's pod would not start on an empty volume.
func (e *bundledEtcd) checkStoppedWithoutData(t *testing.T, installed manifests, emptied member) {
	emptied.volume = t.TempDir()
	err := e.initialize(t, installed.template(t, "oam-etcd").Spec, &emptied)
	if err == nil || !strings.Contains(err.Error(), emptied.name+" has lost its data") {
		t.Errorf("%s with an empty volume: %v", emptied.name, err)
	}
}

// etcdctl asks the first member, with the members' certificate.
func (e *bundledEtcd) etcdctl(t *testing.T, args ...string) (string, error) {
	file, err := controlplane.ToolPath("etcdctl")
	expect.NoError(t, err)
	certs := e.volumes[memberSecret].path
	flags := []string{
		"--endpoints=https://" + e.members[0].addresses[clientPort],
		"--cacert=" + certs + "/ca.crt", "--cert=" + certs + "/tls.crt", "--key=" + certs + "/tls.key",
	}
	command := exec.CommandContext(t.Context(), file, append(flags, args...)...)
	command.Env = []string{}
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return string(output), nil
}

// replaceMember gives a member an empty volume, and follows "Replacing a member" in docs/etcd.md.
func (e *bundledEtcd) replaceMember(t *testing.T, installed manifests, replaced *member) {
	replaced.stop(t)
	replaced.volume = t.TempDir()
	e.checkStoppedWithoutData(t, installed, *replaced)

	const statefulSet = " statefulset/oam-etcd --namespace " + namespace
	before := kubectl(t, "get --output=jsonpath={.spec.template}"+statefulSet)
	kubectl(t, `patch --patch {"spec":{"updateStrategy":{"type":"OnDelete","rollingUpdate":null}}}`+statefulSet)
	kubectl(t, "set env"+statefulSet+" --containers etcd ETCD_INITIAL_CLUSTER_STATE=existing")

	list, err := e.etcdctl(t, "member", "list")
	expect.NoError(t, err)
	var id string
	for line := range strings.Lines(list) {
		if strings.Contains(line, replaced.name) {
			id, _, _ = strings.Cut(line, ",")
		}
	}
	// etcd refuses a change of members until the others have been connected for some seconds.
	for _, change := range [][]string{
		{"member", "remove", id},
		{"member", "add", replaced.name, "--peer-urls=https://" + replaced.addresses[peerPort]},
	} {
		expect.Eventually(t, strings.Join(change, " "), func() error {
			_, err := e.etcdctl(t, change...)
			return err
		})
	}
	pod := installed.template(t, "oam-etcd").Spec
	// The test's processes get no variables, so this flag stands for the one that was set.
	pod.Containers[0].Args = append(pod.Containers[0].Args, "--initial-cluster-state=existing")
	e.startPod(t, pod, replaced)
	awaitReady(t, replaced)

	kubectl(t, "set env"+statefulSet+" --containers etcd ETCD_INITIAL_CLUSTER_STATE-")
	kubectl(t, `patch --patch {"spec":{"updateStrategy":{"type":"RollingUpdate"}}}`+statefulSet)
	expect.Equal(t, "the pod template", kubectl(t, "get --output=jsonpath={.spec.template}"+statefulSet), before)
}
