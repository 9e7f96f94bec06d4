package evaluator

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the generated files")
	files = flag.Int("files", 1500, "how many files to generate")
)

func compare(t *testing.T, cases []Case) Results {
	results, err := Compare(t.Context(), cases)
	expect.NoError(t, err)
	results.Report(t.Output())
	return results
}

func TestADifferentAnswerIsNoticed(t *testing.T) {
	var results Results
	value, other, failure := result{Value: []byte(`[1]`)}, result{Value: []byte(`[2]`)}, result{Kind: "Invalid", Failure: "no"}
	results.add("", value, other)
	results.add("", failure, value)
	results.add("", value, failure)
	results.add("", value, result{Kind: "Unsupported", Failure: "no"})
	expect.Equal(t, "wrong, refused and declined", []int{len(results.Wrong), len(results.Refused), len(results.Declined)}, []int{2, 1, 1})
}

func TestEachFieldOfTheTestDataAgreesWithCUE(t *testing.T) {
	names, err := filepath.Glob("testdata/*.cue")
	expect.NoError(t, err)
	var cases []Case
	for _, name := range names {
		source, err := os.ReadFile(name)
		expect.NoError(t, err)
		cases = append(cases, ByField(Case{Name: name, Source: string(source)}))
	}
	expect.NoError(t, compare(t, cases).Err())
}

func TestGeneratedExpressionsAgreeWithCUE(t *testing.T) {
	expect.NoError(t, compare(t, Generate(*seed, *files)).Err())
}

func TestTheTestsOfCUEItselfGiveNoWrongValue(t *testing.T) {
	for folder, minAgreeing := range map[string]int{"cue/testdata": 140, "pkg": 8} {
		concrete, _, err := ConformanceCases(folder)
		expect.NoError(t, err)
		if results := compare(t, concrete); len(results.Wrong) > 0 || results.SameValue < minAgreeing {
			t.Errorf("%s: %d of %d files agree, and %d give a wrong value", folder, results.SameValue, len(concrete), len(results.Wrong))
		}
	}
}
