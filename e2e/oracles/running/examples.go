// Package running has a controller run the KubeVela Applications of some folders, and checks what becomes of each:
// against stated reasons, or against what KubeVela's own controller makes of it.
package running

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/oracles/corpus"
)

type object = unstructured.Unstructured

// A Collection is what one run installs.
type Collection struct {
	// BuiltIn are the definitions of KubeVela's chart.
	BuiltIn  []*object
	Examples []Example
}

// An Example is an Application with a namespace of its own, whichever it names.
type Example struct {
	// Name is the file and the Application's name. The namespace follows from it, so that two runs agree on it.
	Name, Namespace string
	Application     *object
	// Needs is installed in the namespace first.
	Needs []*object
}

var (
	// With such an object, kube-apiserver or a controller would connect to the address in it.
	redirectsTheCluster = regexp.MustCompile(`WebhookConfiguration|APIService|conversionReviewVersions|cluster-credential-type`)
	// KubeVela's controller has no list of allowed hosts. It even clones a Terraform module once that is defined.
	callsOut = regexp.MustCompile(`vela/(http|email|metrics|helm|config)|` +
		`#(HTTP|DingTalk|Lark|Slack|SendEmail|PromCheck|CreateConfig|provider)|processing|"(terraform|helm|urls)":`)
)

// Read collects the Applications under the folders, except those that would make the cluster itself call a host.
func Read(layout corpus.Layout, folders ...string) (Collection, error) {
	var all Collection
	for _, folder := range folders {
		applications, shipped, err := corpus.Applications(folder, layout)
		if err != nil {
			return all, err
		}
		all.BuiltIn = append(all.BuiltIn, shipped...)
		for _, found := range applications {
			name := filepath.Base(folder) + "/" + found.File + " " + found.Object.GetName()
			for slices.ContainsFunc(all.Examples, func(other Example) bool { return other.Name == name }) {
				name += "'"
			}
			example := Example{name, fmt.Sprintf("app-%.5x", sha256.Sum256([]byte(name))), found.Object, needsOf(found)}
			if !redirectsTheCluster.MatchString(example.text()) {
				all.Examples = append(all.Examples, example)
			}
		}
	}
	return all, nil
}

// needsOf leaves out the OAM objects that nothing names, which would only cost time.
func needsOf(found corpus.Application) []*object {
	isData := func(each *object) bool { return each.GetKind() == "ConfigMap" || each.GetKind() == "Secret" }
	isNamedIn := func(text string, each *object) bool {
		return each.GroupVersionKind().Group == controlplane.Group && strings.Contains(text, `"`+each.GetName()+`"`)
	}
	// A stored Workflow names the types of its steps, and Policies.
	text := jsonOf(found.Object.Object["spec"])
	for _, each := range found.Beside {
		if each.GetKind() == "Workflow" && isNamedIn(text, each) {
			text += jsonOf(each)
		}
	}
	return slices.DeleteFunc(slices.Clone(found.Beside), func(each *object) bool { return !isData(each) && !isNamedIn(text, each) })
}

func (e Example) text() string {
	return jsonOf(e.Application) + jsonOf(e.Needs)
}

// WithoutCallsOut leaves out the definitions that can call a host, and the examples that use one or name addresses to read.
func (c Collection) WithoutCallsOut() Collection {
	var kept Collection
	var uses []*regexp.Regexp
	for _, definition := range c.BuiltIn {
		if callsOut.MatchString(jsonOf(definition.Object["spec"])) {
			uses = append(uses, regexp.MustCompile(`type\W+`+regexp.QuoteMeta(definition.GetName())+`\b`))
		} else {
			kept.BuiltIn = append(kept.BuiltIn, definition)
		}
	}
	for _, example := range c.Examples {
		text := example.text()
		if !callsOut.MatchString(text) && !slices.ContainsFunc(uses, func(use *regexp.Regexp) bool { return use.MatchString(text) }) {
			kept.Examples = append(kept.Examples, example)
		}
	}
	return kept
}

// Among keeps the examples that have an outcome.
func (c Collection) Among(outcomes Outcomes) Collection {
	c.Examples = slices.DeleteFunc(slices.Clone(c.Examples), func(example Example) bool { return outcomes[example.Name] == nil })
	return c
}

// jsonOf is for values that were decoded from JSON or YAML, and so can be encoded.
func jsonOf(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
