package bench

import (
	"fmt"
	"io"
	"slices"
	"time"
)

const rowFormat = "%-44s %-10s %9s %19s %7s %9s %9s %9s %9s %7s\n"

func printHeading(out io.Writer) {
	fmt.Fprintln(out, "\nTimes are in ms: for CPU and WALL, the mean of all rounds. Ratios are the CRD's figure over this one.")
	fmt.Fprintf(out, rowFormat, "WORK", "SIDE", "CPU", "RANGE OF ROUNDS", "RATIO", "PROXY CPU", "WALL", "P50", "P99", "RATIO")
}

func milliseconds(took time.Duration) string {
	value := took.Seconds() * 1000
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func quantile(values []time.Duration, share float64) time.Duration {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)-1)+0.5)]
}

// figures has one entry for each round, but all rounds' latencies.
type figures struct{ cpu, proxyCPU, wall, latencies []time.Duration }

func (f *figures) add(round sample) {
	f.cpu, f.proxyCPU, f.wall = append(f.cpu, round.cpu), append(f.proxyCPU, round.proxyCPU), append(f.wall, round.wall)
	f.latencies = append(f.latencies, round.latencies...)
}

// mean is used across rounds, because the median would leave out garbage collections that only some rounds have.
func mean(values []time.Duration) (total time.Duration) {
	for _, value := range values {
		total += value
	}
	return total / time.Duration(len(values))
}

func ratio(peer, own []time.Duration) float64 {
	return float64(mean(peer)) / float64(mean(own))
}

// printRows takes the first side as the peer.
func printRows(out io.Writer, name string, sides []*side, measured []figures) {
	average := func(values []time.Duration) string { return milliseconds(mean(values)) }
	times := func(peer, own []time.Duration) string { return fmt.Sprintf("%.1fx", ratio(peer, own)) }
	peer := measured[0]
	for index, s := range sides {
		own, proxy := measured[index], ""
		if s.proxy != nil {
			proxy = average(own.proxyCPU)
		}
		fmt.Fprintf(out, rowFormat, name, s.name,
			average(own.cpu), milliseconds(slices.Min(own.cpu))+" to "+milliseconds(slices.Max(own.cpu)), times(peer.cpu, own.cpu), proxy,
			average(own.wall), milliseconds(quantile(own.latencies, 0.5)), milliseconds(quantile(own.latencies, 0.99)), times(peer.wall, own.wall))
		name = ""
	}
}
