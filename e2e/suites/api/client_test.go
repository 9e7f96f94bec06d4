package api

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

const (
	jsonType       = client.JSON
	mergePatchType = client.MergePatch
	jsonPatchType  = client.JSONPatch
	applyType      = client.ApplyPatch
)

// acceptAs asks for one of the meta.k8s.io views of an object, such as Table.
func acceptAs(kind string) string {
	return "application/json;as=" + kind + ";g=meta.k8s.io;v=v1"
}

// testClient ties the shared client to a test, so that its responses can fail that test.
type testClient struct {
	t      *testing.T
	client client.Client
}

func newClient(t *testing.T, config *rest.Config) testClient {
	t.Helper()
	shared, err := client.New(config)
	expect.NoError(t, err)
	return testClient{t: t, client: shared.WithRedirects()}
}

func (c testClient) withHeader(name string, values ...string) testClient {
	c.client = c.client.WithHeader(name, values...)
	return c
}

// send never fails the test itself, so any goroutine may call it.
func (c testClient) send(method, path, contentType, body string) response {
	ctx, cancel := context.WithTimeout(c.t.Context(), controlplane.Patience)
	defer cancel()
	reply, err := c.client.Do(ctx, client.Request{Method: method, Path: path, ContentType: contentType, Body: body})
	return response{Reply: reply, t: c.t, request: method + " " + path, err: err}
}

func (c testClient) fetch(path string) response {
	return c.send(http.MethodGet, path, "", "")
}

func (c testClient) post(path string, body object) response {
	return c.send(http.MethodPost, path, jsonType, body.json())
}

func (c testClient) newNamespace() string {
	c.t.Helper()
	name := uniqueName("test")
	namespace := object{"apiVersion": "v1", "kind": "Namespace"}.with("metadata.name", name)
	c.post("/api/v1/namespaces", namespace).expect(201)
	return name
}

func (c testClient) deleteNamespace(name string) {
	c.t.Helper()
	c.send(http.MethodDelete, "/api/v1/namespaces/"+name, "", "").expect(200)
}

func uniqueName(prefix string) string {
	return prefix + "-" + rand.String(8)
}

// response adds assertions to a reply. If no reply arrived, err says why.
type response struct {
	client.Reply
	t       *testing.T
	request string
	err     error
}

// is reports, as an error, any outcome other than code.
func (r response) is(code int) error {
	if r.err != nil {
		return fmt.Errorf("%s: %w", r.request, r.err)
	}
	if r.Code != code {
		return fmt.Errorf("%s: got %d, want %d: %.1500s", r.request, r.Code, code, r.Body)
	}
	return nil
}

func (r response) expectText(code int) string {
	r.t.Helper()
	expect.NoError(r.t, r.is(code))
	return string(r.Body)
}

func (r response) expect(code int) object {
	r.t.Helper()
	decoded, err := decodeObject([]byte(r.expectText(code)))
	if err != nil {
		r.t.Fatalf("%s: %v: %.1500s", r.request, err, r.Body)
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
	return strings.Join(r.Header.Values("Warning"), "\n")
}
