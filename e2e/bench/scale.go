package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"oam-apiserver/e2e/controlplane"
)

const (
	definitions     = 1000
	idleWatchers    = 5000
	concurrentLists = 50
)

// A trial grows one server, called directly, and measures it along the way.
type trial struct {
	*side
	rounds, objects, serial int
	out                     io.Writer
}

// Scale grows the server to ten times options.Objects, and prints its results to out as they come.
func Scale(ctx context.Context, cluster *controlplane.Cluster, options Options, out io.Writer) error {
	cluster.ControllerManager.Kill()
	if _, err := sides(ctx, cluster); err != nil {
		return err
	}
	// An administrator needs no access reviews, which would make this a test of kube-apiserver.
	s, err := newSide("direct", controlplane.Group, cluster.DirectAdmin(cluster.Server), cluster.Server.Process, nil)
	if err != nil {
		return err
	}
	t := &trial{side: s, rounds: options.Rounds, out: out}
	for _, step := range []func(context.Context) error{
		func(context.Context) error { return t.memory("empty") },
		t.installDefinitions,
		func(ctx context.Context) error { return t.growTo(ctx, options.Objects) },
		func(ctx context.Context) error { return t.growTo(ctx, 10*options.Objects) },
		t.withWatchers,
		t.restart,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) memory(state string) error {
	resident, err := residentMiB(t.serving)
	fmt.Fprintf(t.out, "%s: %.1f MiB resident\n", state, resident)
	return err
}

func (t *trial) report(ctx context.Context, w work) error {
	var rounds []sample
	for range t.rounds {
		round, err := measure(ctx, t.side, &t.serial, w)
		if err != nil {
			return err
		}
		rounds = append(rounds, round)
	}
	all := gather(rounds)
	fmt.Fprintf(t.out, "  %-24s CPU %8s ms, p50 %8s ms, p99 %8s ms\n", w.name,
		milliseconds(quantile(all.cpu, 0.5)), milliseconds(quantile(all.latencies, 0.5)), milliseconds(quantile(all.latencies, 0.99)))
	return nil
}

func (t *trial) reportWorks(ctx context.Context, names ...string) (err error) {
	for _, w := range works(t.objects) {
		for _, name := range names {
			if w.name == name && err == nil {
				err = t.report(ctx, w)
			}
		}
	}
	return err
}

func (t *trial) applyTrait(ctx context.Context, index, maximum int) (time.Duration, error) {
	schema := fmt.Sprintf(`{"type":"object","properties":{"size":{"type":"integer","maximum":%d,"description":"How many."}}}`, maximum)
	name := fmt.Sprint("trait-", index)
	return new(exchanger).one(ctx, t.side, request{
		method: http.MethodPatch, version: "v1alpha1", namespace: "oam-system", path: "traits/" + name + "?fieldManager=bench",
		contentType: applyType,
		body:        fmt.Sprintf(`{"apiVersion":"%s/v1alpha1","kind":"Trait","metadata":{"name":%q},"spec":{"properties":%q}}`, t.group, name, schema),
	}, name, fmt.Sprint(maximum))
}

func (t *trial) installDefinitions(ctx context.Context) error {
	for index := range definitions {
		if _, err := t.applyTrait(ctx, index, 1); err != nil {
			return err
		}
	}
	if err := t.memory(fmt.Sprint(definitions, " definitions")); err != nil {
		return err
	}
	return t.report(ctx, work{"change a definition", 3, func(ctx context.Context, _ *side, serial int) (time.Duration, error) {
		took, err := t.applyTrait(ctx, 0, serial+1)
		// Long enough for the catalog to follow, whose work is to be counted.
		time.Sleep(time.Second)
		return took, err
	}})
}

func (t *trial) growTo(ctx context.Context, objects int) error {
	if err := createAll(ctx, t.side, t.objects, objects); err != nil {
		return err
	}
	t.objects = objects
	size, err := t.drainList(ctx)
	if err == nil {
		err = t.memory(fmt.Sprintf("%d components, %.1f MiB as JSON", objects, float64(size)/(1<<20)))
	}
	return errors.Join(err, t.reportWorks(ctx, "get", "select 1 by label", "create"))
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
		selector := fmt.Sprint("app%3Dnone-", index)
		if index == idleWatchers {
			selector = ""
		}
		response, err := t.open(ctx, request{method: http.MethodGet, namespace: writeNamespace, path: "components?watch=true&labelSelector=" + selector})
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("opening watch %d: %s", index, response.Status)
		}
	}
	err := t.memory(fmt.Sprint("and ", idleWatchers, " watchers that match nothing, and a stalled one"))
	return errors.Join(err, t.reportWorks(ctx, "get", "select 1 by label", "create"), t.duringLists(ctx))
}

func (t *trial) duringLists(ctx context.Context) error {
	var group sync.WaitGroup
	failures := make([]error, concurrentLists)
	for index := range concurrentLists {
		group.Go(func() { _, failures[index] = t.drainList(ctx) })
	}
	fmt.Fprintln(t.out, "during", concurrentLists, "full lists, whose work is in the CPU figure:")
	// The writes need a connection of their own, or the client would queue them behind the lists.
	writer := *t
	writer.rounds = 1
	var err error
	if writer.side, err = t.reconnected(); err == nil {
		err = writer.reportWorks(ctx, "create")
		t.serial = writer.serial
	}
	err = errors.Join(err, t.memory("  by then"))
	group.Wait()
	return errors.Join(append(failures, err)...)
}

func (t *trial) restart(ctx context.Context) error {
	t.serving.Kill()
	began := time.Now()
	if err := t.serving.Start(ctx); err != nil {
		return err
	}
	took := time.Since(began)
	last := componentName(t.objects - 1)
	var body bytes.Buffer
	if _, err := t.send(ctx, request{method: http.MethodGet, namespace: readNamespace, path: "components/" + last}, &body); err != nil {
		return err
	}
	if !strings.Contains(body.String(), last) {
		return fmt.Errorf("after the restart, wanted %s and got %.300s", last, &body)
	}
	return t.memory(fmt.Sprintf("ready %.1f s after a restart", took.Seconds()))
}
