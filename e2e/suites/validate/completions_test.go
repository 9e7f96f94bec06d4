package validate

import (
	"os/exec"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// completeInBash loads the script, and returns what bash would offer for the last of the words.
func completeInBash(t *testing.T, script string, words ...string) string {
	t.Helper()
	const complete = `
		source /dev/stdin
		COMP_WORDS=(oam-apiserver "$@")
		COMP_CWORD=$#
		[[ $(complete -p oam-apiserver) =~ -F\ ([^ ]+) ]]
		"${BASH_REMATCH[1]}" oam-apiserver "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
		echo "${COMPREPLY[@]}"`
	bash := exec.CommandContext(t.Context(), "bash", append([]string{"-c", complete, "bash"}, words...)...)
	bash.Stdin = strings.NewReader(script)
	offered, err := bash.CombinedOutput()
	expect.NoError(t, err)
	return strings.TrimSpace(string(offered))
}

func TestBashCompletesSubcommandsAndFlags(t *testing.T) {
	t.Parallel()
	script, err := controlplane.RunServerCommand(t.Context(), t.TempDir(), "completions", "bash")
	expect.NoError(t, err)
	expect.Equal(t, "a subcommand", completeInBash(t, script.Stdout, "vali"), "validate")
	expect.Equal(t, "a flag", completeInBash(t, script.Stdout, "serve", "--etcd-pre"), "--etcd-prefix")
}
