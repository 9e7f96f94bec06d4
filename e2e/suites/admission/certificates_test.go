package admission

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// algorithm is a type of key, and one way of signing with it.
type algorithm struct {
	name      string
	newKey    func() (crypto.Signer, error)
	signature x509.SignatureAlgorithm
}

func onCurve(curve elliptic.Curve, signature x509.SignatureAlgorithm) algorithm {
	newKey := func() (crypto.Signer, error) { return ecdsa.GenerateKey(curve, rand.Reader) }
	return algorithm{strings.ToLower(fmt.Sprint(curve.Params().Name, "-", signature)), newKey, signature}
}

// algorithms has each curve with each hash, and the other types of key that Go's TLS takes.
func algorithms() []algorithm {
	newRSA := func() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, 2048) }
	newEd25519 := func() (crypto.Signer, error) {
		_, key, err := ed25519.GenerateKey(rand.Reader)
		return key, err
	}
	all := []algorithm{
		{"rsa-sha512", newRSA, x509.SHA512WithRSA},
		{"rsa-pss-sha384", newRSA, x509.SHA384WithRSAPSS},
		{"ed25519", newEd25519, x509.PureEd25519},
	}
	for _, curve := range []elliptic.Curve{elliptic.P256(), elliptic.P384(), elliptic.P521()} {
		for _, signature := range []x509.SignatureAlgorithm{x509.ECDSAWithSHA256, x509.ECDSAWithSHA384, x509.ECDSAWithSHA512} {
			all = append(all, onCurve(curve, signature))
		}
	}
	return all
}

var tlsVersions = map[string]uint16{"tls12": tls.VersionTLS12, "tls13": tls.VersionTLS13}

// chain is a root, an intermediate and a leaf that all use one algorithm.
type chain struct {
	root []byte
	// identity has the leaf and the intermediate. It suits a server on loopback, and a client.
	identity controlplane.KeyPair
}

func newChain(t *testing.T, a algorithm, commonName string) chain {
	t.Helper()
	var issuer *x509.Certificate
	var issuerKey crypto.Signer
	issue := func(template *x509.Certificate) []byte {
		key, err := a.newKey()
		expect.NoError(t, err)
		template.SignatureAlgorithm = a.signature
		template.NotBefore = time.Now().Add(-time.Hour)
		template.NotAfter = time.Now().Add(24 * time.Hour)
		if issuer == nil {
			issuer = template
			issuerKey = key
		}
		der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
		expect.NoError(t, err)
		issuer, err = x509.ParseCertificate(der)
		expect.NoError(t, err)
		issuerKey = key
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	}
	authority := func(name string) *x509.Certificate {
		subject := pkix.Name{CommonName: name + " " + a.name}
		return &x509.Certificate{Subject: subject, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	}
	root := issue(authority("root"))
	intermediate := issue(authority("intermediate"))
	leaf := issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: commonName},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	return chain{root, controlplane.KeyPair{Cert: append(leaf, intermediate...), Key: encodeKey(t, issuerKey)}}
}

func encodeKey(t *testing.T, key crypto.Signer) []byte {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	expect.NoError(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

func (c chain) serving(t *testing.T) *tls.Config {
	certificate, err := tls.X509KeyPair(c.identity.Cert, c.identity.Key)
	expect.NoError(t, err)
	return &tls.Config{Certificates: []tls.Certificate{certificate}}
}

func TestAWebhookMayUseAnyAlgorithmThatGoTakes(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	serve := func(name string, root []byte, config *tls.Config) {
		server := s.newServer(warn("reached " + name))
		server.TLS = config
		server.StartTLS()
		bundle := base64.StdEncoding.EncodeToString(root)
		s.webhook(validating, fmt.Sprintf("%s, clientConfig: {url: %q, caBundle: %s}", only(name), server.URL, bundle), nil)
	}
	var names []string
	for _, a := range algorithms() {
		certificates := newChain(t, a, "webhook")
		for versionName, version := range tlsVersions {
			config := certificates.serving(t)
			config.MaxVersion = version
			name := a.name + "-" + versionName
			serve(name, certificates.root, config)
			names = append(names, name)
		}
	}
	p521 := onCurve(elliptic.P521(), x509.ECDSAWithSHA512)
	certificates := newChain(t, p521, "webhook")
	for versionName, version := range tlsVersions {
		config := certificates.serving(t)
		config.MaxVersion = version
		config.CurvePreferences = []tls.CurveID{tls.CurveP521}
		name := "key-exchange-" + versionName
		serve(name, certificates.root, config)
		names = append(names, name)
	}
	serve("forged", newChain(t, p521, "webhook").root, certificates.serving(t))
	s.settle()

	for _, name := range names {
		t.Run(name, func(t *testing.T) { s.in(t).try(labelled(name)).want(t, 201, "reached "+name) })
	}
	for _, kind := range []resource{references, components} {
		s.dryRun(kind, labelled("forged")).want(t, 500, "certificate")
	}
}

// trustAlso adds CAs for both front proxies and users to those that kube-apiserver publishes.
func (s scene) trustAlso(roots []byte) {
	const path = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
	var published corev1.ConfigMap
	expect.NoError(s.t, json.Unmarshal(s.send("GET", path, nil).want(s.t, 200).body, &published))
	bundles := object{}
	for _, key := range []string{"client-ca-file", "requestheader-client-ca-file"} {
		bundles[key] = published.Data[key] + string(roots)
	}
	s.send("PATCH", path, object{"data": bundles}).want(s.t, 200)
}

// whoIs calls the server directly with a client certificate and a front proxy's header. No user here has
// any rights, so the refusal says who the server takes the caller for.
func whoIs(t *testing.T, identity controlplane.KeyPair, version uint16) outcome {
	config, err := rest.TLSConfigFor(controlplane.WithCertificate(cluster.Server.Direct, identity))
	expect.NoError(t, err)
	config.MaxVersion = version
	transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
	direct := client.Anonymous(cluster.Server.Direct.Host).WithTransport(transport).WithHeader("X-Remote-User", "visitor")
	return testClient{t, direct}.send("GET", components.path("default"), nil)
}

func TestAFrontProxyOrAUserMayUseAnyAlgorithmThatGoTakes(t *testing.T) {
	t.Parallel()
	type caller struct {
		name     string
		identity controlplane.KeyPair
		user     string
	}
	var callers []caller
	var roots []byte
	for _, a := range algorithms() {
		for commonName, user := range map[string]string{controlplane.FrontProxyName: "visitor", "ann": "ann"} {
			certificates := newChain(t, a, commonName)
			roots = append(roots, certificates.root...)
			callers = append(callers, caller{a.name + "-" + commonName, certificates.identity, user})
		}
	}
	known := newChain(t, onCurve(elliptic.P256(), x509.ECDSAWithSHA256), "known")
	newScene(t).trustAlso(append(roots, known.root...))
	expect.Eventually(t, "the new CAs", func() error { return whoIs(t, known.identity, tls.VersionTLS13).is(403, `User "known"`) })

	for _, c := range callers {
		for versionName, version := range tlsVersions {
			t.Run(c.name+"-"+versionName, func(t *testing.T) {
				whoIs(t, c.identity, version).want(t, 403, fmt.Sprintf("User %q", c.user))
			})
		}
	}
	forged := newChain(t, onCurve(elliptic.P521(), x509.ECDSAWithSHA512), controlplane.FrontProxyName)
	whoIs(t, forged.identity, tls.VersionTLS13).want(t, 401)
}

// selfSigned makes a front proxy's certificate as `openssl req -x509` would, marked as a CA.
func selfSigned(t *testing.T, lifetime time.Duration, usages ...x509.ExtKeyUsage) controlplane.KeyPair {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: controlplane.FrontProxyName}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(lifetime), ExtKeyUsage: usages,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	expect.NoError(t, err)
	return controlplane.KeyPair{Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), Key: encodeKey(t, key)}
}

// This is not parallel, because another test edits the same ConfigMap.
func TestAFrontProxyMayPresentACertificateOfTheBundleItself(t *testing.T) {
	listed := selfSigned(t, time.Hour)
	forServers := selfSigned(t, time.Hour, x509.ExtKeyUsageServerAuth)
	// kube-apiserver drops a CA from the bundle five minutes after it has expired.
	expired := selfSigned(t, -time.Minute)
	newScene(t).trustAlso(slices.Concat(listed.Cert, forServers.Cert, expired.Cert))

	expect.Eventually(t, "the new bundle", func() error { return whoIs(t, listed, tls.VersionTLS13).is(403, `User "visitor"`) })
	for _, refused := range []controlplane.KeyPair{forServers, expired, selfSigned(t, time.Hour)} {
		whoIs(t, refused, tls.VersionTLS13).want(t, 401)
	}
}

// A Go server stands in for kube-apiserver and for etcd, since only the handshake is in question.
func TestTheServersOwnClientsTakeAndPresentP521Certificates(t *testing.T) {
	t.Parallel()
	certificates := newChain(t, onCurve(elliptic.P521(), x509.ECDSAWithSHA512), "oam")
	commands := map[string]func(dir, url string) []string{
		"cluster": func(dir, _ string) []string {
			return []string{"rollback", "shop", "--kubeconfig=" + filepath.Join(dir, "kubeconfig")}
		},
		"etcd": func(dir, url string) []string {
			return []string{"export", "-", "--etcd-servers=" + url, "--etcd-cafile=" + filepath.Join(dir, "ca.crt"),
				"--etcd-certfile=" + filepath.Join(dir, "tls.crt"), "--etcd-keyfile=" + filepath.Join(dir, "tls.key")}
		},
	}
	for name, arguments := range commands {
		t.Run(name, func(t *testing.T) {
			ctx, reached := context.WithCancelCause(t.Context())
			defer reached(nil)
			server := scene{testClient: testClient{t: t}}.newServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				reached(fmt.Errorf("reached by %s", r.TLS.PeerCertificates[0].Subject.CommonName))
			}))
			server.EnableHTTP2 = name == "etcd"
			server.TLS = certificates.serving(t)
			server.TLS.ClientAuth = tls.RequireAndVerifyClientCert
			server.TLS.ClientCAs = x509.NewCertPool()
			server.TLS.ClientCAs.AppendCertsFromPEM(certificates.root)
			server.StartTLS()

			dir := t.TempDir()
			kubeconfig := fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: %q, certificate-authority: ca.crt}}],
  users: [{name: u, user: {client-certificate: tls.crt, client-key: tls.key}}]}`, server.URL)
			for file, content := range map[string][]byte{
				"ca.crt": certificates.root, "tls.crt": certificates.identity.Cert, "tls.key": certificates.identity.Key, "kubeconfig": kubeconfig,
			} {
				expect.NoError(t, os.WriteFile(filepath.Join(dir, file), content, 0o600))
			}
			output, err := controlplane.RunServerCommand(ctx, dir, arguments(dir, server.URL)...)
			if got := fmt.Sprint(context.Cause(ctx)); got != "reached by oam" {
				t.Errorf("the command did not reach the server: %v\n%s", err, output.Stderr)
			}
		})
	}
}
