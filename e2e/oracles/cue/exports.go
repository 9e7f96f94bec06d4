package cue

import (
	"fmt"
	"strings"

	"oam-apiserver/e2e/oracles/evaluator"
)

// traitContext is what a trait gets to see of a small web service.
const traitContext = `{
	name: "web", namespace: "shop", appName: "store", appRevision: "store-v1", appRevisionNum: 1, revision: "web-v1"
	appLabels: {}, appAnnotations: {}, clusterVersion: {major: "1", minor: 34}
	output: {
		apiVersion: "apps/v1", kind: "Deployment", metadata: name: "web"
		spec: template: {
			metadata: labels: app: "web"
			spec: containers: [{name: "web", image: "web:1", ports: [{containerPort: 80}], env: [{name: "A", value: "a"}]}]
		}
	}
}`

// Exports makes whole templates with generated properties, for comparing our evaluator with CUE's. It leaves out the
// definitions that import KubeVela's own packages, which CUE alone cannot evaluate.
func Exports(definitions []Definition, options Options) ([]evaluator.Case, error) {
	var cases []evaluator.Case
	for _, definition := range definitions {
		text, err := definition.template()
		if err != nil {
			return nil, err
		}
		if strings.Contains(text, `"vela/`) {
			continue
		}
		made, err := trials(definition, options)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", definition, err)
		}
		fields := []string{parameter}
		for _, field := range []string{"output", "outputs", "patch"} {
			if strings.Contains(text, field+":") {
				fields = append(fields, field)
			}
		}
		for _, each := range made {
			source := fmt.Sprintf("%s\nparameter: %s\ncontext: %s", text, each.properties, traitContext)
			name := fmt.Sprintf("%s with %s", definition, each.properties)
			// KubeVela reads nothing else of a template whose properties CUE refuses.
			if each.refusal != "" && !each.isExcused {
				cases = append(cases, evaluator.Case{Name: name, Source: source, Fields: fields[:1]})
			} else {
				cases = append(cases, evaluator.Case{Name: name, Source: source, Fields: fields})
			}
		}
	}
	return cases, nil
}
