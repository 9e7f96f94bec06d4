package cue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
)

const workers = 4

// Options chooses the properties of a run.
type Options struct {
	Seed uint64
	// Rounds is how often properties are generated, and then mutated, for a small definition.
	Rounds int
}

// A Judge gives its reason for refusing each set of properties, or "" if it accepts them.
type Judge func(ctx context.Context, definition Definition, properties []json.RawMessage) ([]string, error)

// Compare puts the same properties before CUE and before the judge.
func Compare(ctx context.Context, definitions []Definition, judge Judge, options Options) (*Results, error) {
	type outcome struct {
		trials   []trial
		refusals []string
	}
	outcomes, failures := make([]outcome, len(definitions)), make([]error, len(definitions))
	seats := make(chan struct{}, workers)
	var group sync.WaitGroup
	for i, definition := range definitions {
		seats <- struct{}{}
		if ctx.Err() != nil {
			break
		}
		group.Go(func() {
			defer func() { <-seats }()
			var err error
			if outcomes[i].trials, err = trials(definition, options); err == nil {
				var properties []json.RawMessage
				for _, t := range outcomes[i].trials {
					properties = append(properties, t.properties)
				}
				outcomes[i].refusals, err = judge(ctx, definition, properties)
			}
			if err != nil {
				failures[i] = fmt.Errorf("%s: %w", definition, err)
			}
		})
	}
	group.Wait()
	results := &Results{definitions: len(definitions), tallies: map[string]*tally{}}
	for i, outcome := range outcomes {
		for j, refusal := range outcome.refusals {
			results.add(definitions[i], outcome.trials[j], refusal)
		}
	}
	return results, errors.Join(append(failures, ctx.Err())...)
}
