package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"oam-apiserver/e2e/controlplane"
)

const fillers = 8

// Options sizes a run.
type Options struct {
	Objects, Rounds int
	// Only limits the run to the works whose names contain it.
	Only string
}

// A sample is one round of one work on one side. Processor times are for one operation.
type sample struct {
	cpu, proxyCPU time.Duration
	latencies     []time.Duration
}

func (s *side) usedCPU() (serving, proxy time.Duration, err error) {
	if serving, err = cpuTime(s.serving); err == nil && s.proxy != nil {
		proxy, err = cpuTime(s.proxy)
	}
	return serving, proxy, err
}

func measure(ctx context.Context, s *side, serial *int, w work) (result sample, err error) {
	servingBefore, proxyBefore, err := s.usedCPU()
	if err != nil {
		return result, err
	}
	for range w.operations {
		*serial++
		took, err := w.do(ctx, s, *serial)
		if err != nil {
			return result, err
		}
		result.latencies = append(result.latencies, took)
	}
	serving, proxy, err := s.usedCPU()
	count := time.Duration(w.operations)
	result.cpu, result.proxyCPU = (serving-servingBefore)/count, (proxy-proxyBefore)/count
	return result, err
}

func createAll(ctx context.Context, s *side, first, end int) error {
	var group sync.WaitGroup
	failures := make([]error, fillers)
	for worker := range fillers {
		group.Go(func() {
			e := new(exchanger)
			for index := first + worker; index < end && failures[worker] == nil; index += fillers {
				_, failures[worker] = e.one(ctx, s, create(s, readNamespace, componentName(index)), componentName(index), "web:1")
			}
		})
	}
	group.Wait()
	return errors.Join(failures...)
}

// fill creates the components, lists them once, and returns the memory that this added.
func fill(ctx context.Context, s *side, objects int) (before, added float64, err error) {
	if before, err = residentMiB(s.serving); err != nil {
		return 0, 0, err
	}
	if err := createAll(ctx, s, 0, objects); err != nil {
		return 0, 0, err
	}
	if _, err := new(exchanger).list(ctx, s, request{}, "", 0, objects); err != nil {
		return 0, 0, err
	}
	after, err := residentMiB(s.serving)
	return before, after - before, err
}

// Run prints its results to out as they come.
func Run(ctx context.Context, cluster *controlplane.Cluster, options Options, out io.Writer) error {
	// Its garbage collector would watch both sides, and take processor time from them.
	cluster.ControllerManager.Kill()
	all, err := sides(ctx, cluster)
	if err != nil {
		return err
	}
	// The direct side has the same objects as the aggregated one.
	for _, s := range all[:2] {
		before, added, err := fill(ctx, s, options.Objects)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s had %.1f MiB, and %d objects added %.1f MiB\n", s.serving.Name, before, options.Objects, added)
	}

	printHeading(out)
	serial := 0
	// The sides take turns in each round, so that a change in the machine's load falls on all.
	compare := func(name string, round func(*side) (sample, error)) error {
		if !strings.Contains(name, options.Only) {
			return nil
		}
		samples := make([][]sample, len(all))
		for range options.Rounds {
			for index, s := range all {
				result, err := round(s)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", name, s.name, err)
				}
				samples[index] = append(samples[index], result)
			}
		}
		printRows(out, name, all, samples)
		return nil
	}
	for _, w := range works(options.Objects) {
		if err := compare(w.name, func(s *side) (sample, error) { return measure(ctx, s, &serial, w) }); err != nil {
			return err
		}
	}
	name := fmt.Sprintf("one event to one of %d watchers", watchers)
	return compare(name, func(s *side) (sample, error) { return measureWatch(ctx, s, &serial) })
}
