package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"testing"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

const streamingList = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"

type event struct {
	kind   string
	object object
}

func (e event) String() string {
	return e.kind + " " + e.object.name()
}

func (e event) endsInitialEvents() bool {
	return e.kind == "BOOKMARK" && e.object.child("metadata.annotations")["k8s.io/initial-events-end"] == "true"
}

// stream is an open watch.
type stream struct {
	t       *testing.T
	decoder *json.Decoder
}

func (c collection) watch(query ...string) stream {
	c.t.Helper()
	// A watch stays open across several waits.
	ctx, cancel := context.WithTimeout(c.t.Context(), 3*controlplane.Patience)
	c.t.Cleanup(cancel)
	url := c.url(append(query, "watch=true")...)
	reply, err := c.client.Open(ctx, client.Request{Method: http.MethodGet, Path: url})
	expect.NoError(c.t, err)
	c.t.Cleanup(func() { reply.Body.Close() })
	if reply.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(reply.Body)
		c.t.Fatalf("GET %s: got %d, want 200: %s", url, reply.StatusCode, body)
	}
	return stream{t: c.t, decoder: json.NewDecoder(reply.Body)}
}

// watchFromNow reports exactly the changes made after it returns.
func (c collection) watchFromNow(query ...string) stream {
	c.t.Helper()
	return c.watch(append(query, "resourceVersion="+c.list().expect(200).version())...)
}

// read returns false when the server ends the stream cleanly.
func (s stream) read() (event, bool) {
	s.t.Helper()
	var line json.RawMessage
	err := s.decoder.Decode(&line)
	if errors.Is(err, io.EOF) {
		return event{}, false
	}
	expect.NoError(s.t, err)
	decoded, err := decodeObject(line)
	expect.NoError(s.t, err)
	return event{kind: decoded.text("type"), object: decoded.child("object")}, true
}

func (s stream) next() event {
	s.t.Helper()
	next, open := s.read()
	if !open {
		s.t.Fatal("the watch ended early")
	}
	return next
}

// expect reads one event, given as "ADDED name", and returns its object.
func (s stream) expect(want string) object {
	s.t.Helper()
	next := s.next()
	if next.String() != want {
		s.t.Fatalf("got event %q, want %q: %s", next, want, next.object.json())
	}
	return next.object
}

// initialEvents reads a streaming list up to the bookmark that ends it.
func (s stream) initialEvents() (added []object, bookmark object) {
	s.t.Helper()
	for {
		next := s.next()
		if next.endsInitialEvents() {
			return added, next.object
		}
		if next.kind != "ADDED" {
			s.t.Fatalf("got %s among the initial events: %s", next.kind, next.object.json())
		}
		added = append(added, next.object)
	}
}

// drain reads until the server ends the stream.
func (s stream) drain() []event {
	s.t.Helper()
	var events []event
	for next, open := s.read(); open; next, open = s.read() {
		events = append(events, next)
	}
	return events
}
