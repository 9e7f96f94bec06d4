package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"

	"oam-apiserver/e2e/internal/controlplane"
)

const shownOperations = 30

// apply is the specification of one object.
func apply(state value, op operation) (outcome, value) {
	exists := state != value{}
	switch {
	case op.verb == load:
		return done, op.result
	case op.verb == create && exists:
		return conflict, state
	case op.verb == create:
		return done, value{op.token, 1}
	case !exists:
		return notFound, state
	case op.verb == read:
		return done, state
	case op.verb == remove:
		return done, value{}
	case op.verb == replace && op.expected != state.token:
		return conflict, state
	default:
		return done, value{op.token, state.generation + 1}
	}
}

var model = porcupine.Model{
	Init: func() any { return value{} },
	Step: func(state, input, _ any) (bool, any) {
		op := input.(operation)
		outcome, next := apply(state.(value), op)
		return op.outcome == unknown || op.outcome == outcome && (outcome != done || op.result == next), next
	},
}

// checkOperations finds lost writes, stale reads and false 404s. Each makes the
// history of its object impossible to put in one order.
func checkOperations(operations []operation) (violations []string) {
	byName := map[string][]porcupine.Operation{}
	for _, op := range operations {
		if op.outcome != refused {
			byName[op.name] = append(byName[op.name], porcupine.Operation{Input: op, Call: op.call, Return: op.answer})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if verdict := porcupine.CheckOperationsTimeout(model, byName[name], controlplane.Patience); verdict != porcupine.Ok {
			violations = append(violations, fmt.Sprintf("the history of %s is %s:\n%s", name, verdict, whereStuck(byName[name])))
		}
	}
	return violations
}

// whereStuck shows the operations around the end of the longest order that was found.
func whereStuck(operations []porcupine.Operation) string {
	_, info := porcupine.CheckOperationsVerbose(model, operations, controlplane.Patience)
	longest := 0
	for _, order := range info.PartialLinearizations()[0] {
		longest = max(longest, len(order))
	}
	var lines strings.Builder
	for _, op := range operations[max(0, longest-shownOperations/2):min(len(operations), longest+shownOperations/2)] {
		fmt.Fprintf(&lines, "  %+v\n", op.Input)
	}
	return lines.String()
}
