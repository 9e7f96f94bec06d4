package controlplane

import (
	"context"

	"oam-apiserver/e2e/internal/client"
)

// Controller is a running `oam-apiserver controller`.
type Controller struct {
	*Process
	// URL is the address of the controller's probes and metrics.
	URL string
}

// StartController starts a replica that the caller must kill, and waits until it leads or stands by.
func (c *Cluster) StartController(ctx context.Context, kubeconfig string, flags ...string) (*Controller, error) {
	path, err := ServerPath()
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	args := append([]string{"controller", "--kubeconfig=" + kubeconfig, "--metrics-bind-address=" + Loopback(port)}, flags...)
	url := "http://" + Loopback(port)
	controller := &Controller{c.Program(path, args, url, "/readyz"), url}
	if err := controller.Start(ctx); err != nil {
		controller.Kill()
		return nil, err
	}
	return controller, nil
}

// Metrics returns the controller's metrics in Prometheus' text format.
func (c *Controller) Metrics(ctx context.Context) (string, error) {
	body, err := client.Anonymous(c.URL).Fetch(ctx, "/metrics")
	return string(body), err
}

// KubectlAs writes a kubeconfig for a user with a client certificate.
func (c *Cluster) KubectlAs(path, user string, groups ...string) (Kubectl, error) {
	return Kubectl{Kubeconfig: path, Home: c.Kubectl.Home}, writeKubeconfig(path, WithCertificate(c.Admin, c.ClientCA.IssueClient(user, groups...)))
}
