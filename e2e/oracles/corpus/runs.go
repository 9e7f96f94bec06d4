package corpus

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// State is how far the controller got with a configuration.
type State string

// A configuration is waiting when all that it lacks is a value or health, which nothing here supplies.
const (
	Synced  State = "synced"
	Waiting State = "waiting"
	Failed  State = "failed"
)

// Run is the fate of one accepted configuration. File and Object are as in Result.
type Run struct {
	File, Object string
	State        State
	Message      string
	// Rendered counts the objects that were sent for strict validation.
	Rendered int
	Warnings []string
}

var (
	waitsForTheWorld = regexp.MustCompile(`waits for (.* to be ready$|\S+ of the \S+ \S+)`)
	waitsInTurn      = regexp.MustCompile(`waits for .* to be applied$`)
)

type partStatus struct {
	Status, Message string
	Traits          []partStatus
}

func stateOf(configuration *manifest) (State, string) {
	var status struct {
		ObservedGeneration int64
		Conditions         []struct{ Type, Status, Reason, Message string }
		Workloads          []partStatus
	}
	content, err := json.Marshal(configuration.Object["status"])
	if err == nil {
		err = json.Unmarshal(content, &status)
	}
	if err != nil {
		return Failed, err.Error()
	}
	for _, condition := range status.Conditions {
		switch {
		case condition.Type != "Synced" || status.ObservedGeneration != configuration.GetGeneration():
		case condition.Status == "True":
			return Synced, ""
		case condition.Reason == "Waiting" && waitOnlyForTheWorld(status.Workloads):
			return Waiting, condition.Message
		default:
			return Failed, condition.Message
		}
	}
	return Failed, "the controller has not reported on it"
}

// waitOnlyForTheWorld tells whether some part waits for a value or for health, and the others at most for their turn.
func waitOnlyForTheWorld(workloads []partStatus) (found bool) {
	for _, workload := range workloads {
		for _, part := range append([]partStatus{workload}, workload.Traits...) {
			switch {
			case part.Status != "Waiting", waitsInTurn.MatchString(part.Message):
			case waitsForTheWorld.MatchString(part.Message):
				found = true
			default:
				return false
			}
		}
	}
	return found
}

// RuntimeExpectations is what the controller is known to make of some projects' configurations.
type RuntimeExpectations struct {
	// Projects are folders, relative to the corpus.
	Projects []string          `json:"projects"`
	Synced   int               `json:"synced"`
	Waiting  int               `json:"waiting"`
	Failures []ExpectedFailure `json:"failures"`
}

// ExpectedFailure is a configuration that is accepted, but that no runtime could apply here.
type ExpectedFailure struct {
	File   string `json:"file"`
	Object string `json:"object"`
	// Message is what its condition Synced says, in full, so that a second fault is noticed.
	Message string `json:"message"`
	Reason  string `json:"reason"`
}

// Differences lists every departure from the expectations, in either direction.
func (e RuntimeExpectations) Differences(runs []Run) []string {
	var differences []string
	unmet := slices.Clone(e.Failures)
	for _, run := range runs {
		if run.State != Failed {
			continue
		}
		index := slices.IndexFunc(unmet, func(failure ExpectedFailure) bool { return failure.File == run.File && failure.Object == run.Object })
		if index < 0 {
			differences = append(differences, fmt.Sprintf("%s %s: newly fails: %s", run.File, run.Object, run.Message))
			continue
		}
		if want := unmet[index].Message; run.Message != want {
			differences = append(differences, fmt.Sprintf("%s %s: fails with %q, expected %q", run.File, run.Object, run.Message, want))
		}
		unmet = slices.Delete(unmet, index, index+1)
	}
	for _, failure := range unmet {
		differences = append(differences, fmt.Sprintf("%s %s: no longer fails: %s", failure.File, failure.Object, failure.Reason))
	}
	if counts := countRuns(runs); counts[Synced] != e.Synced || counts[Waiting] != e.Waiting {
		differences = append(differences, fmt.Sprintf("%d are synced and %d waiting, expected %d and %d", counts[Synced], counts[Waiting], e.Synced, e.Waiting))
	}
	return differences
}

func countRuns(runs []Run) map[State]int {
	counts := map[State]int{}
	for _, run := range runs {
		counts[run.State]++
	}
	return counts
}

// ReportRuns prints each configuration's state, then each project's totals.
func ReportRuns(out io.Writer, projects []string, runs []Run) {
	fmt.Fprintln(out, "\nUnder the controller:")
	for _, run := range runs {
		fmt.Fprintf(out, "%-8s  %s\n", run.State, run.File)
		for line := range strings.Lines(run.Message) {
			fmt.Fprintf(out, "            %s: %s\n", run.Object, strings.TrimSuffix(line, "\n"))
		}
		for _, warning := range run.Warnings {
			fmt.Fprintf(out, "            %s: warning: %s\n", run.Object, warning)
		}
	}
	fmt.Fprintln(out)
	for _, project := range projects {
		own := slices.DeleteFunc(slices.Clone(runs), func(run Run) bool { return !isIn(project, run.File) })
		counts, rendered := countRuns(own), 0
		for _, run := range own {
			rendered += run.Rendered
		}
		fmt.Fprintf(out, "%s: %d synced, %d waiting for a value or for health, %d failed; %d rendered objects validated strictly\n",
			project, counts[Synced], counts[Waiting], counts[Failed], rendered)
	}
}
