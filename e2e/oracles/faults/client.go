package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/client"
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

// componentClient calls the Components of one server, and never tries again by itself.
type componentClient struct {
	client client.Client
}

func newClient(config *rest.Config) (componentClient, error) {
	shared, err := client.New(config)
	return componentClient{shared}, err
}

// componentRequest takes a path that is relative to the collection.
func componentRequest(method, path, body string) client.Request {
	request := client.Request{Method: method, Path: collection + path, Body: body}
	if method == http.MethodPatch {
		request.ContentType = client.MergePatch
	}
	return request
}

// send returns an error only for an answer that no fault excuses.
func (c componentClient) send(ctx context.Context, method, path, body string) (outcome, object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var decoded object
	reply, err := c.client.Do(ctx, componentRequest(method, path, body))
	if errors.Is(err, syscall.ECONNREFUSED) {
		return refused, decoded, nil
	} else if err != nil {
		return unknown, decoded, nil
	}
	switch reply.Code {
	case http.StatusOK, http.StatusCreated:
		err := json.Unmarshal(reply.Body, &decoded)
		return done, decoded, err
	case http.StatusNotFound:
		return notFound, decoded, nil
	case http.StatusConflict:
		return conflict, decoded, nil
	case http.StatusServiceUnavailable:
		return refused, decoded, nil
	// etcd keeps the write that crosses its quota.
	case http.StatusGatewayTimeout, http.StatusInsufficientStorage:
		return unknown, object{Code: reply.Code}, nil
	}
	return unknown, decoded, fmt.Errorf("%s %s: %s", method, path, reply.Body)
}
