package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
)

const (
	collection = "/apis/core.oam.dev/v1alpha2/namespaces/default/components"
	// requestTimeout is shorter than the server's wait for etcd, so that writes are abandoned midway.
	requestTimeout = 3 * time.Second
)

// object is what the checkers need of a Component, a list of them, or a Status.
type object struct {
	Metadata struct {
		Name            string
		Generation      int64
		ResourceVersion int64 `json:",string"`
	}
	Spec struct {
		Workload struct {
			Spec struct{ Containers []struct{ Image string } }
		}
	}
	Items []object
	Code  int
}

func (o object) value() value {
	for _, container := range o.Spec.Workload.Spec.Containers {
		return value{container.Image, o.Metadata.Generation}
	}
	return value{}
}

func (o object) values() map[string]value {
	values := map[string]value{}
	for _, item := range o.Items {
		values[item.Metadata.Name] = item.value()
	}
	return values
}

// manifest has the token as its image. Its label is its name up to the dot.
func manifest(name, token, moreMetadata string) string {
	set, _, _ := strings.Cut(name, ".")
	return fmt.Sprintf(`{"apiVersion":"core.oam.dev/v1alpha2","kind":"Component","metadata":{%s"name":%q,"labels":{"set":%q}},
		"spec":{"workload":{"apiVersion":"core.oam.dev/v1alpha2","kind":"ContainerizedWorkload",
		"spec":{"containers":[{"name":"web","image":%q}]}}}}`, moreMetadata, name, set, token)
}

// client calls one server, and never tries again by itself.
type client struct {
	host string
	http *http.Client
}

func newClient(config *rest.Config) (client, error) {
	httpClient, err := rest.HTTPClientFor(config)
	return client{config.Host, httpClient}, err
}

func (c client) open(ctx context.Context, method, path, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.host+collection+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	return c.http.Do(request)
}

// send returns an error only for an answer that no fault excuses.
func (c client) send(ctx context.Context, method, path, body string) (outcome, object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var reply object
	response, err := c.open(ctx, method, path, body)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return refused, reply, nil
	} else if err != nil {
		return unknown, reply, nil
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return unknown, reply, nil
	}
	switch response.StatusCode {
	case http.StatusOK, http.StatusCreated:
		err := json.Unmarshal(content, &reply)
		return done, reply, err
	case http.StatusNotFound:
		return notFound, reply, nil
	case http.StatusConflict:
		return conflict, reply, nil
	case http.StatusServiceUnavailable:
		return refused, reply, nil
	// etcd keeps the write that crosses its quota.
	case http.StatusGatewayTimeout, http.StatusInsufficientStorage:
		return unknown, object{Code: response.StatusCode}, nil
	}
	return unknown, reply, fmt.Errorf("%s %s: %s", method, path, content)
}
