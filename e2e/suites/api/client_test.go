package api

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

const (
	jsonType       = "application/json"
	mergePatchType = "application/merge-patch+json"
	jsonPatchType  = "application/json-patch+json"
	applyType      = "application/apply-patch+yaml"
)

// acceptAs asks for one of the meta.k8s.io views of an object, such as Table.
func acceptAs(kind string) string {
	return "application/json;as=" + kind + ";g=meta.k8s.io;v=v1"
}

// client speaks plain HTTP, because client-go would hide retries, headers and
// the exact status codes.
type client struct {
	t       *testing.T
	host    string
	http    *http.Client
	headers http.Header
}

func newClient(t *testing.T, config *rest.Config) client {
	t.Helper()
	httpClient, err := rest.HTTPClientFor(config)
	expect.NoError(t, err)
	return client{t: t, host: config.Host, http: httpClient, headers: http.Header{}}
}

func (c client) withHeader(name string, values ...string) client {
	c.headers = c.headers.Clone()
	c.headers[http.CanonicalHeaderKey(name)] = values
	return c
}

// open returns as soon as the headers arrive.
func (c client) open(ctx context.Context, method, path, contentType, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.host+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = c.headers.Clone()
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	return c.http.Do(request)
}

// send never fails the test itself, so any goroutine may call it.
func (c client) send(method, path, contentType, body string) response {
	ctx, cancel := context.WithTimeout(c.t.Context(), controlplane.Patience)
	defer cancel()
	result := response{t: c.t, request: method + " " + path}
	reply, err := c.open(ctx, method, path, contentType, body)
	if err != nil {
		result.err = err
		return result
	}
	defer reply.Body.Close()
	result.code, result.header = reply.StatusCode, reply.Header
	result.body, result.err = io.ReadAll(reply.Body)
	return result
}

func (c client) fetch(path string) response {
	return c.send(http.MethodGet, path, "", "")
}

func (c client) post(path string, body object) response {
	return c.send(http.MethodPost, path, jsonType, body.json())
}

func (c client) newNamespace() string {
	c.t.Helper()
	name := uniqueName("test")
	namespace := object{"apiVersion": "v1", "kind": "Namespace"}.with("metadata.name", name)
	c.post("/api/v1/namespaces", namespace).expect(201)
	return name
}

func (c client) deleteNamespace(name string) {
	c.t.Helper()
	c.send(http.MethodDelete, "/api/v1/namespaces/"+name, "", "").expect(200)
}

func uniqueName(prefix string) string {
	return prefix + "-" + rand.String(8)
}

type response struct {
	t       *testing.T
	request string
	err     error
	code    int
	header  http.Header
	body    []byte
}

// is reports, as an error, any outcome other than code.
func (r response) is(code int) error {
	if r.err != nil {
		return fmt.Errorf("%s: %w", r.request, r.err)
	}
	if r.code != code {
		return fmt.Errorf("%s: got %d, want %d: %.1500s", r.request, r.code, code, r.body)
	}
	return nil
}

func (r response) expectText(code int) string {
	r.t.Helper()
	expect.NoError(r.t, r.is(code))
	return string(r.body)
}

func (r response) expect(code int) object {
	r.t.Helper()
	decoded, err := decodeObject([]byte(r.expectText(code)))
	if err != nil {
		r.t.Fatalf("%s: %v: %.1500s", r.request, err, r.body)
	}
	return decoded
}

// refused expects a failure Status. The test goes on if it gets something
// else, since a refusal leaves nothing that later steps need.
func (r response) refused(code int, reason string) object {
	r.t.Helper()
	if err := r.is(code); err != nil {
		r.t.Error(err)
		return object{}
	}
	status := r.expect(code)
	hasFields(r.t, status, map[string]string{
		"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": fmt.Sprint(code), "reason": reason,
	})
	return status
}

func (r response) warnings() string {
	return strings.Join(r.header.Values("Warning"), "\n")
}
