package admission

import (
	"encoding/json"
	"slices"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"oam-apiserver/e2e/internal/expect"
)

// Not parallel: it takes a right away from every replica.
func TestAServerThatCannotLoadThePoliciesRefusesWrites(t *testing.T) {
	s := newScene(t)
	server, direct := startReplica(t)
	server.Kill()

	const path, withheld = rbac + "clusterroles/oam-apiserver", "validatingadmissionpolicybindings"
	var role rbacv1.ClusterRole
	expect.NoError(t, json.Unmarshal(s.send("GET", path, nil).want(t, 200).body, &role))
	restore := func() { s.send("PATCH", path, object{"rules": role.Rules}).want(t, 200) }
	defer restore()
	fewer := role.DeepCopy().Rules
	for i := range fewer {
		fewer[i].Resources = slices.DeleteFunc(fewer[i].Resources, func(name string) bool { return name == withheld })
	}
	s.send("PATCH", path, object{"rules": fewer}).want(t, 200)
	s.awaitAccess("system:serviceaccount:oam-system:oam-apiserver",
		authorizationv1.ResourceAttributes{Verb: "list", Group: "admissionregistration.k8s.io", Resource: withheld}, false)

	ready := make(chan error, 1)
	go func() { ready <- server.Start(t.Context()) }()
	create := func() outcome { return direct.send("POST", components.path(s.namespace), components.object("a", nil)) }
	expect.Eventually(t, "the cache", func() error { return direct.send("GET", "/readyz/watch-cache", nil).is(200) })
	create().want(t, 503, "admission configuration is not loaded")
	direct.send("GET", "/readyz", nil).want(t, 500)

	restore()
	expect.NoError(t, <-ready)
	create().want(t, 201)
}
