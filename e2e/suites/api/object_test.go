package api

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/expect"
)

// object is decoded JSON. Whole numbers are int64, so that none is rounded.
type object map[string]any

func decodeObject(data []byte) (object, error) {
	var decoded map[string]any
	err := utiljson.Unmarshal(data, &decoded)
	return decoded, err
}

func parseYAML(t *testing.T, text string) object {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	expect.NoError(t, err)
	parsed, err := decodeObject(data)
	expect.NoError(t, err)
	return parsed
}

// manifests reads the documents of a file in testdata.
func manifests(t *testing.T, name string) []object {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	expect.NoError(t, err)
	var documents []object
	for document := range strings.SplitSeq(string(content), "\n---\n") {
		documents = append(documents, parseYAML(t, document))
	}
	return documents
}

// at follows a path such as "spec.containers.0.name", and gives nil if it leads nowhere.
func (o object) at(path string) any {
	var node any = map[string]any(o)
	for step := range strings.SplitSeq(path, ".") {
		switch parent := node.(type) {
		case map[string]any:
			node = parent[step]
		case []any:
			index, err := strconv.Atoi(step)
			if err != nil || index >= len(parent) {
				return nil
			}
			node = parent[index]
		default:
			return nil
		}
	}
	return node
}

// text prints the value at path, with "" for none.
func (o object) text(path string) string {
	if value := o.at(path); value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

func (o object) child(path string) object {
	child, _ := o.at(path).(map[string]any)
	return child
}

func (o object) children(path string) []object {
	items, _ := o.at(path).([]any)
	var children []object
	for _, item := range items {
		child, _ := item.(map[string]any)
		children = append(children, child)
	}
	return children
}

// each returns one field of every item of the list at path.
func (o object) each(path, field string) []string {
	var values []string
	for _, item := range o.children(path) {
		values = append(values, item.text(field))
	}
	return values
}

// with returns a copy that has value at path.
func (o object) with(path string, value any) object {
	copied, err := decodeObject([]byte(o.json()))
	if err != nil {
		panic(err)
	}
	steps := strings.Split(path, ".")
	parent := map[string]any(copied)
	for _, step := range steps[:len(steps)-1] {
		if parent[step] == nil {
			parent[step] = map[string]any{}
		}
		parent = parent[step].(map[string]any)
	}
	parent[steps[len(steps)-1]] = value
	return copied
}

func (o object) json() string {
	data, err := json.Marshal(o)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func (o object) name() string    { return o.text("metadata.name") }
func (o object) version() string { return o.text("metadata.resourceVersion") }
func (o object) names() []string { return o.each("items", "metadata.name") }

func (o object) revision(t *testing.T) int64 {
	t.Helper()
	revision, err := strconv.ParseInt(o.version(), 10, 64)
	expect.NoError(t, err)
	return revision
}

// hasFields checks the printed value at each path.
func hasFields(t *testing.T, o object, want map[string]string) {
	t.Helper()
	for path, value := range want {
		if got := o.text(path); got != value {
			t.Errorf("%s is %q, want %q in %.1500s", path, got, value, o.json())
		}
	}
}
