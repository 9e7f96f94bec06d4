package cue

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"slices"
)

// A definition gets Options.Rounds once more for each fieldsPerShare fields that it declares.
const fieldsPerShare = 20

// A trial is one set of properties, with CUE's verdict.
type trial struct {
	properties json.RawMessage
	mutation   string
	verdict
}

// trials generates properties, and applies every mutation to those that CUE accepts. No two trials are the same.
func trials(definition Definition, options Options) ([]trial, error) {
	text, err := definition.template()
	if err != nil {
		return nil, err
	}
	t, err := parseTemplate(text)
	if err != nil {
		return nil, err
	}
	g := newGenerator(rand.New(rand.NewPCG(options.Seed, crc64.Checksum([]byte(text), crc64.MakeTable(crc64.ISO)))))
	var made []trial
	verdicts := map[string]verdict{}
	add := func(properties object, mutation string) verdict {
		sent, failure := json.Marshal(properties)
		v, isKnown := verdicts[string(sent)]
		if failure == nil && !isKnown {
			v, failure = t.evaluate(sent)
			verdicts[string(sent)], made = v, append(made, trial{sent, mutation, v})
		}
		err = cmp.Or(err, failure)
		return v
	}
	add(object{}, unchanged)
	for range options.Rounds * (1 + t.fields/fieldsPerShare) {
		properties := g.properties(t)
		// What the generator cannot get right, such as a computed field, may well be left out.
		for range maxAttempts {
			properties = without(properties, add(properties, unchanged).faults)
		}
		if add(properties, unchanged).refusal != "" {
			continue
		}
		for _, m := range mutations {
			if mutant, applies := g.mutate(properties, m); applies {
				add(mutant, m.name)
			}
		}
	}
	switch {
	case err != nil:
		return nil, err
	case !slices.ContainsFunc(made, func(t trial) bool { return t.refusal == "" }):
		return nil, fmt.Errorf("CUE accepts none of the generated properties: %s", made[len(made)-1].refusal)
	case t.fields > 0 && !slices.ContainsFunc(made, func(t trial) bool { return t.refusal != "" }):
		return nil, errors.New("CUE refuses none of the generated properties")
	}
	return made, nil
}

func without(properties object, faults [][]string) object {
	for _, fault := range faults {
		if len(fault) > 1 && has(properties, fault[1:]) {
			properties = with(properties, fault[1:], removal{}).(object)
		}
	}
	return properties
}
