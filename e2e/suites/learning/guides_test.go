package learning

import "testing"

func TestTheRoleGuidesEndReady(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	for _, role := range []string{"developer", "application-operator", "platform-operator"} {
		term.follow("docs/guides/" + role + ".md")
	}
	// The guides name these commands only in their text.
	term.run("oam-apiserver render my-app/")
	term.run("kubectl explain trait-backup.spec", "How many days a copy is kept.…")
	term.run("kubectl get appconfigs --all-namespaces "+readiness, "photos Ready=True", "accounts Ready=True")
}
