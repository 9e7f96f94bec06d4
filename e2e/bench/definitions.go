package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

const (
	// The catalog has followed a change by then, and has not yet told the aggregator.
	catalogPause = 200 * time.Millisecond
	// By then the aggregator has fetched the new documents.
	aggregatorPause = 2500 * time.Millisecond
)

func applyTrait(ctx context.Context, s *side, name string, maximum int) (time.Duration, error) {
	schema := fmt.Sprintf(`{"type":"object","properties":{"size":{"type":"integer","maximum":%d,"description":"How many."}}}`, maximum)
	return new(worker).one(ctx, s, request{
		method: http.MethodPatch, version: "v1alpha1", namespace: "oam-system", path: "traits/" + name + "?fieldManager=bench",
		contentType: applyType,
		body:        fmt.Sprintf(`{"apiVersion":"%s/v1alpha1","kind":"Trait","metadata":{"name":%q},"spec":{"properties":%q}}`, s.group, name, schema),
	}, name, fmt.Sprint(maximum))
}

func (t *trial) installDefinitions(ctx context.Context, count int) error {
	for index := range count {
		if _, err := applyTrait(ctx, t.side, fmt.Sprint("trait-", index), 1); err != nil {
			return err
		}
	}
	time.Sleep(aggregatorPause)
	return errors.Join(
		t.memory(fmt.Sprint(count, " definitions")),
		t.measureDefinition(ctx, "changing", func(int) string { return "trait-0" }),
		t.measureDefinition(ctx, "adding", func(serial int) string { return fmt.Sprint("added-", serial) }),
	)
}

func (t *trial) measureDefinition(ctx context.Context, doing string, name func(serial int) string) error {
	publish := work{operations: 1, do: func(ctx context.Context, s *side, _ *worker, serial int) (time.Duration, error) {
		defer time.Sleep(catalogPause)
		return applyTrait(ctx, s, name(serial), serial+1)
	}}
	await := work{operations: 1, do: func(context.Context, *side, *worker, int) (time.Duration, error) {
		time.Sleep(aggregatorPause)
		return 0, nil
	}}
	var own, later figures
	for range t.rounds {
		before, beforeErr := t.openAPIIndex(ctx)
		published, publishErr := measure(ctx, t.side, publish, 1)
		after, afterErr := t.openAPIIndex(ctx)
		fetched, awaitErr := measure(ctx, t.side, await, 1)
		if err := errors.Join(beforeErr, publishErr, afterErr, awaitErr); err != nil {
			return err
		}
		if before == after {
			return fmt.Errorf("%v after %s a definition, OpenAPI is as it was", catalogPause, doing)
		}
		own.add(published)
		later.add(fetched)
	}
	fmt.Fprintf(t.out, "  %s one takes %s ms, %s ms of CPU until it is published, and %s ms more while the aggregator fetches\n",
		doing, milliseconds(mean(own.wall)), milliseconds(mean(own.cpu)), milliseconds(mean(later.cpu)))
	return nil
}

// openAPIIndex has the hash of each document.
func (t *trial) openAPIIndex(ctx context.Context) (string, error) {
	var c worker
	_, err := t.send(ctx, request{method: http.MethodGet, path: "/openapi/v3"}, &c.buffer)
	return c.buffer.String(), err
}
