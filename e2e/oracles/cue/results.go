package cue

import (
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
)

const minPercentCaught = 95

var (
	errFalseRefusals = errors.New("properties that CUE accepts were refused")
	errTooFewCaught  = fmt.Errorf("under %d%% of what CUE refuses was caught", minPercentCaught)
)

// Results are the counts of a run.
type Results struct {
	definitions   int
	total         tally
	tallies       map[string]*tally
	disagreements []string
}

// A tally's accepted, refused and excused are CUE's verdicts, and do not overlap.
type tally struct{ accepted, falselyRefused, refused, caught, excused int }

func (r *Results) add(definition Definition, t trial, ours string) {
	if r.tallies[t.mutation] == nil {
		r.tallies[t.mutation] = &tally{}
	}
	for _, counts := range []*tally{&r.total, r.tallies[t.mutation]} {
		counts.add(t.verdict, ours != "")
	}
	if (t.refusal == "") != (ours == "") && !t.isExcused {
		what := "Missed"
		if ours != "" {
			what = "Falsely refused"
		}
		r.disagreements = append(r.disagreements, fmt.Sprintf("%s: %s, mutation: %s\n  %s%s\n  %s", what, definition, t.mutation, t.refusal, ours, t.properties))
	}
}

func (t *tally) add(theirs verdict, isRefused bool) {
	switch {
	case theirs.isExcused:
		t.excused++
	case theirs.refusal == "":
		if t.accepted++; isRefused {
			t.falselyRefused++
		}
	default:
		if t.refused++; isRefused {
			t.caught++
		}
	}
}

// Err is nil if nothing that CUE accepts was refused, and enough of the rest was.
func (r *Results) Err() (err error) {
	if r.total.falselyRefused > 0 {
		err = errFalseRefusals
	}
	if 100*r.total.caught < minPercentCaught*r.total.refused {
		err = errors.Join(err, errTooFewCaught)
	}
	return err
}

// Report prints each disagreement, and a table by mutation.
func (r *Results) Report(out io.Writer) {
	for _, disagreement := range r.disagreements {
		fmt.Fprintln(out, disagreement)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name string, t *tally) {
		if t != nil {
			fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\n", name, t.accepted, t.falselyRefused, t.refused, t.caught, t.excused)
		}
	}
	fmt.Fprintln(table, "MUTATION\tCUE ACCEPTS\tOF THOSE WE REFUSE\tCUE REFUSES\tOF THOSE WE CATCH\tEXCUSED")
	row(unchanged, r.tallies[unchanged])
	for _, m := range mutations {
		row(m.name, r.tallies[m.name])
	}
	row("all", &r.total)
	table.Flush()
	// Rounded down, so that 100% means all.
	fmt.Fprintf(out, "On %d definitions we refuse %d of the %d cases that CUE accepts, and catch %.1f%% of the %d that it refuses.\n",
		r.definitions, r.total.falselyRefused, r.total.accepted, float64(1000*r.total.caught/max(r.total.refused, 1))/10, r.total.refused)
	fmt.Fprintf(out, "%d more are excused: they only lack a field whose presence the template tests.\n", r.total.excused)
}
