package references

import (
	"os"
	"regexp"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

var (
	yamlBlock         = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	platformNamespace = regexp.MustCompile("namespace: (oam|vela)-system")
)

func TestTheGuidesManifestsApplyWithoutAWarning(t *testing.T) {
	s := newScene(t)
	for _, role := range []string{"platform-operator", "developer", "application-operator", "kubevela"} {
		path, err := controlplane.RepositoryPath("docs/guides/" + role + ".md")
		expect.NoError(t, err)
		page, err := os.ReadFile(path)
		expect.NoError(t, err)
		blocks := yamlBlock.FindAllStringSubmatch(string(page), -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no manifest", path)
		}
		for _, block := range blocks {
			// The other tests would see what is in the platform's namespace.
			manifest := platformNamespace.ReplaceAllString(block[1], "namespace: "+s.namespace)
			_, err := cluster.Kubectl.Run(t.Context(), manifest, "create", "--filename=-", "--namespace", s.namespace, "--warnings-as-errors")
			expect.NoError(t, err)
		}
	}
}
