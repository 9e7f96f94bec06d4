package differential

import (
	"context"
	"fmt"
	"strings"
	"sync"
)

// Enough to keep two servers busy while some sequences wait for a cache.
const concurrentSequences = 8

// A tally counts requests by what they did.
type tally map[string]int

func (t tally) note(sent step, got *observation) {
	action := sent.verb()
	if action == "patch" {
		action += " " + sent.contentType
	}
	if sent.subresource != "" {
		action += " /" + sent.subresource
	}
	t[fmt.Sprintf("%s: %d", action, got.code)]++
	t[fmt.Sprintf("code %d", got.code)]++
	if len(got.warnings) > 0 {
		t["warning"]++
	}
	if got.code < 300 {
		t["reply "+textAt(got.body, "kind")]++
		for name, values := range sent.query {
			if values[0] != "" {
				t["option "+name]++
			}
		}
	}
	for _, cause := range listAt(got.body, "details", "causes") {
		t["cause "+textAt(cause, "reason")]++
	}
	for _, entry := range listAt(got.body, "metadata", "managedFields") {
		t["manager "+textAt(entry, "manager")]++
	}
	t.noteEvents(got.events)
}

func (t tally) noteEvents(events []any) {
	for _, event := range events {
		t["event "+textAt(event, "type")]++
	}
}

func (t tally) String() string {
	var lines []string
	for _, name := range sortedKeys(t) {
		lines = append(lines, fmt.Sprintf("%7d %s", t[name], name))
	}
	return strings.Join(lines, "\n")
}

// A plan says which sequences to play: those of firstSeed and the seeds after
// it, until enough requests are compared or enough mismatches found.
type plan struct {
	kinds []*kind
	// only, if set, skips the seeds that give another kind, so that a seed means the same as in a run of all kinds.
	only          *kind
	firstSeed     uint64
	requests      int
	maxMismatches int
	// onMismatch hears of each at once, because a run can be long.
	onMismatch func(mismatch)
}

type mismatch struct {
	seed      uint64
	shortened sequence
	outcome
}

func (m mismatch) String() string {
	return fmt.Sprintf("mismatch with seed %d (make differential SEED=%[1]d REQUESTS=1), shortened to:\n%s%s",
		m.seed, m.shortened, m.mismatch)
}

type report struct {
	requests   int
	sequences  int
	reached    tally
	mismatches []mismatch
}

func (m match) run(ctx context.Context, p plan) (report, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	total := report{reached: tally{}}
	var lock sync.Mutex
	// Steps of sequences under way count too, so that a small plan plays one sequence.
	underWay := 0
	nextSeed := p.firstSeed
	next := func() (uint64, sequence, bool) {
		lock.Lock()
		defer lock.Unlock()
		if total.requests+underWay >= p.requests || len(total.mismatches) >= p.maxMismatches || ctx.Err() != nil {
			return 0, sequence{}, false
		}
		for {
			seed := nextSeed
			nextSeed++
			if q := generate(seed, p.kinds); p.only == nil || q.kind == p.only {
				total.sequences++
				underWay += len(q.steps)
				return seed, q, true
			}
		}
	}

	var workers sync.WaitGroup
	for range concurrentSequences {
		workers.Go(func() {
			for seed, q, more := next(); more; seed, q, more = next() {
				result, err := m.play(ctx, q)
				if err != nil {
					stop(fmt.Errorf("seed %d: %w\n%s", seed, err, q))
					return
				}
				var found []mismatch
				if result.mismatch != "" {
					shortened, last := m.shorten(ctx, q, result)
					found = append(found, mismatch{seed, shortened, last})
					if p.onMismatch != nil {
						p.onMismatch(found[0])
					}
				}
				lock.Lock()
				underWay -= len(q.steps)
				total.requests += result.steps
				total.mismatches = append(total.mismatches, found...)
				for name, count := range result.reached {
					total.reached[name] += count
				}
				lock.Unlock()
			}
		})
	}
	workers.Wait()
	return total, context.Cause(ctx)
}
