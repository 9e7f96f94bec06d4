package references

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"oam-apiserver/e2e/internal/expect"
)

// The first example of the article that introduced OAM, with the typo that it was printed with.
func TestTheWalkThroughOfAFrontendABackendAnIngressAndANetwork(t *testing.T) {
	t.Parallel()
	const folder = "testdata/walkthrough/"
	for name, apply := range map[string]string{"client-side": "--server-side=false", "server-side": "--server-side"} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			kubectl := func(stdin string, args ...string) (string, error) {
				output, err := cluster.Kubectl.Run(t.Context(), stdin, append(args, "--namespace", s.namespace, "--warnings-as-errors")...)
				return output.Stdout, err
			}
			for _, file := range []string{"platform.yaml", "components.yaml"} {
				_, err := kubectl("", "apply", apply, "--filename", folder+file)
				expect.NoError(t, err)
			}
			s.create(readManifests(t, folder+"network.yaml")[0]).warns("has no effect", `"network-id"`)

			const application = folder + "application.yaml"
			correct, err := os.ReadFile(application)
			expect.NoError(t, err)
			written := readManifests(t, application)[0]
			misspelt := strings.Replace(string(correct), "fromVariable(domainName)", "fromVaraible(domainName)", 1)
			_, err = kubectl(misspelt, "apply", apply, "--filename=-")
			t.Log(err)
			if err == nil || !containsAll(err.Error(), []string{
				"spec.components[0].traits[0].properties[0].value", `"[fromVaraible(domainName)]"`, `did you mean "[fromVariable(domainName)]"?`,
			}) {
				t.Error("want a refusal with the field, the typo and its correction")
			}
			s.get(written).code(404)

			applied, err := cluster.Kubectl.Run(t.Context(), "", "apply", apply, "--filename", application, "--namespace", s.namespace)
			expect.NoError(t, err)
			expect.Equal(t, "the warnings", strings.TrimSpace(applied.Stderr),
				`Warning: spec.components[1].applicationScopes: has no effect: the Cassandra has no pod template, so the scope "network" cannot isolate its pods`)
			output, err := kubectl("", "get", "--filename", application, "--output=json")
			expect.NoError(t, err)
			var stored object
			expect.NoError(t, json.Unmarshal([]byte(output), &stored))
			if difference := cmp.Diff(written["spec"], stored["spec"]); difference != "" {
				t.Errorf("it does not read back as written: %s", difference)
			}
		})
	}
}
