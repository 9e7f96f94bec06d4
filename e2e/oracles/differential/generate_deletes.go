package differential

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
)

func (g *generator) deleteOptions() object {
	options := object{}
	if g.percent(45) {
		options["propagationPolicy"] = pick(g.dice, "Background", "Background", "Foreground", "Foreground", "Orphan", "Orphan", "Sideways")
	}
	if g.percent(15) {
		options["orphanDependents"] = g.percent(40)
	}
	if g.percent(10) {
		options["gracePeriodSeconds"] = pick(g.dice, 0, 30, -1)
	}
	if g.percent(12) {
		options["dryRun"] = []any{pick(g.dice, "All", "All", "All", "All", "Some")}
	}
	return options
}

// remove sends options in the body, or else in the query.
func (g *generator) remove(s step, options object) {
	s.method = http.MethodDelete
	if g.percent(60) {
		maps.Copy(options, pick(g.dice, object{}, object{"kind": "DeleteOptions", "apiVersion": pick(g.dice, "v1", "meta.k8s.io/v1")}))
		s.contentType = pick(g.dice, jsonType, jsonType, jsonType, yamlType)
		s.body = g.spell(options, s.contentType == yamlType)
	} else {
		for name, value := range options {
			switch value := value.(type) {
			case object:
				for name, value := range value {
					s.query.Set(name, fmt.Sprint(value))
				}
			case []any:
				s.query.Set(name, fmt.Sprint(value...))
			default:
				s.query.Set(name, fmt.Sprint(value))
			}
		}
	}
	g.steps = append(g.steps, s)
}

func (g *generator) delete() {
	options := g.deleteOptions()
	if g.percent(25) {
		options["preconditions"] = pick(g.dice, object{"uid": "$UID"}, object{"uid": "other"},
			object{"resourceVersion": "$REVISION"}, object{"uid": "$UID", "resourceVersion": "$FIRST_REVISION"})
	}
	g.remove(step{name: g.name(), query: url.Values{}, accept: g.accept(10, metadataType)}, options)
}

func (g *generator) deleteCollection() {
	g.remove(step{query: g.selectors(), accept: g.accept(10, metadataListType)}, g.deleteOptions())
}

// misdirected sends a verb to a path that does not take it.
func (g *generator) misdirected() {
	name := g.kind.named("a")
	s := pick(g.dice,
		step{method: http.MethodPost, name: name},
		step{method: http.MethodPost, name: name, subresource: "status"},
		step{method: http.MethodPut},
		step{method: http.MethodPatch},
		step{method: http.MethodDelete, name: name, subresource: "status"},
		step{method: http.MethodGet, name: name, subresource: "scale"},
		step{method: http.MethodGet, name: name, allNamespaces: true},
		step{method: http.MethodPost, allNamespaces: true},
	)
	if s.method != http.MethodGet && s.method != http.MethodDelete {
		s.contentType, s.body = jsonType, encode(g.kind.object(name))
	}
	g.steps = append(g.steps, s)
}
