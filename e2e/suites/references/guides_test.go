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

// The learning suite runs the other guides.
func TestTheKubeVelaGuidesManifestsApplyWithoutAWarning(t *testing.T) {
	s := newScene(t)
	blocks := yamlBlock.FindAllStringSubmatch(readRepositoryFile(t, "docs/guides/kubevela.md"), -1)
	if len(blocks) == 0 {
		t.Error("the guide has no manifest")
	}
	for _, block := range blocks {
		// The other tests would see what is in the platform's namespace.
		manifest := platformNamespace.ReplaceAllString(block[1], "namespace: "+s.namespace)
		_, err := cluster.Kubectl.Run(t.Context(), manifest, "create", "--filename=-", "--namespace", s.namespace, "--warnings-as-errors")
		expect.NoError(t, err)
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

func TestTheDocsShowTheServersAnswers(t *testing.T) {
	s := newScene(t)
	_, err := cluster.Kubectl.Run(t.Context(), readRepositoryFile(t, "examples/1-platform-v1beta1.yaml"), "apply", "--filename=-", "--namespace", s.namespace)
	expect.NoError(t, err)

	for page, mistake := range map[string][2]string{"README.md": {"512Mi", "512MB"}, "docs/dry-runs.md": {"count: 3", "count: -1"}} {
		mistaken := strings.Replace(readRepositoryFile(t, "examples/5-application-v1beta1.yaml"), mistake[0], mistake[1], 1)
		output, err := cluster.Kubectl.Run(t.Context(), mistaken, "apply", "--filename=-", "--dry-run=server", "--namespace", s.namespace)
		// A dry run of the file's other objects warns that they do not find each other.
		_, answer, _ := strings.Cut(strings.TrimSpace(output.Stderr), "The Application")
		if err == nil || !strings.Contains(readRepositoryFile(t, page), "\nThe Application"+answer+"\n```") {
			t.Errorf("%s does not show this answer: %s", page, answer)
		}
	}
}
