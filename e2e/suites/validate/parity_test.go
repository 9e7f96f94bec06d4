package validate

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

// verdicts holds the sorted errors and warnings of each object that has any, by its name.
type verdicts map[string][]string

// The two say different things about what is missing for the check of an embedded kind.
var whyUnchecked = regexp.MustCompile(`(its fields are not checked): .*`)

// The server gives a stray field's path twice when it lists it among other faults, and else once.
var strayPath = regexp.MustCompile(`^\S+: (?:Forbidden: )?((?:unknown|duplicate) field "(?:spec|metadata)\.)`)

func (v verdicts) add(name, severity, text string) {
	text = strayPath.ReplaceAllString(whyUnchecked.ReplaceAllString(text, "$1"), "$1")
	text = strings.TrimPrefix(text, "metadata.ownerReferences: ")
	v[name] = append(v[name], severity+": "+text)
	slices.Sort(v[name])
}

func (v verdicts) refuses(name string) bool {
	return len(v[name]) > 0 && strings.HasPrefix(v[name][0], "error")
}

type head struct {
	APIVersion, Kind string
	Metadata         struct{ Name, GenerateName, Namespace string }
}

func headOf(t *testing.T, document string) (h head, name string) {
	t.Helper()
	expect.NoError(t, yaml.Unmarshal([]byte(document), &h))
	return h, h.Metadata.Name + h.Metadata.GenerateName
}

type server struct {
	client client.Client
}

func startServer(t *testing.T) server {
	standalone := fixture.StartStandalone(t, t.TempDir())
	admin, err := client.New(standalone.Admin)
	expect.NoError(t, err)
	return server{admin}
}

// create sends a document as it is written, and records what the server says of it.
func (s server) create(t *testing.T, document, query string, into verdicts) {
	t.Helper()
	h, name := headOf(t, document)
	path := fmt.Sprintf("/apis/%s/namespaces/%s/%ss", h.APIVersion, h.Metadata.Namespace, strings.ToLower(h.Kind))
	if h.Kind == "Namespace" {
		path = "/api/v1/namespaces"
	}
	request := client.Request{Method: http.MethodPost, Path: path + "?" + query, ContentType: client.YAML, Body: document}
	reply, err := s.client.Do(t.Context(), request)
	expect.NoError(t, err)
	for _, warning := range reply.Warnings {
		into.add(name, "warning", warning)
	}
	if reply.Code == http.StatusCreated {
		return
	}
	if !json.Valid(reply.Body) {
		t.Fatalf("the refusal is not a Status: %s", reply)
	}
	if len(reply.Causes) > 0 {
		for _, cause := range reply.Causes {
			into.add(name, "error", cause.Field+": "+cause.Message)
		}
	} else if _, strays, found := strings.Cut(reply.Message, "strict decoding error: "); found {
		for stray := range strings.SplitSeq(strays, ", ") {
			into.add(name, "error", stray)
		}
	} else if _, fault, found := strings.Cut(reply.Message, "cannot be handled as a "+h.Kind+": "); found {
		into.add(name, "error", fault)
	} else {
		into.add(name, "error", reply.Message)
	}
}

func validateAll(t *testing.T, given files, args ...string) verdicts {
	t.Helper()
	found := verdicts{}
	for _, each := range runJSON(t, given, append(args, ".")...).Diagnostics {
		found.add(each.Object.Name+each.Object.GenerateName, each.Severity, strings.TrimPrefix(each.Field+": "+each.Message, ": "))
	}
	return found
}

func TestVerdictsAreTheServersInAnyOrder(t *testing.T) {
	installed, cases := strings.Split(testdata(t, "installed.yaml"), "---\n"), strings.Split(testdata(t, "cases.yaml"), "---\n")
	running, ofInstalled := startServer(t), verdicts{}
	for _, document := range installed {
		running.create(t, document, "fieldValidation=Strict", ofInstalled)
	}
	if len(ofInstalled) > 0 {
		t.Fatal(ofInstalled)
	}
	for _, mode := range []string{"Strict", "Warn", "Ignore"} {
		want := verdicts{}
		for _, document := range cases {
			running.create(t, document, "dryRun=All&fieldValidation="+mode, want)
			_, name := headOf(t, document)
			isBad := strings.HasPrefix(name, "bad") || strings.HasPrefix(name, "stray") && mode == "Strict" ||
				strings.HasPrefix(name, "misspelt") && mode != "Ignore"
			if want.refuses(name) != isBad {
				t.Errorf("%s: the server's verdict on %s is %q", mode, name, want[name])
			}
		}
		for seed := range uint64(4) {
			random, documents, given := rand.New(rand.NewPCG(seed, 0)), slices.Concat(installed, cases), files{}
			random.Shuffle(len(documents), func(i, j int) { documents[i], documents[j] = documents[j], documents[i] })
			for _, document := range documents {
				given[fmt.Sprintf("%d/%d.yaml", random.IntN(2), random.IntN(3))] += "---\n" + document
			}
			if diff := cmp.Diff(want, validateAll(t, given, "--field-validation="+mode)); diff != "" {
				t.Fatalf("%s, seed %d (-server +validate):\n%s", mode, seed, diff)
			}
		}
	}
}

func TestSizeLimitsAreTheServers(t *testing.T) {
	running := startServer(t)
	for _, kibibytes := range []int{1535, 1537, 3073} {
		name := fmt.Sprint("size-", kibibytes)
		document := object("v1alpha2", "TraitDefinition", "namespace: default, name: "+name,
			"definitionRef: {name: a.example.com}, extension: {a: "+strings.Repeat("a", kibibytes<<10)+"}")
		want, got := verdicts{}, validateAll(t, files{"a.yaml": document})
		running.create(t, document, "", want)
		if diff := cmp.Diff(want, got); diff != "" || want.refuses(name) != (kibibytes > 1536) {
			t.Errorf("%d KiB: the server says %q; validate differs by:\n%s", kibibytes, want, diff)
		}
	}
}
