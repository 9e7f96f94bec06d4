package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
)

const (
	definitions     = 1000
	idleWatchers    = 5000
	concurrentLists = 50
)

// A trial grows one server, called directly, and measures it along the way.
type trial struct {
	*side
	// yardstick stays small. It is measured in turn with the other, because the machine's speed drifts.
	yardstick       *trial
	rounds, objects int
	// storedMiB is the components' JSON.
	storedMiB float64
	out       io.Writer
}

// Scale grows the server to ten times options.Objects, and prints its results to out as they come.
func Scale(ctx context.Context, cluster *controlplane.Cluster, options Options, out io.Writer) error {
	cluster.ControllerManager.Kill()
	if _, err := sides(ctx, cluster); err != nil {
		return err
	}
	small, err := cluster.StartServer(ctx, append(cluster.Etcd.Flags(), "--etcd-prefix=/yardstick")...)
	if err != nil {
		return err
	}
	defer small.Kill()
	var trials [2]*trial
	for index, server := range []*controlplane.Server{cluster.Server, small} {
		// An administrator needs no access reviews, which would make this a test of kube-apiserver.
		s, err := newSide("direct", controlplane.Group, cluster.DirectAdmin(server), server.Process, nil)
		if err != nil {
			return err
		}
		trials[index] = &trial{side: s, rounds: options.Rounds, out: out}
	}
	t := trials[0]
	t.yardstick = trials[1]
	fmt.Fprintf(out, "Ratios are to a second server that holds %d components and nothing else.\n", options.Objects)
	for _, step := range []func(context.Context) error{
		func(context.Context) error { return t.memory("empty") },
		func(ctx context.Context) error { return t.installDefinitions(ctx, definitions/100) },
		func(ctx context.Context) error { return t.installDefinitions(ctx, definitions) },
		func(ctx context.Context) error { return t.yardstick.growTo(ctx, options.Objects) },
		func(ctx context.Context) error { return t.growTo(ctx, 10*options.Objects) },
		func(ctx context.Context) error {
			err := t.memory(fmt.Sprintf("%d components, %.1f MiB as JSON", t.objects, t.storedMiB))
			return errors.Join(err, t.compare(ctx, "get", "select 1 by label", "create"))
		},
		t.withWatchers,
		// Twice, since the first time etcd may have to read its file from disk.
		t.restart,
		t.restart,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) memory(state string) error {
	resident, err := t.serving.ResidentMiB()
	fmt.Fprintf(t.out, "%s: %.1f MiB resident", state, resident)
	if t.storedMiB > 0 {
		fmt.Fprintf(t.out, ", %.2f times the JSON", resident/t.storedMiB)
	}
	fmt.Fprintln(t.out)
	return err
}

// compare measures the named works, and then a watch.
func (t *trial) compare(ctx context.Context, names ...string) (err error) {
	for index, w := range works(t.objects) {
		if slices.Contains(names, w.name) && err == nil {
			err = t.compareRounds(w.name, func(on *trial) (sample, error) { return measure(ctx, on.side, works(on.objects)[index], 1) })
		}
	}
	return errors.Join(err, t.compareRounds(watchWork.name, func(on *trial) (sample, error) { return measureWatch(ctx, on.side, 1) }))
}

func (t *trial) compareRounds(name string, round func(on *trial) (sample, error)) error {
	var all [2]figures
	for range t.rounds {
		for index, on := range []*trial{t, t.yardstick} {
			result, err := round(on)
			if err != nil {
				return err
			}
			all[index].add(result)
		}
	}
	own, small := all[0], all[1]
	fmt.Fprintf(t.out, "  %-34s CPU %7s ms (%.2fx), latency %6s ms (%.2fx), p99 %6s ms\n", name,
		milliseconds(mean(own.cpu)), ratio(own.cpu, small.cpu),
		milliseconds(mean(own.latencies)), ratio(own.latencies, small.latencies), milliseconds(quantile(own.latencies, 0.99)))
	return nil
}

func (t *trial) growTo(ctx context.Context, objects int) error {
	if err := createAll(ctx, t.side, t.objects, objects); err != nil {
		return err
	}
	t.objects = objects
	size, err := t.drainList(ctx)
	t.storedMiB = float64(size) / (1 << 20)
	return err
}

func (t *trial) drainList(ctx context.Context) (int64, error) {
	response, err := t.open(ctx, request{method: http.MethodGet, namespace: readNamespace, path: "components"})
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	size, err := io.Copy(io.Discard, response.Body)
	if err == nil && size < int64(t.objects)*1000 {
		err = fmt.Errorf("a list of %d components has only %d bytes", t.objects, size)
	}
	return size, err
}

// withWatchers opens many that match no write, and one that matches all and never reads.
func (t *trial) withWatchers(ctx context.Context) error {
	for index := range idleWatchers + 1 {
		watch := request{method: http.MethodGet, namespace: writeNamespace, path: fmt.Sprint("components?watch=true&labelSelector=app%3Dnone-", index)}
		if index == idleWatchers {
			// Its initial events are far more than the client buffers.
			watch = request{method: http.MethodGet, path: "components?watch=true"}
		}
		response, err := t.open(ctx, watch)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("opening watch %d: %s", index, response.Status)
		}
	}
	err := t.memory(fmt.Sprint("and ", idleWatchers, " watchers that match nothing, and a stalled one"))
	return errors.Join(err, t.compare(ctx, "get", "select 1 by label", "create"), t.duringLists(ctx))
}

func (t *trial) duringLists(ctx context.Context) error {
	// A connection of its own, or the client would queue these behind the lists.
	other, err := t.reconnected()
	if err != nil {
		return err
	}
	bystander := *t
	bystander.side, bystander.rounds = other, 1
	var isMeasured atomic.Bool
	listed := make(chan error)
	go func() {
		listed <- together(concurrentLists, func(*worker) (err error) {
			for err == nil && !isMeasured.Load() {
				_, err = t.drainList(ctx)
			}
			return err
		})
	}()
	fmt.Fprintln(t.out, "during", concurrentLists, "full lists, whose work is in the CPU figure:")
	err = errors.Join(bystander.compare(ctx, "create"), t.memory("  by then"))
	isMeasured.Store(true)
	return errors.Join(err, <-listed)
}

func (t *trial) restart(ctx context.Context) error {
	t.serving.Kill()
	began := time.Now()
	if err := t.serving.Start(ctx); err != nil {
		return err
	}
	took := time.Since(began)
	used, err := cpuTime(t.serving)
	if err != nil {
		return err
	}
	last := componentName(t.objects - 1)
	var body bytes.Buffer
	if _, err := t.send(ctx, request{method: http.MethodGet, namespace: readNamespace, path: "components/" + last}, &body); err != nil {
		return err
	}
	if !strings.Contains(body.String(), last) {
		return fmt.Errorf("after the restart, wanted %s and got %.300s", last, &body)
	}
	return t.memory(fmt.Sprintf("ready %.1f s after a restart, with %.1f s of CPU", took.Seconds(), used.Seconds()))
}
