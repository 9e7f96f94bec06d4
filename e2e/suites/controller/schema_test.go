package controller

import (
	"encoding/json"
	"testing"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

// The suite `validate` tests the rest of the command, but has no cluster to take a kind's schema from.
func TestTheEditorSchemaDescribesATraitByItsKind(t *testing.T) {
	s := newScene(t)
	s.put(manifest.TraitDefinition, "budget", "definitionRef: {name: poddisruptionbudgets.policy}")
	var schema struct{ Definitions manifest.Object }
	expect.NoError(t, json.Unmarshal([]byte(s.command(0, "schema", "--kubeconfig="+s.kubectl.Kubeconfig)), &schema))
	budget := schema.Definitions["TraitDefinition."+s.namespace+".budget.with-variables"]
	s.contains(at(budget, "properties.minAvailable.description"), "eviction")
	expect.Equal(t, "a field behind a reference", at(budget, "properties.selector.anyOf.0.properties.matchLabels.anyOf.0.type"), "object")
	expect.Equal(t, "other fields", at(budget, "additionalProperties"), "false")
}
