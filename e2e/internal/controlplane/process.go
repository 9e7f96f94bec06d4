package controlplane

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const logTailLines = 25

// Process is a child that can be stopped and started again with the same
// arguments. Its methods must not be called concurrently.
type Process struct {
	Name string

	dir   string
	path  string
	args  []string
	ready func(context.Context) error
	run   *run
}

// run is one execution of a Process. err is set before exited is closed.
type run struct {
	command *exec.Cmd
	exited  chan struct{}
	err     error
}

// Start runs the process and waits until it is ready.
func (p *Process) Start(ctx context.Context) error {
	if err := p.launch(); err != nil {
		return err
	}
	return p.WaitUntilReady(ctx)
}

func (p *Process) launch() error {
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return err
	}
	log, err := os.OpenFile(p.LogPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	command := exec.Command(p.path, p.args...)
	command.Dir = p.dir
	command.Env = isolatedEnvironment(p.dir)
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = childAttributes()

	current := &run{command: command, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the thread that forked ends, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := command.Start()
		started <- err
		if err == nil {
			current.err = command.Wait()
			close(current.exited)
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("starting %s: %w", p.Name, err)
	}
	p.run = current
	return nil
}

// isolatedEnvironment hides the user's kubeconfig, proxies and ETCD_ settings.
func isolatedEnvironment(home string) []string {
	environment := []string{"HOME=" + home, "RUST_BACKTRACE=1"}
	// CI sets GOGC and GOMEMLIMIT, so that the control plane spends less time collecting garbage.
	for _, name := range []string{"PATH", "GOGC", "GOMEMLIMIT"} {
		environment = append(environment, name+"="+os.Getenv(name))
	}
	if authorities, isSet := os.LookupEnv("SSL_CERT_FILE"); isSet {
		environment = append(environment, "SSL_CERT_FILE="+authorities)
	}
	return environment
}

// WaitUntilReady waits for the readiness check, or for the process to exit.
func (p *Process) WaitUntilReady(ctx context.Context) error {
	if p.ready == nil {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func(current *run) {
		select {
		case <-current.exited:
			cancel(fmt.Errorf("it exited (%s)", current.command.ProcessState))
		case <-ctx.Done():
		}
	}(p.run)
	if err := WaitFor(ctx, p.Name, p.ready); err != nil {
		return fmt.Errorf("%w\n%s", err, p.LogTail())
	}
	return nil
}

// Exited is closed when the current run ends.
func (p *Process) Exited() <-chan struct{} {
	return p.run.exited
}

// PID returns the process ID of the current run.
func (p *Process) PID() int {
	return p.run.command.Process.Pid
}

// Signal sends a signal and returns at once.
func (p *Process) Signal(signal syscall.Signal) error {
	return p.run.command.Process.Signal(signal)
}

// Stop sends a signal and waits. It fails unless the process exits with status 0.
func (p *Process) Stop(signal syscall.Signal) error {
	if err := p.Signal(signal); err != nil {
		return fmt.Errorf("signalling %s: %w", p.Name, err)
	}
	select {
	case <-p.run.exited:
		return p.run.err
	case <-time.After(Patience):
		p.Kill()
		return fmt.Errorf("%s did not exit on %s", p.Name, signal)
	}
}

// Kill sends SIGKILL, and returns once the process is gone.
func (p *Process) Kill() {
	if p.run == nil {
		return
	}
	// The only possible error is that it has already exited.
	_ = p.run.command.Process.Kill()
	<-p.run.exited
}

// LogPath is the file that holds the output of all runs.
func (p *Process) LogPath() string {
	return filepath.Join(p.dir, p.Name+".log")
}

// CheckNoPanic returns an error if the log shows a Rust panic. The exit status would not
// show it, because the process survives a panic in one of its tasks.
func (p *Process) CheckNoPanic() error {
	if p.run == nil {
		return nil
	}
	content, err := os.ReadFile(p.LogPath())
	if _, report, found := bytes.Cut(content, []byte(" panicked at ")); found {
		return fmt.Errorf("%s panicked at %.4000s", p.LogPath(), report)
	}
	return err
}

// LogTail returns the end of the log under a heading, for failure reports.
func (p *Process) LogTail() string {
	content, err := os.ReadFile(p.LogPath())
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	lines = lines[max(0, len(lines)-logTailLines):]
	return fmt.Sprintf("--- end of %s\n%s\n", p.LogPath(), strings.Join(lines, "\n"))
}
