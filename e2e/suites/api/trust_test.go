package api

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

const authenticationConfigMap = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"

func awaitLog(t *testing.T, server *controlplane.Server, text string) {
	t.Helper()
	expect.Eventually(t, "the log to say "+text, func() error {
		log, err := os.ReadFile(server.LogPath())
		if err == nil && !strings.Contains(string(log), text) {
			return fmt.Errorf("it ends with %s", server.LogTail())
		}
		return err
	})
}

// checkDamagedTrust needs a cluster of its own, whose trust it leaves damaged until kube-apiserver mends it.
func checkDamagedTrust(t *testing.T, cluster *controlplane.Cluster) {
	admin := newClient(t, cluster.Admin)
	holding := func(name string) collection {
		return claimingAdmin(t, controlplane.WithCertificate(cluster.Server.Direct, cluster.FrontProxyCA.IssueClient(name)))
	}
	checkUnchanged := func() {
		t.Helper()
		holding(controlplane.FrontProxyName).list().expect(200)
		holding("another-proxy").list().refused(401, "Unauthorized")
	}

	admin.send(http.MethodDelete, authenticationConfigMap, "", "").expect(200)
	checkUnchanged()
	expect.Eventually(t, "kube-apiserver to make it anew", func() error { return admin.fetch(authenticationConfigMap).is(200) })

	for _, damage := range []struct{ patch, logged string }{
		{`{"data":{"requestheader-allowed-names":"[not json"}}`, "requestheader-allowed-names is not a JSON list"},
		{`{"data":null}`, "it names no CA"},
		{`{"data":{"requestheader-client-ca-file":"not PEM"}}`, "a CA bundle is not valid"},
	} {
		admin.send(http.MethodPatch, authenticationConfigMap, mergePatchType, damage.patch).expect(200)
		awaitLog(t, cluster.Server, damage.logged)
		checkUnchanged()
	}
}

// Go accepts such certificates, and some distributions have issued them.
func TestAVersion1CertificateIsRefusedInPlainWords(t *testing.T) {
	t.Parallel()
	cluster, dir := sharedCluster(t), t.TempDir()
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "empty.cnf"), []byte("[req]\ndistinguished_name=dn\n[dn]\n"), 0o600))
	openssl := func(arguments string) error {
		command := exec.CommandContext(t.Context(), "openssl", strings.Fields(arguments)...)
		command.Dir = dir
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("openssl %s: %w: %s", arguments, err, output)
		}
		return nil
	}
	const request = "req -config empty.cnf -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=front-proxy -keyout key -out cert "
	// From 3.2, openssl makes version 1 only when asked, with a flag that earlier releases lack.
	if openssl(request+"-x509v1") != nil {
		expect.NoError(t, openssl(request+"-x509"))
	}
	cert, err := os.ReadFile(filepath.Join(dir, "cert"))
	expect.NoError(t, err)
	key, err := os.ReadFile(filepath.Join(dir, "key"))
	expect.NoError(t, err)

	if reply := claimingAdmin(t, controlplane.WithCertificate(cluster.Server.Direct, controlplane.KeyPair{Cert: cert, Key: key})).list(); reply.err == nil {
		t.Fatalf("the handshake succeeded, and the answer was %d", reply.Code)
	}
	awaitLog(t, cluster.Server, "the certificate is X.509 version 1")
}
