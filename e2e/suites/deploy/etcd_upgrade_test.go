package deploy

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

const withoutTLS = "testdata/etcd-without-tls.yaml"

// startEtcdWithoutTLS installs and runs the earlier manifests, and returns them.
func startEtcdWithoutTLS(t *testing.T) (*bundledEtcd, manifests) {
	text, err := os.ReadFile(withoutTLS)
	expect.NoError(t, err)
	earlier := parse(t, string(text))
	kubectl(t, "apply --filename ../../../apiservice/account.yaml")
	statefulSet, err := earlier[0].MarshalJSON()
	expect.NoError(t, err)
	_, err = try(t, string(statefulSet), "apply --filename=-")
	expect.NoError(t, err)

	etcd := newBundledEtcd(t)
	etcd.start(t, earlier, etcd.members...)
	awaitReady(t, etcd.members...)
	return etcd, earlier
}

// checkPeerURLs compares the peer URLs that one member has stored with those of a scheme and a port.
func (e *bundledEtcd) checkPeerURLs(t *testing.T, asked *member, scheme string, port int32) error {
	body, err := fetchMembers(t, clientTLS(t, memberSecret), "https://"+asked.addresses[peerPort])
	if err != nil {
		return err
	}
	var stored []struct{ PeerURLs []string }
	expect.NoError(t, json.Unmarshal(body, &stored))
	var got, want []string
	for _, each := range stored {
		got = append(got, each.PeerURLs...)
	}
	for _, each := range e.members {
		want = append(want, scheme+"://"+each.addresses[port])
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		return fmt.Errorf("%s has the peer URLs %v, and not %v", asked.name, got, want)
	}
	return nil
}

func (e *bundledEtcd) awaitTLSOnly(t *testing.T) {
	for _, each := range e.members {
		expect.Eventually(t, "the new peer URLs", func() error { return e.checkPeerURLs(t, each, "https", peerPort) })
		awaitLog(t, each.containers[1].Process, "this member uses only TLS")
	}
	e.checkRefusals(t)
}

// The user only applies the new manifests. The test replaces the pods as the StatefulSet's controller does:
// from the highest ordinal down, and each once the one before is ready.
func TestApplyingTheManifestsUpgradesEtcdToTLS(t *testing.T) {
	etcd, earlier := startEtcdWithoutTLS(t)
	oldServer := etcd.startStandalone(t, earlier)
	oldWrites := startWriter(t, oldServer)
	oldWrites.advance(t, "before the upgrade")

	// The issuer is applied first, which must not make the StatefulSet's controller replace a pod.
	current := render(t, root)
	applied := kubectl(t, "apply --output=name --selector app.kubernetes.io/name=oam-etcd-issuer --kustomize "+root)
	if strings.Contains(applied, "statefulset") || !strings.Contains(applied, "deployment.apps/oam-etcd-issuer") {
		t.Errorf("the issuer's label selects %s", applied)
	}
	etcd.startIssuer(t, current)
	etcd.issuer.awaitReady(t)

	applyEtcd(t)
	replace := func(replaced *member, with manifests, writes *writer) {
		replaced.stop(t)
		writes.advance(t, "without "+replaced.name)
		etcd.start(t, with, replaced)
		awaitReady(t, replaced)
		writes.advance(t, "with the new "+replaced.name)
	}
	first := etcd.members[2]
	first.stop(t)
	etcd.checkStoppedWithoutData(t, current, *first)
	etcd.start(t, current, first)
	first.containers[0].awaitReady(t)
	awaitLog(t, first.containers[1].Process, "does not use TLS yet")
	if first.containers[1].probe(t.Context()) == nil {
		t.Error("a replaced pod is ready before its delay has passed")
	}
	etcd.readyDelay = "1s"
	// The user can still go back.
	replace(etcd.members[2], earlier, oldWrites)
	replace(etcd.members[2], current, oldWrites)
	server := etcd.startStandalone(t, current)
	writes := startWriter(t, server)
	replace(etcd.members[1], current, oldWrites)
	oldWrites.stop()
	oldServer.Kill()

	// No URL may change while one member could not follow it.
	for _, each := range etcd.members[1:] {
		awaitLog(t, each.containers[1].Process, "does not use TLS yet")
		expect.NoError(t, etcd.checkPeerURLs(t, each, "http", plainPeerPort))
	}

	replace(etcd.members[0], current, writes)
	etcd.awaitTLSOnly(t)
	writes.advance(t, "after the upgrade")

	etcd.killMembers()
	etcd.start(t, current, etcd.members...)
	awaitReady(t, etcd.members...)
	etcd.checkNeverPlain(t)
	writes.advance(t, "after a restart of all members")
	writes.checkNothingLost(t, server)
	oldWrites.checkNothingLost(t, server)
}

func TestEtcdIsUpgradedWhenAllItsPodsAreReplacedAtOnce(t *testing.T) {
	etcd, earlier := startEtcdWithoutTLS(t)
	oldServer := etcd.startStandalone(t, earlier)
	writes := startWriter(t, oldServer)
	writes.advance(t, "before the upgrade")
	writes.stop()
	oldServer.Kill()
	etcd.killMembers()

	applyEtcd(t)
	current := render(t, root)
	etcd.startIssuer(t, current)
	etcd.start(t, current, etcd.members...)
	awaitReady(t, etcd.members...)
	etcd.awaitTLSOnly(t)
	server := etcd.startStandalone(t, current)
	writes.checkNothingLost(t, server)

	// These members have IDs from their URLs without TLS, so etcd itself would not know them again.
	for _, each := range etcd.members[1:] {
		each.stop(t)
	}
	for _, each := range etcd.members[1:] {
		etcd.checkStoppedWithoutData(t, current, *each)
	}
	etcd.start(t, current, etcd.members[1:]...)
	awaitReady(t, etcd.members...)

	etcd.replaceMember(t, current, etcd.members[2])
	// With one of the others gone, every read needs the new member.
	etcd.members[1].stop(t)
	startWriter(t, server).advance(t, "with the new member")
	writes.checkNothingLost(t, server)
}

// checkNeverPlain requires that no running pod has listened for peers without TLS, however briefly.
func (e *bundledEtcd) checkNeverPlain(t *testing.T) {
	for _, each := range e.members {
		upgrade := each.containers[1].Process
		awaitLog(t, upgrade, "this member uses only TLS")
		if strings.Contains(logOf(t, upgrade), "accepting peers without TLS") {
			t.Errorf("%s has accepted peers without TLS", each.name)
		}
	}
}
