package applications

import (
	"fmt"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func TestWhatIsNotRunIsSaidOnWrite(t *testing.T) {
	m := newTeam(t, "not-run")
	define := func(kind, name, more, template string) string {
		return m.put(fmt.Sprintf("{apiVersion: core.oam.dev/v1beta1, kind: %sDefinition, metadata: {name: %s}, spec: {%s schematic: {cue: {template: %q}}}}",
			kind, name, more, template))
	}
	define("WorkflowStep", "odd", "", "import \"vela/op\"\nnow: op.#Odd")
	define("Trait", "fetch", "", `processing: output: {}`)
	define("Component", "reader", "workload: {},", "import \"vela/kube\"\nfound: kube.#Read\noutput: {apiVersion: \"v1\", kind: \"ConfigMap\"}")
	expect.NoError(t, expect.Lacking(define("Policy", "stamp", "scope: Application, global: true, priority: 1,", "a: 1"), "spec.global: this is a global policy"))

	const steps = "steps: [{name: a, type: note}, {name: b, type: odd}]"
	const odd = `steps[1].type: "odd" calls op.#Odd, which the controller of oam-apiserver does not run`
	for manifest, warnings := range map[string][]string{
		application("shop", "components: [{name: a, type: reader, traits: [{type: fetch}]}], policies: [{name: a, type: debug}, {name: b, type: stamp}], workflow: {"+steps+"}"): {
			`spec.components[0].type: "reader" calls kube.#Read outside a workflow step`,
			"spec.components[0].traits[0].type: \"fetch\" has `processing`",
			`spec.policies[0].type: "debug" is a policy`,
			`spec.policies[1].type: "stamp" is a policy with a scope`,
			"spec.workflow." + odd,
		},
		"{apiVersion: core.oam.dev/v1alpha1, kind: Workflow, metadata: {name: a}, " + steps + "}":                            {odd},
		"{apiVersion: core.oam.dev/v1alpha1, kind: WorkflowRun, metadata: {name: a}, spec: {workflowSpec: {" + steps + "}}}": {"spec.workflowSpec." + odd},
	} {
		expect.NoError(t, expect.Lacking(m.put(manifest), warnings...))
	}
	expect.Equal(t, "the warnings of steps that run", m.apply("plain", "components: [], workflow: {steps: [{name: a, type: note}]}"), "")
}
