package api

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// account is a new ServiceAccount in a new namespace, with no role at first.
type account struct {
	admin                  testClient
	namespace, user, token string
}

func newAccount(t *testing.T) account {
	t.Helper()
	admin := newClient(t, sharedCluster(t).Admin)
	namespace := admin.newNamespace()
	accounts := "/api/v1/namespaces/" + namespace + "/serviceaccounts"
	admin.post(accounts, object{}.with("metadata.name", "tester")).expect(201)
	return account{
		admin:     admin,
		namespace: namespace,
		user:      "system:serviceaccount:" + namespace + ":tester",
		token:     admin.post(accounts+"/tester/token", object{}).expect(201).text("status.token"),
	}
}

// grant gives a User or a Group one verb on components in the account's
// namespace. It waits for RBAC to agree, since the server would cache a denial.
func (a account) grant(kind, subject, verb string, names ...string) {
	t := a.admin.t
	t.Helper()
	role := uniqueName("role")
	rbac := "/apis/rbac.authorization.k8s.io/v1/namespaces/" + a.namespace
	named := object{}.with("metadata.name", role)
	a.admin.post(rbac+"/roles", named.with("rules", []object{{
		"apiGroups": []string{components.group}, "resources": []string{components.plural}, "verbs": []string{verb}, "resourceNames": names,
	}})).expect(201)
	a.admin.post(rbac+"/rolebindings", named.
		with("roleRef", object{"kind": "Role", "name": role}).
		with("subjects", []object{{"kind": kind, "name": subject}})).expect(201)

	review := object{"spec": object{"user": subject, "groups": []string{subject}, "resourceAttributes": object{
		"group": components.group, "resource": components.plural, "namespace": a.namespace, "verb": verb, "name": strings.Join(names, ""),
	}}}
	expect.Eventually(t, "the role to take effect", func() error {
		if answer := a.admin.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", review).expect(201); answer.at("status.allowed") != true {
			return fmt.Errorf("not allowed: %s", answer.json())
		}
		return nil
	})
}

func (a account) components(t *testing.T, config *rest.Config) collection {
	return newClient(t, config).collection(components, a.namespace)
}

// forEachRoute runs a test through the aggregator and directly. The config has no credentials.
func forEachRoute(t *testing.T, test func(*testing.T, *rest.Config)) {
	t.Parallel()
	cluster := sharedCluster(t)
	t.Run("proxied", func(t *testing.T) { test(t, rest.AnonymousClientConfig(cluster.Admin)) })
	t.Run("direct", func(t *testing.T) { test(t, cluster.Server.Direct) })
}

func TestAUserWithoutARoleIsForbidden(t *testing.T) {
	forEachRoute(t, func(t *testing.T, route *rest.Config) {
		a := newAccount(t)
		stored := a.admin.collection(components, a.namespace).add("web")
		for user, config := range map[string]*rest.Config{
			a.user:    controlplane.WithToken(route, a.token),
			"visitor": controlplane.WithCertificate(route, sharedCluster(t).ClientCA.IssueClient("visitor")),
		} {
			c := a.components(t, config)
			for verb, reply := range map[string]response{
				"get":              c.get("web"),
				"list":             c.list(),
				"watch":            c.list("watch=true", "timeoutSeconds=1"),
				"create":           c.create(c.manifest("other")),
				"update":           c.update("web", stored),
				"patch":            c.merge("web", `{}`),
				"delete":           c.delete("web"),
				"deletecollection": c.deleteAll(),
			} {
				contains(t, reply.refused(403, "Forbidden").text("message"), fmt.Sprintf(
					`User %q cannot %s resource "components" in API group "core.oam.dev" in the namespace %q`, user, verb, a.namespace))
			}
		}
	})
}

func TestARoleGrantsOnlyWhatItNames(t *testing.T) {
	forEachRoute(t, func(t *testing.T, route *rest.Config) {
		a := newAccount(t)
		a.admin.collection(components, a.namespace).add("web")
		a.grant("User", a.user, "list", "web")
		a.grant("User", a.user, "patch")
		c := a.components(t, controlplane.WithToken(route, a.token))

		sameStrings(t, "objects", c.list("fieldSelector=metadata.name%3Dweb").expect(200).names(), "web")
		c.merge("web", `{}`).expect(200)
		c.list().refused(403, "Forbidden")
		c.get("web").refused(403, "Forbidden")
		c.merge("web/status", `{}`).refused(403, "Forbidden")
		c.in("default").merge("web", `{}`).refused(403, "Forbidden")
	})
}

func TestACertificateCarriesItsGroups(t *testing.T) {
	forEachRoute(t, func(t *testing.T, route *rest.Config) {
		a := newAccount(t)
		a.grant("Group", "readers, east", "list")
		member := func(groups ...string) collection {
			return a.components(t, controlplane.WithCertificate(route, sharedCluster(t).ClientCA.IssueClient("member", groups...)))
		}
		member("writers", "readers, east").list().expect(200)
		member("writers", "readers").list().refused(403, "Forbidden")
	})
}

func TestBadCredentialsAreUnauthorized(t *testing.T) {
	forEachRoute(t, func(t *testing.T, route *rest.Config) {
		foreign := controlplane.NewAuthority("foreign-ca").IssueClient("admin", "system:masters")
		for _, config := range []*rest.Config{controlplane.WithToken(route, "not-a-token"), controlplane.WithCertificate(route, foreign)} {
			newClient(t, config).fetch(components.path("default")).refused(401, "Unauthorized")
		}
	})
}

func TestImpersonationIsAuthorizedAndObeyed(t *testing.T) {
	forEachRoute(t, func(t *testing.T, route *rest.Config) {
		a := newAccount(t)
		a.grant("User", "reader", "list")
		path := components.path(a.namespace)
		admin := newClient(t, controlplane.WithCertificate(route, sharedCluster(t).ClientCA.IssueClient("admin", "system:masters")))
		tester := newClient(t, controlplane.WithToken(route, a.token))

		admin.withHeader("Impersonate-User", "reader").fetch(path).expect(200)
		status := admin.withHeader("Impersonate-User", "visitor").fetch(path).refused(403, "Forbidden")
		contains(t, status.text("message"), `User "visitor" cannot list`)
		status = tester.withHeader("Impersonate-User", "reader").fetch(path).refused(403, "Forbidden")
		contains(t, status.text("message"), "cannot impersonate")
	})
}
