//go:build !linux

package controlplane

import "syscall"

// childAttributes leaves the child in the parent's process group, so that Ctrl-C reaches it. Only Linux
// has a parent-death signal.
func childAttributes() *syscall.SysProcAttr {
	return nil
}
