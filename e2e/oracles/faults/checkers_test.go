package faults

import (
	"math"
	"strings"
	"testing"
)

// inTurn makes the operations follow one another on one object.
func inTurn(operations ...operation) []operation {
	for index := range operations {
		op := &operations[index]
		op.name, op.call, op.answer = "a", int64(10*index), int64(10*index+5)
		if op.outcome == unknown {
			op.answer = math.MaxInt64
		}
	}
	return operations
}

var (
	first, second, third = value{"first", 1}, value{"second", 2}, value{"third", 3}

	created = operation{verb: create, token: "first", outcome: done, result: first, revision: 11}
	patched = operation{verb: patch, token: "second", outcome: done, result: second, revision: 12}
	unsure  = operation{verb: patch, token: "second", outcome: unknown}
	denied  = operation{verb: patch, token: "second", outcome: refused}
	deleted = operation{verb: remove, outcome: done}
	missing = operation{verb: read, outcome: notFound}
)

func saw(result value) operation {
	return operation{verb: read, outcome: done, result: result}
}

func TestTheCheckerOfOperationsRejectsBadHistories(t *testing.T) {
	outdated := operation{verb: replace, token: "third", expected: "first", outcome: done, result: third}
	for name, history := range map[string][]operation{
		"a stale read":                  inTurn(created, patched, saw(first)),
		"a lost write or a false 404":   inTurn(created, missing),
		"a deleted object that returns": inTurn(created, deleted, missing, saw(first)),
		"a name taken twice":            inTurn(created, created),
		"a lost update":                 inTurn(created, patched, outdated),
		"a false conflict":              inTurn(created, operation{verb: replace, expected: "first", outcome: conflict}),
		"a refused write that is kept":  inTurn(created, denied, saw(second)),
		"an unknown write undone":       inTurn(created, unsure, saw(second), saw(first)),
		"an unknown write made twice":   inTurn(created, unsure, saw(value{"second", 3})),
		"a read from before a restore":  inTurn(operation{verb: load, outcome: done, result: first}, saw(second)),
	} {
		if len(checkOperations(history)) != 1 {
			t.Errorf("%s passes", name)
		}
	}
	for name, history := range map[string][]operation{
		"a plain life":                     inTurn(missing, created, patched, saw(second), deleted, missing),
		"an unknown write that never came": inTurn(created, unsure, saw(first)),
		"an unknown write that came late":  inTurn(created, unsure, saw(first), saw(second)),
	} {
		if violations := checkOperations(history); violations != nil {
			t.Errorf("%s fails: %s", name, violations)
		}
	}
}

func TestTheCheckerOfWatchesRejectsBadHistories(t *testing.T) {
	added, modified := change{"ADDED", "a", first, 11}, change{"MODIFIED", "a", second, 12}
	gone, mark := change{"DELETED", "a", second, 13}, change{kind: bookmark, revision: 13}
	for _, c := range []struct {
		violation string
		write     operation
		watches   [][]change
	}{
		{"", patched, [][]change{{added, modified, gone, mark}, {added}, {}}},
		{"", unsure, [][]change{{added, mark}}},
		{"repeats or goes back", patched, [][]change{{added, modified, modified}}},
		{"repeats or goes back", patched, [][]change{{added, mark, modified}}},
		{"has a gap", patched, [][]change{{modified, added}}},
		{"has a gap", unsure, [][]change{{added, gone}}},
		{"missed", patched, [][]change{{added, mark}}},
		{"missed", patched, [][]change{{added, modified, gone}, {added, modified, mark}}},
		{"no write explains", denied, [][]change{{added, modified}}},
		{"two changes", patched, [][]change{{added, {"DELETED", "a", first, 12}}}},
	} {
		var sessions []*session
		for _, events := range c.watches {
			sessions = append(sessions, &session{listed: map[string]value{}, from: 10, events: events})
		}
		found := strings.Join(checkWatches(inTurn(created, c.write), sessions), "\n")
		if !strings.Contains(found, c.violation) || (found == "") != (c.violation == "") {
			t.Errorf("%+v: want %q, got %q", c.watches, c.violation, found)
		}
	}
}
