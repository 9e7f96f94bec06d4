package controlplane

import (
	"context"

	"oam-apiserver/e2e/internal/kubelet"
)

// runPods starts the kubelet's stand-in, and prepares kube-controller-manager, which must not have started yet.
func (c *Cluster) runPods(ctx context.Context) error {
	c.ControllerManager.args = append(c.ControllerManager.args,
		"--controllers=deployment,replicaset,statefulset,daemonset,job,cronjob,resourcequota,pvc-protection,disruption",
		// At the usual 20 requests a second, tests would mostly wait for the rate limit.
		"--kube-api-qps=1000",
		"--kube-api-burst=1000")
	// Like the processes, the stand-in runs until Kill, and ctx only bounds its start.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.stopKubelet = stop
	defer context.AfterFunc(ctx, stop)()
	return kubelet.Start(running, c.Admin)
}
