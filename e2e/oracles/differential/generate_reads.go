package differential

import (
	"maps"
	"net/http"
	"net/url"
)

const (
	tableType        = jsonType + ";as=Table;g=meta.k8s.io;v=v1"
	metadataType     = jsonType + ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
	metadataListType = jsonType + ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
)

var unservable = []string{"text/html", jsonType + ";as=Other;g=meta.k8s.io;v=v1"}

// accept asks for something other than plain JSON, with the given chance.
func (g *generator) accept(chance int, metadataOnly string) string {
	if !g.percent(chance) {
		return ""
	}
	return pick(g.dice, yamlType, yamlType, tableType, tableType, metadataOnly, metadataOnly, "*/*",
		jsonType+";as=Table;g=meta.k8s.io;v=v1beta1",
		jsonType+";as=Table;g=meta.k8s.io;v=v9,"+jsonType,
		"text/html,"+yamlType+";q=0.5,"+jsonType+";q=0.9",
		protobufType+","+jsonType,
		pick(g.dice, unservable...))
}

func (g *generator) read(s step, metadataOnly string) {
	s.method, s.accept = http.MethodGet, g.accept(45, metadataOnly)
	if s.accept == tableType && g.percent(50) {
		s.query.Set("includeObject", pick(g.dice, "Object", "Object", "None", "Metadata", "All"))
	}
	g.steps = append(g.steps, s)
}

func (g *generator) get() {
	query := url.Values{}
	if g.percent(30) {
		query.Set("resourceVersion", pick(g.dice, "0", "0", "$EARLIER_REVISION", "$EARLIER_REVISION", "text"))
	}
	g.read(step{name: g.name(), subresource: g.subresource(), query: query}, metadataType)
}

func (g *generator) selectors() url.Values {
	query := url.Values{}
	if g.percent(40) {
		query.Set("labelSelector", pick(g.dice, "tier=web", "tier==db", "tier!=web", "tier", "!tier", "tier in (web, db)",
			"tier notin (db),example.com/team", "tier=", "tier>1", pick(g.dice, "tier in web", "=web", "tier=a b", "tier in ()")))
	}
	if g.percent(25) {
		a, b := g.kind.named("a"), g.kind.named("b")
		query.Set("fieldSelector", pick(g.dice, "metadata.name="+a, "metadata.name=="+b, "metadata.name!="+a,
			"metadata.namespace=$NAMESPACE,metadata.name!="+b, "metadata.namespace=default", pick(g.dice, "spec.size=1", "metadata.name")))
	}
	return query
}

func (g *generator) list() {
	s := step{query: g.selectors()}
	if g.percent(10) {
		// Other sequences have objects there too, so neither an empty selector nor a limit would compare.
		s.allNamespaces = true
		s.query.Set("fieldSelector", "metadata.namespace=$NAMESPACE")
	} else if g.percent(35) {
		s.query.Set("limit", pick(g.dice, "1", "1", "2", "500", pick(g.dice, "0", "-1", "text")))
	}
	if g.percent(40) {
		s.query.Set("resourceVersion", pick(g.dice, "0", "$EARLIER_REVISION", "$EARLIER_REVISION", "$EARLIER_REVISION"))
		if g.percent(50) {
			s.query.Set("resourceVersionMatch", pick(g.dice, "Exact", "NotOlderThan"))
		}
	}
	if g.percent(8) && !s.allNamespaces {
		maps.Copy(s.query, pick(g.dice, url.Values{"continue": {pick(g.dice, "$CONTINUE", "text")}}, url.Values{"resourceVersion": {"text"}},
			url.Values{"resourceVersionMatch": {pick(g.dice, "Exact", "Newest")}}, url.Values{"sendInitialEvents": {"true"}}))
	}
	g.read(s, metadataListType)
}

// pages writes between two pages, which must still show one snapshot.
func (g *generator) pages() {
	g.create()
	query := pick(g.dice, url.Values{}, url.Values{}, url.Values{"labelSelector": {"tier!=db"}})
	query.Set("limit", "1")
	g.read(step{query: maps.Clone(query)}, metadataListType)
	query.Set("continue", "$CONTINUE")
	for range 2 {
		pick(g.dice, g.create, g.delete, g.mergePatch)()
		g.read(step{query: maps.Clone(query)}, metadataListType)
	}
}

// watch uses only selectors that the marker meets.
func (g *generator) watch() {
	s := step{method: http.MethodGet, query: url.Values{"watch": {"true"}}}
	if g.percent(50) {
		s.query.Set("labelSelector", pick(g.dice, "tier=web", "tier", "tier notin (db)", "!example.com/team"))
	}
	if g.percent(20) {
		s.query.Set("fieldSelector", "metadata.name"+pick(g.dice, "!="+g.kind.named("a"), "!="+g.kind.named("b"), "="+g.kind.named(markerName)))
	} else if g.percent(15) {
		s.allNamespaces = true
		s.query.Set("fieldSelector", "metadata.namespace=$NAMESPACE")
	}
	if g.percent(60) {
		s.query.Set("resourceVersion", pick(g.dice, "0", "$EARLIER_REVISION", "$EARLIER_REVISION"))
	}
	if g.percent(30) {
		s.query.Set("sendInitialEvents", pick(g.dice, "true", "true", "true", "false"))
		s.query.Set("resourceVersionMatch", "NotOlderThan")
		s.query.Set("allowWatchBookmarks", pick(g.dice, "true", "true", "true", "false"))
	}
	if g.percent(8) {
		maps.Copy(s.query, pick(g.dice, url.Values{"sendInitialEvents": {"true"}}, url.Values{"resourceVersion": {"text"}},
			url.Values{"resourceVersionMatch": {"Exact"}}, url.Values{"labelSelector": {"=web"}}))
	}
	s.accept = pick(g.dice, "", "", "", "", "", metadataType, metadataType, tableType, tableType, "text/html")
	g.steps = append(g.steps, s)
}
