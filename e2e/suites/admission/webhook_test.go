package admission

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"oam-apiserver/e2e/internal/expect"
)

func metadataOf(raw []byte) metav1.ObjectMeta {
	var parsed metav1.PartialObjectMetadata
	json.Unmarshal(raw, &parsed)
	return parsed.ObjectMeta
}

func TestWebhooksSeeEveryWriteAsKubernetesShowsIt(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.grant("ann", `{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}`)
	var lock sync.Mutex
	seen := map[string][]string{}
	for phase, version := range map[string]string{mutating: "v1beta1", validating: "v1"} {
		s.webhook(phase, "admissionReviewVersions: [v9, "+version+"]", answer(func(in *request, _ *response) {
			shown := *in
			shown.UID, shown.Object.Raw, shown.OldObject.Raw = "", nil, nil
			// kube-apiserver gives no name when it deletes b with its collection.
			if in.Operation == "DELETE" && in.Name == "b" {
				shown.Name = ""
			}
			var options object
			json.Unmarshal(in.Options.Raw, &options)
			shown.Options.Raw, _ = json.Marshal(options)
			encoded, _ := json.Marshal(shown)
			now, old := metadataOf(in.Object.Raw), metadataOf(in.OldObject.Raw)
			line := fmt.Sprintln(phase, string(encoded), now.Labels, now.Namespace, now.UID != "", now.Generation, old.Labels)
			lock.Lock()
			defer lock.Unlock()
			seen[in.Kind.Kind] = append(seen[in.Kind.Kind], asComponents.Replace(line))
		}))
	}
	s.settle()

	ann := s.as("ann")
	ann.try(nil).want(t, 201)
	ann.create("a", labelled("1")).want(t, 201)
	ann.request("PATCH", "a", relabel(labelled("2"))).want(t, 200)
	ann.request("PATCH", "a/status", object{"status": object{"observedGeneration": 1}}).want(t, 200)
	for _, code := range []int{201, 200} {
		ann.both(func(r resource) outcome {
			return ann.send("PATCH", r.path(s.namespace)+"/b?fieldManager=m", r.object("b", labelled(fmt.Sprint(code))))
		}).want(t, code)
	}
	ann.request("DELETE", "a?propagationPolicy=Background", nil).want(t, 200)
	ann.request("DELETE", "", nil).want(t, 200)

	lock.Lock()
	defer lock.Unlock()
	wantEqual(t, len(seen[components.kind]), 16)
	wantEqual(t, seen[components.kind], seen[references.kind])
}

func TestAWebhooksRefusalIsPassedOn(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	details := &metav1.StatusDetails{Name: "x", Causes: []metav1.StatusCause{{Type: "Own", Message: "m", Field: "spec"}}}
	s.webhook(validating, only("full"), deny(&metav1.Status{Code: 422, Reason: "Own", Message: "no", Details: details}))
	s.webhook(validating, only("full"), warn("heard all the same"))
	s.webhook(mutating, only("reason")+", failurePolicy: Ignore", deny(&metav1.Status{Code: 200, Reason: "why"}))
	s.webhook(validating, only("bare"), deny(nil))
	s.settle()

	s.create("a", labelled("full")).want(t, 422, `admission webhook "hook.e2e.example" denied the request: no`, "heard")
	s.create("a", labelled("reason")).want(t, 400, "denied the request: why")
	s.create("a", labelled("bare")).want(t, 400, "without explanation")
	s.request("GET", "a", nil).want(t, 404)
}

// sign is a webhook that adds its letter to an annotation, and so records the order of calls.
func sign(letter string) http.HandlerFunc {
	return answer(func(in *request, out *response) {
		trail := metadataOf(in.Object.Raw).Annotations["trail"] + letter
		setPatch(out, `[{"op":"add","path":"/metadata/annotations","value":{"trail":"`+trail+`"}}]`)
	})
}

func TestMutatingWebhooksRunInOrderAndAreReinvoked(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.webhook(mutating, "reinvocationPolicy: IfNeeded", sign("a"))
	s.webhook(mutating, only("more"), sign("b"))
	s.webhook(mutating, only("more")+", reinvocationPolicy: IfNeeded", sign("c"))
	s.webhook(mutating, "", patch(`[]`))
	s.webhook(mutating, only("chain"), patch(`[{"op":"replace","path":"/metadata/labels/case","value":"chained"}]`))
	s.webhook(mutating, only("chained"), sign("d"))
	s.settle()

	for name, trail := range map[string]string{"alone": "a", "more": "abcac", "chain": "ada"} {
		wantEqual(t, s.create(name, labelled(name)).want(t, 201).Annotations["trail"], trail)
	}
	s.request("DELETE", "alone", nil).want(t, 500, "attempted to modify the object")
}

func TestAPatchedObjectIsDefaultedPrunedAndValidated(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.webhook(mutating, only("good"), patch(`[{"op":"add","path":"/spec/parameters","value":[{"name":"p","fieldPaths":["a"],"stray":1}]}]`))
	s.webhook(mutating, only("invalid"), patch(`[{"op":"remove","path":"/spec/workload"}]`))
	s.webhook(mutating, only("unfit")+", failurePolicy: Ignore", patch(`[{"op":"remove","path":"/nothing"}]`))
	s.webhook(mutating, only("kind"), patch(`[{"op":"replace","path":"/kind","value":"Other"}]`))
	s.webhook(mutating, only("huge"), patch(`[`+strings.Repeat(`{"op":"copy","from":"/spec","path":"/spec/a"},{"op":"copy","from":"/spec","path":"/spec/b"},`, 40)+`{"op":"remove","path":"/spec/a"}]`))
	s.settle()

	stored := string(s.create("a", labelled("good")).want(t, 201).body)
	if !strings.Contains(stored, `"required":false`) || strings.Contains(stored, "stray") {
		t.Errorf("not defaulted and pruned: %s", stored)
	}
	s.dryRun(components, labelled("invalid")).want(t, 422, "spec.workload")
	s.dryRun(references, labelled("unfit")).want(t, 500)
	s.dryRun(components, labelled("unfit")).want(t, 500, "does not apply")
	s.dryRun(components, labelled("kind")).want(t, 500, "apiVersion or kind")
	s.dryRun(components, labelled("huge")).want(t, 500, "3 MiB")
}

func TestRulesAndSelectorsChooseTheWrites(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	rule := func(fields string) string {
		return `rules: [{apiGroups: [core.oam.dev, e2e.test], apiVersions: ["*"], ` + fields + `}]`
	}
	for name, fields := range map[string]string{
		"create":  rule(`operations: [CREATE], resources: [components, references], scope: Namespaced`),
		"main":    rule(`operations: [UPDATE, DELETE], resources: ["*"]`),
		"status":  rule(`operations: ["*"], resources: ["*/status"]`),
		"cluster": rule(`operations: ["*"], resources: ["*/*"], scope: Cluster`),
		"other":   rule(`operations: ["*"], resources: [traits]`),
		"none":    `rules: []`,
		"red":     `objectSelector: {matchExpressions: [{key: case, operator: In, values: [red, ""]}]}`,
		"prod":    `namespaceSelector: {matchExpressions: [{key: stage, operator: NotIn, values: [test]}]}`,
	} {
		s.webhook(validating, fields, warn(name))
	}
	s.settle()

	wantEqual(t, s.create("a", labelled("red")).Warnings, []string{"create", "red"})
	wantEqual(t, s.request("PATCH", "a", relabel(labelled("blue"))).Warnings, []string{"main", "red"})
	wantEqual(t, s.request("PATCH", "a/status", object{"status": object{"observedGeneration": 1}}).Warnings, []string{"status"})
	wantEqual(t, s.request("DELETE", "a", nil).Warnings, []string{"main"})
	s.send("PATCH", "/api/v1/namespaces/"+s.namespace, relabel(object{"stage": "prod"})).want(t, 200)
	s.eventuallyBoth(nil, 201, "prod")
}

func TestAnEquivalentVersionIsConvertedBothWays(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	rules := `rules: [{apiGroups: [core.oam.dev], apiVersions: [v1alpha2], operations: [CREATE], resources: [applicationconfigurations]}]`
	s.webhook(validating, rules+", matchPolicy: Exact", deny(nil))
	s.webhook(mutating, rules, answer(func(in *request, out *response) {
		out.Warnings = []string{in.RequestKind.Version + " as " + in.Kind.Version}
		setPatch(out, `[{"op":"test","path":"/apiVersion","value":"core.oam.dev/v1alpha2"},
			{"op":"replace","path":"/spec/components/0/componentName","value":"patched"}]`)
	}))
	s.policy(`matchConstraints: {resourceR`+rules[1:]+`}, validations: [{expression: "false", messageExpression: "'policy saw ' + object.apiVersion"}]`,
		"validationActions: [Warn]")
	s.settle()

	old := resource{"core.oam.dev/v1alpha1", "applicationconfigurations", "ApplicationConfiguration"}
	body := old.object("a", nil)
	body["spec"] = parse(t, `components: [{componentName: c, instanceName: i}]`)
	stored := string(s.send("POST", old.path(s.namespace), body).want(t, 201, "v1alpha1 as v1alpha2", "policy saw core.oam.dev/v1alpha2").body)
	if !strings.Contains(stored, `"componentName":"patched"`) || !strings.Contains(stored, `"apiVersion":"`+old.apiVersion) {
		t.Errorf("the patch did not come back in the request's version: %s", stored)
	}
}

func TestMatchConditionsDecideWhetherAWebhookIsCalled(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.grant("ann", `{apiGroups: ["*"], resources: ["*"], verbs: [create]}`)
	conditions := func(expressions ...string) string {
		var listed []string
		for i, expression := range expressions {
			listed = append(listed, fmt.Sprintf("{name: c%d, expression: %q}", i, expression))
		}
		return ", matchConditions: [" + strings.Join(listed, ", ") + "]"
	}
	s.webhook(validating, only("held")+conditions("true", "object.metadata.name == 'trial'"), deny(nil))
	s.webhook(mutating, only("outweighed")+conditions("object.a == 1", "false"), deny(nil))
	s.webhook(mutating, only("broken")+conditions("object.a == 1", "object.b == 1"), deny(nil))
	s.webhook(validating, only("ignored")+conditions("object.a == 1")+", failurePolicy: Ignore", deny(nil))
	s.webhook(validating, only("glass")+conditions("!authorizer.requestResource.check('break-glass').allowed()"), deny(nil))
	s.settle()

	s.try(labelled("held")).want(t, 400)
	s.try(labelled("outweighed")).want(t, 201)
	s.try(labelled("broken")).want(t, 403, "no such key: a", "no such key: b")
	s.try(labelled("ignored")).want(t, 201)
	s.try(labelled("glass")).want(t, 201)
	s.as("ann").try(labelled("glass")).want(t, 400)
}

func TestValidatingWebhooksAreCalledTogether(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	meeting := make(chan struct{})
	for range 2 {
		s.webhook(validating, "", answer(func(*request, *response) {
			select {
			case meeting <- struct{}{}:
			case <-meeting:
			case <-t.Context().Done():
			}
		}))
	}
	s.settle()
	s.try(nil).want(t, 201)
}

func TestChangesToAConfigurationTakeEffect(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	path := configurations + "validatingwebhookconfigurations/" + s.webhook(validating, "", deny(nil))
	s.eventuallyBoth(nil, 400)
	var configuration object
	expect.NoError(t, json.Unmarshal(s.send("GET", path, nil).body, &configuration))
	configuration["webhooks"].([]any)[0].(object)["name"] = "renamed.e2e.example"
	s.send("PUT", path, configuration).want(t, 200)
	s.eventuallyBoth(nil, 400, "renamed")
	s.send("DELETE", path, nil).want(t, 200)
	s.eventuallyBoth(nil, 201)
}
