package admission

import (
	"strings"
	"syscall"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

// awkwardFields is a patch that any tenant may send, and that a strict decoder cannot read back.
func awkwardFields(t *testing.T) object {
	deep := strings.Repeat(`{"f:a": `, 300) + "{}" + strings.Repeat("}", 300)
	return parse(t, `metadata: {managedFields: [{manager: m, operation: Update, apiVersion: v1,
  time: "9999-12-31T23:59:59Z", fieldsType: FieldsV1, fieldsV1: %s}]}`, deep)
}

func (s scene) makeAwkward(path string) {
	s.t.Helper()
	if stored := s.send("PATCH", path, awkwardFields(s.t)).want(s.t, 200); !strings.Contains(string(stored.body), "9999-12-31") {
		s.t.Fatalf("the entry was not kept: %.500s", stored.body)
	}
}

func TestOneAwkwardObjectNeitherHidesARuleNorStopsAReplica(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	namespace := "/api/v1/namespaces/" + s.namespace
	s.makeAwkward(namespace)
	s.policy(`validations: [{expression: "false", message: frozen}]`,
		"validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {stage: frozen}}}")
	s.settle()
	s.send("PATCH", namespace, relabel(object{"stage": "frozen"})).want(t, 200)
	s.eventuallyBoth(nil, 422, "frozen")
	s.send("PATCH", namespace, relabel(object{"stage": "test"})).want(t, 200)
	s.eventuallyBoth(nil, 201)

	s.limit("q", 1, s.testClient)
	s.makeAwkward(namespace + "/resourcequotas/q")
	_, replica := startReplica(t)
	replica.send("POST", components.path(s.namespace), components.object("a", nil)).want(t, 201)
	replica.send("POST", components.path(s.namespace), components.object("b", nil)).want(t, 403, "exceeded quota")
}

// Not parallel: it pauses kube-apiserver.
func TestAWriteThatNothingMatchesAsksNobody(t *testing.T) {
	s := newScene(t)
	s.webhook(mutating, only("other"), deny(nil))
	s.webhook(validating, only("other"), deny(nil))
	s.policy(`validations: [{expression: "false"}]`, denying("other"))
	s.settle()
	direct := newClient(t, cluster.DirectAdmin(cluster.Server))
	// A workload of a kind that is not ours would be looked for in the cluster's OpenAPI.
	component := components.object("a", nil)
	component["spec"] = parse(t, `workload: {apiVersion: %s, kind: ContainerizedWorkload, spec: {containers: [{name: a, image: a}]}}`, components.apiVersion)

	expect.NoError(t, cluster.APIServer.Signal(syscall.SIGSTOP))
	defer func() { expect.NoError(t, cluster.APIServer.Signal(syscall.SIGCONT)) }()
	direct.send("POST", components.path(s.namespace), component).want(t, 201)
	direct.send("DELETE", components.path(s.namespace)+"/a", nil).want(t, 200)
}
