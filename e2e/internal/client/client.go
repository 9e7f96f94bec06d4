// Package client is the one HTTP client of the suites, the oracles and the
// benchmark. It sends each request once and keeps the whole reply, where
// client-go would retry and would hide the headers and the exact status code.
package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

// The media types of request bodies.
const (
	JSON       = "application/json"
	YAML       = "application/yaml"
	MergePatch = "application/merge-patch+json"
	JSONPatch  = "application/json-patch+json"
	ApplyPatch = "application/apply-patch+yaml"
)

// Client calls one server. Its With methods return a changed copy, so several goroutines may share a Client.
type Client struct {
	host   string
	http   http.Client
	header http.Header
}

// New returns a client with the address and credentials of config.
func New(config *rest.Config) (Client, error) {
	transport, err := rest.TransportFor(config)
	if err != nil {
		return Client{}, err
	}
	return Anonymous(config.Host).WithTransport(transport), nil
}

// Anonymous returns a client without credentials for a URL such as http://127.0.0.1:8080.
func Anonymous(host string) Client {
	returnRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return Client{host: host, http: http.Client{CheckRedirect: returnRedirect}, header: http.Header{}}
}

// WithTransport is for tests of TLS or HTTP/2 settings. The transport replaces the client's credentials too.
func (c Client) WithTransport(transport http.RoundTripper) Client {
	c.http.Transport = transport
	return c
}

// WithHeader returns a client that sends the header with every request.
func (c Client) WithHeader(name string, values ...string) Client {
	c.header = c.header.Clone()
	c.header[http.CanonicalHeaderKey(name)] = values
	return c
}

// WithTimeout returns a client that limits each request, including the reading of its reply.
func (c Client) WithTimeout(timeout time.Duration) Client {
	c.http.Timeout = timeout
	return c
}

// WithRedirects returns a client that follows redirects, as kubectl does. Otherwise a redirect is the reply.
func (c Client) WithRedirects() Client {
	c.http.CheckRedirect = nil
	return c
}

// Request describes one request. A header whose field is empty is not sent.
type Request struct {
	Method string
	// Path starts with a slash, and includes the query.
	Path                string
	ContentType, Accept string
	Body                string
	// Stream is sent instead of Body, by tests that control when the bytes arrive.
	Stream io.Reader
}

// Open returns as soon as the headers arrive, which suits a watch. The caller must close the body, or pass the response to Read.
func (c Client) Open(ctx context.Context, r Request) (*http.Response, error) {
	body := r.Stream
	if body == nil {
		body = strings.NewReader(r.Body)
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, c.host+r.Path, body)
	if err != nil {
		return nil, err
	}
	request.Header = c.header.Clone()
	if r.ContentType != "" {
		request.Header.Set("Content-Type", r.ContentType)
	}
	if r.Accept != "" {
		request.Header.Set("Accept", r.Accept)
	}
	return c.http.Do(request)
}

// Do sends a request and reads its reply. A refusal is a reply like any other, and not an error.
func (c Client) Do(ctx context.Context, r Request) (Reply, error) {
	response, err := c.Open(ctx, r)
	if err != nil {
		return Reply{}, err
	}
	return Read(response)
}

// Fetch returns the body of a GET, and an error unless the status code is 200.
func (c Client) Fetch(ctx context.Context, path string) ([]byte, error) {
	reply, err := c.Do(ctx, Request{Method: http.MethodGet, Path: path})
	if err != nil {
		return nil, err
	}
	if reply.Code != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %d %s: %s", path, reply.Code, http.StatusText(reply.Code), reply.Body)
	}
	return reply.Body, nil
}
