package differential

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"

	"sigs.k8s.io/yaml"
)

const stepsPerSequence = 30

// A generator never looks at replies, so a seed always gives the same steps.
type generator struct {
	dice
	kind  *kind
	steps []step
	// configurations has the last one that each manager applied to each path.
	configurations map[string]object
	// ignoredPartIsMistyped describes the last body drawn, until a step takes it.
	ignoredPartIsMistyped bool
}

func generate(seed uint64, kinds []*kind) sequence {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	g := &generator{dice: d, kind: pick(d, kinds...), configurations: map[string]object{}}
	moves := []struct {
		weight int
		add    func()
	}{
		{80, g.create}, {pick(d, 150, 500), g.apply}, {90, g.update}, {90, g.mergePatch}, {70, g.jsonPatch},
		{25, g.rewriteOwnership}, {20, g.clientSideApply}, {4, g.manyUpdaters}, {20, g.dropFinalizers},
		{45, g.delete}, {12, g.deleteCollection}, {40, g.get}, {50, g.list}, {10, g.pages}, {25, g.watch}, {8, g.misdirected},
	}
	total := 0
	for _, move := range moves {
		total += move.weight
	}
	pick(d, g.create, g.apply)()
	for len(g.steps) < stepsPerSequence {
		roll := d.IntN(total)
		for _, move := range moves {
			if roll -= move.weight; roll < 0 {
				move.add()
				break
			}
		}
	}
	return sequence{kind: g.kind, steps: g.steps}
}

// Most steps meet on one object.
func (g *generator) name() string {
	return g.kind.named(pick(g.dice, "a", "a", "a", "a", "a", "a", "b", "c"))
}

func (g *generator) subresource() string {
	return pick(g.dice, "", "", "", "", "status")
}

// body draws a whole object.
func (g *generator) body(name, subresource string) object {
	faults := pick(g.dice, 0, 0, 0, 0, 0, 8)
	body := g.kind.object(name)
	metadata := g.metadata()
	metadata["name"] = name
	if g.percent(8) {
		maps.Copy(metadata, g.oddMetadata())
	}
	body["metadata"] = metadata
	if subresource == "" && g.percent(92) || g.percent(25) {
		maps.Copy(body, g.kind.content(g.draw(g.kind.specOf(name), faults)))
	}
	if subresource != "" && g.percent(90) || g.percent(8) {
		body["status"] = g.draw(g.kind.Status, faults)
	}
	g.ignoredPartIsMistyped = faults > 0 && (subresource == "" && body["status"] != nil || subresource != "" && body["spec"] != nil)
	if g.percent(4) {
		maps.Copy(body, pick(g.dice, object{"stray": 1}, object{"spec": nil}, object{"status": nil}, object{"spec": object{}},
			object{"kind": pick(g.dice, "Other", "")}, object{"apiVersion": pick(g.dice, "$GROUP/v9", "v1", "")}))
		g.ignoredPartIsMistyped = g.ignoredPartIsMistyped || subresource != "" && body["kind"] == "Other"
	}
	return body
}

// spell writes a body as JSON or YAML, and sometimes badly.
func (g *generator) spell(body any, asYAML bool) string {
	text := encode(body)
	if asYAML {
		if converted, err := yaml.JSONToYAML([]byte(text)); err == nil {
			text = string(converted)
		}
	}
	switch {
	case g.percent(1):
		return pick(g.dice, "{", "[]", "7", "", "null")
	case g.percent(3) && !asYAML && textAt(body, "metadata", "name") != "":
		return strings.Replace(text, `"metadata":{`, `"metadata":{"generateName":"one-","generateName":"two-",`, 1)
	}
	return text
}

// write adds a step, with the options that creates, updates and patches share.
func (g *generator) write(s step) {
	if s.query == nil {
		s.query = url.Values{}
	}
	if !s.query.Has("fieldManager") && g.percent(60) {
		s.query.Set("fieldManager", pick(g.dice, "alice", "bob", "editor", "controller"))
	}
	if g.percent(20) {
		s.userAgent = pick(g.dice, "kubectl/v1.34 (linux)", "operator", "/1.0", strings.Repeat("long", 40))
	}
	if g.percent(8) {
		s.query.Set("dryRun", "All")
	}
	if g.percent(30) {
		s.query.Set("fieldValidation", pick(g.dice, "Strict", "Strict", "Warn", "Ignore"))
	}
	if g.percent(2) {
		maps.Copy(s.query, pick(g.dice, url.Values{"dryRun": {"Some"}}, url.Values{"fieldValidation": {"strict"}},
			url.Values{"fieldManager": {pick(g.dice, "", "a\tb", strings.Repeat("m", 129))}}, url.Values{"force": {"true"}},
			url.Values{"unknown": {"1"}}))
	}
	s.accept = g.accept(8, metadataType)
	s.ignoredPartIsMistyped, g.ignoredPartIsMistyped = g.ignoredPartIsMistyped, false
	g.steps = append(g.steps, s)
}

func (g *generator) sendWhole(s step, body object) {
	s.contentType = jsonType
	if g.percent(15) {
		s.contentType = pick(g.dice, yamlType, yamlType, yamlType, yamlType, "", "text/plain", jsonType+"; charset=utf-8")
	}
	s.body = g.spell(body, s.contentType == yamlType)
	g.write(s)
}

func (g *generator) create() {
	s := step{method: http.MethodPost}
	body := g.body(pick(g.dice, g.name(), g.name(), g.kind.named("b"), g.kind.named("c"), g.kind.named("d")), "")
	metadata, _ := body["metadata"].(object)
	if g.percent(12) {
		// The prefix alone decides the object's place in a list.
		delete(metadata, "name")
		metadata["generateName"] = fmt.Sprintf("generated-%d-", len(g.steps))
		if g.kind.archives != nil {
			// Only kube-apiserver would store it, which would end the sequence.
			s.query = url.Values{"dryRun": {"All"}}
		}
	}
	if g.percent(4) {
		metadata["managedFields"] = g.managedFields(g.kind)
	}
	g.sendWhole(s, body)
}

func (g *generator) update() {
	s := step{method: http.MethodPut, name: g.name(), subresource: g.subresource()}
	body := g.body(s.name, s.subresource)
	if g.percent(50) {
		if g.percent(15) {
			body = g.kind.object(s.name)
		}
		s.contentType, s.body, s.editsLive = jsonType, encode(body), true
		g.write(s)
		return
	}
	if metadata, _ := body["metadata"].(object); metadata["resourceVersion"] == nil && g.percent(95) {
		metadata["resourceVersion"] = pick(g.dice, "$REVISION", "$REVISION", "$REVISION", "$REVISION", "$FIRST_REVISION")
	}
	g.sendWhole(s, body)
}

func (g *generator) apply() {
	g.applyAs(pick(g.dice, "alice", "alice", "bob", "bob", "carol", "kubectl"), g.name(), g.subresource())
}

func (g *generator) applyAs(manager, name, subresource string) {
	key := manager + "/" + name + "/" + subresource
	body := g.configurations[key]
	if body == nil || g.percent(80) {
		body = g.body(name, subresource)
	}
	if g.percent(1) {
		body, _ = merged(body, object{"metadata": object{"managedFields": g.managedFields(g.kind)}}).(object)
	}
	g.configurations[key] = body
	query := url.Values{"fieldManager": {manager}}
	if g.percent(50) {
		query.Set("force", pick(g.dice, "true", "true", "true", "false"))
	}
	g.write(step{method: http.MethodPatch, name: name, subresource: subresource, query: query,
		contentType: applyPatch, body: g.spell(body, g.percent(20))})
}

// clientSideApply does what kubectl does, and often moves on to server-side apply.
func (g *generator) clientSideApply() {
	name := g.name()
	body := g.body(name, "")
	annotated := merged(body, object{"metadata": object{"annotations": object{lastApplied: encode(body) + "\n"}}})
	g.write(step{method: http.MethodPatch, name: name, query: url.Values{"fieldManager": {"kubectl-client-side-apply"}},
		contentType: mergePatch, body: encode(annotated)})
	if g.percent(70) {
		g.applyAs("kubectl", name, "")
	}
}
