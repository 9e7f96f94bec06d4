package api

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

// renderedNodeSelector is that of the pods of a stored component.
func renderedNodeSelector(t *testing.T, schematic object) string {
	t.Helper()
	configuration := parseYAML(t, "{apiVersion: core.oam.dev/v1alpha1, kind: ApplicationConfiguration, metadata: {name: app}}").
		with("spec.components", []object{{"componentName": schematic.name(), "instanceName": "worker"}})
	file := filepath.Join(t.TempDir(), "app.json")
	expect.NoError(t, os.WriteFile(file, []byte(schematic.json()+configuration.json()), 0o600))
	output, err := controlplane.RunServerCommand(t.Context(), t.TempDir(), "render", file)
	expect.NoError(t, err)
	return parseYAML(t, output.Stdout).child("spec.template.spec.nodeSelector").json()
}

func TestOnlyAStoredArchPinsAComponent(t *testing.T) {
	t.Parallel()
	const (
		pinned   = `{"kubernetes.io/arch":"amd64","kubernetes.io/os":"linux"}`
		unpinned = `{"kubernetes.io/os":"linux"}`
	)
	stored := newStore(t, "embedded")
	stored.succeeds("", "import", "testdata/defaulted-arch/backup.jsonl")
	server := fixture.StartStandalone(t, stored.dir)
	sh := newShell(t, server.Kubectl, "default")
	manifest, err := os.ReadFile("testdata/defaulted-arch/manifest.yaml")
	expect.NoError(t, err)

	for _, step := range []struct{ name, command, nodeSelector, generation string }{
		{"new", "apply --filename=-", unpinned, "1"},
		// What the earlier default put into an object survives the command that made it.
		{"client-side", "apply --filename=-", pinned, "1"},
		{"server-side", "apply --server-side --filename=-", pinned, "1"},
		{"server-side", "apply --filename=-", pinned, "1"},
		// A move to server-side apply removes the fields that kubectl owns and the manifest lacks.
		{"client-side", "apply --server-side --filename=-", unpinned, "2"},
		{"server-side", `patch componentschematic server-side --type=merge --patch={"spec":{"arch":null}}`, unpinned, "2"},
	} {
		_, err := sh.try(strings.ReplaceAll(string(manifest), "NAME", step.name), step.command)
		expect.NoError(t, err)
		schematic := newClient(t, server.Admin).collection(schematics, "default").get(step.name).expect(200)
		what := step.name + " after " + step.command
		expect.Equal(t, "the node selector of "+what, renderedNodeSelector(t, schematic), step.nodeSelector)
		expect.Equal(t, "the generation of "+what, schematic.text("metadata.generation"), step.generation)
	}
}
