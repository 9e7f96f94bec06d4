package admission

import (
	"encoding/json"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"

	"oam-apiserver/e2e/internal/expect"
)

func (r outcome) wantWriter(t *testing.T, name string) outcome {
	t.Helper()
	var user authenticationv1.UserInfo
	expect.NoError(t, json.Unmarshal([]byte(r.writer), &user))
	wantEqual(t, user.Username, name)
	return r
}

func TestAdmissionNeitherSeesNorSetsTheWriter(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	for _, user := range []string{"ann", "bob"} {
		s.grant(user, `{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}`)
	}
	const notOnDelete = `, rules: [{apiGroups: [core.oam.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [components]}]`
	s.webhook(mutating, only("forged")+notOnDelete, patch(`[{"op":"add","path":"/metadata/annotations","value":{"`+writerAnnotation+`":"{\"username\":\"root\"}"}}]`))
	s.webhook(mutating, only("removed")+notOnDelete, patch(`[{"op":"add","path":"/metadata/annotations","value":{}}]`))
	s.webhook(mutating, only("respecified")+notOnDelete, patch(`[{"op":"add","path":"/spec/workload/spec","value":{"size":2}}]`))
	s.webhook(validating, "", answer(func(in *request, out *response) {
		out.Allowed = !strings.Contains(string(in.Object.Raw)+string(in.OldObject.Raw), writerAnnotation)
	}))
	s.policy(`validations: [{expression: "[object, oldObject].all(o, o == null || !has(o.metadata.annotations) || !('`+writerAnnotation+`' in o.metadata.annotations))"}]`,
		"validationActions: [Deny]")
	s.settle()

	ann, bob, path := s.as("ann"), s.as("bob"), components.path(s.namespace)
	for _, name := range []string{"forged", "removed"} {
		created := ann.send("POST", path, components.object(name, labelled(name))).want(t, 201).wantWriter(t, "ann")
		wantEqual(t, string(bob.send("PATCH", path+"/"+name, object{}).want(t, 200).body), string(created.body))
		bob.send("PATCH", path+"/"+name, parse(t, `spec: {workload: {spec: {size: 1}}}`)).want(t, 200).wantWriter(t, "bob")
		ann.send("DELETE", path+"/"+name, nil).want(t, 200)
	}

	// Whoever adds a label does not vouch for what a webhook then does to the spec.
	ann.send("POST", path, components.object("a", nil)).want(t, 201)
	changed := bob.send("PATCH", path+"/a", relabel(labelled("respecified"))).want(t, 200).wantWriter(t, "ann")
	wantEqual(t, metadataOf(changed.body).Generation, 2)
}
