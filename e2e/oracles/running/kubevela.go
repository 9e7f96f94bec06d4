package running

import (
	"context"
	"os"
	"path/filepath"

	"oam-apiserver/e2e/internal/controlplane"
)

// StartKubeVela installs the CRDs in a folder on a bare cluster, and starts KubeVela's controller, which the caller must kill.
// Its only listener is that for probes, on loopback. It calls any host that it is told to: see Collection.WithoutCallsOut.
func StartKubeVela(ctx context.Context, cluster *controlplane.Cluster, program, crds string) (*controlplane.Process, error) {
	for _, args := range [][]string{
		{"create", "namespace", definitionsNamespace},
		{"create", "--filename", crds},
		{"wait", "--for=condition=Established", "customresourcedefinitions", "--all"},
	} {
		if _, err := cluster.Kubectl.Run(ctx, "", args...); err != nil {
			return nil, err
		}
	}
	port, err := controlplane.FreePort()
	if err != nil {
		return nil, err
	}
	probes := controlplane.Loopback(port)
	controller := cluster.Program(program, []string{
		"--health-addr=" + probes, "--metrics-addr=0", "--profiling-addr=", "--use-webhook=false",
		"--kube-api-qps=400", "--kube-api-burst=600",
		// A step that keeps failing ends the same way, only sooner.
		"--max-workflow-step-error-retry-times=4",
	}, "http://"+probes, "/readyz")
	// It has no flag for a kubeconfig, and the folder of its log is its home.
	settings := filepath.Join(filepath.Dir(controller.LogPath()), ".kube")
	if err := os.MkdirAll(settings, 0o700); err != nil {
		return nil, err
	}
	if err := os.Symlink(cluster.Kubectl.Kubeconfig, filepath.Join(settings, "config")); err != nil {
		return nil, err
	}
	if err := controller.Start(ctx); err != nil {
		controller.Kill()
		return nil, err
	}
	return controller, nil
}
