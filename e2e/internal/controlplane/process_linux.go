package controlplane

import "syscall"

// A group of its own keeps Ctrl-C from the child, so that the parent can stop
// its children in order. The death signal covers a parent that gets no chance to.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
