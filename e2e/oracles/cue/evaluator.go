package cue

import (
	"encoding/json"
	"fmt"
	"strconv"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/parser"
)

// A verdict is CUE's answer.
type verdict struct {
	// refusal is empty if it accepts.
	refusal string
	// isExcused is set if all that is wrong is the absence of fields that the template tests for.
	isExcused bool
	// faults are the paths that it names, which start with `parameter`.
	faults [][]string
}

// evaluate joins the template, the properties and a context in one file, as KubeVela does.
func (t template) evaluate(sent json.RawMessage) (verdict, error) {
	// KubeVela decodes properties and encodes them again, which turns 2.0 into 2.
	var properties object
	if err := json.Unmarshal(sent, &properties); err != nil {
		return verdict{}, err
	}
	text, err := json.Marshal(properties)
	if err != nil {
		return verdict{}, err
	}
	if t.given.Value, err = parser.ParseExpr("properties", text); err != nil {
		return verdict{}, err
	}
	whole := cuecontext.New().BuildFile(t.file)
	value := whole.LookupPath(cue.ParsePath(parameter))
	if !value.Exists() {
		return verdict{}, fmt.Errorf("the template does not compile: %w", whole.Err())
	}
	refusal := value.Validate(cue.Concrete(true))
	if refusal == nil {
		return verdict{}, nil
	}
	v := verdict{refusal: refusal.Error(), isExcused: true}
	for _, fault := range errors.Errors(refusal) {
		var path []string
		for _, label := range fault.Path() {
			if unquoted, err := strconv.Unquote(label); err == nil {
				label = unquoted
			}
			path = append(path, label)
		}
		v.faults, v.isExcused = append(v.faults, path), v.isExcused && t.isExcused(path, properties)
	}
	return v, nil
}
