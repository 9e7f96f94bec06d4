package references

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

func TestASchemaReadsNoFileAndNoNetwork(t *testing.T) {
	s := newScene(t)
	const harmless = `{"type": "object"}`
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		fmt.Fprint(w, harmless)
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	expect.NoError(t, os.WriteFile(file, []byte(harmless), 0o600))

	for _, schema := range []string{
		fmt.Sprintf(`{"$ref": "file://%s"}`, file),
		fmt.Sprintf(`{"$ref": %q}`, file),
		fmt.Sprintf(`{"properties": {"a": {"$ref": "%s/schema.json"}}}`, server.URL),
		fmt.Sprintf(`{"$id": "%s/root.json", "allOf": [{"$ref": "schema.json"}]}`, server.URL),
	} {
		s.create(manifest.New(manifest.Trait, "remote", "properties: %q", schema)).refuses("spec.properties", "$ref")
		s.create(manifest.New(manifest.WorkloadType, "remote", "group: example.com, names: {kind: Remote}, settings: %q", schema)).refuses("spec.settings", "$ref")
	}

	// An address that only names the schema is legal, and is not fetched either.
	s.install(schematic("web"), manifest.New(manifest.Trait, "named", "properties: %q",
		fmt.Sprintf(`{"$id": "%s/root.json", "properties": {"a": {"$ref": "#/definitions/a"}}, "definitions": {"a": {"type": "integer"}}}`, server.URL)))
	s.try(using("shop", "named", "a: one")).refuses("spec.components[0].traits[0].properties.a", "integer")
	if calls.Load() != 0 {
		t.Errorf("the server fetched a schema %d times", calls.Load())
	}
}

func TestASchemaCannotRunWithoutBound(t *testing.T) {
	s := newScene(t)
	s.install(schematic("web"))
	const depth = 60
	link := func(level int) object { return object{"$ref": fmt.Sprintf("#/definitions/level%d", level)} }
	definitions := object{fmt.Sprint("level", depth): object{"type": "object"}}
	for level := range depth {
		definitions[fmt.Sprint("level", level)] = object{"allOf": []any{link(level + 1), link(level + 1)}}
	}
	doubling, err := json.Marshal(object{"allOf": []any{link(0)}, "definitions": definitions})
	expect.NoError(t, err)

	for name, schema := range map[string]string{"doubling": string(doubling), "endless": `{"allOf": [{"$ref": "#"}]}`} {
		// Either the schema or its use may be what is refused.
		if reply := s.create(manifest.New(manifest.Trait, name, "properties: %q", schema)); reply.Succeeded() {
			reply.warns("too much work")
			s.create(using("shop", name, "a: 1")).refuses("spec.components[0].traits[0].properties", "cannot be checked")
		} else {
			reply.refuses("spec.properties")
		}
	}

	s.install(manifest.New(manifest.Trait, "backtracking", "properties: %q", `{"properties": {"a": {"pattern": "^(a+)+$"}}}`))
	s.create(using("shop", "backtracking", "a: "+strings.Repeat("a", 200)+"b")).refuses("spec.components[0].traits[0].properties.a")
	s.create(using("shop", "manual-scaler", "replicaCount: 1")).clean()
}
