package faults

import (
	"context"
	"flag"
	"slices"
	"sync"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/fixture"
)

var (
	rounds = flag.Int("rounds", len(faults), "how many faults to inject; each kind comes once before any comes again")
	seed   = flag.Uint64("seed", 1, "chooses the faults, their victims and lengths, and the requests")
)

func TestFaults(t *testing.T) {
	fixture.ForEachEtcd(t, func(t *testing.T, release controlplane.EtcdRelease) {
		s := startSite(t, release, *seed)
		ctx, cancel := context.WithCancel(t.Context())
		var clients sync.WaitGroup
		clients.Go(func() { s.run(ctx, *seed) })
		injected := map[string]int{}
		// Also after a round that did not recover, whose history may say why.
		defer func() {
			cancel()
			clients.Wait()
			t.Logf("faults: %v", injected)
			check(t, append(s.finished, s.history))
		}()

		var order []int
		for round := range *rounds {
			if len(order) == 0 {
				order = s.random.Perm(len(faults))
			}
			fault := faults[order[0]]
			order = order[1:]
			s.round.Store(int64(round))
			s.awaitRecovery()
			t.Logf("round %d, at %d: %s", round, now(), fault.name)
			fault.inject(s)
			injected[fault.name]++
			s.awaitRecovery()
		}
		s.readEverything()
	})
}

func check(t *testing.T, histories []*history) {
	outcomes, sessions, events, violations := map[outcome]int{}, 0, 0, []string{}
	for _, h := range histories {
		violations = slices.Concat(violations, h.oddities, checkOperations(h.operations), checkWatches(h.operations, h.sessions))
		for _, op := range h.operations {
			outcomes[op.outcome]++
		}
		for _, session := range h.sessions {
			sessions, events = sessions+1, events+len(session.events)
		}
	}
	t.Logf("operations: %v; %d events after %d lists; %d violations", outcomes, events, sessions, len(violations))
	// A watcher lists again only after a replica has lost its history.
	if mostLists := watcherCount * (1 + *rounds); sessions > mostLists || events < outcomes[done]/10 {
		t.Errorf("the watches were too short to show anything")
	}
	for _, violation := range violations[:min(len(violations), 10)] {
		t.Error(violation)
	}
}
