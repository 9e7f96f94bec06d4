package controlplane

import "syscall"

// childAttributes puts the child in its own process group, so that Ctrl-C reaches only the parent, which
// then stops its children in order. If the parent is killed, the parent-death signal ends the child.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
