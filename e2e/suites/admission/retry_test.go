package admission

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

// busyWebhook fails the first tries of each review, and counts the tries for each kind.
type busyWebhook struct {
	code       int
	retryAfter string
	failures   int

	lock  sync.Mutex
	tries map[string]int
}

func (b *busyWebhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(body, &review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	b.lock.Lock()
	defer b.lock.Unlock()
	b.tries[review.Request.Kind.Kind]++
	if b.tries[review.Request.Kind.Kind] > b.failures {
		r.Body = io.NopCloser(bytes.NewReader(body))
		warn("answered")(w, r)
		return
	}
	if b.retryAfter != "" {
		w.Header().Set("Retry-After", b.retryAfter)
	}
	w.WriteHeader(b.code)
}

func TestAWebhookThatAsksForItIsCalledAgain(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	cases := map[string]struct {
		hook   *busyWebhook
		fields string
		code   int
		tries  int
	}{
		"throttled":   {&busyWebhook{code: 429, retryAfter: "1", failures: 1}, "", 201, 2},
		"unavailable": {&busyWebhook{code: 503, retryAfter: "0", failures: 10}, "", 201, 11},
		"exhausted":   {&busyWebhook{code: 429, retryAfter: "0", failures: 11}, "", 500, 11},
		"no-header":   {&busyWebhook{code: 429, failures: 1}, "", 500, 1},
		"date":        {&busyWebhook{code: 429, retryAfter: "Wed, 21 Oct 2015 07:28:00 GMT", failures: 1}, "", 500, 1},
		"other-code":  {&busyWebhook{code: 409, retryAfter: "0", failures: 1}, "", 500, 1},
		"too-late":    {&busyWebhook{code: 429, retryAfter: "9223372036", failures: 1}, ", timeoutSeconds: 3", 500, 1},
	}
	for name, c := range cases {
		c.hook.tries = map[string]int{}
		s.webhook(validating, only(name)+c.fields, c.hook)
	}
	s.settle()

	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			for _, kind := range []resource{references, components} {
				s.dryRun(kind, labelled(name)).want(t, c.code)
			}
			c.hook.lock.Lock()
			defer c.hook.lock.Unlock()
			wantEqual(t, c.hook.tries, map[string]int{references.kind: c.tries, components.kind: c.tries})
		})
	}
}
