package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

// Each fault is injected, left to last, and mended.
var faults = []struct {
	name   string
	inject func(*site)
}{
	{"kill a replica", func(s *site) { s.kill(s.servers[s.anyReplica().index]) }},
	{"pause a replica", func(s *site) { s.pause(s.servers[s.anyReplica().index]) }},
	{"partition a replica", func(s *site) { s.partition(isolating(s.anyReplica()), s.linger) }},
	{"kill a member", func(s *site) { s.kill(s.etcd.Members[s.anyMember().index]) }},
	{"pause a member", func(s *site) { s.pause(s.etcd.Members[s.anyMember().index]) }},
	{"partition a member", func(s *site) { s.partition(isolating(s.anyMember()), s.linger) }},
	{"partition a member from its peers only", (*site).strandMember},
	{"kill every member", (*site).killEtcd},
	{"change the leader", (*site).moveLeader},
	{"compact behind a partitioned replica", (*site).compactUnseen},
	{"fill the quota", (*site).fillQuota},
	{"restore a snapshot", (*site).restoreSnapshot},
}

// durations straddle an election, the server's failover and its longest wait for etcd.
var durations = []time.Duration{200 * time.Millisecond, time.Second, 2 * time.Second, 3500 * time.Millisecond, 6 * time.Second}

func (s *site) linger() {
	time.Sleep(durations[s.random.IntN(len(durations))])
}

func (s *site) anyReplica() node {
	return node{false, s.random.IntN(replicaCount)}
}

// anyMember is the leader half of the time.
func (s *site) anyMember() node {
	return node{true, (s.leader() + max(0, s.random.IntN(4)-1)) % memberCount}
}

func (s *site) kill(process *controlplane.Process) {
	process.Kill()
	s.linger()
	expect.NoError(s.t, process.Start(s.t.Context()))
}

func (s *site) pause(process *controlplane.Process) {
	expect.NoError(s.t, process.Signal(syscall.SIGSTOP))
	s.linger()
	expect.NoError(s.t, process.Signal(syscall.SIGCONT))
}

func isolating(victim node) func(a, b node) bool {
	return func(a, _ node) bool { return a == victim }
}

func (s *site) partition(isCut func(a, b node) bool, meanwhile func()) {
	s.network.cut(isCut)
	meanwhile()
	s.network.heal()
}

// strandMember leaves replicas talking to a member that falls behind.
func (s *site) strandMember() {
	victim := s.anyMember()
	s.partition(func(a, b node) bool { return a == victim && b.isMember }, func() {
		expect.Eventually(s.t, "the member to lose its leader", func() error {
			if statuses(s.t, s.etcd.Only(victim.index))[0].Leader != 0 {
				return fmt.Errorf("the partition does not hold")
			}
			return nil
		})
		s.linger()
	})
}

func (s *site) killEtcd() {
	s.etcd.Kill()
	s.linger()
	expect.NoError(s.t, s.etcd.Start(s.t.Context()))
}

func (s *site) moveLeader() {
	step := 1 + s.random.IntN(memberCount-1)
	expect.Eventually(s.t, "another leader", func() error {
		leader := s.leader()
		next := statuses(s.t, s.etcd)[(leader+step)%memberCount].Header.MemberID
		_, err := s.etcd.Only(leader).Etcdctl(s.t.Context(), "move-leader", fmt.Sprintf("%x", next))
		return err
	})
}

func (s *site) compact() {
	// A try that timed out may have worked.
	expect.Eventually(s.t, "a compaction", func() error {
		revision := statuses(s.t, s.etcd)[s.leader()].Header.Revision
		_, err := s.etcd.Etcdctl(s.t.Context(), "compact", "--physical", fmt.Sprint(revision))
		if err != nil && strings.Contains(err.Error(), "has been compacted") {
			return nil
		}
		return err
	})
}

func (s *site) compactUnseen() {
	victim := s.anyReplica()
	refills := func() int {
		log, err := os.ReadFile(s.servers[victim.index].LogPath())
		expect.NoError(s.t, err)
		return strings.Count(string(log), "no longer has the revision to resume from")
	}
	before := refills()
	s.partition(isolating(victim), func() {
		s.awaitWrites(1 - victim.index)
		s.linger()
		s.compact()
		// Or the changes that were held back would reach it after all.
		s.network.reset()
	})
	expect.Eventually(s.t, "the replica to load everything again", func() error {
		if refills() == before {
			return fmt.Errorf("it has not")
		}
		return nil
	})
}

func (s *site) fillQuota() {
	refusedBefore := s.full.Load()
	ballast := map[string]any{"key": []byte("ballast"), "value": make([]byte, 1<<20)}
	expect.Eventually(s.t, "the quota to fill", func() error {
		for range 4 {
			if _, err := callGateway(s.t.Context(), s.etcd.Endpoints[0], "/v3/kv/put", ballast); err != nil {
				return err
			}
		}
		if !strings.Contains(fixture.Etcdctl(s.t, s.etcd, "alarm", "list"), "NOSPACE") {
			return fmt.Errorf("there is no alarm")
		}
		return nil
	})
	expect.Eventually(s.t, "a write to be refused", func() error {
		if s.full.Load() == refusedBefore {
			return fmt.Errorf("none got a 507")
		}
		return nil
	})
	s.compact()
	fixture.Etcdctl(s.t, s.etcd, "defrag")
	// A write that was checked against the old size may raise the alarm again.
	expect.Eventually(s.t, "the alarm to stay off", func() error {
		if raised := fixture.Etcdctl(s.t, s.etcd, "alarm", "disarm"); strings.Contains(raised, "NOSPACE") {
			return fmt.Errorf("it was on: %s", raised)
		}
		return nil
	})
}

// restoreSnapshot takes back acknowledged writes, so a new history begins with what the snapshot holds.
func (s *site) restoreSnapshot() {
	file, member, restored := filepath.Join(s.t.TempDir(), "snapshot.db"), s.etcd.Only(0), &history{}
	s.withoutRequests(func() {
		expect.Eventually(s.t, "a snapshot with no write in its midst", func() error {
			before, revision := s.storedObjects(member)
			fixture.Etcdctl(s.t, member, "snapshot", "save", file)
			if _, after := s.storedObjects(member); after != revision {
				return fmt.Errorf("revision %d came after %d", after, revision)
			}
			for _, op := range before {
				restored.add(op)
			}
			return nil
		})
	})
	s.awaitRecovery()
	s.readEverything()
	s.etcd.Kill()
	s.withoutRequests(func() { s.finished, s.history = append(s.finished, s.history), restored })
	// Where revisions are issued again, a watcher must be back before they pass its own. docs/storage.md says so.
	s.readsOnly.Store(!s.etcd.BumpsRevision())
	expect.NoError(s.t, s.etcd.Restore(s.t.Context(), file))
	expect.NoError(s.t, s.etcd.Start(s.t.Context()))
	s.acceptLoss()
	expect.Eventually(s.t, "every watch to end in a 410", func() error { return s.watchersReached(0) })
	s.readsOnly.Store(false)
}

// acceptLoss requires each replica to refuse the older store, and then does what the refusal says.
func (s *site) acceptLoss() {
	refusal := func(replica componentClient) (int, string) {
		reply, err := replica.client.Do(s.t.Context(), componentRequest(http.MethodGet, "", ""))
		expect.NoError(s.t, err)
		return reply.Code, string(reply.Body)
	}
	var message string
	expect.Eventually(s.t, "one refusal from both replicas", func() error {
		var messages []string
		for _, replica := range s.replicas {
			code, body := refusal(replica)
			if code != http.StatusServiceUnavailable {
				s.t.Fatalf("a list of the restored store got %d", code)
			}
			messages = append(messages, body)
		}
		if message = messages[0]; !strings.Contains(message, "the store is older") || message != messages[1] {
			return fmt.Errorf("they say %q", messages)
		}
		return nil
	})
	expect.NoError(s.t, cluster.Kubectl.Accept(s.t.Context(), message))
}

func (s *site) withoutRequests(do func()) {
	s.gate.Lock()
	defer s.gate.Unlock()
	do()
}

// storedObjects asks etcd itself, and returns its revision too.
func (s *site) storedObjects(member *controlplane.Etcd) (loads []operation, revision int64) {
	var reply struct {
		Header struct{ Revision int64 }
		Kvs    []struct {
			Key, Value  []byte
			ModRevision int64 `json:"mod_revision"`
		}
	}
	listing := fixture.Etcdctl(s.t, member, "get", "--prefix", "/oam/core.oam.dev/components/default/", "--write-out=json")
	expect.NoError(s.t, json.Unmarshal([]byte(listing), &reply))
	for _, stored := range reply.Kvs {
		var held object
		expect.NoError(s.t, json.Unmarshal(stored.Value, &held))
		loads = append(loads, operation{
			name: path.Base(string(stored.Key)), verb: load, token: held.value().token,
			outcome: done, result: held.value(), revision: stored.ModRevision, call: now(),
		})
	}
	return loads, reply.Header.Revision
}
