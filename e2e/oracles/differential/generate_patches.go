package differential

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

func (g *generator) patch(contentType, name, subresource string, body any) {
	g.write(step{method: http.MethodPatch, name: name, subresource: subresource,
		contentType: contentType, body: g.spell(body, false)})
}

func (g *generator) mergePatch() {
	name, subresource := g.name(), g.subresource()
	body := g.body(name, subresource)
	for _, field := range []string{"apiVersion", "kind", "metadata", "spec"} {
		if g.percent(40) {
			delete(body, field)
		}
	}
	contentType := mergePatch
	if g.percent(5) {
		contentType = pick(g.dice, strategicPatch, strategicPatch, jsonType)
	}
	g.patch(contentType, name, subresource, body)
}

func (g *generator) jsonPatch() {
	operations := []any{g.operation()}
	for g.percent(25) {
		operations = append(operations, g.operation())
	}
	subresource := g.subresource()
	g.ignoredPartIsMistyped = subresource != "" && strings.Contains(encode(operations), `"text"`)
	g.patch(jsonPatch, g.name(), subresource, operations)
}

func (g *generator) operation() object {
	if g.percent(15) {
		return pick(g.dice,
			object{"op": "test", "path": "/metadata/resourceVersion", "value": pick(g.dice, "$REVISION", "$FIRST_REVISION")},
			object{"op": "replace", "path": "/metadata/resourceVersion", "value": "$FIRST_REVISION"},
			object{"op": "test", "path": "/metadata/finalizers", "value": nil},
			object{"op": pick(g.dice, "copy", "move"), "from": "/metadata/labels", "path": "/metadata/annotations"},
			object{"op": "remove", "path": pick(g.dice, "/metadata/uid", "/metadata/resourceVersion", "/metadata/name", "/status")},
			pick(g.dice, object{"op": "shuffle", "path": "/spec"}, object{"op": "add", "value": 1}, object{"op": "copy", "path": "/spec"}),
		)
	}
	paths := g.kind.Paths
	if g.percent(45) {
		paths = object{
			"/metadata/labels":                   g.labels(),
			"/metadata/labels/tier":              pick(g.dice, "web", "db"),
			"/metadata/labels/example.com~1team": "bank",
			"/metadata/finalizers":               g.finalizers(),
			"/metadata/finalizers/0":             "example.com/two",
			"/metadata/finalizers/-":             "example.com/four",
			"/metadata/ownerReferences/0":        owner("u3"),
			"/status":                            g.kind.Status,
		}
	}
	path := pick(g.dice, sortedKeys(paths)...)
	operation := object{"op": pick(g.dice, "add", "add", "add", "replace", "replace", "remove", "test"), "path": path}
	if value, isList := paths[path].([]any); operation["op"] != "remove" && (!isList || len(value) > 0) {
		operation["value"] = g.draw(paths[path], 0)
	} else if operation["op"] != "remove" {
		operation["value"] = []any{}
	}
	return operation
}

func (g *generator) dropFinalizers() {
	g.patch(mergePatch, g.name(), "", object{"metadata": object{"finalizers": nil}})
}

func (g *generator) rewriteOwnership() {
	if g.percent(50) {
		g.patch(mergePatch, g.name(), g.subresource(), object{"metadata": object{"managedFields": g.managedFields(g.kind)}})
		return
	}
	// An old time shows whether a later write renews it.
	entry := fmt.Sprintf("/metadata/managedFields/%d", g.IntN(2))
	// A write that changes only times is ignored.
	change := object{"op": "add", "path": "/metadata/generateName", "value": fmt.Sprintf("step-%d-", len(g.steps))}
	g.patch(jsonPatch, g.name(), "", []any{change, pick(g.dice,
		object{"op": "add", "path": entry + "/time", "value": "2020-01-01T00:00:00Z"},
		object{"op": "add", "path": entry + "/time", "value": "2021-01-01T00:00:00Z"},
		object{"op": "add", "path": entry + "/operation", "value": "Apply"},
		object{"op": "remove", "path": entry},
	)})
}

// manyUpdaters goes past the ten that managedFields keeps apart.
func (g *generator) manyUpdaters() {
	for _, number := range g.Perm(12) {
		manager := fmt.Sprintf("updater-%d", number)
		g.steps = append(g.steps, step{method: http.MethodPatch, name: g.kind.named("a"), query: url.Values{"fieldManager": {manager}},
			contentType: mergePatch, body: encode(object{"metadata": object{"labels": object{manager: "here"}}})})
	}
}
