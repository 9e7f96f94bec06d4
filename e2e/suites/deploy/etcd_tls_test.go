package deploy

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

const (
	caSecret     = "oam-etcd-ca"
	memberSecret = "oam-etcd-member-tls"
	clientSecret = "oam-etcd-client-tls"
	// With this lifetime the issuer checks its Secrets every second, and a certificate of a year is not due.
	quickRounds = "--certificate-lifetime=1m"
)

func dataOf(t *testing.T, name string) map[string][]byte {
	secret, err := secrets().Get(t.Context(), name, metav1.GetOptions{})
	expect.NoError(t, err)
	return secret.Data
}

func emptySecrets(t *testing.T, names ...string) {
	kubectl(t, "patch secret --namespace "+namespace+` --type=merge --patch {"data":null} `+strings.Join(names, " "))
}

// clientTLS has the credentials of a leaf's Secret.
func clientTLS(t *testing.T, name string) *tls.Config {
	data := dataOf(t, name)
	pair, err := tls.X509KeyPair(data["tls.crt"], data["tls.key"])
	expect.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(data["ca.crt"])
	return showing(&tls.Config{RootCAs: roots}, pair)
}

// showing sends the certificate even if the server asks for one from another CA.
func showing(config *tls.Config, pair tls.Certificate) *tls.Config {
	config = config.Clone()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return config
}

// fetchMembers asks a peer port for the list of members, over a new connection with these TLS settings.
func fetchMembers(t *testing.T, config *tls.Config, host string) ([]byte, error) {
	transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
	return client.Anonymous(host).WithTransport(transport).WithTimeout(controlplane.Patience).Fetch(t.Context(), "/members")
}

// greet returns the certificate of a client port once that has accepted ours, which TLS 1.3 shows only at the first read.
func greet(config *tls.Config, address string) (*x509.Certificate, error) {
	config = config.Clone()
	config.NextProtos = []string{"h2"}
	connection, err := tls.Dial("tcp", address, config)
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	connection.SetDeadline(time.Now().Add(controlplane.Patience))
	_, err = connection.Read(make([]byte, 1))
	return connection.ConnectionState().PeerCertificates[0], err
}

func (e *bundledEtcd) checkRefusals(t *testing.T) {
	asClient := clientTLS(t, clientSecret)
	asMember := clientTLS(t, memberSecret)
	foreign := controlplane.NewAuthority("oam-etcd CA").IssueClient("oam-etcd")
	foreignPair, err := tls.X509KeyPair(foreign.Cert, foreign.Key)
	expect.NoError(t, err)
	strangers := map[string]*tls.Config{
		"no certificate":           showing(asClient, tls.Certificate{}),
		"another CA's certificate": showing(asClient, foreignPair),
	}
	for _, each := range e.members {
		refused := func(what string, err error) {
			if err == nil {
				t.Errorf("%s accepts %s", each.name, what)
			}
		}
		peer := "://" + each.addresses[peerPort]
		for _, host := range []string{each.host(), "oam-etcd", "localhost", "127.0.0.1"} {
			named := asClient.Clone()
			named.ServerName = host
			_, err := greet(named, each.addresses[clientPort])
			expect.NoError(t, err)
		}
		_, err := fetchMembers(t, asMember, "https"+peer)
		expect.NoError(t, err)

		for what, config := range strangers {
			_, err = greet(config, each.addresses[clientPort])
			refused("a client with "+what, err)
			_, err = fetchMembers(t, config, "https"+peer)
			refused("a peer with "+what, err)
		}
		_, err = fetchMembers(t, asClient, "https"+peer)
		refused("a peer with the clients' certificate", err)
		_, err = fetchMembers(t, nil, "http"+peer)
		refused("a peer without TLS", err)
		refused("connections at the peer port without TLS", dial(each.addresses[plainPeerPort]))
	}
}

// expireLeaves signs both leaves again, with an end in the past.
func expireLeaves(t *testing.T) {
	ca := dataOf(t, caSecret)
	signer, err := tls.X509KeyPair(ca["ca.crt"], ca["ca.key"])
	expect.NoError(t, err)
	for _, name := range []string{memberSecret, clientSecret} {
		secret, err := secrets().Get(t.Context(), name, metav1.GetOptions{})
		expect.NoError(t, err)
		leaf := leafOf(t, secret.Data)
		leaf.NotAfter = time.Now().Add(-time.Hour)
		expired, err := x509.CreateCertificate(rand.Reader, leaf, signer.Leaf, leaf.PublicKey, signer.PrivateKey)
		expect.NoError(t, err)
		secret.Data["tls.crt"] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: expired})
		_, err = secrets().Update(t.Context(), secret, metav1.UpdateOptions{})
		expect.NoError(t, err)
	}
}

func leafOf(t *testing.T, data map[string][]byte) *x509.Certificate {
	pair, err := tls.X509KeyPair(data["tls.crt"], data["tls.key"])
	expect.NoError(t, err)
	return pair.Leaf
}

// awaitCurrentLeaves waits until each member serves the certificate in its Secret, and takes the clients' one.
func (e *bundledEtcd) awaitCurrentLeaves(t *testing.T) {
	for _, each := range e.members {
		expect.Eventually(t, "the certificate of "+each.name, func() error {
			served, err := greet(clientTLS(t, clientSecret), each.addresses[clientPort])
			if err == nil && !served.Equal(leafOf(t, dataOf(t, memberSecret))) {
				err = errors.New("it is not the one in the Secret")
			}
			return err
		})
	}
}

// The steps share one etcd, and follow its life.
func TestTheCertificatesOfEtcd(t *testing.T) {
	applyEtcd(t)
	installed := render(t, root)
	etcd := startEtcd(t, installed)
	server := etcd.startStandalone(t, installed)
	writes := startWriter(t, server)
	writes.advance(t, "after the installation")
	ca := dataOf(t, caSecret)

	t.Run("it takes only its own certificates", func(t *testing.T) {
		etcd.checkNeverPlain(t)
		etcd.checkRefusals(t)
	})
	t.Run("the commands work with the clients' Secret, and not without", func(t *testing.T) {
		checkCommands(t, etcd.members[0].addresses[clientPort])
	})
	t.Run("leaves are renewed without a restart or a failed write", func(t *testing.T) {
		during := startWriter(t, server)
		etcd.stopIssuer(t)
		// The leaves have less than half of this lifetime left.
		etcd.startIssuer(t, installed, "--certificate-lifetime=87600h")
		etcd.issuer.awaitReady(t)
		for _, name := range []string{memberSecret, clientSecret} {
			if end := leafOf(t, dataOf(t, name)).NotAfter; end.Before(time.Now().AddDate(9, 0, 0)) {
				t.Errorf("%s was not renewed, and expires at %v", name, end)
			}
		}
		etcd.awaitCurrentLeaves(t)
		during.advance(t, "after the renewal")
		during.checkNothingLost(t, server)
		expect.Equal(t, "failed writes", len(during.failures), 0)
		expect.Equal(t, "the CA", dataOf(t, caSecret), ca)
	})
	t.Run("it comes back from a shutdown in which the leaves expired", func(step *testing.T) {
		writes.stop()
		server.Kill()
		etcd.stopIssuer(step)
		etcd.killMembers()
		expireLeaves(step)

		// The issuer starts last, and nothing is restarted after it.
		etcd.start(step, installed, etcd.members...)
		flags := etcd.storageFlags(step, installed)
		folder := t.TempDir()
		started := make(chan error, 1)
		go func() {
			var err error
			server, err = controlplane.StartStandalone(t.Context(), folder, flags...)
			started <- err
		}()
		for _, each := range etcd.members {
			awaitLog(step, each.containers[0].Process, "certificate has expired")
		}
		etcd.startIssuer(step, installed)
		awaitReady(step, etcd.members...)
		expect.NoError(t, <-started)
		fixture.KillAfterTest(t, server.Process)
		writes.checkNothingLost(step, server)
	})
	t.Run("emptied or deleted Secrets are filled again with the same CA", func(t *testing.T) {
		etcd.stopIssuer(t)
		etcd.startIssuer(t, installed, quickRounds)
		etcd.issuer.awaitReady(t)
		awaitFilled := func() {
			expect.Eventually(t, "the Secrets", func() error {
				for _, name := range []string{caSecret, memberSecret, clientSecret} {
					if !bytes.Equal(dataOf(t, name)["ca.crt"], ca["ca.crt"]) {
						return fmt.Errorf("%s lacks the CA", name)
					}
				}
				return nil
			})
			etcd.issuer.awaitReady(t)
			etcd.awaitCurrentLeaves(t)
		}
		emptySecrets(t, caSecret, memberSecret, clientSecret)
		awaitFilled()

		kubectl(t, "delete secrets --selector app.kubernetes.io/name=oam-etcd-issuer --namespace "+namespace)
		awaitLog(t, etcd.issuer.Process, "which the manifests in deploy/ create")
		if etcd.issuer.probe(t.Context()) == nil {
			t.Error("the issuer is ready without its Secrets")
		}
		startWriter(t, server).advance(t, "without the Secrets")
		kubectl(t, "apply --filename "+root+"/components/bundled-etcd/issuer.yaml")
		awaitFilled()
	})
	t.Run("a lost CA is reported, and can be replaced", func(t *testing.T) {
		etcd.stopIssuer(t)
		leaves := dataOf(t, memberSecret)
		emptySecrets(t, caSecret)
		etcd.startIssuer(t, installed)
		awaitLog(t, etcd.issuer.Process, "Replacing the CA")
		if etcd.issuer.probe(t.Context()) == nil {
			t.Error("the issuer is ready without its CA")
		}
		expect.Equal(t, "the members' Secret", dataOf(t, memberSecret), leaves)
		latest := startWriter(t, server)
		latest.advance(t, "without the CA")

		// These are the steps of docs/etcd.md.
		etcd.stopIssuer(t)
		emptySecrets(t, caSecret, memberSecret, clientSecret)
		etcd.startIssuer(t, installed)
		etcd.issuer.awaitReady(t)
		etcd.killMembers()
		etcd.start(t, installed, etcd.members...)
		awaitReady(t, etcd.members...)
		if bytes.Equal(dataOf(t, caSecret)["ca.crt"], ca["ca.crt"]) {
			t.Error("the CA is the same")
		}
		latest.advance(t, "with the new CA")
		latest.checkNothingLost(t, server)
		writes.checkNothingLost(t, server)
	})
}

// checkCommands gets credentials as docs/etcd.md does. The address stands for a forwarded port.
func checkCommands(t *testing.T, address string) {
	folder := t.TempDir()
	for _, file := range []string{"ca.crt", "tls.crt", "tls.key"} {
		template := fmt.Sprintf(`go-template={{index .data %q | base64decode}}`, file)
		output, err := cluster.Kubectl.Run(t.Context(), "", "-n", namespace, "get", "secret", clientSecret, "-o", template)
		expect.NoError(t, err)
		expect.NoError(t, os.WriteFile(filepath.Join(folder, file), []byte(output.Stdout), 0o600))
	}
	flags := []string{
		"--etcd-servers=https://" + address,
		"--etcd-cafile=" + filepath.Join(folder, "ca.crt"),
		"--etcd-certfile=" + filepath.Join(folder, "tls.crt"),
		"--etcd-keyfile=" + filepath.Join(folder, "tls.key"),
	}
	run := func(flags []string, args ...string) error {
		_, err := controlplane.RunServerCommand(t.Context(), folder, append(args, flags...)...)
		return err
	}
	backup := filepath.Join(folder, "backup.jsonl")
	expect.NoError(t, run(flags, "export", backup))
	expect.NoError(t, run(flags, "import", backup, "--etcd-prefix=/copy"))
	for _, lacking := range [][]string{flags[:2], {"--etcd-servers=http://" + address}} {
		if err := run(lacking, "export", "-"); err == nil || !strings.Contains(err.Error(), "storage is unavailable") {
			t.Errorf("export with only %v: %v", lacking, err)
		}
	}
}

// checkWhoReachesTheCA looks at the volumes of all pods, and at the rights of their accounts.
func checkWhoReachesTheCA(t *testing.T, installed manifests) {
	var allowed []string
	for _, workload := range []string{"oam-apiserver", "oam-etcd", "oam-etcd-issuer"} {
		pod := installed.template(t, workload).Spec
		for _, volume := range pod.Volumes {
			if !slices.Contains([]string{memberSecret, clientSecret}, volume.Secret.SecretName) {
				t.Errorf("%s mounts %s", workload, volume.Secret.SecretName)
			}
		}
		if pod.AutomountServiceAccountToken != nil && !*pod.AutomountServiceAccountToken {
			continue
		}
		account := fmt.Sprintf(" --namespace %s --as system:serviceaccount:%[1]s:%s", namespace, pod.ServiceAccountName)
		for _, right := range []string{"get secrets/" + caSecret, "get secrets/other", "list secrets", "create secrets", "create pods"} {
			// kubectl fails when its answer is no.
			if answer, _ := try(t, "", "auth can-i "+right+account); answer != "no" {
				allowed = append(allowed, workload+": "+right)
			}
		}
	}
	expect.Equal(t, "the rights", allowed, []string{"oam-etcd-issuer: get secrets/" + caSecret})
}
