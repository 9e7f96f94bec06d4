package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

const (
	memberCount = 3
	quotaBytes  = 32 << 20
	// recoveredAfter is how many writes each replica must take before a round is over.
	recoveredAfter = 10
)

// site is the replicas, their etcd, the network between them all, and the clients.
type site struct {
	*workload
	t        *testing.T
	random   *rand.Rand
	network  *network
	etcd     *controlplane.Etcd
	servers  []*controlplane.Process
	finished []*history
}

func startSite(t *testing.T, release controlplane.EtcdRelease, seed uint64) *site {
	s := &site{t: t, random: rand.New(rand.NewPCG(seed, 0)), network: newNetwork(t.Context()), workload: &workload{history: &history{}}}
	s.etcd = fixture.StartEtcd(t, controlplane.EtcdOptions{
		Release: release, Members: memberCount, Reroute: s.network.forPeers,
		Flags: []string{fmt.Sprint("--quota-backend-bytes=", quotaBytes)},
	})
	record, err := cluster.NewRecord(t.Context())
	expect.NoError(t, err)
	for replica := range replicaCount {
		var endpoints []string
		// In another order for each, or both would lean on the same member.
		for turn := range memberCount {
			member := (replica + turn) % memberCount
			address, err := s.network.forReplica(replica, member, strings.TrimPrefix(s.etcd.Endpoints[member], "http://"))
			expect.NoError(t, err)
			endpoints = append(endpoints, address)
		}
		server, direct := startServer(t, record, "--etcd-servers="+strings.Join(endpoints, ","))
		s.servers, s.replicas = append(s.servers, server), append(s.replicas, direct)
	}
	return s
}

func (s *site) awaitWrites(replica int) {
	s.t.Helper()
	target := s.written[replica].Load() + recoveredAfter
	expect.Eventually(s.t, "writes", func() error {
		if s.written[replica].Load() < target {
			return fmt.Errorf("replica %d takes none", replica)
		}
		return nil
	})
}

// awaitRecovery waits until each replica takes writes, and each watcher has seen them.
func (s *site) awaitRecovery() {
	s.t.Helper()
	for replica := range replicaCount {
		s.awaitWrites(replica)
	}
	newest := s.newest.Load()
	expect.Eventually(s.t, "the watchers", func() error { return s.watchersReached(newest) })
}

// readEverything makes a write that was lost rounds later show in the history.
func (s *site) readEverything() {
	var all []string
	for round := range s.round.Load() + 1 {
		_, names := namesOf(round)
		all = append(all, names...)
	}
	for replica := range replicaCount {
		expect.Eventually(s.t, "a list", func() error {
			if s.list(s.t.Context(), replica, "", all) != done {
				return fmt.Errorf("replica %d gives none", replica)
			}
			return nil
		})
	}
}

type memberStatus struct {
	Header struct {
		MemberID uint64 `json:"member_id"`
		Revision int64
	}
	Leader uint64
}

func statuses(t *testing.T, etcd *controlplane.Etcd) (members []memberStatus) {
	var endpoints []struct{ Status memberStatus }
	expect.NoError(t, json.Unmarshal([]byte(fixture.Etcdctl(t, etcd, "endpoint", "status", "--write-out=json")), &endpoints))
	for _, endpoint := range endpoints {
		members = append(members, endpoint.Status)
	}
	return members
}

func (s *site) leader() (leader int) {
	expect.Eventually(s.t, "a leader", func() error {
		for index, member := range statuses(s.t, s.etcd) {
			if leader = index; member.Header.MemberID == member.Leader {
				return nil
			}
		}
		return fmt.Errorf("there is none")
	})
	return leader
}

// callGateway posts to etcd's JSON API, for values too large for a command line. It returns the status code.
func callGateway(ctx context.Context, endpoint, path string, message map[string]any) (int, error) {
	reply, err := client.Anonymous(endpoint).Send(ctx, http.MethodPost, path, client.JSON, message)
	return reply.Code, err
}
