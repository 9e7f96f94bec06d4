package running

import (
	"fmt"
	"os"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"
)

// Expectations is the known result for one particular folder.
type Expectations struct {
	// Running is the number of Applications that reach that phase. Each of the others needs a reason.
	Running int      `json:"running"`
	Reasons []Reason `json:"reasons"`
}

// A Reason explains why some Applications wait or fail.
type Reason struct {
	Reason string `json:"reason"`
	// Matches is looked for in "FILE NAME: PHASE: MESSAGES".
	Matches *regexp.Regexp `json:"matches"`
}

// LoadExpectations reads a YAML file.
func LoadExpectations(path string) (Expectations, error) {
	var expectations Expectations
	content, err := os.ReadFile(path)
	if err != nil {
		return expectations, err
	}
	if err := yaml.UnmarshalStrict(content, &expectations); err != nil {
		return expectations, fmt.Errorf("%s: %w", path, err)
	}
	if slices.ContainsFunc(expectations.Reasons, func(each Reason) bool { return each.Reason == "" || each.Matches == nil }) {
		return expectations, fmt.Errorf("%s: each entry needs `reason` and `matches`", path)
	}
	return expectations, nil
}

// Explain counts the Applications that each reason explains, and describes those that neither run nor have one.
func (e Expectations) Explain(outcomes Outcomes) (counts []int, unexplained []string) {
	counts = make([]int, len(e.Reasons))
	for _, name := range outcomes.Names() {
		if outcomes[name].Phase == running {
			continue
		}
		line := name + ": " + outcomes[name].String()
		if index := slices.IndexFunc(e.Reasons, func(each Reason) bool { return each.Matches.MatchString(line) }); index >= 0 {
			counts[index]++
		} else {
			unexplained = append(unexplained, line)
		}
	}
	return counts, unexplained
}

// Differences lists every departure from the expectations, in either direction.
func (e Expectations) Differences(outcomes Outcomes) []string {
	counts, differences := e.Explain(outcomes)
	for index, reason := range e.Reasons {
		if counts[index] == 0 {
			differences = append(differences, "no Application has this reason any more: "+reason.Reason)
		}
	}
	if count := outcomes.Running(); count != e.Running {
		differences = append(differences, fmt.Sprintf("%d Applications are running, expected %d", count, e.Running))
	}
	return differences
}
