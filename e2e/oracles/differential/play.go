package differential

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
)

// A sequence is played again only while each of its mismatches may come from the clock.
const maxPlays = 20

// Each replay starts its writes earlier in a second. On a busy machine they take so
// long that luck alone would not keep the end of a second out of all of them.
const (
	headroomPerReplay = 300 * time.Millisecond
	maxHeadroom       = 900 * time.Millisecond
)

// An outcome is the result of playing one sequence.
type outcome struct {
	// reached counts the steps that were compared, by what they did.
	reached tally
	steps   int
	// mismatch describes the first difference that no rule explains, which was at the last step compared.
	mismatch string
	// mayBeClock is set if a second ended during a write, so that the two sides
	// may have ordered or merged their managedFields by different times.
	mayBeClock bool
}

// A match compares oam-apiserver with the CRDs of one group.
type match struct {
	*arena
	crdGroup string
}

func (m match) play(ctx context.Context, q sequence) (result outcome, err error) {
	for replays := range time.Duration(maxPlays) {
		headroom := min(replays*headroomPerReplay, maxHeadroom)
		if result, err = m.playOnce(ctx, q, headroom); err != nil || result.mismatch == "" || !result.mayBeClock {
			break
		}
	}
	return result, err
}

func (m match) playOnce(ctx context.Context, q sequence, headroom time.Duration) (outcome, error) {
	if q.kind.ClusterScoped {
		q.kind.turn.Lock()
		defer q.kind.turn.Unlock()
	}
	ctx, cancel := context.WithTimeout(ctx, controlplane.Patience)
	defer cancel()
	namespace, err := m.newNamespace(ctx)
	if err != nil {
		return outcome{}, err
	}
	steps := append(slices.Clone(q.steps), q.kind.marker())
	if err := m.uploadFor(ctx, namespace, q.kind, steps); err != nil {
		return outcome{}, err
	}
	g := game{outcome: outcome{reached: tally{}}, headroom: headroom}
	for index, group := range []string{m.crdGroup, q.kind.Group} {
		g.sides[index] = &side{arena: m.arena, group: group, namespace: namespace, kind: q.kind}
		g.masks[index] = &mask{side: g.sides[index], uids: map[string]int{}}
		defer g.sides[index].close()
		if err := errors.Join(g.sides[index].clear(ctx), g.sides[index].open(ctx)); err != nil {
			return outcome{}, err
		}
	}
	for _, next := range steps {
		if err := g.take(ctx, next); err != nil || g.isOver {
			return g.outcome, err
		}
	}
	err = g.readWatches(ctx)
	return g.outcome, err
}

// A game is one playing of a sequence. Index 0 is kube-apiserver's side.
type game struct {
	outcome
	sides  [2]*side
	masks  [2]*mask
	isOver bool
	// headroom is how much of a second must be left when a write starts.
	headroom time.Duration
}

func (g *game) onBothSides(do func(index int, s *side) error) error {
	var failures [2]error
	var group sync.WaitGroup
	for index, s := range g.sides {
		group.Go(func() { failures[index] = do(index, s) })
	}
	group.Wait()
	return errors.Join(failures[:]...)
}

func thisSecond() string {
	return time.Now().UTC().Format(time.RFC3339)
}

func (g *game) take(ctx context.Context, next step) error {
	g.steps++
	var replies [2]*observation
	before := g.sides[0].live[next.name]
	if left := time.Second - time.Duration(time.Now().Nanosecond()); next.method != "GET" && left < g.headroom {
		time.Sleep(left)
	}
	began := thisSecond()
	err := g.onBothSides(func(index int, s *side) (err error) {
		replies[index], err = s.send(ctx, next)
		return err
	})
	if err != nil {
		return err
	}
	if next.method != "GET" && replies[0].code < 300 && began != thisSecond() && g.masks[0].unsureFrom == "" {
		g.masks[0].unsureFrom, g.masks[1].unsureFrom = began, began
	}
	err = g.onBothSides(func(index int, s *side) error {
		events, err := s.settle(ctx, g.steps, next, replies[index])
		replies[index].events = append(replies[index].events, events...)
		return err
	})
	if err == nil {
		g.reached.note(next, replies[0])
		g.compare(ctx, next, before, replies)
	}
	return err
}

// readWatches relies on the marker, whose event every watch gets last.
func (g *game) readWatches(ctx context.Context) error {
	for number := 0; number < len(g.sides[0].watches) && !g.isOver; number++ {
		replies := [2]*observation{{}, {}}
		err := g.onBothSides(func(index int, s *side) (err error) {
			replies[index].events, err = s.watches[number].untilMarker(ctx, s.kind)
			return err
		})
		if err != nil {
			return err
		}
		g.reached.noteEvents(replies[0].events)
		g.compare(ctx, step{}, nil, replies)
	}
	return nil
}

func (g *game) compare(ctx context.Context, sent step, before any, replies [2]*observation) {
	theirs, ours := replies[0], replies[1]
	e := &exchange{sent: sent, theirs: theirs, ours: ours, theirSide: g.sides[0], ourSide: g.sides[1], ctx: ctx, before: before}
	if e.hideRewrites() {
		g.reached["rule "+noOpRule]++
	}
	for index, m := range g.masks {
		m.apply(replies[index])
	}
	e.before = g.masks[0].value("", before)
	agree := func() bool { return reflect.DeepEqual(theirs.compared(), ours.compared()) }
	for _, r := range rules {
		if !agree() && r.reconcile(e) {
			g.reached["rule "+r.name]++
		}
	}
	g.isOver = e.statesDiverge
	if agree() {
		// A rule may have excused a dry run that showed a new UID on one side only.
		last := max(g.masks[0].lastUID, g.masks[1].lastUID)
		g.masks[0].lastUID, g.masks[1].lastUID = last, last
		return
	}
	found := differences("", theirs.compared(), ours.compared())
	if theirs.code != ours.code {
		found = differences(".code", theirs.code, ours.code)
	}
	g.isOver, g.mayBeClock = true, g.masks[0].unsureFrom != ""
	g.mismatch = strings.Join(found[:min(len(found), 4)], "\n")
	if theirs.message+ours.message != "" {
		g.mismatch += fmt.Sprintf("\nkube-apiserver said: %.600s\noam-apiserver said:  %.600s", theirs.message, ours.message)
	}
}

// shorten drops every step that a mismatch can do without.
func (m match) shorten(ctx context.Context, q sequence, found outcome) (sequence, outcome) {
	q.steps = q.steps[:min(found.steps, len(q.steps))]
	for size := max(len(q.steps)-1, 1); size > 0; size /= 2 {
		for start := 0; start+size <= len(q.steps) && len(q.steps) > 1; {
			shorter := sequence{kind: q.kind, steps: slices.Concat(q.steps[:start], q.steps[start+size:])}
			if result, err := m.play(ctx, shorter); err == nil && result.mismatch != "" {
				q, found = shorter, result
				q.steps = q.steps[:min(found.steps, len(q.steps))]
			} else {
				start += size
			}
		}
	}
	return q, found
}
