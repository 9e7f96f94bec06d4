package bench

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"oam-apiserver/e2e/internal/controlplane"
)

// KubeVela says where its parts are. None of them is in this repository.
type KubeVela struct {
	// Controller is the program that is built from cmd/core.
	Controller string
	// CRDs and Definitions are folders that have, at any depth, kubevela__*.yaml and *.rendered.yaml.
	CRDs, Definitions string
}

// chartFlags are those that KubeVela's chart sets by default to something other than the program's own default.
// The webhook and the cluster gateway are left out, which only saves KubeVela work.
var chartFlags = []string{
	"--enable-leader-election",
	"--optimize-disable-component-revision",
	"--optimize-mark-with-prob=0.1",
	"--application-revision-limit=2",
	"--definition-revision-limit=2",
	"--kube-api-qps=400",
	"--kube-api-burst=600",
	"--feature-gates=ZstdResourceTracker=true,ZstdApplicationRevision=true",
}

func (k KubeVela) crdFiles() (files []string, err error) {
	err = fs.WalkDir(os.DirFS(k.CRDs), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "kubevela__") && strings.HasSuffix(name, ".yaml") {
			files = append(files, filepath.Join(k.CRDs, name))
		}
		return err
	})
	if err != nil || len(files) > 0 {
		return files, err
	}
	return nil, fmt.Errorf("%s has no kubevela__*.yaml", k.CRDs)
}

// startKubeVela installs the CRDs, and starts a controller that the caller must kill. As in the chart, it acts as a
// service account that is a cluster administrator.
func startKubeVela(ctx context.Context, cluster *controlplane.Cluster, program string, crdFiles []string) (*controlplane.Process, error) {
	for _, file := range crdFiles {
		if _, err := cluster.Kubectl.Run(ctx, "", "create", "--filename", file); err != nil {
			return nil, err
		}
	}
	for _, command := range []string{
		"wait --for=condition=Established --timeout=90s customresourcedefinitions --all",
		"create namespace " + velaNamespace,
		"create serviceaccount vela-core --namespace=" + velaNamespace,
		"create clusterrolebinding vela-core --clusterrole=cluster-admin --serviceaccount=" + velaNamespace + ":vela-core",
	} {
		if _, err := cluster.Kubectl.Run(ctx, "", strings.Fields(command)...); err != nil {
			return nil, err
		}
	}
	port, err := controlplane.FreePort()
	if err != nil {
		return nil, err
	}
	health := controlplane.Loopback(port)
	// An address of 0 turns a listener off. Those of the webhook and the profiler are off unless asked for.
	flags := append([]string{"--health-addr=" + health, "--metrics-addr=0", "--leader-election-namespace=" + velaNamespace}, chartFlags...)
	controller := cluster.Program(program, flags, "http://"+health, "/readyz")
	// The program has no flag for a kubeconfig. Its home is the folder of its log.
	if err := writeKubeVelaConfig(ctx, cluster, filepath.Join(filepath.Dir(controller.LogPath()), ".kube", "config")); err != nil {
		return nil, err
	}
	if err := controller.Start(ctx); err != nil {
		controller.Kill()
		return nil, err
	}
	return controller, nil
}

func writeKubeVelaConfig(ctx context.Context, cluster *controlplane.Cluster, path string) error {
	token, err := cluster.Kubectl.Run(ctx, "", "create", "token", "vela-core", "--namespace="+velaNamespace, "--duration=4h")
	if err != nil {
		return err
	}
	config, err := clientcmd.LoadFromFile(cluster.Kubectl.Kubeconfig)
	if err != nil {
		return err
	}
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: strings.TrimSpace(token.Stdout)}
	}
	return clientcmd.WriteToFile(*config, path)
}
