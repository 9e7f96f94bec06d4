package differential

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
)

// exampleKinds has the kind of each example that a Component cannot show.
var exampleKinds = map[string]string{
	// Its spec has a field of no one type.
	"null-keeps-generation":     "ComponentSchematic",
	"taken-objects":             "ApplicationConfiguration",
	"package-matches-archive":   packageKind,
	"package-never-changes":     packageKind,
	"instance-fits-package":     instanceKind,
	"unknown-values":            instanceKind,
	"emptied-values":            instanceKind,
	"what-outlives-an-instance": instanceKind,
}

// examples has a sequence for each rule.
func examples(k *kind) map[string][]step {
	body := func(name string, changes ...object) string {
		result := k.smallest(k.named(name))
		for _, change := range changes {
			result = merged(result, change)
		}
		return encode(result)
	}
	post := func(text string, query url.Values) step {
		return step{method: http.MethodPost, contentType: jsonType, body: text, query: query}
	}
	patch := func(subresource, text string) step {
		return step{method: http.MethodPatch, name: k.named("a"), subresource: subresource, contentType: mergePatch, body: text}
	}
	apply := func(text string) step {
		return step{method: http.MethodPatch, name: k.named("a"), contentType: applyPatch, body: text, query: url.Values{"fieldManager": {"alice"}}}
	}
	create, dryRun := post(body("a"), nil), url.Values{"dryRun": {"All"}}
	emptyLabels := apply(body("a", object{"metadata": object{"labels": object{}}}))
	nullSettings := apply(strings.Replace(body("a"), `"spec":{`, `"spec":{"workloadSettings":null,`, 1))
	mistyped := patch("status", `{"spec":{"parameters":7},"status":{"observedGeneration":1}}`)
	mistyped.ignoredPartIsMistyped = true
	deploysWeb := object{"spec": object{"components": []any{object{"componentName": "web", "instanceName": "front"}}}}
	withValues := func(values object) string { return body("a", object{"spec": object{"values": values}}) }
	retains := patch("status", `{"status":{"objects":[{"apiVersion":"v1","kind":"Secret","name":"a","status":"Ready","retained":true}]}}`)
	return map[string][]step{
		"package-matches-archive":   {post(body("a", object{"spec": object{"description": "Another"}}), nil)},
		"package-never-changes":     {create, patch("", `{"spec":{"description":"Another"}}`)},
		"instance-fits-package":     {post(withValues(object{"size": 0}), nil)},
		"unknown-values":            {post(withValues(object{"colour": "red"}), nil)},
		"emptied-values":            {apply(withValues(object{"size": 2})), apply(withValues(object{}))},
		"what-outlives-an-instance": {create, retains, {method: http.MethodDelete, name: "a"}},
		"taken-objects":             {post(body("a", deploysWeb), nil), post(body("b", deploysWeb), nil)},
		"last-writer":               {create},
		"protobuf-refusals":         {{method: http.MethodGet, name: "a", accept: protobufType + "," + jsonType}},
		"repeated-causes":           {create, patch("", `{"metadata":{"labels":{"tier":"not valid"}}}`)},
		"strict-with-other-faults":  {post(body("a", object{"stray": 1, "spec": nil}), url.Values{"fieldValidation": {"Strict"}})},
		"duplicate-key-wording":     {apply(strings.Replace(body("a"), `"name":"a"`, `"name":"a","name":"a"`, 1))},
		"table-columns":             {create, {method: http.MethodGet, accept: tableType}},
		"unstored-reply-is-tidy":    {post(body("a", object{"metadata": object{"resourceVersion": "1"}}), dryRun)},
		"null-keeps-generation":     {nullSettings, nullSettings},
		noOpRule:                    {emptyLabels, emptyLabels},
		"ownership-survives":        {create, mistyped},
		"list-is-not-a-time":        {create, patch("status", `{"status":{"conditions":[{"type":"A","status":"True","lastUpdateTime":[]}]}}`)},
		"two-mistakes":              {{method: http.MethodGet, name: "a", accept: tableType, query: url.Values{"includeObject": {"All"}}}},
		"unreadable-body":           {{method: http.MethodDelete, name: "a", contentType: jsonType, body: `{"dryRun":7}`}},
		"foreign-type":              {create, patch("status", `{"apiVersion":"v1"}`)},
		"no-empty-last-page": {create, post(body("b"), nil),
			{method: http.MethodGet, query: url.Values{"limit": {"1"}, "fieldSelector": {"metadata.name!=b"}}}},
		"dry-run-delete": {post(body("a", object{"metadata": object{"finalizers": []any{"orphan"}}}), nil),
			{method: http.MethodDelete, name: "a", query: url.Values{"dryRun": {"All"}, "propagationPolicy": {"Background"}}}},
		"delete-precondition-holds": {post(body("a", object{"metadata": object{"finalizers": []any{"orphan"}}}), nil),
			{method: http.MethodDelete, name: "a", contentType: jsonType,
				body: `{"propagationPolicy":"Background","preconditions":{"resourceVersion":"$REVISION"}}`}},
		"post-to-a-name":    {{method: http.MethodPost, name: "a", contentType: jsonType, body: body("b")}},
		"unknown-path":      {{method: http.MethodGet, name: "a", allNamespaces: true}},
		"several-documents": {{method: http.MethodPost, contentType: yamlType, body: body("a") + "\n---\n" + body("b")}},
		"watch-from-the-future": {{method: http.MethodGet,
			query: url.Values{"watch": {"true"}, "resourceVersion": {futureRevision}, "timeoutSeconds": {"1"}}}},
	}
}

func TestEachRuleIsNeededAndDocumented(t *testing.T) {
	path, err := controlplane.RepositoryPath("docs/compatibility.md")
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			if !strings.Contains(string(page), "| `"+r.name+"` |") {
				t.Error("docs/compatibility.md has no row for this rule")
			}
			k := kindNamed(t, cmp.Or(exampleKinds[r.name], "Component"))
			example := sequence{kind: k, steps: examples(k)[r.name]}
			got, err := reference.play(t.Context(), example)
			if err != nil {
				t.Fatal(err)
			}
			if got.mismatch != "" || got.reached["rule "+r.name] == 0 {
				t.Errorf("the rule does not explain its example:\n%s%s", example, got.mismatch)
			}
		})
	}
}
