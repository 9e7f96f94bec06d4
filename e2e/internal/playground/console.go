package playground

import (
	"context"
	"fmt"
	"os"
	"strings"

	"oam-apiserver/e2e/internal/controlplane"
)

// StartConsole starts a local console with the administrator's rights, and returns its link. The caller must kill it.
func (p *Playground) StartConsole(ctx context.Context, flags ...string) (console *controlplane.Process, link string, err error) {
	server, err := controlplane.ServerPath()
	if err != nil {
		return nil, "", err
	}
	helm, err := controlplane.ToolPath("helm4")
	if err != nil {
		return nil, "", err
	}
	port, err := controlplane.FreePort()
	if err != nil {
		return nil, "", err
	}
	args := []string{"console", "--kubeconfig=" + p.Kubectl.Kubeconfig, fmt.Sprint("--port=", port), "--helm=" + helm}
	console = p.Program(server, append(args, flags...), "http://"+controlplane.Loopback(port), "/healthz")
	var printed []byte
	if err = console.Start(ctx); err == nil {
		printed, err = os.ReadFile(console.LogPath())
	}
	if err != nil {
		console.Kill()
		return nil, "", err
	}
	return console, strings.TrimSpace(string(printed)), nil
}
