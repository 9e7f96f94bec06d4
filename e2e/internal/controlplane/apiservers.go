package controlplane

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"
)

// StartAPIServer starts a second kube-apiserver on the same etcd, and returns an administrator's
// client config for it. The caller must kill it. The two share one identity Lease, because they
// run on one host.
func (k *Kubernetes) StartAPIServer(ctx context.Context) (*Process, *rest.Config, error) {
	port, err := FreePort()
	if err != nil {
		return nil, nil, err
	}
	admin := rest.CopyConfig(k.Admin)
	admin.Host = "https://" + Loopback(port)
	process := &Process{
		Name: fmt.Sprint("kube-apiserver-", port), dir: k.dir, path: k.APIServer.path,
		args:  append(slices.Clone(k.APIServer.args), fmt.Sprint("--secure-port=", port)),
		ready: httpProbe(admin, "/readyz"),
	}
	if err := process.Start(ctx); err != nil {
		process.Kill()
		return nil, nil, err
	}
	return process, admin, nil
}

// StandIn prepares a proxy that listens at address in place of kube-apiserver. It writes an administrator's
// kubeconfig for that address, and returns the proxy's TLS settings, which admit only the cluster's users.
func (k *Kubernetes) StandIn(address, kubeconfig string) (*tls.Config, error) {
	serving := k.ClientCA.issueLoopback("stand-in")
	pair, err := tls.X509KeyPair(serving.Cert, serving.Key)
	if err != nil {
		return nil, err
	}
	users := x509.NewCertPool()
	users.AppendCertsFromPEM(k.ClientCA.Cert)
	admin := rest.CopyConfig(k.Admin)
	admin.Host = "https://" + address
	config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: users, ClientAuth: tls.RequireAndVerifyClientCert}
	return config, writeKubeconfig(kubeconfig, admin)
}
