package differential

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/client"
)

// A side is one server's half of one sequence.
type side struct {
	*arena
	group, namespace string
	kind             *kind

	// changes is a watch of everything in the namespace, and live is what it has told.
	changes *stream
	live    map[string]any
	// previous has each object as it was before its last event.
	previous map[string]any
	// writtenBy gives the number of the step that made each resourceVersion.
	writtenBy map[string]int
	// revisions has the last resourceVersion of each step that changed something.
	revisions     []string
	firstRevision map[string]string
	continueToken string
	// rewrites has the resourceVersions at which an object was stored again, unchanged.
	rewrites map[string]bool
	// watches are those that steps have opened. They are read when the sequence ends.
	watches []*stream
}

func (s *side) open(ctx context.Context) error {
	s.live, s.writtenBy, s.firstRevision = map[string]any{}, map[string]int{}, map[string]string{}
	s.rewrites, s.previous = map[string]bool{}, map[string]any{}
	response, err := s.request(ctx, step{method: http.MethodGet, query: url.Values{"watch": {"1"}, "resourceVersion": {"0"}}})
	if err != nil {
		return err
	}
	s.changes = newStream(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("watching %s in %s: %s", s.kind.Plural, s.group, response.Status)
	}
	return nil
}

// clear removes what the last sequence of a cluster-scoped kind left, until the cache shows nothing.
func (s *side) clear(ctx context.Context) error {
	for s.kind.ClusterScoped {
		listed, err := s.send(ctx, step{method: http.MethodGet, query: url.Values{"resourceVersion": {"0"}}})
		if err != nil || len(listAt(listed.body, "items")) == 0 {
			return err
		}
		for _, item := range listAt(listed.body, "items") {
			name := textAt(item, "metadata", "name")
			release := step{method: http.MethodPatch, name: name, contentType: mergePatch, body: `{"metadata":{"finalizers":null}}`}
			for _, next := range []step{release, {method: http.MethodDelete, name: name}} {
				if _, err := s.send(ctx, next); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *side) close() {
	for _, watch := range append(s.watches, s.changes) {
		if watch != nil {
			watch.body.Close()
		}
	}
}

// expand fills in the placeholders, for a step about the named object.
func (s *side) expand(text, name string) string {
	if !strings.Contains(text, "$") {
		return text
	}
	earlier := ""
	if len(s.revisions) > 0 {
		earlier = s.revisions[len(s.revisions)/2]
	}
	for _, pair := range [][2]string{
		{"$GROUP", s.group},
		{"$NAMESPACE", s.namespace},
		{"$UID", cmp.Or(textAt(s.live[name], "metadata", "uid"), "absent")},
		{"$REVISION", cmp.Or(textAt(s.live[name], "metadata", "resourceVersion"), "1")},
		{"$FIRST_REVISION", cmp.Or(s.firstRevision[name], "1")},
		{"$EARLIER_REVISION", earlier},
		{"$CONTINUE", s.continueToken},
	} {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

func (s *side) request(ctx context.Context, next step) (*http.Response, error) {
	query := url.Values{}
	for name, values := range next.query {
		for _, value := range values {
			query.Add(name, s.expand(value, next.name))
		}
	}
	body := s.expand(next.body, next.name)
	if next.editsLive {
		edit, err := decode([]byte(body))
		if err != nil {
			return nil, err
		}
		body = encode(merged(s.live[next.name], edit))
	}
	return s.client.WithHeader("User-Agent", cmp.Or(next.userAgent, "differential/1")).Open(ctx, client.Request{
		Method:      next.method,
		Path:        s.expand(next.path(s.kind), "") + "?" + query.Encode(),
		ContentType: next.contentType,
		Accept:      next.accept,
		Body:        body,
	})
}

// send returns the reply as it came. A watch without a timeout stays open.
func (s *side) send(ctx context.Context, next step) (*observation, error) {
	response, err := s.request(ctx, next)
	if err != nil {
		return nil, err
	}
	got := &observation{
		code:        response.StatusCode,
		contentType: response.Header.Get("Content-Type"),
		retryAfter:  response.Header.Get("Retry-After"),
		warnings:    response.Header.Values("Warning"),
	}
	if next.verb() == "watch" && got.code == http.StatusOK {
		watch := newStream(response.Body)
		if !next.query.Has("timeoutSeconds") {
			s.watches = append(s.watches, watch)
			return got, nil
		}
		defer response.Body.Close()
		got.events, err = watch.untilMarker(ctx, s.kind)
		return got, err
	}
	reply, err := client.Read(response)
	text := reply.Body
	if err == nil && got.contentType == yamlType {
		text, err = yaml.YAMLToJSON(text)
	}
	if err == nil && got.contentType == protobufType {
		text, err = statusAsJSON(text)
	}
	if err != nil {
		return nil, err
	}
	if got.body, err = decode(text); err != nil {
		got.body = string(text)
	}
	got.message = textAt(got.body, "message")
	if token := textAt(got.body, "metadata", "continue"); token != "" {
		s.continueToken = token
	}
	return got, nil
}

// settle returns the events that a step caused. Waiting for them also means
// that the server's cache is current, so that no later step reads stale state.
func (s *side) settle(ctx context.Context, number int, sent step, got *observation) (events []any, err error) {
	if sent.method == http.MethodGet || got.code >= 300 || sent.query.Has("dryRun") && sent.method != http.MethodDelete {
		return nil, nil
	}
	isSettled, err := s.goal(ctx, sent, got)
	if err != nil {
		return nil, err
	}
	revision := ""
	for !isSettled() {
		event, err := s.changes.next()
		if err != nil {
			return nil, fmt.Errorf("waiting for the events of step %d in %s: %w", number, s.group, err)
		}
		name := eventName(event)
		revision = textAt(event, "object", "metadata", "resourceVersion")
		s.previous[name] = s.live[name]
		s.writtenBy[revision], s.live[name] = number, at(event, "object")
		switch textAt(event, "type") {
		case "ADDED":
			s.firstRevision[name] = revision
		case "DELETED":
			delete(s.live, name)
		}
		events = append(events, event)
	}
	if revision != "" {
		s.revisions = append(s.revisions, revision)
	}
	return events, nil
}

// goal tells when the watch has caught up with a write.
func (s *side) goal(ctx context.Context, sent step, got *observation) (func() bool, error) {
	metadata := at(got.body, "metadata")
	if sent.method != http.MethodDelete && at(metadata, "name") != nil && at(metadata, "deletionTimestamp") == nil {
		return func() bool { return s.writtenBy[textAt(metadata, "resourceVersion")] != 0 }, nil
	}
	// The reply does not say what is left.
	listed, err := s.send(ctx, step{method: http.MethodGet, accept: metadataListType})
	if err != nil {
		return nil, err
	}
	if listed.code != http.StatusOK {
		return nil, fmt.Errorf("listing %s in %s: %s", s.kind.Plural, s.group, listed.message)
	}
	stored := map[string]string{}
	for _, item := range listAt(listed.body, "items") {
		stored[textAt(item, "metadata", "name")] = textAt(item, "metadata", "resourceVersion")
	}
	return func() bool {
		return maps.EqualFunc(stored, s.live, func(revision string, seen any) bool {
			return revision == textAt(seen, "metadata", "resourceVersion")
		})
	}, nil
}
