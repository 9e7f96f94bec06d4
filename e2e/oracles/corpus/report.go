package corpus

import (
	"fmt"
	"io"
	"strings"
)

// Report prints each file's outcome with the reasons and warnings under it, then the totals.
// A file is refused if any of its objects is, and skipped if all of them are.
func Report(out io.Writer, results []Result) {
	var paths []string
	byFile := map[string][]Result{}
	for _, result := range results {
		if byFile[result.File] == nil {
			paths = append(paths, result.File)
		}
		byFile[result.File] = append(byFile[result.File], result)
	}

	files := map[Outcome]int{}
	for _, path := range paths {
		outcome := fileOutcome(byFile[path])
		files[outcome]++
		fmt.Fprintf(out, "%-8s  %s\n", outcome, path)
		for _, result := range byFile[path] {
			for line := range strings.Lines(result.Detail) {
				fmt.Fprintf(out, "            %s: %s\n", result.subject(), strings.TrimSuffix(line, "\n"))
			}
			for _, warning := range result.Warnings {
				fmt.Fprintf(out, "            %s: warning: %s\n", result.subject(), warning)
			}
		}
	}
	fmt.Fprintf(out, "\nFiles:   %s\nObjects: %s\n", totals(files), totals(countObjects(results)))
}

func (r Result) subject() string {
	if r.Object == "" {
		return "cannot be parsed"
	}
	return r.Object
}

func fileOutcome(results []Result) Outcome {
	outcome := Skipped
	for _, result := range results {
		if result.Outcome == Refused {
			return Refused
		}
		if result.Outcome == Accepted {
			outcome = Accepted
		}
	}
	return outcome
}

func countObjects(results []Result) map[Outcome]int {
	counts := map[Outcome]int{}
	for _, result := range results {
		if result.Object != "" {
			counts[result.Outcome]++
		}
	}
	return counts
}

func totals(counts map[Outcome]int) string {
	return fmt.Sprintf("%d accepted, %d refused, %d skipped", counts[Accepted], counts[Refused], counts[Skipped])
}
