package api

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// withSpec is a manifest as text, since its spec may be anything.
func (c collection) withSpec(name, spec string) string {
	return strings.Replace(c.manifest(name).json(), `{"size":1}`, spec, 1)
}

func repeated(item string, count int) string {
	return "[" + strings.Repeat(item+",", count-1) + item + "]"
}

// dense takes about a hundred times its length in memory.
func dense(maps int) string {
	return repeated(`{"a":0}`, maps)
}

// checkBounds goes past each bound on a single request.
func checkBounds(t *testing.T, c collection) {
	c.add("target")
	text := func(bytes int) string { return fmt.Sprintf(`{"data":%q}`, strings.Repeat("x", bytes)) }
	create := func(contentType, body string) response { return c.send(http.MethodPost, c.url(), contentType, body) }
	selecting := func(name, selector string) response { return c.list(name + "=" + url.QueryEscape(selector)) }
	aliases := "a0: &a0 [x, x]\n"
	for level := 1; level < 40; level++ {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", level, level-1)
	}
	var doublings []string
	for index := range 40 {
		doublings = append(doublings, fmt.Sprintf(`{"op":"copy","from":"/spec","path":"/spec/copy%d"}`, index))
	}
	grow := func(field string) response {
		return c.merge("target", fmt.Sprintf(`{"spec":{"workload":{"spec":{%q:%s}}}}`, field, dense(25_000)))
	}
	grow("first").expect(200)
	traits := c.collection(resource{group: c.group, version: "v1alpha1", plural: "traits", kind: "Trait"}, c.namespace)

	for what, refusal := range map[string]struct {
		reply   response
		code    int
		message string
	}{
		"body size":         {create(jsonType, c.withSpec("a", text(3<<20))), 413, "limit is 3145728"},
		"stored size":       {create(jsonType, c.withSpec("a", text(2<<20))), 413, "larger than storage accepts"},
		"dense JSON":        {create(jsonType, c.withSpec("a", dense(380_000))), 413, "too many maps"},
		"dense YAML":        {create("application/yaml", strings.Repeat("- a:\n", 600_000)), 400, "too many maps"},
		"nesting":           {create(jsonType, strings.Repeat("[", 100_000)), 400, "100 levels"},
		"YAML nesting":      {create("application/yaml", strings.Repeat("- ", 100_000)), 400, "100 levels"},
		"YAML aliases":      {create("application/yaml", aliases), 400, "aliases expand"},
		"patch operations":  {c.jsonPatch("target", repeated(`{"op":"test"}`, 10_001)), 413, "maximum operations"},
		"patch copies":      {c.jsonPatch("target", "["+strings.Join(doublings, ",")+"]"), 422, "copies more than"},
		"growth by patches": {grow("second"), 413, "too many maps"},
		"schema size":       {traits.create(traits.manifest("a").with("spec", object{"properties": text(256 << 10)})), 422, "spec.properties"},
		"selector length":   {selecting("labelSelector", "a in ("+strings.Repeat("value,", 3000)+"b)"), 400, "at most 16384 bytes"},
		"label terms":       {selecting("labelSelector", strings.Repeat("!a,", 100)+"b"), 400, "at most 100 requirements"},
		"field terms":       {selecting("fieldSelector", strings.Repeat("metadata.name!=a,", 101)), 400, "at most 100 requirements"},
	} {
		t.Run(what, func(t *testing.T) {
			refusal.reply.t = t
			contains(t, refusal.reply.expect(refusal.code).text("message"), refusal.message)
		})
	}
	sameStrings(t, "objects", c.list().expect(200).names(), "target")
}
