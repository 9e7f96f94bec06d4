package learning

import "testing"

func TestTheTutorial(t *testing.T) {
	t.Parallel()
	newTerminal(t).follow("docs/tutorial.md")
}
