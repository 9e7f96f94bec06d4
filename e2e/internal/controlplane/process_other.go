//go:build !linux

package controlplane

import "syscall"

// Without a death signal, the child stays in our group so that Ctrl-C reaches it.
func childAttributes() *syscall.SysProcAttr {
	return nil
}
