package admission

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

const rbac = "/apis/rbac.authorization.k8s.io/v1/"

// grant gives a user a rule that includes create, in the scene's namespace.
func (s scene) grant(user, rule string) {
	s.t.Helper()
	s.send("POST", rbac+"namespaces/"+s.namespace+"/roles", parse(s.t, "{metadata: {name: %s}, rules: [%s]}", user, rule)).want(s.t, 201)
	binding := parse(s.t, "{metadata: {name: %s}, roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}", user)
	s.send("POST", rbac+"namespaces/"+s.namespace+"/rolebindings", binding).want(s.t, 201)
	s.awaitAccess(user, authorizationv1.ResourceAttributes{Namespace: s.namespace, Verb: "create", Resource: "any"}, true)
}

func (c testClient) awaitAccess(user string, access authorizationv1.ResourceAttributes, allowed bool) {
	c.t.Helper()
	expect.Eventually(c.t, "RBAC", func() error {
		review := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &access}}
		answer := c.send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review).want(c.t, 201)
		if err := json.Unmarshal(answer.body, &review); err != nil || review.Status.Allowed != allowed {
			return fmt.Errorf("the review says %s", answer.body)
		}
		return nil
	})
}

func denying(name string) string {
	return "validationActions: [Deny], matchResources: {" + only(name) + "}"
}

func TestAPolicyDeniesWithItsReasonAndMessage(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	cases := map[string]struct {
		spec    string
		code    int
		message string
	}{
		"passes":   {`validations: [{expression: "true"}]`, 201, ""},
		"plain":    {`validations: [{expression: "true"}, {expression: " 1 > 2 "}, {expression: "false"}]`, 422, "failed expression: 1 > 2"},
		"reason":   {`validations: [{expression: "false", reason: Forbidden, message: fixed}]`, 403, "denied request: fixed"},
		"large":    {`validations: [{expression: "false", reason: RequestEntityTooLarge}]`, 413, ""},
		"computed": {`variables: [{name: v, expression: object.metadata.name}], validations: [{expression: "false", messageExpression: "'not ' + variables.v"}]`, 422, "not trial"},
		"fallback": {`validations: [{expression: "false", message: fixed, messageExpression: "'' + object.nothing"}]`, 422, "fixed"},
		"lines":    {`validations: [{expression: "false", messageExpression: "'a\\nb'"}]`, 422, "failed expression"},
		"error":    {`validations: [{expression: "object.a == 1", reason: Forbidden}]`, 422, "resulted in error: no such key: a"},
		"ignored":  {`failurePolicy: Ignore, validations: [{expression: "object.a == 1"}]`, 201, ""},
		"still":    {`failurePolicy: Ignore, validations: [{expression: "object.a == 1"}, {expression: "false"}]`, 422, "failed expression"},
		"skipped":  {`matchConditions: [{name: c, expression: "false"}], validations: [{expression: "false"}]`, 201, ""},
		"doubtful": {`matchConditions: [{name: c, expression: "object.a == 1"}], validations: [{expression: "true"}]`, 422, "no such key: a"},
		"noted":    {`auditAnnotations: [{key: k, valueExpression: "'' + object.a"}]`, 422, "no such key: a"},
		"excluded": {`matchConstraints: {excludeResourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"], resourceNames: [trial]}]}, validations: [{expression: "false"}]`, 201, ""},
		"inputs": {`validations: [{expression: "false", messageExpression: "[request.operation, request.name, request.userInfo.username, string(request.options.kind), string(request.dryRun), ` +
			`string(has(request.subResource)), namespaceObject.metadata.labels.stage, namespaceObject.status.phase].join(' ')"}]`, 422, "CREATE trial admin CreateOptions true false test Active"},
	}
	for name, c := range cases {
		s.policy(c.spec, denying(name))
	}
	s.policy(`paramKind: {apiVersion: v1, kind: Nothing}, validations: [{expression: "false"}]`, "")
	s.policy(`validations: [{expression: "oldObject == null || object != null && object.metadata.labels == oldObject.metadata.labels"}]`, denying("frozen"))
	s.settle()

	for name, c := range cases {
		if err := s.try(labelled(name)).is(c.code, c.message); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	s.create("a", labelled("frozen")).want(t, 201)
	s.request("PATCH", "a", relabel(labelled("thawed"))).want(t, 422)
	s.request("DELETE", "a", nil).want(t, 422)
	s.send("DELETE", components.path(s.namespace), nil).want(t, 422, "failed expression")
}

func TestWarnAuditAndIgnoredFailuresLeaveATrace(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.policy(`validations: [{expression: "false", message: to be audited}], auditAnnotations: [{key: k, valueExpression: "'to be noted'"}]`,
		"validationActions: [Warn, Audit]")
	s.policy(`failurePolicy: Ignore, validations: [{expression: "object.toBeIgnored == 1"}]`, "validationActions: [Deny]")
	s.settle()

	s.create("a", nil).want(t, 201, "Validation failed for ValidatingAdmissionPolicy", "to be audited")
	log, err := os.ReadFile(cluster.Server.LogPath())
	expect.NoError(t, err)
	for _, trace := range []string{"to be audited", "to be noted", "no such key: toBeIgnored"} {
		if !slices.ContainsFunc(strings.Split(string(log), "\n"), func(line string) bool {
			return strings.Contains(line, trace) && strings.Contains(line, "audit_id")
		}) {
			t.Errorf("no log line has %q and an audit ID", trace)
		}
	}
}

func TestPoliciesAskTheAuthorizer(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.grant("ann", `{apiGroups: ["*"], resources: ["*"], verbs: [create]}`)
	var validations []string
	for _, check := range []string{
		"group('apps').resource('deployments').namespace(request.namespace).check('create').reason().contains('RoleBinding')",
		"group('apps').resource('deployments').subresource('scale').name('a').check('create').allowed() == false",
		"group('').resource('pods').labelSelector('a=b').fieldSelector('spec.nodeName=n').check('list').errored() == false",
		"path('/healthz').check('get').allowed()",
		"serviceAccount('oam-system', 'oam-apiserver').group('').resource('namespaces').check('get').allowed()",
		"serviceAccount('oam-system', 'oam-apiserver').group('').resource('secrets').check('get').allowed() == false",
	} {
		validations = append(validations, fmt.Sprintf("{expression: %q}", "authorizer."+check))
	}
	s.policy("validations: ["+strings.Join(validations, ", ")+"]", "validationActions: [Deny]")
	s.settle()
	s.as("ann").try(nil).want(t, 201)
	s.try(nil).want(t, 422, "RoleBinding")
}

func TestConfigMapsServeAsParams(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	configMaps := "/api/v1/namespaces/" + s.namespace + "/configmaps"
	for name, open := range map[string]string{"a": "true", "b": "false"} {
		s.send("POST", configMaps, parse(t, `{metadata: {name: %s, labels: {gate: g}}, data: {open: %q}}`, name, open)).want(t, 201)
		s.makeAwkward(configMaps + "/" + name)
	}
	const spec = `paramKind: {apiVersion: v1, kind: ConfigMap}, validations: [{expression: "params.data.open == 'true'", messageExpression: "params.kind + ' ' + params.metadata.name"}]`
	for name, reference := range map[string]string{
		"named":    "name: a, parameterNotFoundAction: Deny, namespace: " + s.namespace,
		"selected": "selector: {matchLabels: {gate: g}}, parameterNotFoundAction: Deny",
		"needed":   "name: c, parameterNotFoundAction: Deny",
		"optional": "name: c, parameterNotFoundAction: Allow",
	} {
		s.policy(spec, denying(name)+", paramRef: {"+reference+"}")
	}
	s.policy(spec, denying("unset"))
	s.settle()

	s.eventuallyBoth(labelled("named"), 201)
	s.eventuallyBoth(labelled("selected"), 422, "ConfigMap b")
	s.try(labelled("needed")).want(t, 422, "failed to configure binding: no params found")
	s.try(labelled("optional")).want(t, 201)
	s.try(labelled("unset")).want(t, 422, "no such key: data")
	s.send("PATCH", configMaps+"/a", parse(t, `data: {open: "false"}`)).want(t, 200)
	s.eventuallyBoth(labelled("named"), 422, "ConfigMap a")
}

func TestParamsOfAnotherKindNeedTheAggregatedRole(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	const spec = `paramKind: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass}, validations: [{expression: "params.value < 0"}]`
	const reference = ", paramRef: {name: system-node-critical, parameterNotFoundAction: Allow}"
	s.policy(spec, denying("strict")+reference)
	s.policy(spec+", failurePolicy: Ignore", denying("lenient")+reference)
	s.policy(`paramKind: {apiVersion: nothing.example/v1, kind: Nothing}, matchConstraints: {`+only("unknown")+`}, validations: [{expression: "true"}]`,
		denying("unknown")+reference)
	s.settle()

	s.try(labelled("unknown")).want(t, 422, "failed to configure policy: failed to find resource referenced by paramKind")
	s.dryRun(components, labelled("strict")).want(t, 422, "cannot be read", `cannot list resource "priorityclasses"`)
	s.dryRun(components, labelled("lenient")).want(t, 201)
	s.send("POST", rbac+"clusterroles", parse(t, `{metadata: {name: %s, labels: {oam.dev/aggregate-to-policy-params: "true"}},
  rules: [{apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}]}`, s.namespace)).want(t, 201)
	t.Cleanup(func() { s.send("DELETE", rbac+"clusterroles/"+s.namespace, nil) })
	s.eventuallyBoth(labelled("strict"), 422, "failed expression: params.value < 0")
}

// The controller that type-checks policies has crashed on aggregated servers' schemas.
func TestTheControllerManagerTypeChecksPoliciesForEveryKind(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	var policies []string
	for _, version := range controlplane.Versions {
		var served metav1.APIResourceList
		expect.NoError(t, json.Unmarshal(s.send("GET", "/apis/"+controlplane.Group+"/"+version, nil).want(t, 200).body, &served))
		for _, kind := range served.APIResources {
			if !strings.Contains(kind.Name, "/") {
				policies = append(policies, s.policy(fmt.Sprintf(
					`matchConstraints: {resourceRules: [{apiGroups: [%s], apiVersions: [%s], operations: [CREATE], resources: [%s]}]},
  validations: [{expression: "object.metadata.name != ''"}, {expression: "object.nothing == 1"}]`, controlplane.Group, version, kind.Name), ""))
			}
		}
	}
	for _, name := range policies {
		var policy admissionregistrationv1.ValidatingAdmissionPolicy
		expect.Eventually(t, "the type check", func() error {
			expect.NoError(t, json.Unmarshal(s.send("GET", configurations+"validatingadmissionpolicies/"+name, nil).body, &policy))
			if policy.Status.TypeChecking == nil {
				return fmt.Errorf("%s has no status\n%s", name, cluster.ControllerManager.LogTail())
			}
			return nil
		})
		warnings := policy.Status.TypeChecking.ExpressionWarnings
		if len(warnings) != 1 || !strings.Contains(warnings[0].Warning, "undefined field 'nothing'") {
			t.Errorf("%v: want one warning, about the unknown field, got %v", policy.Spec.MatchConstraints.ResourceRules, warnings)
		}
	}
}
