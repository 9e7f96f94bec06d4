package controlplane

import (
	"context"
	"fmt"
	"path/filepath"

	"k8s.io/client-go/rest"
)

// Program prepares a process that the caller starts and kills. It is ready when a GET of
// path at host answers 200. As for a kubelet's probe, its certificate is not checked.
func (c *Cluster) Program(file string, args []string, host, path string) *Process {
	config := &rest.Config{Host: host, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	return &Process{
		Name: filepath.Base(file), dir: filepath.Join(c.dir, fmt.Sprintf("program-%d", c.nextID.Add(1))),
		path: file, args: args, ready: httpProbe(config, path),
	}
}

// IsReady runs the readiness check once.
func (p *Process) IsReady(ctx context.Context) bool {
	return p.ready(ctx) == nil
}
