package faults

import (
	"fmt"
	"maps"
	"slices"
)

// checkWatches holds every session to the writes that were made, to the other
// sessions, and to its own list. Nothing is taken from etcd, whose watch may be at fault.
func checkWatches(operations []operation, sessions []*session) (violations []string) {
	known, possible := map[int64]change{}, map[string]bool{}
	learn := func(seen change) {
		if other, ok := known[seen.revision]; ok && other != seen {
			violations = append(violations, fmt.Sprintf("one revision has two changes: %+v and %+v", other, seen))
		}
		known[seen.revision] = seen
	}
	for _, op := range operations {
		if op.outcome == done || op.outcome == unknown {
			possible[op.token] = true
		}
		if op.outcome == done && op.revision != 0 {
			learn(change{kindOf(op.result), op.name, op.result, op.revision})
		}
	}
	for _, session := range sessions {
		for _, event := range session.changes() {
			learn(event)
			if !possible[event.value.token] {
				violations = append(violations, fmt.Sprintf("no write explains %+v", event))
			}
		}
	}
	revisions := slices.Sorted(maps.Keys(known))
	for _, session := range sessions {
		if err := session.check(known, revisions); err != nil {
			violations = append(violations, fmt.Sprintf("the watch from %d %v", session.from, err))
		}
	}
	return violations
}

func kindOf(written value) string {
	if written.generation == 1 {
		return "ADDED"
	}
	return "MODIFIED"
}

func (s *session) changes() []change {
	return slices.DeleteFunc(slices.Clone(s.events), func(event change) bool { return event.kind == bookmark })
}

func (s *session) check(known map[int64]change, revisions []int64) error {
	state, position, delivered := maps.Clone(s.listed), s.from, map[int64]bool{}
	for _, event := range s.events {
		if event.revision < position || event.revision == position && event.kind != bookmark {
			return fmt.Errorf("repeats or goes back: %+v after %d", event, position)
		}
		position = event.revision
		if event.kind == bookmark {
			continue
		}
		// Every write of the spec adds one to the generation, so a gap shows even if nobody saw the write.
		previous := state[event.name]
		follows := event.kind == kindOf(event.value) && event.value.generation == previous.generation+1
		state[event.name], delivered[event.revision] = event.value, true
		if event.kind == "DELETED" {
			follows, state[event.name] = event.value == previous, value{}
		}
		if !follows {
			return fmt.Errorf("has a gap: %+v after %+v", event, previous)
		}
	}
	for _, revision := range revisions {
		if s.from < revision && revision <= position && !delivered[revision] {
			return fmt.Errorf("missed %+v", known[revision])
		}
	}
	return nil
}
