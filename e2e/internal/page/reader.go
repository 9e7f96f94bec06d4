package page

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
)

const (
	// A person types more slowly than a test does, and so sees a cluster that has settled.
	// A command that only looks is therefore repeated, for this long, until it shows what the page does.
	settlingTime  = 30 * time.Second
	retryInterval = 200 * time.Millisecond
)

var onlyLooks = regexp.MustCompile(`^(kubectl (get|describe|explain)|(kubectl oam|oam-apiserver) (status|history)) `)

// Each script has a shell of its own, and hands its variables and its folder on in a file.
const prologue = `source "$HOME/state"
trap '{ export -p; printf "cd %q\n" "$PWD"; } >"$HOME/state"' EXIT
set -o allexport -o errexit -o nounset -o pipefail
`

// A Reader is one terminal. Its variables, its files and its working folder last from step to step.
type Reader struct {
	// Dir is the folder in which the reader starts. It is empty at first.
	Dir string

	home, path string
}

// NewReader keeps its files in home. It gets a copy of the kubeconfig, and path in front of the usual PATH.
func NewReader(home, kubeconfig, path string) (*Reader, error) {
	r := &Reader{Dir: filepath.Join(home, "work"), home: home, path: os.Getenv("PATH")}
	if path != "" {
		r.path = path + string(os.PathListSeparator) + r.path
	}
	credentials, err := os.ReadFile(kubeconfig)
	return r, errors.Join(err,
		os.Mkdir(r.Dir, 0o700),
		os.WriteFile(filepath.Join(home, "kubeconfig"), credentials, 0o600),
		os.WriteFile(filepath.Join(home, "state"), nil, 0o600))
}

// Follow takes a step, and returns an error if the outcome differs from the page.
func (r *Reader) Follow(ctx context.Context, step Step) error {
	if step.File != "" {
		if !filepath.IsLocal(step.File) {
			return fmt.Errorf("%s is outside the working folder", step.File)
		}
		_, err := r.run(ctx, `mkdir -p "$(dirname "$1")"; printf %s "$2" >"$1"`, step.File, step.Text)
		return err
	}
	for deadline := time.Now().Add(settlingTime); ; time.Sleep(retryInterval) {
		output, err := r.run(ctx, step.Text)
		// A page may show a refusal, so the output decides wherever it shows one.
		if _, hasExited := errors.AsType[*exec.ExitError](err); err == nil || hasExited && len(step.Shown) > 0 {
			err = checkOutput(step.Shown, output)
		}
		if err == nil {
			return nil
		}
		if len(step.Shown) == 0 || !onlyLooks.MatchString(step.Text) || time.Now().After(deadline) || ctx.Err() != nil {
			return fmt.Errorf("%w\n$ %s\n%s", err, strings.TrimSpace(step.Text), output)
		}
	}
}

// run returns both output streams as one, as a terminal shows them.
func (r *Reader) run(ctx context.Context, script string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, controlplane.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, "bash", append([]string{"--norc", "-c", prologue + script, "bash"}, args...)...)
	command.Dir = r.Dir
	command.Env = []string{"HOME=" + r.home, "KUBECONFIG=" + filepath.Join(r.home, "kubeconfig"), "PATH=" + r.path}
	// The shell's children end with it, also those that it left in the background.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	output, err := command.CombinedOutput()
	if errors.Is(err, exec.ErrWaitDelay) {
		_ = command.Cancel()
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return string(output), err
}
