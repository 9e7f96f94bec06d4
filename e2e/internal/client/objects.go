package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"oam-apiserver/e2e/internal/manifest"
)

// Strict is the query with which kubectl writes by default.
const Strict = "?fieldValidation=Strict"

// Send encodes the body as JSON and asks for a reply in JSON. The body may be nil.
func (c Client) Send(ctx context.Context, method, path, contentType string, body manifest.Object) (Reply, error) {
	request := Request{Method: method, Path: path, ContentType: contentType, Accept: JSON}
	if body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return Reply{}, err
		}
		request.Body = string(encoded)
	}
	return c.Do(ctx, request)
}

// Create posts an object to its collection.
func (c Client) Create(ctx context.Context, namespace string, object manifest.Object, query string) (Reply, error) {
	return c.Send(ctx, http.MethodPost, manifest.Collection(namespace, object)+query, JSON, object)
}

// MustCreate returns an error unless a strict create succeeds without a warning.
func (c Client) MustCreate(ctx context.Context, namespace string, object manifest.Object) error {
	reply, err := c.Create(ctx, namespace, object, Strict)
	if err == nil {
		err = reply.Clean()
	}
	if err != nil {
		return fmt.Errorf("creating %s %s: %w", object["kind"], manifest.Name(object), err)
	}
	return nil
}

// Publishes returns an error unless the OpenAPI index leads to a document for the group version that contains text.
// The index lags behind the documents, and a stale entry answers with a redirect, which counts as an error here.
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
