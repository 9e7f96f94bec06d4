package references

import (
	"os"
	"regexp"
	"strings"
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
		path := "docs/guides/" + role + ".md"
		blocks := yamlBlock.FindAllStringSubmatch(readRepositoryFile(t, path), -1)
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

func readRepositoryFile(t *testing.T, name string) string {
	t.Helper()
	path, err := controlplane.RepositoryPath(name)
	expect.NoError(t, err)
	content, err := os.ReadFile(path)
	expect.NoError(t, err)
	return string(content)
}

func TestTheReadmeShowsTheServersAnswerToAWrongUnit(t *testing.T) {
	s := newScene(t)
	apply := []string{"apply", "--filename=-", "--namespace", s.namespace}
	_, err := cluster.Kubectl.Run(t.Context(), readRepositoryFile(t, "examples/1-platform-v1beta1.yaml"), apply...)
	expect.NoError(t, err)

	mistaken := strings.Replace(readRepositoryFile(t, "examples/5-application-v1beta1.yaml"), "512Mi", "512MB", 1)
	output, err := cluster.Kubectl.Run(t.Context(), mistaken, apply...)
	answer := strings.TrimSpace(output.Stderr)
	if err == nil || !strings.Contains(readRepositoryFile(t, "README.md"), "\n"+answer+"\n```") {
		t.Errorf("the README does not show this answer: %s", answer)
	}
}
