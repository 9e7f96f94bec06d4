package running

import (
	"testing"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

func TestOnlyIncidentalFieldsAreIgnored(t *testing.T) {
	outcome := func(fields string) *Outcome {
		return &Outcome{Phase: running, Objects: map[string]map[string]any{"Service a/b": manifest.Fields("kind: Service, %s", fields)}}
	}
	theirs := outcome("metadata: {uid: a, labels: {oam.dev/render-hash: a}}, spec: {ports: [{port: 80}]}")
	for fields, want := range map[string]int{
		"metadata: {uid: b}, spec: {ports: [{port: 80}]}, status: {a: b}": 0,
		"spec: {ports: [{port: 81}]}":                                     1,
		"metadata: {labels: {a: b}}, spec: {ports: [{port: 80}]}":         1,
	} {
		expect.Equal(t, "the differences with "+fields, len(Compare(theirs, outcome(fields))), want)
	}
	expect.Equal(t, "the differences in phase and objects", len(Compare(theirs, &Outcome{Phase: "unhealthy"})), 2)
}

func TestWhatCouldCallAHostIsLeftOut(t *testing.T) {
	define := func(name, schematic string) *object {
		return &object{Object: manifest.New("core.oam.dev/v1beta1.ComponentDefinition", name, "schematic: {%s}", schematic)}
	}
	example := func(name, component string, needs ...*object) Example {
		written := manifest.New("core.oam.dev/v1beta1.Application", name, "components: [{%s}]", component)
		return Example{Name: name, Application: &object{Object: written}, Needs: needs}
	}
	kept := Collection{
		BuiltIn: []*object{define("quiet", "cue: {template: 'output: {}'}"), define("caller", `cue: {template: 'import "vela/http"'}`)},
		Examples: []Example{
			example("built-in", "type: caller"),
			example("nested", "type: quiet, properties: {manifest: 'type: caller'}"),
			example("addresses", "type: quiet, properties: {urls: []}"),
			example("module", "type: own", define("own", "terraform: {type: remote}")),
			example("plain", "type: quiet"),
		},
	}.WithoutCallsOut()
	expect.Equal(t, "the definitions", len(kept.BuiltIn), 1)
	expect.Equal(t, "the examples", len(kept.Examples), 1)
	expect.Equal(t, "the example", kept.Examples[0].Name, "plain")
}
