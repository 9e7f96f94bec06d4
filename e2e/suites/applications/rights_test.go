package applications

import (
	"fmt"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func object(name, fields string) string {
	return "{name: " + name + ", type: object, properties: {" + fields + "}}"
}

func TestAWriterGainsNoRights(t *testing.T) {
	admin := newTeam(t, "tenant")
	admin.kubectl("create namespace neighbour")
	admin.kubectl("create secret generic private --from-literal=word=sesame")
	admin.kubectl("create configmap theirs --from-literal=text=theirs")
	admin.in("neighbour").kubectl("create configmap go")
	m := admin.as("tia")

	m.apply("granted", "components: ["+server("web:1", "")+"]")
	attempts := map[string]struct{ spec, refusal string }{
		"other-namespace": {"components: [" + settings("there", "a") + "], " + policy("topology", "namespace: neighbour"), "tia may not get configmaps there in the namespace neighbour"},
		"cluster-scope":   {"components: [" + object("mine", "apiVersion: v1, kind: Namespace") + "]", "tia may not get namespaces mine"},
		"other-kind":      {"components: [" + object("mine", "apiVersion: v1, kind: ServiceAccount") + "]", "tia may not get serviceaccounts mine"},
		"other-cluster":   {"components: [" + settings("there", "a") + "], " + policy("topology", "clusters: [far]"), "tia may not use the cluster far"},
		"read-secret":     {onlySteps("{name: it, type: await, properties: {kind: Secret, object: private}}"), "tia may not get secrets private"},
		"read-neighbour":  {onlySteps("{name: it, type: await, properties: {object: go, namespace: neighbour}}"), "tia may not get configmaps go"},
		"refer":           {"components: [{name: it, type: ref-objects, properties: {objects: [{resource: secret, name: private}]}}]", "tia may not get secrets private"},
		"adopt":           {"components: [" + settings("theirs", "a") + "], " + policy("take-over", forConfigMaps), "tia may not get configmaps theirs"},
		"slash":           {onlySteps("{name: it, type: await, properties: {object: go, namespace: neighbour/configmaps}}"), "has no valid namespace"},
		"mount":           {"components: [{name: spy, type: server, properties: {image: 'web:1', secret: private}}]", `tia may not give pods \"private\"`},
	}
	for name, attempt := range attempts {
		m.apply(name, attempt.spec)
	}
	for name, attempt := range attempts {
		m.reaches(name, "runningWorkflow", attempt.refusal)
	}
	m.reaches("granted", "running")
	expect.Equal(t, "whether something was made", admin.exists("namespace/mine serviceaccount/mine deployment/spy"), false)
	expect.Equal(t, "the neighbour's objects", admin.in("neighbour").configMaps(), "")
	expect.Equal(t, "the text", admin.field("configmap/theirs", ".data.text"), "theirs")

	held := policy("apply-once", "enable: true, rules: [{selector: {resourceTypes: [Deployment]}, strategy: {affect: onUpdate, path: ['*']}}]")
	m.apply("granted", held+", components: [{name: web, type: server, properties: {image: 'web:1', secret: private}}]")
	m.reaches("granted", "runningWorkflow", "tia may not give pods")

	admin.in("neighbour").kubectl("create rolebinding tia-view --clusterrole=view --user=tia")
	m.apply("viewer", "components: ["+settings("viewed", "a")+"], "+policy("topology", "namespace: neighbour"))
	m.reaches("viewer", "runningWorkflow", "tia may not write the ConfigMap neighbour/viewed")

	admin.in("neighbour").kubectl("create rolebinding tia --clusterrole=edit --user=tia")
	m.apply("allowed", "components: ["+settings("allowed", "a")+"], "+policy("topology", "namespace: neighbour"))
	m.reaches("allowed", "running")
}

func TestWhatAnAdministratorsApplicationRefersToHasItsOwnWriter(t *testing.T) {
	admin := newTeam(t, "referred-writers")
	m := admin.as("uma")
	m.put(`{apiVersion: core.oam.dev/v1alpha1, kind: Policy, metadata: {name: place}, type: topology, properties: {namespace: default}}`)
	m.put(`{apiVersion: core.oam.dev/v1alpha1, kind: Workflow, metadata: {name: stored}, steps: [{name: it, type: await, properties: {object: go, namespace: default}}]}`)
	m.put(`{apiVersion: core.oam.dev/v1beta1, kind: TraitDefinition, metadata: {name: port}, spec: {schematic: {cue: {template:
  'outputs: it: {apiVersion: "v1", kind: "Namespace", metadata: name: "umas"}'}}}}`)
	admin.apply("policy", "components: ["+settings("part", "a")+"], workflow: {steps: [{name: it, type: deploy, properties: {policies: [place]}}]}")
	admin.apply("workflow", "components: [], workflow: {ref: stored}")
	admin.apply("definition", "components: ["+settings("part", "a", "traits: [{type: port}]")+"]")
	for _, name := range []string{"policy", "workflow", "definition"} {
		admin.reaches(name, "runningWorkflow", "uma may not")
	}
	m.put(`{apiVersion: core.oam.dev/v1alpha1, kind: WorkflowRun, metadata: {name: run}, spec: {workflowRef: stored}}`)
	m.prints("get workflowrun run --output=jsonpath={.status}", "uma may not get configmaps go")
}

func TestAWrittenRevisionLendsNoRights(t *testing.T) {
	admin := newTeam(t, "written-revision")
	m := admin.as("val")
	admin.apply("real", "components: []")
	writer := admin.field("application/real", `.metadata.annotations.oam\.dev/last-writer`)
	copied := application("shop, annotations: {app.oam.dev/publishVersion: one, oam.dev/last-writer: '"+writer+"'}",
		"components: [], workflow: {steps: [{name: it, type: await, properties: {object: go, namespace: default}}]}")
	definition := admin.in("vela-system").kubectl("get workflowstepdefinition await --output=json")
	m.put(`{apiVersion: core.oam.dev/v1beta1, kind: ApplicationRevision,
  metadata: {name: shop-v1, labels: {app.oam.dev/name: shop}, annotations: {app.oam.dev/publishVersion: one}},
  spec: {application: ` + copied + `, workflowStepDefinitions: {await: ` + definition + `}}}`)
	m.apply("shop, annotations: {app.oam.dev/publishVersion: one}", "components: []")
	m.reaches("shop", "runningWorkflow", "val may not get configmaps go")
}

func TestWhoeverRestartsAWorkflowAnswersForIt(t *testing.T) {
	admin := newTeam(t, "restarter")
	m := admin.as("wes")
	admin.kubectl("create secret generic go --from-literal=word=sesame")
	admin.apply("shop", onlySteps("{name: it, type: await, properties: {kind: Secret, object: go}, outputs: [{name: word, valueFrom: found.value.data.word}]}"))
	admin.reaches("shop", "running")
	expect.Equal(t, "what holds the values", admin.kubectl("get --ignore-not-found --output=name secret,configmap workflow-shop-context"), "secret/workflow-shop-context\n")
	m.kubectl("annotate application shop app.oam.dev/restart-workflow=true")
	m.reaches("shop", "runningWorkflow", "wes may not get secrets go")
}

func TestTheLabelsOfOthersReachNoObject(t *testing.T) {
	admin := newTeam(t, "labeller")
	m := admin.as("lou")
	const frozen = "shop, labels: {tier: gold}, annotations: {app.oam.dev/publishVersion: one}"
	admin.apply(frozen, "components: ["+settings("part", "a")+"]")
	admin.reaches("shop", "running")
	admin.apply(frozen, "components: ["+settings("part", "b")+"]")
	m.kubectl("label application shop --overwrite tier=lead added=yes")
	m.kubectl("annotate application shop added=yes app.oam.dev/publishVersion-")
	admin.becomes("configmap/part", ".data.text", "b")
	expect.Equal(t, "the labels", admin.field("configmap/part", ".metadata.labels.tier"), "gold")
	expect.Equal(t, "the added keys", admin.field("configmap/part", ".metadata..added"), "")

	admin.kubectl("patch application shop --type=json --patch=" + `[{"op":"add","path":"/spec/components/0/properties/text","value":"c"}]`)
	admin.becomes("configmap/part", ".metadata.labels.tier", "lead")
}

func TestNothingIsDeletedForARecreationThatWouldBeRefused(t *testing.T) {
	admin := newTeam(t, "recreation")
	m := admin.as("rex")
	admin.kubectl("create secret generic private --from-literal=word=sesame")
	spec := policy("resource-update", "rules: [{selector: {resourceTypes: [Deployment]}, strategy: {recreateFields: [spec.template]}}]") +
		", components: [{name: web, type: server, properties: {image: 'web:%d', secret: private}}]"
	admin.apply("shop", fmt.Sprintf(spec, 1))
	admin.reaches("shop", "running")
	uid := admin.field("deployment/web", ".metadata.uid")
	m.apply("shop", fmt.Sprintf(spec, 2))
	m.reaches("shop", "runningWorkflow", "rex may not give pods")
	expect.Equal(t, "the Deployment's UID", admin.field("deployment/web", ".metadata.uid"), uid)
}

func TestANamedServiceAccountLimitsAnApplicationAndLendsNothing(t *testing.T) {
	admin := newTeam(t, "account")
	const limited = ", annotations: {app.oam.dev/service-account-name: deployer}"
	admin.apply("shop"+limited, "components: ["+server("web:1", "")+"]")
	admin.reaches("shop", "runningWorkflow", "account:deployer may not create deployments")
	m := admin.as("sam")
	m.kubectl("annotate application shop app.oam.dev/service-account-name-")
	admin.apply("witness", "components: []")
	admin.reaches("witness", "running")
	expect.Equal(t, "whether another has lifted the limit", admin.exists("deployment/web"), false)
	admin.kubectl("create rolebinding deployer --clusterrole=edit --serviceaccount=account:deployer")
	admin.reaches("shop", "running")

	admin.kubectl("create rolebinding nesting --role=sam --serviceaccount=account:deployer")
	m.apply("nesting"+limited, "components: ["+object("place", "apiVersion: core.oam.dev/v1alpha1, kind: Policy, type: topology")+"]")
	m.reaches("nesting", "running")
	m.apply("borrowing"+limited, "components: ["+object("mine", "apiVersion: v1, kind: ServiceAccount")+"]")
	m.reaches("borrowing", "runningWorkflow", "sam may not get serviceaccounts mine")
}

func TestAPatchStaysWithItsObject(t *testing.T) {
	m := newTeam(t, "patching")
	m.kubectl("create configmap one --from-literal=text=one")
	m.put(`{apiVersion: core.oam.dev/v1beta1, kind: WorkflowStepDefinition, metadata: {name: rename}, spec: {schematic: {cue: {template:
  "import \"vela/kube\"\nit: kube.#Patch & {$params: {\nvalue: {apiVersion: \"v1\", kind: \"ConfigMap\", metadata: {name: \"one\", namespace: context.namespace}}\npatch: metadata: {\n// +patchStrategy=retainKeys\nname: \"two\"\n}}}"}}}}`)
	m.apply("shop", onlySteps("{name: it, type: rename}"))
	m.reaches("shop", "runningWorkflow", "cannot be patched at /metadata/name")
}

func TestEditingTheWorkflowsValuesStopsIt(t *testing.T) {
	m := newTeam(t, "edited-values")
	m.apply("shop", onlySteps(`{name: first, type: note, outputs: [{name: word, valueFrom: '"a"'}]}`, "{name: approval, type: suspend}",
		"{name: taker, type: note, inputs: [{from: word, parameterKey: text}]}"))
	m.reaches("shop", "workflowSuspending")
	m.kubectl(`patch configmap workflow-shop-context --patch={"data":{"vars":"{\"word\":\"b\"}"}}`)
	m.approve("shop", 1)
	m.reaches("shop", "runningWorkflow", "has been changed or deleted")
	expect.Equal(t, "whether the step has run", m.exists("configmap/taker"), false)
}

func TestAnApproverChoosesNoValues(t *testing.T) {
	admin := newTeam(t, "approver")
	m := admin.as("abe", "oam:kubevela-approver")
	admin.apply("shop", onlySteps(`{name: first, type: note, outputs: [{name: word, valueFrom: '"a"'}]}`, "{name: approval, type: suspend}"))
	admin.reaches("shop", "workflowSuspending")
	_, err := m.try("", `patch application shop --subresource=status --type=merge --patch={"status":{"workflow":{"contextBackend":{"fieldPath":""}}}}`)
	expect.NoError(t, expect.Lacking(fmt.Sprint(err), "cannot update resource"))
	m.approve("shop", 1)
	m.reaches("shop", "running")
}

func TestTheRightToListOneNameListsNothing(t *testing.T) {
	admin := newTeam(t, "listing")
	m := admin.as("lia")
	admin.kubectl("create role mine --verb=list --resource=secrets --resource-name=mine")
	admin.kubectl("create rolebinding mine --role=mine --user=lia")
	m.put(`{apiVersion: core.oam.dev/v1beta1, kind: WorkflowStepDefinition, metadata: {name: all}, spec: {schematic: {cue: {template:
  "import \"vela/kube\"\nit: kube.#List & {$params: {resource: {apiVersion: \"v1\", kind: \"Secret\", metadata: name: \"mine\"}, filter: namespace: context.namespace}}"}}}}`)
	m.apply("shop", onlySteps("{name: it, type: all}"))
	m.reaches("shop", "runningWorkflow", "lia may not list secrets in the namespace")
}

func TestAComponentsOutputFromASecretStaysInOne(t *testing.T) {
	m := newTeam(t, "secret-output")
	m.kubectl("create secret generic key --from-literal=word=sesame")
	m.apply("shop", policy("read-only", "rules: [{selector: {resourceTypes: [Secret]}}]")+
		", components: [{name: key, type: object, properties: {apiVersion: v1, kind: Secret}, outputs: [{name: word, valueFrom: output.data.word}]}]")
	m.reaches("shop", "running")
	expect.Equal(t, "what holds the values", m.kubectl("get --ignore-not-found --output=name secret,configmap workflow-shop-context"), "secret/workflow-shop-context\n")
}

// localReplicas is a namesake of the trait that only the step deploy-twice-as-many names.
const localReplicas = `{apiVersion: core.oam.dev/v1beta1, kind: TraitDefinition, metadata: {name: replicas},
  spec: {schematic: {cue: {template: "parameter: count: int"}}, status: {customStatus: 'message: "seen"'}}}`

func TestADefinitionThatJoinsARunGetsNoneOfItsValues(t *testing.T) {
	admin := newTeam(t, "joining-values")
	admin.kubectl("create secret generic go --from-literal=word=sesame")
	admin.apply("shop", "components: ["+server("web:1", "")+"], workflow: {steps: ["+
		"{name: it, type: await, properties: {kind: Secret, object: go}, outputs: [{name: word, valueFrom: found.value.data.word}]}, "+
		"{name: hold, type: suspend}, {name: double, type: deploy-twice-as-many}]}")
	admin.reaches("shop", "workflowSuspending")
	admin.as("yan").put(localReplicas)
	admin.prints("get application shop --output=jsonpath={.status}", "the steps have changed since they gave their values")
}

func TestADefinitionThatJoinsLaterJudgesOnlyWhatItsWriterMaySee(t *testing.T) {
	admin := newTeam(t, "joining-health")
	admin.kubectl("create namespace joining-health-far")
	admin.put(`{apiVersion: core.oam.dev/v1beta1, kind: WorkflowStepDefinition, metadata: {name: deploy-far}, spec: {schematic: {cue: {template:
  "import \"vela/multicluster\"\nit: multicluster.#Deploy & {$params: inlinePolicies: [{type: \"topology\", properties: namespace: \"joining-health-far\"},\n{type: \"override\", properties: components: [{traits: [{type: \"replicas\", properties: count: 2}]}]}]}"}}}}`)
	admin.apply("shop", "components: ["+server("web:1", "")+"], workflow: {steps: [{name: it, type: deploy-far}]}")
	admin.reaches("shop", "running")
	admin.as("zoe").put(localReplicas)
	admin.prints("get application shop --output=jsonpath={.status.services}", "zoe may not get deployments.apps")
}
