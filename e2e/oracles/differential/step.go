// Package differential sends the same random requests to oam-apiserver and to
// kube-apiserver serving the same kinds as CRDs, and compares all that comes
// back. See docs/compatibility.md.
package differential

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const (
	jsonType       = "application/json"
	yamlType       = "application/yaml"
	protobufType   = "application/vnd.kubernetes.protobuf"
	jsonPatch      = "application/json-patch+json"
	mergePatch     = "application/merge-patch+json"
	applyPatch     = "application/apply-patch+yaml"
	strategicPatch = "application/strategic-merge-patch+json"
)

// A step is one request. Where the two sides need different text, its query
// and body hold a placeholder that each side fills in: see side.expand.
type step struct {
	method        string
	name          string
	subresource   string
	allNamespaces bool
	query         url.Values
	contentType   string
	accept        string
	userAgent     string
	body          string
	// editsLive makes the body a merge patch that the client lays over the
	// current object, to send the result.
	editsLive bool
	// ignoredPartIsMistyped is set if the status of a write to the object, or the
	// spec or kind of a write to its status, may hold a value of the wrong type.
	ignoredPartIsMistyped bool
}

// A sequence is played in an empty namespace.
type sequence struct {
	kind  *kind
	steps []step
}

func (s step) verb() string {
	switch {
	case s.query.Has("watch"):
		return "watch"
	case s.method == http.MethodGet && s.name == "":
		return "list"
	case s.method == http.MethodDelete && s.name == "":
		return "deletecollection"
	case s.method == http.MethodPost:
		return "create"
	case s.method == http.MethodPut:
		return "update"
	}
	return strings.ToLower(s.method)
}

func (s step) path(k *kind) string {
	segments := []string{"/apis/$GROUP", k.Version}
	if !s.allNamespaces && !k.ClusterScoped {
		segments = append(segments, "namespaces/$NAMESPACE")
	}
	return strings.TrimRight(strings.Join(append(segments, k.Plural, s.name, s.subresource), "/"), "/")
}

func (q sequence) String() string {
	var text strings.Builder
	for index, s := range q.steps {
		query, _ := url.QueryUnescape(s.query.Encode())
		fmt.Fprintf(&text, "%d. %s %s", index+1, s.method, strings.TrimSuffix(s.path(q.kind)+"?"+query, "?"))
		for _, header := range [][2]string{{"Content-Type", s.contentType}, {"Accept", s.accept}, {"User-Agent", s.userAgent}} {
			if header[1] != "" {
				fmt.Fprintf(&text, " [%s: %s]", header[0], header[1])
			}
		}
		if s.editsLive {
			text.WriteString(" the current object, merged with")
		}
		if s.body != "" {
			text.WriteString("\n   " + strings.ReplaceAll(strings.TrimSpace(s.body), "\n", "\n   "))
		}
		text.WriteString("\n")
	}
	return text.String()
}
