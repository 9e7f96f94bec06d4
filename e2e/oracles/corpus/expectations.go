package corpus

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"
)

// Expectations is the known result for one particular folder.
type Expectations struct {
	Layout
	// Accepted counts objects, so that a kind which stops being served is noticed.
	Accepted int                 `json:"accepted"`
	Refusals []ExpectedRefusal   `json:"refusals"`
	Runtime  RuntimeExpectations `json:"runtime"`
}

// ExpectedRefusal is a real mistake in a manifest. File, Object and Fields are as in Result.
type ExpectedRefusal struct {
	File   string   `json:"file"`
	Object string   `json:"object"`
	Fields []string `json:"fields"`
	Reason string   `json:"reason"`
}

// LoadExpectations reads a YAML file in which every refusal has a reason.
func LoadExpectations(path string) (Expectations, error) {
	var expectations Expectations
	content, err := os.ReadFile(path)
	if err != nil {
		return expectations, err
	}
	if err := yaml.UnmarshalStrict(content, &expectations); err != nil {
		return expectations, fmt.Errorf("%s: %w", path, err)
	}
	for _, refusal := range expectations.Refusals {
		if refusal.Reason == "" {
			return expectations, fmt.Errorf("%s: the refusal of %s has no reason", path, refusal.File)
		}
	}
	for _, failure := range expectations.Runtime.Failures {
		if failure.Reason == "" || failure.Message == "" {
			return expectations, fmt.Errorf("%s: the failure of %s needs a reason and a message", path, failure.File)
		}
	}
	return expectations, nil
}

// Cover tells whether dir is the folder that the expectations describe.
// One shared path is enough, so that losing a file is a difference.
func (e Expectations) Cover(dir string) bool {
	return slices.ContainsFunc(e.Refusals, func(refusal ExpectedRefusal) bool {
		_, err := os.Stat(filepath.Join(dir, refusal.File))
		return err == nil
	})
}

// Differences lists every departure from the expectations, in either direction.
func (e Expectations) Differences(results []Result) []string {
	var differences []string
	unmet := slices.Clone(e.Refusals)
	for _, result := range results {
		if result.Outcome != Refused {
			continue
		}
		index := slices.IndexFunc(unmet, func(refusal ExpectedRefusal) bool {
			return refusal.File == result.File && refusal.Object == result.Object
		})
		if index < 0 {
			differences = append(differences, fmt.Sprintf("%s %s: newly refused: %s", result.File, result.Object, result.Detail))
			continue
		}
		if want := slices.Sorted(slices.Values(unmet[index].Fields)); !slices.Equal(result.Fields, want) {
			differences = append(differences, fmt.Sprintf("%s %s: refused for %v, expected %v", result.File, result.Object, result.Fields, want))
		}
		unmet = slices.Delete(unmet, index, index+1)
	}
	for _, refusal := range unmet {
		differences = append(differences, fmt.Sprintf("%s %s: no longer refused: %s", refusal.File, refusal.Object, refusal.Reason))
	}
	if accepted := countObjects(results)[Accepted]; accepted != e.Accepted {
		differences = append(differences, fmt.Sprintf("%d objects were accepted, expected %d", accepted, e.Accepted))
	}
	return differences
}
