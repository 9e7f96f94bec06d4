package e2e

import (
	"net/http"
	"testing"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/controlplane"
	"oam-apiserver/e2e/expect"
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

func TestFrontProxyRotationNeedsNoRestart(t *testing.T) {
	t.Parallel()
	cluster := privateCluster(t, controlplane.ClusterOptions{KubernetesEtcd: controlplane.OldEtcd})
	admin := newClient(t, cluster.Admin)
	proxied := admin.collection(components, "default")
	proxied.add("before")
	// This client keeps its connection, as the aggregator would.
	oldProxy := claimingAdmin(t, controlplane.WithCertificate(cluster.Server.Direct, cluster.FrontProxyCA.IssueClient(controlplane.FrontProxyName)))
	oldProxy.list().expect(200)

	expect.NoError(t, cluster.RotateFrontProxy(t.Context()))
	expect.Eventually(t, "the new certificate to be trusted", func() error { return proxied.list().is(200) })
	oldProxy.list().expect(200)

	onlyNew := object{"data": object{"requestheader-client-ca-file": string(cluster.FrontProxyCA.Cert)}}
	const configMap = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
	admin.send(http.MethodPatch, configMap, mergePatchType, onlyNew.json()).expect(200)
	expect.Eventually(t, "the old certificate to be refused", func() error { return oldProxy.list().is(401) })

	expect.NoError(t, cluster.WaitForAggregation(t.Context()))
	proxied.add("after")
	sameStrings(t, "objects", proxied.list().expect(200).names(), "before", "after")

	t.Run("damaged trust is ignored", func(t *testing.T) { checkDamagedTrust(t, cluster) })
}
