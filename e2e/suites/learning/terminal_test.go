package learning

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/page"
)

// A terminal is a reader's shell, which ends its test at the first surprise.
type terminal struct {
	t      *testing.T
	reader *page.Reader
}

// newTerminal starts in an empty folder, with the variables that `make cluster` prints.
func newTerminal(t *testing.T) terminal {
	return newTerminalWith(t, cluster.Path)
}

func newTerminalWith(t *testing.T, path string) terminal {
	reader, err := page.NewReader(t.TempDir(), cluster.Kubectl.Kubeconfig, path)
	expect.NoError(t, err)
	return terminal{t, reader}
}

func repositoryPath(t *testing.T, name string) string {
	path, err := controlplane.RepositoryPath(name)
	expect.NoError(t, err)
	return path
}

// withExamples copies examples/ into the folder, for commands that expect the root of the checkout.
func (term terminal) withExamples() terminal {
	expect.NoError(term.t, os.CopyFS(filepath.Join(term.reader.Dir, "examples"), os.DirFS(repositoryPath(term.t, "examples"))))
	return term
}

// follow takes the steps of a page of the checkout, or only those under the given headings.
func (term terminal) follow(name string, sections ...string) {
	term.t.Helper()
	markdown, err := os.ReadFile(repositoryPath(term.t, name))
	expect.NoError(term.t, err)
	steps, err := page.Parse(string(markdown))
	expect.NoError(term.t, err)
	steps = slices.DeleteFunc(steps, func(step page.Step) bool { return len(sections) > 0 && !slices.Contains(sections, step.Section) })
	if len(steps) == 0 {
		term.t.Fatalf("%s has nothing to follow", name)
	}
	for _, step := range steps {
		if err := term.reader.Follow(term.t.Context(), step); err != nil {
			term.t.Fatalf("%s:%d: %v", name, step.Line, err)
		}
	}
}

// run takes a command as if a page had it, with these lines of output.
func (term terminal) run(command string, shown ...string) {
	term.t.Helper()
	expect.NoError(term.t, term.reader.Follow(term.t.Context(), page.Step{Text: command, Shown: shown}))
}
