package differential

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A stream is an open watch.
type stream struct {
	body  io.ReadCloser
	lines *bufio.Reader
}

func newStream(body io.ReadCloser) *stream {
	return &stream{body: body, lines: bufio.NewReader(body)}
}

// next blocks until there is an event. The request's context bounds the wait.
func (s *stream) next() (event any, err error) {
	line, err := s.lines.ReadBytes('\n')
	if err != nil {
		return nil, err
	}
	return decode(line)
}

// untilMarker returns the events up to the marker's, or up to the end if the
// server ends the watch first.
func (s *stream) untilMarker(ctx context.Context, k *kind) (events []any, err error) {
	for {
		event, err := s.next()
		if err == io.EOF {
			return append(withoutEvents(events, isPeriodicBookmark), "the watch ended"), nil
		}
		if err != nil {
			return nil, fmt.Errorf("waiting for the marker's event after %s: %w (%v)", encode(events), err, ctx.Err())
		}
		events = append(events, event)
		if eventName(event) == k.named(markerName) {
			return withoutEvents(events, isPeriodicBookmark), nil
		}
	}
}

// withoutEvents drops events from a watch. A table's columns come only with
// the first event, so they pass to whichever is first afterwards.
func withoutEvents(events []any, isDropped func(event any) bool) []any {
	if len(events) == 0 {
		return events
	}
	columns := at(events[0], "object", "columnDefinitions")
	kept := slices.DeleteFunc(events, isDropped)
	if len(kept) > 0 {
		if table, _ := at(kept[0], "object").(object); table["kind"] == "Table" {
			table["columnDefinitions"] = columns
		}
	}
	return kept
}

// Each server sends these by its own timer.
func isPeriodicBookmark(event any) bool {
	return textAt(event, "type") == "BOOKMARK" && !strings.Contains(encode(event), "k8s.io/initial-events-end")
}

func eventName(event any) string {
	for _, row := range listAt(event, "object", "rows") {
		for _, cell := range listAt(row, "cells") {
			return textAt(cell)
		}
	}
	return textAt(event, "object", "metadata", "name")
}
