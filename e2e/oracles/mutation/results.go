package mutation

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"text/tabwriter"
)

const maxFaultsShown = 10

// Results are the counts of a run.
type Results struct {
	// Faults describes each mistake that was missed, and each valid object that was refused or warned about.
	Faults []string

	lock                          sync.Mutex
	applications, clean, compared int
	tallies                       map[Kind]tally
}

type tally struct {
	tried, caught int
	// compared counts those that the upstream CRDs got too, and the other two who caught them.
	compared, ours, theirs int
}

func (t tally) plus(other tally) tally {
	return tally{t.tried + other.tried, t.caught + other.caught, t.compared + other.compared, t.ours + other.ours, t.theirs + other.theirs}
}

func (r *Results) addApplication(isClean, isCompared bool) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.applications++
	r.clean += count(isClean)
	r.compared += count(isCompared)
}

func (r *Results) addMistake(kind Kind, outcome tally) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.tallies[kind] = r.tallies[kind].plus(outcome)
}

func (r *Results) addFault(fault string) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.Faults = append(r.Faults, fault)
}

// Err is nil if every mistake was caught, and every valid object accepted without a warning.
func (r *Results) Err() error {
	if len(r.Faults) == 0 {
		return nil
	}
	shown := r.Faults[:min(len(r.Faults), maxFaultsShown)]
	return fmt.Errorf("%d wrong answers, among them:\n%s", len(r.Faults), strings.Join(shown, "\n"))
}

// Report prints a table by kind of mistake.
func (r *Results) Report(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name string, t tally) {
		fmt.Fprintf(table, "%s\t%d\t%s", name, t.tried, share(t.caught, t.tried))
		if r.compared > 0 {
			fmt.Fprintf(table, "\t%d\t%s\t%s", t.compared, share(t.ours, t.compared), share(t.theirs, t.compared))
		}
		fmt.Fprintln(table)
	}
	fmt.Fprint(table, "MISTAKE\tTRIED\tCAUGHT")
	if r.compared > 0 {
		fmt.Fprint(table, "\tSENT TO BOTH\tCAUGHT BY US\tBY THE CRDS")
	}
	fmt.Fprintln(table)
	var total tally
	for _, kind := range Kinds {
		name := string(kind)
		if kind.OnlyWarns() {
			name += " *"
		}
		row(name, r.tallies[kind])
		total = total.plus(r.tallies[kind])
	}
	row(fmt.Sprintf("all %d kinds", len(Kinds)), total)
	table.Flush()
	fmt.Fprintln(out, "* In a namespace labelled oam.dev/references=strict. Elsewhere it is a warning.")
	fmt.Fprintf(out, "%d of %d valid applications were accepted without a warning.\n", r.clean, r.applications)
	if r.compared > 0 {
		fmt.Fprintf(out, "%d keep to the fields of the upstream CRDs, which accepted them and caught %d of their %d mistakes.\n",
			r.compared, total.theirs, total.compared)
	}
}

func share(part, whole int) string {
	if whole == 0 {
		return "-"
	}
	// Rounded down, so that 100% means all.
	return fmt.Sprintf("%.1f%%", float64(1000*part/whole)/10)
}
