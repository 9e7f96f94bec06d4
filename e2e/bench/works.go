package bench

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	jsonType  = "application/json"
	applyType = "application/apply-patch+yaml"
	tableType = "application/json;as=Table;g=meta.k8s.io;v=v1"
	// From the watch cache, which is a CRD's best case.
	cached   = "resourceVersion=0"
	pageSize = 500
)

// A work is one kind of operation. do performs it once, checks the reply, and returns how long the
// client waited. No two calls get the same serial number.
type work struct {
	name       string
	operations int
	// A short work is also measured with a crowd of clients.
	isShort bool
	// target is the ratio of CPU that is aimed at, or 0.
	target float64
	do     func(ctx context.Context, s *side, c *worker, serial int) (time.Duration, error)
}

func (w work) crowds() []int {
	if w.isShort {
		return []int{1, crowd}
	}
	return []int{1}
}

func (w work) nameFor(clients int) string {
	if clients == 1 {
		return w.name
	}
	return fmt.Sprintf("%s, %d clients", w.name, clients)
}

// content holds what the checks read of an object, a list or a table.
type content struct {
	Metadata struct{ Name, UID, ResourceVersion, Continue string }
	Spec     json.RawMessage
	Items    []content
	Rows     []struct{ Object content }
}

// A worker is one simulated client. It sends requests one at a time, and keeps its buffer so that growing it is not timed.
type worker struct {
	number int
	buffer bytes.Buffer
}

func (c *worker) exchange(ctx context.Context, s *side, r request) (got content, took time.Duration, err error) {
	if took, err = s.send(ctx, r, &c.buffer); err != nil {
		return got, 0, err
	}
	var body io.Reader = &c.buffer
	if r.gzip {
		if body, err = gzip.NewReader(body); err != nil {
			return got, 0, err
		}
	}
	return got, took, json.NewDecoder(body).Decode(&got)
}

func (c *worker) one(ctx context.Context, s *side, r request, name, inSpec string) (time.Duration, error) {
	got, took, err := c.exchange(ctx, s, r)
	if err == nil && (got.Metadata.Name != name || got.Metadata.UID == "" || !bytes.Contains(got.Spec, []byte(inSpec))) {
		err = fmt.Errorf("%s %s: wanted %s with %s, got %+v %s", r.method, r.path, name, inSpec, got.Metadata, got.Spec)
	}
	return took, err
}

// list follows continue tokens, and wants the components from first on, in order.
func (c *worker) list(ctx context.Context, s *side, r request, query string, first, count int) (total time.Duration, err error) {
	r.method, r.namespace = http.MethodGet, readNamespace
	next := first
	for token, more := "", true; more; more = token != "" {
		r.path = "components?" + query + "&continue=" + url.QueryEscape(token)
		got, took, err := c.exchange(ctx, s, r)
		if err != nil {
			return 0, err
		}
		for _, row := range got.Rows {
			got.Items = append(got.Items, row.Object)
		}
		for _, item := range got.Items {
			if item.Metadata.Name != componentName(next) || (r.accept == "" && len(item.Spec) == 0) {
				return 0, fmt.Errorf("%s: wanted all of %s, got %s", r.path, componentName(next), item.Metadata.Name)
			}
			next++
		}
		total, token = total+took, got.Metadata.Continue
	}
	if next != first+count {
		err = fmt.Errorf("%s: wanted %d items, got %d", r.path, count, next-first)
	}
	return total, err
}

func create(s *side, namespace, name string) request {
	return request{
		method: http.MethodPost, namespace: namespace, path: "components?fieldValidation=Strict",
		contentType: jsonType, body: component(s.group, name, "example.com/web:1"),
	}
}

func apply(s *side, name, image string) request {
	return request{
		method: http.MethodPatch, namespace: writeNamespace, path: "components/" + name + "?fieldManager=bench&force=true",
		contentType: applyType, body: strings.ReplaceAll(component(s.group, name, image), "\t", " "),
	}
}

// works are for a namespace that holds the given number of components.
func works(objects int) []work {
	// A prime step, so that successive operations are about different objects.
	pick := func(serial int) int { return serial * 7919 % objects }
	get := func(name, query string, target float64) work {
		return work{name, 2000, true, target, func(ctx context.Context, s *side, c *worker, serial int) (time.Duration, error) {
			wanted := componentName(pick(serial))
			return c.one(ctx, s, request{method: http.MethodGet, namespace: readNamespace, path: "components/" + wanted + "?" + query}, wanted, "web:1")
		}}
	}
	listAll := func(name string, r request, query string, target float64) work {
		return work{name, 2, false, target, func(ctx context.Context, s *side, c *worker, _ int) (time.Duration, error) {
			return c.list(ctx, s, r, query, 0, objects)
		}}
	}
	return []work{
		get("get", cached, 10),
		get("get, consistent", "", 0),
		{"select 1 by label", 600, true, 50, func(ctx context.Context, s *side, c *worker, serial int) (time.Duration, error) {
			return c.list(ctx, s, request{}, cached+"&labelSelector=app%3D"+componentName(pick(serial)), pick(serial), 1)
		}},
		listAll("list", request{}, cached, 40),
		listAll("list, consistent", request{}, "", 0),
		listAll("list, paged", request{}, fmt.Sprint("limit=", pageSize), 0),
		listAll("list, as a Table", request{accept: tableType}, cached, 0),
		listAll("list, gzip", request{gzip: true}, cached, 0),
		{"create", 800, true, 8, func(ctx context.Context, s *side, c *worker, serial int) (time.Duration, error) {
			name := fmt.Sprint("created-", serial)
			return c.one(ctx, s, create(s, writeNamespace, name), name, "web:1")
		}},
		{"server-side apply", 400, true, 0, func(ctx context.Context, s *side, c *worker, serial int) (time.Duration, error) {
			name, image := fmt.Sprint("applied-", c.number), fmt.Sprint("example.com/web:", serial)
			return c.one(ctx, s, apply(s, name, image), name, image)
		}},
		{fmt.Sprintf("create a %d-component configuration", instances), 50, false, 0, func(ctx context.Context, s *side, c *worker, serial int) (time.Duration, error) {
			name := fmt.Sprint("configuration-", serial)
			r := request{
				method: http.MethodPost, namespace: readNamespace, path: "applicationconfigurations?fieldValidation=Strict",
				contentType: jsonType, body: configuration(s.group, name),
			}
			return c.one(ctx, s, r, name, componentName(instances-1))
		}},
	}
}
