package api

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// claimingAdmin sends the headers with which the aggregator vouches for an administrator.
func claimingAdmin(t *testing.T, config *rest.Config) collection {
	return newClient(t, config).
		withHeader("X-Remote-User", "admin").
		withHeader("X-Remote-Group", "system:masters").
		collection(components, "default")
}

func TestIdentityHeadersNeedTheFrontProxyCertificate(t *testing.T) {
	t.Parallel()
	cluster := sharedCluster(t)
	direct := cluster.Server.Direct
	holding := func(authority *controlplane.Authority, name string) collection {
		return claimingAdmin(t, controlplane.WithCertificate(direct, authority.IssueClient(name)))
	}

	holding(cluster.FrontProxyCA, controlplane.FrontProxyName).list().expect(200)

	holding(cluster.FrontProxyCA, "another-proxy").list().refused(401, "Unauthorized")
	holding(controlplane.NewAuthority("front-proxy-ca"), controlplane.FrontProxyName).list().refused(401, "Unauthorized")

	// Everyone else stays who they are.
	status := claimingAdmin(t, direct).list().refused(403, "Forbidden")
	contains(t, status.text("message"), `User "system:anonymous" cannot list`)
	status = holding(cluster.ClientCA, controlplane.FrontProxyName).list().refused(403, "Forbidden")
	contains(t, status.text("message"), `User "front-proxy" cannot list`)
	a := newAccount(t)
	status = claimingAdmin(t, controlplane.WithToken(direct, a.token)).list().refused(403, "Forbidden")
	contains(t, status.text("message"), a.user)
}

func TestTheFrontProxysUserIsAuthorizedAgain(t *testing.T) {
	t.Parallel()
	cluster := sharedCluster(t)
	certificate := cluster.FrontProxyCA.IssueClient(controlplane.FrontProxyName)
	proxy := newClient(t, controlplane.WithCertificate(cluster.Server.Direct, certificate)).withHeader("X-Remote-User", "visitor")

	contains(t, proxy.fetch(components.path("default")).refused(403, "Forbidden").text("message"), `User "visitor" cannot list`)
	// Open to system:authenticated, a group that the server must add by itself.
	proxy.fetch("/openapi/v3").expect(200)
}

func TestFrontProxyRotationFailsNoRequest(t *testing.T) {
	t.Parallel()
	cluster := privateCluster(t, controlplane.ClusterOptions{KubernetesEtcd: controlplane.OldEtcd})
	admin := newClient(t, cluster.Admin)
	proxied := admin.collection(components, "default")
	proxied.add("web")
	oldCA, newCA := cluster.FrontProxyCA, controlplane.NewAuthority("rotated-front-proxy-ca")
	// These clients keep their connections, as the aggregator would.
	holding := func(authority *controlplane.Authority) collection {
		return claimingAdmin(t, controlplane.WithCertificate(cluster.Server.Direct, authority.IssueClient(controlplane.FrontProxyName)))
	}
	oldProxy, newProxy := holding(oldCA), holding(newCA)
	oldProxy.list().expect(200)
	newProxy.list().refused(401, "Unauthorized")
	traffic := startFlawlessLoad(t, func(writer, index int) error {
		return proxied.merge("web", object{}.with(fmt.Sprint("metadata.labels.writer-", writer), fmt.Sprint(index)).json()).is(200)
	})

	expect.NoError(t, cluster.TrustFrontProxies(oldCA, newCA))
	expect.Eventually(t, "the new CA to be trusted", func() error { return newProxy.list().is(200) })
	expect.NoError(t, cluster.IssueFrontProxy(newCA))
	expect.Eventually(t, "kube-apiserver to reload its certificate", func() error {
		log, err := os.ReadFile(cluster.APIServer.LogPath())
		if err == nil && strings.Count(string(log), `"Loaded a new cert/key pair" name="aggregator-proxy-cert`) < 2 {
			err = errors.New("it has not")
		}
		return err
	})
	traffic.advance(100)
	oldProxy.list().expect(200)

	expect.NoError(t, cluster.TrustFrontProxies(newCA))
	onlyNew := object{"data": object{"requestheader-client-ca-file": string(newCA.Cert)}}
	expect.Eventually(t, "the old CA to be refused", func() error {
		admin.send(http.MethodPatch, authenticationConfigMap, mergePatchType, onlyNew.json()).expect(200)
		return oldProxy.list().is(401)
	})
	traffic.advance(100)
	traffic.stop()
	expect.NoError(t, cluster.WaitForAggregation(t.Context()))

	t.Run("damaged trust is ignored", func(t *testing.T) { checkDamagedTrust(t, cluster) })
}
