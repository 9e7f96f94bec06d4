package api

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

const (
	loadWriters = 4
	// maxSteps bounds each writer, should a test never stop it.
	maxSteps      = 5000
	flawlessPause = 50 * time.Millisecond
)

// load is a few writers that keep going until stopped. A step that fails is
// tried again, so that they outlast a restart.
type load struct {
	t     *testing.T
	steps atomic.Int64
	// stop waits for the steps in flight.
	stop func()
}

func startLoad(t *testing.T, step func(writer, index int) error) *load {
	ctx, cancel := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	l := &load{t: t, stop: func() { cancel(); writers.Wait() }}
	t.Cleanup(l.stop)
	for writer := range loadWriters {
		writers.Go(func() {
			for index := 0; index < maxSteps && ctx.Err() == nil; index++ {
				err := controlplane.WaitFor(ctx, "a write", func(context.Context) error { return step(writer, index) })
				if err == nil {
					l.steps.Add(1)
				} else if ctx.Err() == nil {
					t.Error(err)
					return
				}
			}
		})
	}
	return l
}

// startFlawlessLoad fails the test at the first step that fails. Its steps leave room for other work.
func startFlawlessLoad(t *testing.T, step func(writer, index int) error) *load {
	return startLoad(t, func(writer, index int) error {
		time.Sleep(flawlessPause)
		if err := step(writer, index); err != nil && t.Context().Err() == nil {
			t.Error(err)
		}
		return nil
	})
}

// advance waits for count more steps.
func (l *load) advance(count int64) {
	l.t.Helper()
	target := l.steps.Load() + count
	expect.Eventually(l.t, "the writers", func() error {
		if done := l.steps.Load(); done < target {
			return fmt.Errorf("%d of %d steps are done", done, target)
		}
		return nil
	})
}

// churn creates and changes objects, and deletes every other one. Each request
// also accepts the answer that it would get if an earlier try had landed.
func churn(c collection) func(writer, index int) error {
	return func(writer, index int) error {
		round := index / 3
		name := fmt.Sprintf("churn-%d-%d", writer, round)
		switch {
		case index%3 == 0:
			return c.create(c.manifest(name)).isOneOf(201, 409)
		case index%3 == 2 && round%2 == 0:
			return c.delete(name).isOneOf(200, 404)
		default:
			return c.merge(name, object{}.with("spec.workload.spec.size", index).json()).is(200)
		}
	}
}

func (r response) isOneOf(codes ...int) error {
	if r.err == nil && slices.Contains(codes, r.Code) {
		return nil
	}
	return r.is(codes[0])
}

// writeUntilCrash calls crash in the midst of creates, and returns the uid of each acknowledged one by name.
func writeUntilCrash(t *testing.T, c collection, crash func()) map[string]string {
	t.Helper()
	var mutex sync.Mutex
	acknowledged := map[string]string{}
	writers := startLoad(t, func(int, int) error {
		reply := c.create(c.manifest(uniqueName("durable")))
		if err := reply.is(201); err != nil {
			return err
		}
		created, err := decodeObject(reply.Body)
		mutex.Lock()
		defer mutex.Unlock()
		acknowledged[created.name()] = created.text("metadata.uid")
		return err
	})
	writers.advance(60)
	crash()
	writers.stop()
	return acknowledged
}

func checkSurvivors(t *testing.T, c collection, acknowledged map[string]string) {
	t.Helper()
	stored := map[string]string{}
	var newest int64
	for _, item := range c.list().expect(200).children("items") {
		stored[item.name()] = item.text("metadata.uid")
		newest = max(newest, item.revision(t))
	}
	for name, uid := range acknowledged {
		expect.Equal(t, "uid of "+name, stored[name], uid)
	}
	if next := c.add("after-the-crash").revision(t); next <= newest {
		t.Errorf("a new write has resourceVersion %d, though %d was stored before", next, newest)
	}
}
