package admission

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

func readCases(t *testing.T, name string) []byte {
	path, err := controlplane.RepositoryPath("crates/cel/src/" + name)
	expect.NoError(t, err)
	content, err := os.ReadFile(path)
	expect.NoError(t, err)
	return content
}

func TestExpressionsEvaluateAsInKubernetes(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	var cases []string
	for _, line := range strings.Split(string(readCases(t, "cases.txt")), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		source, _, _ := strings.Cut(line, " => ")
		// No two tests share a paramKind: once the last policy with a built-in one is
		// deleted, kube-apiserver 1.34 never follows that kind again.
		spec := parse(t, `{matchConstraints: {%s}, variables: [{name: w, expression: object.spec.workload}, {name: broken, expression: object.missing}],
  paramKind: {apiVersion: v1, kind: LimitRange}}`, only(fmt.Sprint("c", len(cases))))
		// The second validation shows that the policy ran.
		spec["validations"] = []any{object{"expression": source}, object{"expression": "false", "message": "evaluated"}}
		s.bind(spec, "validationActions: [Warn]")
		cases = append(cases, line)
	}
	s.settle()

	workload := json.RawMessage(readCases(t, "case-data.json"))
	for i, line := range cases {
		_, failure, fails := strings.Cut(line, " => ")
		for _, kind := range []resource{references, components} {
			body := kind.object("trial", labelled(fmt.Sprint("c", i)))
			body["spec"] = object{"workload": workload}
			got := s.send("POST", kind.path(s.namespace)+"?dryRun=All", body)
			if got.is(201, ": evaluated", failure) != nil || fails != (len(got.Warnings) > 1) {
				t.Errorf("%s\n%s: %d %s %q", line, kind.plural, got.Code, got.Message, got.Warnings)
			}
		}
	}
}
