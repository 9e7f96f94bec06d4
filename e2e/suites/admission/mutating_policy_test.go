package admission

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"oam-apiserver/e2e/internal/expect"
)

const betaConfigurations = "/apis/admissionregistration.k8s.io/v1beta1/"

func applying(expression string) object {
	return object{"patchType": "ApplyConfiguration", "applyConfiguration": object{"expression": expression}}
}

func patching(expression string) object {
	return object{"patchType": "JSONPatch", "jsonPatch": object{"expression": expression}}
}

// annotating is a mutation that sets an annotation to the value of an expression.
func annotating(key, expression string) object {
	return applying(fmt.Sprintf("Object{metadata: Object.metadata{annotations: {%q: %s}}}", key, expression))
}

// signing is to policies what sign is to webhooks.
func signing(letter string) object {
	return annotating("trail", fmt.Sprintf("object.metadata.?annotations.trail.orValue('') + %q", letter))
}

// settingWorkload is a mutation that adds a field to the free-form workload.
func settingWorkload(field, expression string) object {
	return patching(fmt.Sprintf("[JSONPatch{op: 'add', path: '/spec/workload/%s', value: %s}]", field, expression))
}

// mutatingPolicy makes a policy for the objects that are labelled for one case, and its binding.
// The fields of both are in YAML's flow style.
func (s scene) mutatingPolicy(forCase, fields, bindingFields string, mutations ...object) {
	s.t.Helper()
	name := newName()
	policy := parse(s.t, "{%s}", fields)
	policy["mutations"] = mutations
	setDefault(policy, "Never", "reinvocationPolicy")
	setDefault(policy, s.bothKinds(), "matchConstraints", "resourceRules")
	setDefault(policy, s.selector(), "matchConstraints", "namespaceSelector")
	setDefault(policy, labelled(forCase), "matchConstraints", "objectSelector", "matchLabels")
	binding := parse(s.t, "{%s}", bindingFields)
	binding["policyName"] = name
	for plural, spec := range map[string]object{"mutatingadmissionpolicies": policy, "mutatingadmissionpolicybindings": binding} {
		s.send("POST", betaConfigurations+plural, object{"metadata": object{"name": name}, "spec": spec}).want(s.t, 201)
		s.t.Cleanup(func() { s.send("DELETE", betaConfigurations+plural+"/"+name, nil) })
	}
}

// settleMutatingPolicies is settle for a scene that has mutating policies.
func (s scene) settleMutatingPolicies() {
	s.t.Helper()
	s.settle()
	marker := newName()
	s.mutatingPolicy(marker, "", "", annotating("marker", "'seen'"))
	for _, kind := range []resource{components, references} {
		expect.Eventually(s.t, "the mutating policies", func() error {
			got := s.dryRun(kind, labelled(marker))
			if got.Annotations["marker"] == "" {
				return fmt.Errorf("%s: not mutated: %s", kind.plural, got.body)
			}
			return nil
		})
	}
}

// content is an object without what must differ between the two kinds.
func (r outcome) content(t *testing.T) (parsed object) {
	t.Helper()
	if r.Code >= 400 {
		return nil
	}
	expect.NoError(t, json.Unmarshal([]byte(asComponents.Replace(string(r.body))), &parsed))
	metadata := parsed["metadata"].(object)
	// The verdict has the annotations.
	for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "annotations"} {
		delete(metadata, field)
	}
	byManager := object{}
	entries, _ := metadata["managedFields"].([]any)
	for _, entry := range entries {
		// One manager has an entry for each subresource, and their order depends on the second in which each was written.
		fields := entry.(object)
		byManager[fmt.Sprintf("%v/%v", fields["manager"], fields["subresource"])] = fields["fieldsV1"]
	}
	metadata["managedFields"] = byManager
	return parsed
}

// bothAlike is both, and also requires the same object with the same owners of its fields.
func (s scene) bothAlike(request func(resource) outcome) outcome {
	s.t.Helper()
	var theirs outcome
	ours := s.both(func(r resource) outcome {
		got := request(r)
		if r == references {
			theirs = got
		}
		return got
	})
	wantEqual(s.t, ours.content(s.t), theirs.content(s.t))
	return ours
}

// at gives a part of the object as JSON.
func (r outcome) at(t *testing.T, path string) string {
	t.Helper()
	value, _, _ := unstructured.NestedFieldNoCopy(r.content(t), strings.Split(path, ".")...)
	encoded, err := json.Marshal(value)
	expect.NoError(t, err)
	return string(encoded)
}

// in is the scene as a subtest sees it.
func (s scene) in(t *testing.T) scene {
	s.t = t
	return s
}

// trySample is a dry run of an object that has something for each kind of mutation to change.
func (s scene) trySample(r resource, forCase string) outcome {
	body := r.object("trial", labelled(forCase))
	body["metadata"].(object)["finalizers"] = []any{"example.com/a"}
	body["spec"] = parse(s.t, `workload: {apiVersion: example.com/v1, kind: Sample, spec: {size: 1, ports: [80, 443]}}`)
	return s.send("POST", r.path(s.namespace)+"?dryRun=All", body)
}

func TestMutationsGiveWhatTheyGiveInKubernetes(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	inWorkload := func(fields string) object {
		return applying("Object{spec: Object.spec{workload: Object.spec.workload{spec: Object.spec.workload.spec{" + fields + "}}}}")
	}
	const workload = "spec.workload.spec"
	cases := map[string]struct {
		fields    string
		mutations []object
		path      string
		want      string
	}{
		"apply-map": {"", []object{applying("Object{metadata: Object.metadata{labels: {'a': 'b'}}}")},
			"metadata.labels", `{"a":"b","case":"apply-map"}`},
		"apply-set": {"", []object{applying("Object{metadata: Object.metadata{finalizers: ['example.com/b', 'example.com/a']}}")},
			"metadata.finalizers", `["example.com/b","example.com/a"]`},
		"apply-free-form": {"", []object{inWorkload("ports: [8080], ratio: 0.5, whole: 2.0, on: true, deep: {'k': 1}")},
			workload, `{"deep":{"k":1},"on":true,"ports":[8080],"ratio":0.5,"size":1,"whole":2}`},
		"apply-optional": {"", []object{inWorkload("?a: object.?nothing, ?b: object.metadata.?name")},
			workload, `{"b":"trial","ports":[80,443],"size":1}`},
		"apply-objects-in-list": {"", []object{inWorkload("ports: object.spec.workload.spec.ports.map(p, Object.spec.workload.spec.ports{port: p})")},
			workload + ".ports", `[{"port":80},{"port":443}]`},
		"apply-nothing": {"", []object{applying("Object{}")}, workload, `{"ports":[80,443],"size":1}`},
		"apply-kind":    {"", []object{applying("Object{kind: 'Other'}")}, "kind", `"Component"`},
		"patch-operations": {"", []object{patching(`[
			JSONPatch{op: 'test', path: '/spec/workload/spec/size', value: 1},
			JSONPatch{op: 'add', path: '/spec/workload/spec/ports/-', value: 8080},
			JSONPatch{op: 'remove', path: '/spec/workload/spec/ports/0'},
			JSONPatch{op: 'copy', from: '/spec/workload/spec/size', path: '/spec/workload/spec/copied'},
			JSONPatch{op: 'move', from: '/spec/workload/spec/size', path: '/spec/workload/spec/moved'},
			JSONPatch{op: 'replace', path: '/spec/workload/spec/copied', value: 'x'}]`)},
			workload, `{"copied":"x","moved":1,"ports":[443,8080]}`},
		"patch-failed-test": {"", []object{patching(`[
			JSONPatch{op: 'remove', path: '/spec/workload/spec/ports'},
			JSONPatch{op: 'test', path: '/spec/workload/spec/absent', value: 2}]`)},
			workload, `{"ports":[80,443],"size":1}`},
		"patch-escaped-key": {"", []object{settingWorkload("spec/' + jsonpatch.escapeKey('a/~b') + '", "1")},
			workload, `{"a/~b":1,"ports":[80,443],"size":1}`},
		"patch-values": {"", []object{settingWorkload("spec", "[dyn(b'hi'), dyn(duration('90.5s')), dyn(timestamp(0)), dyn(null), dyn(3u), dyn(optional.of(1))]")},
			workload, `["aGk=","90.5s","1970-01-01T00:00:00Z",null,3,1]`},
		"patch-object": {"", []object{settingWorkload("spec", "Object.spec.workload.spec{a: Object.spec.workload.spec.a{b: ['c']}}")},
			workload, `{"a":{"b":["c"]}}`},
		"patch-defaulted": {"", []object{
			patching("[JSONPatch{op: 'add', path: '/spec/parameters', value: [{'name': dyn('p'), 'fieldPaths': dyn(['spec.size'])}]}]"),
			settingWorkload("spec/seen", "object.spec.parameters[0].required")},
			workload + ".seen", "false"},
		"variables-follow": {`variables: [{name: next, expression: "object.spec.workload.spec.size + 1"}]`,
			[]object{settingWorkload("spec/size", "variables.next"), inWorkload("size: variables.next * 10")},
			workload + ".size", "30"},
		"inputs": {"", []object{settingWorkload("spec", `[request.operation, request.userInfo.username, namespaceObject.metadata.labels.stage,
			string(oldObject == null), string(authorizer.requestResource.check('get').allowed())].join(' ')`)},
			workload, `"CREATE admin test true true"`},
		"condition-true":  {`matchConditions: [{name: c, expression: "object.metadata.name == 'trial'"}]`, []object{inWorkload("size: 2")}, workload + ".size", "2"},
		"condition-false": {`matchConditions: [{name: c, expression: "object.a == 1"}, {name: d, expression: "false"}]`, []object{inWorkload("size: 2")}, workload + ".size", "1"},
		"ignored-failure": {"failurePolicy: Ignore", []object{inWorkload("a: 1"), inWorkload("b: object.nothing"), inWorkload("c: 3")},
			workload, `{"a":1,"c":3,"ports":[80,443],"size":1}`},
	}
	for name, c := range cases {
		s.mutatingPolicy(name, c.fields, "", c.mutations...)
	}
	s.settleMutatingPolicies()

	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			got := s.in(t).bothAlike(func(r resource) outcome { return s.trySample(r, name) })
			wantEqual(t, got.want(t, 201).at(t, c.path), c.want)
		})
	}
}

func TestAFailingMutationFollowsItsFailurePolicy(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	const digits = "[[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]]"
	cases := map[string]struct {
		fields   string
		mutation object
		why      string
		// ownWords marks a message that only begins like kube-apiserver's.
		ownWords bool
	}{
		"expression": {"", annotating("a", "object.nothing"), "no such key: nothing", false},
		"condition":  {`matchConditions: [{name: c, expression: "object.nothing == 1"}]`, signing("a"), "no such key: nothing", false},
		"undeclared": {"", applying("Object{spec: Object.spec{stray: 1}}"), ".spec.stray: field not declared in schema", false},
		"atomic": {"", applying("Object{spec: Object.spec{parameters: [Object.spec.parameters{name: 'p'}]}}"),
			"may not mutate atomic arrays, maps or structs: .spec.parameters", false},
		"atomic-item": {"", applying("Object{metadata: Object.metadata{ownerReferences: [Object.metadata.ownerReferences{uid: 'u'}]}}"),
			"may not mutate atomic arrays, maps or structs: .metadata.owner", false},
		"misnamed":      {"", applying("Object{spec: Object.status{}}"), `unexpected type name "Object.status", expected "Object.spec"`, false},
		"wrong-type":    {"", annotating("a", "1"), ".metadata.annotations.a: expected string", true},
		"null":          {"", applying("Object{spec: Object.spec{workload: Object.spec.workload{a: null}}}"), "", true},
		"null-in-value": {"", settingWorkload("a", "Object.spec.workload.a{b: null}"), "", true},
		"no-path":       {"", patching("[JSONPatch{op: 'remove', path: '/spec/nothing'}]"), "JSON Patch: ", true},
		"no-parent":     {"", patching("[JSONPatch{op: 'test', path: '/spec/nothing/a', value: 1}]"), "JSON Patch: ", true},
		"no-op":         {"", patching("[JSONPatch{op: 'merge', path: '/spec'}]"), "JSON Patch: ", true},
		"not-json":      {"", settingWorkload("a", "quantity('1')"), "JSON", true},
		"cost": {"", settingWorkload("a", digits+".all(l, l.all(a, l.all(b, l.all(c, l.all(d, l.all(e, l.all(f, l.all(g, true))))))))"),
			"cost limit exceeded", false},
	}
	for name, c := range cases {
		s.mutatingPolicy(name, c.fields, "", c.mutation)
		s.mutatingPolicy(name+"-ignored", strings.TrimSuffix("failurePolicy: Ignore, "+c.fields, ", "), "", c.mutation)
	}
	s.mutatingPolicy("twice", "", "", annotating("a", "object.first"), annotating("a", "object.second"))
	s.mutatingPolicy("invalid", "", "", patching("[JSONPatch{op: 'remove', path: '/spec/workload'}]"))
	s.settleMutatingPolicies()

	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := s.in(t)
			for _, kind := range []resource{references, components} {
				wantEqual(t, s.dryRun(kind, labelled(name)).want(t, 403, "denied request: ", c.why).Reason, "Invalid")
			}
			if !c.ownWords {
				s.try(labelled(name))
			}
			s.bothAlike(func(r resource) outcome { return s.dryRun(r, labelled(name+"-ignored")) }).want(t, 201)
		})
	}
	wantEqual(t, len(s.try(labelled("twice")).want(t, 403, "no such key: first").Details.Causes), 2)
	for _, kind := range []resource{references, components} {
		s.dryRun(kind, labelled("invalid")).want(t, 422, "spec.workload")
	}
}

func TestMutationsKeepTheObjectWithinBounds(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	start := settingWorkload("text", "'"+strings.Repeat("x", 1000)+"'")
	quadruple := settingWorkload("text", "[object.spec.workload.text].map(text, text + text + text + text)[0]")
	s.mutatingPolicy("large", "", "", append([]object{start}, slices.Repeat([]object{quadruple}, 6)...)...)
	nesting := applying("Object{spec: Object.spec{workload: {'a': " + strings.Repeat("[", 20) + "object.spec.workload" + strings.Repeat("]", 20) + "}}}")
	s.mutatingPolicy("deep", "", "", slices.Repeat([]object{nesting}, 6)...)
	s.mutatingPolicy("kind", "", "", patching("[JSONPatch{op: 'replace', path: '/kind', value: 'Other'}]"))
	s.settleMutatingPolicies()

	s.dryRun(components, labelled("large")).want(t, 403, "more than 3 MiB")
	s.dryRun(components, labelled("deep")).want(t, 403, "more than 100 levels deep")
	s.dryRun(components, labelled("kind")).want(t, 403, "apiVersion or kind")
}

func TestAMutatingPolicyRunsOnceForEachParam(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	// The params are custom resources, because no two tests may share a built-in paramKind.
	for _, name := range []string{"a", "b"} {
		param := references.object(name, object{"param": "yes"})
		s.send("POST", references.path(s.namespace), param).want(t, 201)
	}
	role := parse(t, `{metadata: {name: %s, labels: {oam.dev/aggregate-to-policy-params: "true"}},
  rules: [{apiGroups: [e2e.test], resources: [references], verbs: [list, watch]}]}`, s.namespace)
	s.send("POST", rbac+"clusterroles", role).want(t, 201)
	t.Cleanup(func() { s.send("DELETE", rbac+"clusterroles/"+s.namespace, nil) })
	const kind = "paramKind: {apiVersion: e2e.test/v1, kind: Reference}"
	count := applying(`Object{metadata: Object.metadata{annotations: {
		params.metadata.name: object.metadata.?annotations[?params.metadata.name].orValue('') + 'x'}}}`)
	const selected = "paramRef: {selector: {matchLabels: {param: 'yes'}}, parameterNotFoundAction: Deny}"
	s.mutatingPolicy("named", kind, "paramRef: {name: a, parameterNotFoundAction: Deny}", count)
	s.mutatingPolicy("selected", kind, selected, count)
	s.mutatingPolicy("reinvoked", kind+", reinvocationPolicy: IfNeeded", selected, count)
	s.mutatingPolicy("optional", kind, "paramRef: {name: c, parameterNotFoundAction: Allow}", count)
	s.mutatingPolicy("needed", kind, "paramRef: {name: c, parameterNotFoundAction: Deny}", count)
	s.mutatingPolicy("unbound", "", "matchResources: {"+only("other")+"}", signing("a"))
	s.mutatingPolicy("unknown", "paramKind: {apiVersion: nothing.example/v1, kind: Nothing}", selected, count)
	s.settleMutatingPolicies()

	s.eventuallyBoth(labelled("selected"), 201)
	for name, annotations := range map[string]map[string]string{
		"named":     {"a": "x"},
		"selected":  {"a": "x", "b": "x"},
		"reinvoked": {"a": "xx", "b": "xx"},
		"optional":  nil,
		"unbound":   nil,
	} {
		wantEqual(t, s.try(labelled(name)).want(t, 201).Annotations, annotations)
	}
	s.try(labelled("needed")).want(t, 403, "failed to configure binding: no params found")
	s.try(labelled("unknown")).want(t, 403, "failed to configure policy")
}

func TestMutatingPoliciesRunBeforeWebhooksAndAreReinvokedWithThem(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	const ifNeeded = "reinvocationPolicy: IfNeeded"
	s.mutatingPolicy("once", "", "", signing("p"), signing("q"))
	s.webhook(mutating, only("once")+", "+ifNeeded, sign("w"))
	s.mutatingPolicy("alone", ifNeeded, "", signing("p"))
	s.mutatingPolicy("policy-again", ifNeeded, "", signing("p"))
	s.webhook(mutating, only("policy-again"), sign("w"))
	s.mutatingPolicy("both-again", ifNeeded, "", signing("p"))
	s.webhook(mutating, only("both-again")+", "+ifNeeded, sign("w"))
	s.mutatingPolicy("idempotent", ifNeeded, "", annotating("trail", "object.metadata.?annotations.trail.orValue('p')"))
	s.webhook(mutating, only("idempotent")+", "+ifNeeded, sign("w"))
	// A policy's change of a label chooses webhooks, but no policy that the first round left out.
	s.mutatingPolicy("relabelled", "", "", applying("Object{metadata: Object.metadata{labels: {'case': 'late'}}}"))
	s.mutatingPolicy("late", ifNeeded, "", signing("p"))
	s.webhook(mutating, only("late"), sign("w"))
	s.mutatingPolicy("validated", "", "", signing("p"))
	s.policy(`validations: [{expression: "object.metadata.annotations.trail == 'p'"}]`, denying("validated"))
	for _, letter := range []string{"a", "b", "c"} {
		s.mutatingPolicy("by-name", "", "", signing(letter))
	}
	s.settleMutatingPolicies()

	for name, trail := range map[string]string{
		"once": "pqw", "alone": "pp", "policy-again": "pwp", "both-again": "pwpw", "idempotent": "pw", "relabelled": "w", "validated": "p",
	} {
		t.Run(name, func(t *testing.T) {
			wantEqual(t, s.in(t).try(labelled(name)).want(t, 201).Annotations["trail"], trail)
		})
	}
	// kube-apiserver runs several policies in no fixed order.
	wantEqual(t, s.dryRun(components, labelled("by-name")).Annotations["trail"], "abc")
}

func TestAMutatingPolicyFollowsAnObjectThroughItsLife(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.mutatingPolicy("life", "", "", signing("p"), settingWorkload("size", "5"),
		applying("Object{status: Object.status{observedGeneration: 7}}"))
	s.settleMutatingPolicies()
	apply := func(manager string, workloadFields object) outcome {
		return s.bothAlike(func(r resource) outcome {
			body := r.object("a", labelled("life"))
			for name, value := range workloadFields {
				setDefault(body, value, "spec", "workload", name)
			}
			return s.send("PATCH", r.path(s.namespace)+"/a?fieldManager="+manager, body)
		})
	}
	merge := func(path string, body object) outcome {
		return s.bothAlike(func(r resource) outcome { return s.send("PATCH", r.path(s.namespace)+"/"+path, body) })
	}

	created := apply("first", nil).want(t, 201)
	wantEqual(t, created.at(t, "spec.workload.size"), "5")
	wantEqual(t, created.at(t, "status"), "null")
	if owners := created.at(t, "metadata.managedFields"); strings.Contains(owners, "size") || strings.Contains(owners, "trail") {
		t.Errorf("a manager owns what the policy set: %s", owners)
	}
	wantEqual(t, apply("second", object{"size": int64(1)}).want(t, 200).at(t, "spec.workload.size"), "5")
	wantEqual(t, merge("a/status", object{"status": object{"observedGeneration": 1}}).want(t, 200).at(t, "status.observedGeneration"), "7")
	merge("a", object{"metadata": object{"finalizers": []any{"e2e.test/hold"}}}).want(t, 200)
	wantEqual(t, s.request("DELETE", "a", nil).want(t, 200).Annotations["trail"], "ppp")
	s.request("PATCH", "a", object{"metadata": object{"finalizers": nil}}).want(t, 200)
	s.request("GET", "a", nil).want(t, 404)
}

func TestAMutatingPolicyPatchesTheVersionThatItNames(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	rules := `matchConstraints: {resourceRules: [{apiGroups: [core.oam.dev], apiVersions: [%s], operations: [CREATE], resources: [applicationconfigurations]}]}`
	s.mutatingPolicy("versions", fmt.Sprintf(rules, "v1alpha2"), "", annotating("first", "object.apiVersion"),
		patching("[JSONPatch{op: 'replace', path: '/spec/components/0/componentName', value: 'patched'}]"))
	s.mutatingPolicy("versions", fmt.Sprintf(rules, "v1alpha1"), "", annotating("second", "object.apiVersion + ' ' + object.spec.components[0].componentName"))
	s.settleMutatingPolicies()

	old := resource{"core.oam.dev/v1alpha1", "applicationconfigurations", "ApplicationConfiguration"}
	body := old.object("a", labelled("versions"))
	body["spec"] = parse(t, `components: [{componentName: c, instanceName: i}]`)
	stored := s.send("POST", old.path(s.namespace), body).want(t, 201)
	wantEqual(t, stored.Annotations, map[string]string{"first": "core.oam.dev/v1alpha2", "second": "core.oam.dev/v1alpha1 patched"})
	wantEqual(t, stored.at(t, "apiVersion"), `"core.oam.dev/v1alpha1"`)
}
