// Package evaluator compares the values that our CUE evaluator exports with those that CUE itself exports.
package evaluator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"time"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"

	"oam-apiserver/e2e/internal/controlplane"
)

const (
	timeLimit = 5 * time.Minute
	// A report shows at most this many disagreements.
	maxShown = 20
)

// A Case is one CUE file. Each of its Fields is exported by itself. Without any, the whole file is.
type Case struct {
	Name   string   `json:"-"`
	Source string   `json:"source"`
	Fields []string `json:"fields"`
}

// A result has a value as JSON, or else a failure.
type result struct {
	Value   json.RawMessage `json:"value"`
	Kind    string          `json:"kind"`
	Failure string          `json:"failure"`
}

func (r result) String() string {
	if r.Failure != "" {
		return "fails: " + r.Failure
	}
	return string(r.Value)
}

// Results counts the exports by how the two evaluators compare.
type Results struct {
	// SameValue and BothFail count the exports on which they agree.
	SameValue, BothFail int
	// Declined describes the exports for which ours says that it does not know CUE's answer.
	Declined []string
	// Refused describes those for which CUE has a value, and ours says that CUE fails.
	Refused []string
	// Wrong describes those for which ours has a value that CUE does not have.
	Wrong []string
}

// Report writes the counts and the first disagreements.
func (r Results) Report(out io.Writer) {
	for label, all := range map[string][]string{"Wrong": r.Wrong, "Refused": r.Refused, "Declined": r.Declined} {
		for _, each := range all[:min(len(all), maxShown)] {
			fmt.Fprintf(out, "%s: %s\n", label, each)
		}
	}
	fmt.Fprintf(out, "%d values agree with CUE and %d failures do; %d exports are declined, %d refused and %d wrong.\n",
		r.SameValue, r.BothFail, len(r.Declined), len(r.Refused), len(r.Wrong))
}

// Err is nil only if the evaluators always agree, and do so on some values.
func (r Results) Err() error {
	if r.SameValue == 0 || len(r.Declined)+len(r.Refused)+len(r.Wrong) > 0 {
		return errors.New("our evaluator does not agree with CUE")
	}
	return nil
}

// Compare exports each case with both evaluators.
func Compare(ctx context.Context, cases []Case) (Results, error) {
	var results Results
	ours, err := exportWithOurs(ctx, cases)
	if err != nil {
		return results, err
	}
	for i, each := range cases {
		for j, want := range exportWithCUE(each) {
			name := each.Name
			if len(each.Fields) > 0 {
				name += ", field " + each.Fields[j]
			}
			results.add(name, want, ours[i][j])
		}
	}
	return results, nil
}

func (r *Results) add(name string, want, got result) {
	description := fmt.Sprintf("%s\n   CUE: %.600s\n  ours: %.600s", name, want, got)
	switch {
	case got.Failure != "" && want.Failure != "":
		r.BothFail++
	case got.Failure != "" && got.Kind != "Invalid" && got.Kind != "Incomplete":
		r.Declined = append(r.Declined, description)
	case got.Failure != "":
		r.Refused = append(r.Refused, description)
	case want.Failure == "" && isSameJSON(want.Value, got.Value):
		r.SameValue++
	default:
		r.Wrong = append(r.Wrong, description)
	}
}

func isSameJSON(one, other json.RawMessage) bool {
	var left, right any
	return json.Unmarshal(one, &left) == nil && json.Unmarshal(other, &right) == nil && reflect.DeepEqual(left, right)
}

func exportWithCUE(c Case) []result {
	root := cuecontext.New().CompileString(c.Source)
	if len(c.Fields) == 0 {
		return []result{export(root)}
	}
	var results []result
	for _, field := range c.Fields {
		results = append(results, export(root.LookupPath(cue.MakePath(cue.Str(field)))))
	}
	return results
}

// export does what KubeVela does to an object.
func export(value cue.Value) result {
	if err := value.Validate(cue.Concrete(true), cue.Final()); err != nil {
		return result{Failure: err.Error()}
	}
	text, err := value.MarshalJSON()
	if err != nil {
		return result{Failure: err.Error()}
	}
	return result{Value: text}
}

func exportWithOurs(ctx context.Context, cases []Case) ([][]result, error) {
	program, err := controlplane.ExamplePath("cue-export")
	if err != nil {
		return nil, err
	}
	var requests bytes.Buffer
	for _, each := range cases {
		if err := json.NewEncoder(&requests).Encode(each); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	command := exec.CommandContext(ctx, program)
	command.Stdin, command.Stderr = &requests, os.Stderr
	answers, runErr := command.Output()
	decoder := json.NewDecoder(bytes.NewReader(answers))
	results := make([][]result, len(cases))
	for i, each := range cases {
		if err := decoder.Decode(&results[i]); err != nil {
			return nil, fmt.Errorf("our evaluator has no answer for %s: %w", each.Name, errors.Join(runErr, err))
		}
	}
	return results, runErr
}
