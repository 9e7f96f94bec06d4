package controlplane

import (
	"fmt"
	"path/filepath"

	"k8s.io/client-go/rest"
)

// FrontProxyName is the only common name that may assert an identity in headers.
const FrontProxyName = "front-proxy"

// Kubernetes is kube-apiserver and kube-controller-manager. No pod starts
// unless ClusterOptions.RunsPods is set.
type Kubernetes struct {
	APIServer         *Process
	ControllerManager *Process
	// Admin and Kubectl act as a member of system:masters.
	Admin   *rest.Config
	Kubectl Kubectl
	// ClientCA signs users' certificates, and FrontProxyCA signs the aggregator's client certificate.
	ClientCA     *Authority
	FrontProxyCA *Authority

	dir string
}

// newKubernetes writes the control plane's files, and starts nothing.
func newKubernetes(dir string, etcd *Etcd) (*Kubernetes, error) {
	apiServer, err := ToolPath("kube-apiserver")
	if err != nil {
		return nil, err
	}
	controllerManager, err := ToolPath("kube-controller-manager")
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}

	k := &Kubernetes{
		dir:      dir,
		ClientCA: NewAuthority("cluster-ca"),
		Kubectl:  Kubectl{Kubeconfig: filepath.Join(dir, "admin.kubeconfig"), Home: dir},
	}
	k.Admin = WithCertificate(&rest.Config{
		Host:            "https://" + Loopback(port),
		TLSClientConfig: rest.TLSClientConfig{CAData: k.ClientCA.Cert},
		QPS:             -1,
	}, k.ClientCA.IssueClient("admin", "system:masters"))
	k.APIServer = &Process{
		Name: "kube-apiserver", dir: dir, path: apiServer,
		args:  append(apiServerFlags(port), etcd.Flags()...),
		ready: httpProbe(k.Admin, "/readyz"),
	}
	k.ControllerManager = &Process{
		Name: "kube-controller-manager", dir: dir, path: controllerManager,
		args: []string{
			"--kubeconfig=" + k.Kubectl.Kubeconfig,
			"--controllers=garbagecollector,namespace,clusterrole-aggregation,serviceaccount",
			"--leader-elect=false",
			"--secure-port=0",
		},
		// This account exists only once the service account controller is running.
		ready: httpProbe(k.Admin, "/api/v1/namespaces/default/serviceaccounts/default"),
	}
	return k, k.writeCredentials()
}

func apiServerFlags(port int) []string {
	return []string{
		"--bind-address=127.0.0.1",
		fmt.Sprintf("--secure-port=%d", port),
		// A loopback address cannot be published as an endpoint.
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file=serving.crt",
		"--tls-private-key-file=serving.key",
		"--client-ca-file=ca.crt",
		"--authorization-mode=RBAC",
		// This makes kube-apiserver log each reload of a certificate.
		"--vmodule=dynamic_serving_content=2",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=service-accounts.key",
		"--service-account-signing-key-file=service-accounts.key",
		"--proxy-client-cert-file=front-proxy.pem",
		"--proxy-client-key-file=front-proxy.pem",
		"--requestheader-client-ca-file=front-proxy-ca.crt",
		"--requestheader-allowed-names=" + FrontProxyName,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-uid-headers=X-Remote-Uid",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
	}
}

func (k *Kubernetes) writeCredentials() error {
	serving := k.ClientCA.issueLoopback("kube-apiserver")
	err := writeFiles(k.dir, map[string][]byte{
		"ca.crt":               k.ClientCA.Cert,
		"serving.crt":          serving.Cert,
		"serving.key":          serving.Key,
		"service-accounts.key": encodeKey(newKey()),
	})
	if err != nil {
		return err
	}
	if err := k.writeFrontProxy(NewAuthority("front-proxy-ca")); err != nil {
		return err
	}
	return writeKubeconfig(k.Kubectl.Kubeconfig, k.Admin)
}

func (k *Kubernetes) writeFrontProxy(authority *Authority) error {
	if err := k.TrustFrontProxies(authority); err != nil {
		return err
	}
	return k.IssueFrontProxy(authority)
}

// TrustFrontProxies replaces the request-header CAs. kube-apiserver reloads them, and adds
// them to the authentication ConfigMap, where it leaves the earlier ones.
func (k *Kubernetes) TrustFrontProxies(authorities ...*Authority) error {
	var bundle []byte
	for _, authority := range authorities {
		bundle = append(bundle, authority.Cert...)
	}
	return writeFiles(k.dir, map[string][]byte{"front-proxy-ca.crt": bundle})
}

// IssueFrontProxy replaces the aggregator's certificate, which kube-apiserver reloads.
func (k *Kubernetes) IssueFrontProxy(authority *Authority) error {
	k.FrontProxyCA = authority
	client := authority.IssueClient(FrontProxyName)
	return writeFiles(k.dir, map[string][]byte{"front-proxy.pem": append(client.Cert, client.Key...)})
}
