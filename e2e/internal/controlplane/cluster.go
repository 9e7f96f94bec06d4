package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// ClusterOptions chooses the storage and the features of a Cluster.
type ClusterOptions struct {
	// KubernetesEtcd is the release that kube-apiserver uses.
	KubernetesEtcd EtcdRelease
	// ServerEtcd gives oam-apiserver an etcd of its own. Otherwise the two share one.
	ServerEtcd EtcdRelease
	// ExtraControllers run in kube-controller-manager in addition to those that newKubernetes lists.
	ExtraControllers []string
	// ExtraAPIServerFlags are added to the flags of kube-apiserver.
	ExtraAPIServerFlags []string
	// RunsPods adds Kubernetes' workload controllers, and the stand-in for a kubelet from the package kubelet.
	RunsPods bool
	// Bare leaves oam-apiserver for the caller to install.
	Bare bool
}

// Cluster is a Kubernetes control plane with oam-apiserver registered behind
// its aggregator.
type Cluster struct {
	*Kubernetes
	// Server is the replica that the aggregator calls, and Etcd is its storage.
	Server *Server
	Etcd   *Etcd

	dir       string
	processes []*Process
	// stopKubelet is nil unless the cluster runs pods.
	stopKubelet context.CancelFunc
	// nextID numbers the folders of processes and the store records, so that their names differ.
	nextID atomic.Int32
}

// Server is an oam-apiserver that delegates authentication and authorization to a Cluster.
type Server struct {
	*Process
	// Direct reaches the server without the aggregator, and has no credentials.
	Direct *rest.Config

	port int
}

// StartCluster starts a cluster that keeps its files in dir, and returns once
// clients can discover the OAM kinds.
func StartCluster(ctx context.Context, dir string, options ClusterOptions) (*Cluster, error) {
	c := &Cluster{dir: dir}
	if err := c.start(ctx, options); err != nil {
		c.Kill()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options ClusterOptions) (err error) {
	if c.Etcd, err = c.startEtcd(ctx, "kubernetes-etcd", options.KubernetesEtcd); err != nil {
		return err
	}
	if c.Kubernetes, err = newKubernetes(filepath.Join(c.dir, "kubernetes"), c.Etcd); err != nil {
		return err
	}
	c.APIServer.args = append(c.APIServer.args, options.ExtraAPIServerFlags...)
	for _, name := range options.ExtraControllers {
		c.ControllerManager.args = append(c.ControllerManager.args, "--controllers="+name)
	}
	c.processes = append(c.processes, c.APIServer, c.ControllerManager)
	if err := c.APIServer.Start(ctx); err != nil {
		return err
	}
	if options.RunsPods {
		if err := c.runPods(ctx); err != nil {
			return err
		}
	}
	if options.Bare {
		return c.ControllerManager.Start(ctx)
	}
	if options.ServerEtcd != "" {
		if c.Etcd, err = c.startEtcd(ctx, "server-etcd", options.ServerEtcd); err != nil {
			return err
		}
	}
	if err := c.install(ctx); err != nil {
		return err
	}
	if c.Server, err = c.StartServer(ctx, append(c.Etcd.Flags(), UsualRecord)...); err != nil {
		return err
	}
	c.processes = append(c.processes, c.Server.Process)
	if err := c.Route(ctx, c.Server.port); err != nil {
		return err
	}
	if err := c.WaitForAggregation(ctx); err != nil {
		return fmt.Errorf("%w\n%s", err, c.LogTails())
	}
	// kube-controller-manager starts last, so that its first discovery already finds the OAM kinds.
	if err := c.ControllerManager.Start(ctx); err != nil {
		return err
	}
	return c.waitForDryRunRole(ctx)
}

func (c *Cluster) startEtcd(ctx context.Context, folder string, release EtcdRelease) (*Etcd, error) {
	etcd, err := StartEtcd(ctx, filepath.Join(c.dir, folder), EtcdOptions{Release: release})
	if err == nil {
		c.processes = append(c.processes, etcd.Members...)
	}
	return etcd, err
}

// StartServer starts one more oam-apiserver, with only the rights of the
// shipped ServiceAccount. The flags choose its storage, and it gets a new store
// record unless they name one. The aggregator does not call it, and the caller
// must kill it.
func (c *Cluster) StartServer(ctx context.Context, flags ...string) (*Server, error) {
	path, err := ServerPath()
	if err != nil {
		return nil, err
	}
	if flags, err = c.withStoreRecord(ctx, flags); err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	ca, err := os.ReadFile(c.certificatePath("ca.crt"))
	if err != nil {
		return nil, err
	}
	direct := &rest.Config{
		Host:            "https://" + Loopback(port),
		TLSClientConfig: rest.TLSClientConfig{CAData: ca, ServerName: serviceName + "." + serviceNamespace + ".svc"},
		QPS:             -1,
	}
	server := &Server{Direct: direct, port: port, Process: &Process{
		Name: "oam-apiserver",
		dir:  filepath.Join(c.dir, fmt.Sprintf("server-%d", c.nextID.Add(1))),
		path: path,
		args: append([]string{
			"serve",
			"--bind-address=127.0.0.1",
			fmt.Sprintf("--secure-port=%d", port),
			"--tls-cert-file=" + c.certificatePath("tls.crt"),
			"--tls-private-key-file=" + c.certificatePath("tls.key"),
			"--kubeconfig=" + c.ServerKubeconfig(),
		}, flags...),
		ready: httpProbe(direct, "/readyz"),
	}}
	if err := server.Start(ctx); err != nil {
		server.Kill()
		return nil, err
	}
	return server, nil
}

// DirectAdmin reaches a server without the aggregator, as the cluster's administrator.
func (c *Cluster) DirectAdmin(server *Server) *rest.Config {
	return WithCertificate(server.Direct, KeyPair{Cert: c.Admin.CertData, Key: c.Admin.KeyData})
}

// Processes lists what StartCluster started.
func (c *Cluster) Processes() []*Process {
	return slices.Clone(c.processes)
}

// Kill ends every process. It uses SIGKILL, because the cluster's state is thrown away.
func (c *Cluster) Kill() {
	if c.stopKubelet != nil {
		c.stopKubelet()
	}
	for _, process := range slices.Backward(c.processes) {
		process.Kill()
	}
}

// CheckNoPanic returns an error if the log of any process shows a panic.
func (c *Cluster) CheckNoPanic() (err error) {
	for _, process := range c.processes {
		err = errors.Join(err, process.CheckNoPanic())
	}
	return err
}

// LogTails returns the end of every process's log.
func (c *Cluster) LogTails() string {
	var tails strings.Builder
	for _, process := range c.processes {
		tails.WriteString(process.LogTail())
	}
	return tails.String()
}
