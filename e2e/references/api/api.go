// Package api writes manifests to an API server, and keeps all of the answer:
// the causes of a refusal, and the warnings.
package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

const maxReplyBytes = 16 << 20

// Strict is the query with which kubectl writes by default.
const Strict = "?fieldValidation=Strict"

// Client sends each request once, and follows no redirect.
type Client struct {
	http *http.Client
	host string
}

// NewClient returns a client with the address and credentials of config.
func NewClient(config *rest.Config) (Client, error) {
	transport, err := rest.TransportFor(config)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return Client{http: &http.Client{Transport: transport, CheckRedirect: stay}, host: config.Host}, err
}

// Reply is a server's answer. Message and Causes are set only for an error.
type Reply struct {
	Code     int
	Body     []byte
	Message  string
	Causes   []metav1.StatusCause
	Warnings []string
}

// Succeeded says whether the code is 2xx.
func (r Reply) Succeeded() bool {
	return r.Code/100 == 2
}

// Clean returns an error unless the request succeeded without a warning.
func (r Reply) Clean() error {
	if !r.Succeeded() || len(r.Warnings) > 0 {
		return fmt.Errorf("want success without warnings, got %s", r)
	}
	return nil
}

func (r Reply) String() string {
	return strings.Join(append([]string{fmt.Sprintf("%d %s", r.Code, r.Message)}, r.Warnings...), "\nWarning: ")
}

// Create posts an object to its collection.
func (c Client) Create(ctx context.Context, namespace string, object Object, query string) (Reply, error) {
	return c.Send(ctx, http.MethodPost, Collection(namespace, object)+query, "application/json", object)
}

// MustCreate returns an error unless a strict create succeeds without a warning.
func (c Client) MustCreate(ctx context.Context, namespace string, object Object) error {
	reply, err := c.Create(ctx, namespace, object, Strict)
	if err == nil {
		err = reply.Clean()
	}
	if err != nil {
		return fmt.Errorf("creating %s %s: %w", object["kind"], Name(object), err)
	}
	return nil
}

// Send returns an error only if there is no answer. The body may be nil.
func (c Client) Send(ctx context.Context, method, path, contentType string, body Object) (Reply, error) {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return Reply{}, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.host+path, &content)
	if err != nil {
		return Reply{}, err
	}
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Accept", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()

	reply := Reply{Code: response.StatusCode}
	if reply.Body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)); err != nil {
		return reply, err
	}
	warnings, malformed := utilnet.ParseWarningHeaders(response.Header.Values("Warning"))
	if len(malformed) > 0 {
		return reply, malformed[0]
	}
	for _, warning := range warnings {
		reply.Warnings = append(reply.Warnings, warning.Text)
	}
	if !reply.Succeeded() {
		var status metav1.Status
		if json.Unmarshal(reply.Body, &status) != nil {
			status.Message = string(reply.Body)
		}
		if reply.Message = status.Message; status.Details != nil {
			reply.Causes = status.Details.Causes
		}
	}
	return reply, nil
}

// Publishes returns an error unless the OpenAPI index leads to a document with text for
// the group version. The index lags behind the documents, and a stale entry is a redirect.
func (c Client) Publishes(ctx context.Context, apiVersion, text string) error {
	reply, err := c.Send(ctx, http.MethodGet, "/openapi/v3", "", nil)
	if err != nil {
		return err
	}
	var index struct {
		Paths map[string]struct{ ServerRelativeURL string }
	}
	if err := json.Unmarshal(reply.Body, &index); err != nil {
		return err
	}
	entry, isListed := index.Paths["apis/"+apiVersion]
	if !isListed {
		return fmt.Errorf("the OpenAPI index lacks %s", apiVersion)
	}
	reply, err = c.Send(ctx, http.MethodGet, entry.ServerRelativeURL, "", nil)
	if err == nil && !(reply.Succeeded() && bytes.Contains(reply.Body, []byte(text))) {
		err = fmt.Errorf("the OpenAPI of %s lacks %s: %s", apiVersion, text, reply)
	}
	return err
}
