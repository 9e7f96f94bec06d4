package bench

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"

	"oam-apiserver/e2e/internal/controlplane"
)

const memoryTarget = 10

// Options sizes a run.
type Options struct {
	Objects, Rounds int
	// Only limits the run to the rows whose names match it.
	Only *regexp.Regexp
	// Chart is a file to draw the ratios in, or empty.
	Chart string
}

func createAll(ctx context.Context, s *side, first, end int) error {
	return together(crowd, func(c *worker) (err error) {
		for index := first + c.number; index < end && err == nil; index += crowd {
			_, err = c.one(ctx, s, create(s, readNamespace, componentName(index)), componentName(index), "web:1")
		}
		return err
	})
}

// fill creates the components, lists them once, and returns the memory that this added.
func fill(ctx context.Context, s *side, objects int, out io.Writer) (float64, error) {
	before, err := s.serving.ResidentMiB()
	if err != nil {
		return 0, err
	}
	if err := createAll(ctx, s, 0, objects); err != nil {
		return 0, err
	}
	if _, err := new(worker).list(ctx, s, request{}, cached, 0, objects); err != nil {
		return 0, err
	}
	after, err := s.serving.ResidentMiB()
	fmt.Fprintf(out, "%s had %.1f MiB, and %d objects added %.1f MiB\n", s.serving.Name, before, objects, after-before)
	return after - before, err
}

// A comparison measures each side in turn in each round, so that a change in the machine's load falls on all.
type comparison struct {
	Options
	sides []*side
	out   io.Writer
	bars  []bar
}

func (c *comparison) compare(w work, round func(s *side, clients int) (sample, error)) error {
	for _, clients := range w.crowds() {
		name := w.nameFor(clients)
		if !c.Only.MatchString(name) {
			continue
		}
		measured := make([]figures, len(c.sides))
		for range c.Rounds {
			for index, s := range c.sides {
				result, err := round(s, clients)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", name, s.name, err)
				}
				measured[index].add(result)
			}
		}
		printRows(c.out, name, c.sides, measured)
		c.bars = append(c.bars, bar{name, ratio(measured[0].cpu, measured[1].cpu), w.target})
	}
	return nil
}

// Run prints its results to out as they come.
func Run(ctx context.Context, cluster *controlplane.Cluster, options Options, out io.Writer) (err error) {
	// Its garbage collector would watch both sides, and take processor time from them.
	cluster.ControllerManager.Kill()
	c := &comparison{Options: options, out: out}
	if c.sides, err = sides(ctx, cluster); err != nil {
		return err
	}
	// The direct side has the same objects as the aggregated one.
	var added [2]float64
	for index := range added {
		if added[index], err = fill(ctx, c.sides[index], options.Objects, out); err != nil {
			return err
		}
	}
	c.bars = append(c.bars, bar{fmt.Sprintf("memory for %d objects", options.Objects), added[0] / added[1], memoryTarget})

	printHeading(out)
	for _, w := range works(options.Objects) {
		if err := c.compare(w, func(s *side, clients int) (sample, error) { return measure(ctx, s, w, clients) }); err != nil {
			return err
		}
	}
	err = c.compare(watchWork, func(s *side, clients int) (sample, error) { return measureWatch(ctx, s, clients) })
	if err != nil || options.Chart == "" {
		return err
	}
	return os.WriteFile(options.Chart, chart(c.bars), 0o644)
}
