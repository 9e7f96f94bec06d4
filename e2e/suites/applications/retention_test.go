package applications

import (
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func claimIn(namespace string) string {
	return object("data", "apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: "+namespace+"}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
}

func TestClaimsAreRetainedAndTakenUpAgain(t *testing.T) {
	m := newTeam(t, "claims")
	components := "components: [" + claimIn("claims") + "]"
	m.apply("shop", components)
	m.reaches("shop", "running")
	uid := m.field("pvc/data", ".metadata.uid")
	m.remove("shop")
	m.prints("get pvc --selector=runtime.oam.dev/retained=true", "data")
	m.apply("shop", components)
	m.reaches("shop", "running")
	m.prints("get pvc --selector=!runtime.oam.dev/retained", "data")
	m.remove("shop")

	m.apply("renamed", components)
	m.reaches("renamed", "runningWorkflow", "is retained for the application claims/shop")
	m.apply("renamed", components+", "+policy("take-over", "rules: [{selector: {componentNames: [data]}}]"))
	m.reaches("renamed", "running")
	expect.Equal(t, "the claim", m.field("pvc/data", ".metadata.uid"), uid)
}

func TestRulesDeleteOnlyWhatTheyName(t *testing.T) {
	m := newTeam(t, "named-rules")
	rules := "rules: [{selector: {resourceTypes: [Namespace]}, strategy: onAppDelete}, {selector: {componentNames: [left]}, strategy: onAppUpdate, propagation: orphan}]"
	m.apply("shop", policy("garbage-collect", rules)+", components: ["+object("holder", "apiVersion: v1, kind: Namespace")+", "+claimIn("holder")+", "+settings("left", "a")+"]")
	m.reaches("shop", "running")
	m.remove("shop")
	expect.Equal(t, "the namespace", m.field("namespace/holder", ".status.phase"), "Active")
	expect.Equal(t, "the orphan", m.configMaps(), "left")
}

func TestAChangeWithoutARevisionDeletesNothing(t *testing.T) {
	m := newTeam(t, "same-spec")
	for _, step := range []string{"one", "two"} {
		m.put("{apiVersion: core.oam.dev/v1alpha1, kind: Workflow, metadata: {name: stored}, steps: [{name: " + step + ", type: apply-component, properties: {component: part}}]}")
		m.apply("shop", "components: ["+settings("part", "a")+"], workflow: {ref: stored}")
		m.steps("shop", step+"=succeeded")
	}
	uid := m.field("configmap/part", ".metadata.uid")
	m.apply("shop", "components: ["+settings("part", "a", "traits: []")+"], workflow: {ref: stored}")
	m.reaches("shop", "running", `"appRevision":"shop-v2"`)
	expect.Equal(t, "the object", m.field("configmap/part", ".metadata.uid"), uid)
	// KubeVela would collect a tracker of another generation.
	expect.Equal(t, "the tracker's generation", m.field("resourcetracker/shop-v1-same-spec", ".spec.applicationGeneration"), "2")
}

func TestALostRevisionDeletesNothing(t *testing.T) {
	m := newTeam(t, "lost-revision")
	m.apply("shop, annotations: {app.oam.dev/publishVersion: one}", "components: ["+settings("part", "a")+"]")
	m.reaches("shop", "running")
	uid := m.field("configmap/part", ".metadata.uid")
	m.kubectl("delete applicationrevision shop-v1")
	m.reaches("shop", "running", `"name":"shop-v2"`)
	expect.Equal(t, "the object", m.field("configmap/part", ".metadata.uid"), uid)
}

func TestARevertWaitsForItsApproval(t *testing.T) {
	m := newTeam(t, "reverting")
	apply := func(text, last string) {
		m.apply("shop", "components: ["+settings("part", text)+"], workflow: {steps: [{name: approval, type: suspend}, {name: all, type: deploy}, {name: last, type: "+last+"}]}")
		m.reaches("shop", "workflowSuspending")
	}
	apply("good", "note")
	m.approve("shop", 0)
	m.reaches("shop", "running")
	apply("bad", "fail")
	m.approve("shop", 0)
	m.reaches("shop", "workflowFailed")
	apply("good", "note")
	expect.Equal(t, "the text before the approval", m.field("configmap/part", ".data.text"), "bad")
	m.approve("shop", 0)
	m.becomes("configmap/part", ".data.text", "good")
}

func TestARuleKeepsWhatItsOwnUpdateDrops(t *testing.T) {
	m := newTeam(t, "late-rule")
	m.apply("shop", "components: ["+settings("kept", "a")+", "+settings("dropped", "a")+"]")
	m.reaches("shop", "running")
	m.apply("shop", policy("garbage-collect", "rules: [{selector: {componentNames: [kept]}, strategy: onAppDelete}]")+", components: []")
	m.waitUntilGone("configmap/dropped resourcetracker/shop-v1-late-rule")
	expect.Equal(t, "what is left", m.configMaps(), "kept")
	m.remove("shop")
	expect.Equal(t, "what is left at the end", m.configMaps(), "")
}

func TestAnObjectThatIsReferredToInPlaceNeedsAdopting(t *testing.T) {
	m := newTeam(t, "in-place")
	m.kubectl("create configmap original --from-literal=text=a")
	components := "components: [{name: it, type: ref-objects, properties: {objects: [{resource: configmap, name: original}]}}]"
	m.apply("shop", components)
	m.reaches("shop", "runningWorkflow", "a take-over policy would adopt it")
	m.apply("shop", components+", "+policy("take-over", forConfigMaps))
	m.reaches("shop", "running")
	m.apply("shop", components)
	m.reaches("shop", "running")
	m.waitUntilGone("resourcetracker/shop-v2-in-place")
	expect.Equal(t, "what is left", m.configMaps(), "original")
}

func TestOrphaningOutlastsTheGarbageCollector(t *testing.T) {
	m := newTeam(t, "orphaning")
	m.apply("shop", "components: ["+settings("part", "a")+"]")
	m.reaches("shop", "running")
	m.kubectl("label application shop controller.core.oam.dev/pause=true")
	m.kubectl("delete application shop --cascade=orphan --wait=false")
	m.becomes("application/shop", ".metadata.finalizers[*]", "app.oam.dev/resource-tracker-finalizer app.oam.dev/orphan-resource")
	m.kubectl("label application shop controller.core.oam.dev/pause-")
	m.waitUntilGone("application/shop")
	expect.Equal(t, "what is left", m.configMaps(), "part")
}

func TestAMarkedObjectKeepsItsNamespace(t *testing.T) {
	m := newTeam(t, "marked")
	marked := object("key", "apiVersion: v1, kind: Secret, metadata: {namespace: vault, annotations: {oam.dev/retention: keep}}")
	rules := "rules: [{selector: {componentNames: [key]}, strategy: onAppDelete}]"
	m.apply("shop", policy("garbage-collect", rules)+", components: ["+object("vault", "apiVersion: v1, kind: Namespace")+", "+marked+"]")
	m.reaches("shop", "running")
	m.remove("shop")
	expect.Equal(t, "the namespace", m.field("namespace/vault", ".status.phase"), "Active")
	expect.Equal(t, "whether the Secret exists", m.in("vault").exists("secret/key"), true)
}

func TestAStepsPatchIsNoDrift(t *testing.T) {
	m := newTeam(t, "patched")
	m.put(`{apiVersion: core.oam.dev/v1beta1, kind: WorkflowStepDefinition, metadata: {name: reword}, spec: {schematic: {cue: {template:
  "import \"vela/kube\"\nit: kube.#Patch & {$params: {\nvalue: {apiVersion: \"v1\", kind: \"ConfigMap\", metadata: {name: \"part\", namespace: context.namespace}}\npatch: data: {\n// +patchStrategy=retainKeys\ntext: \"b\"\n}}}"}}}}`)
	m.apply("shop", "components: ["+settings("part", "a")+"], workflow: {steps: [{name: all, type: deploy}, {name: it, type: reword}]}")
	m.reaches("shop", "running")
	m.kubectl("delete configmap part")
	m.becomes("configmap/part", ".data.text", "b")
}

func TestAWorkflowLeavesAnAutoscalersReplicas(t *testing.T) {
	m := newTeam(t, "autoscaled")
	autoscaler := object("scaler", "apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}")
	apply := func(image string, others ...string) {
		m.apply("shop", "components: ["+strings.Join(append(others, server(image, "{type: replicas, properties: {count: 1}}")), ", ")+"]")
		m.reaches("shop", "running")
	}
	apply("web:1", autoscaler)
	m.kubectl("scale deployment web --replicas=2")
	apply("web:2", autoscaler)
	expect.Equal(t, "the replicas", m.field("deployment/web", ".spec.replicas"), "2")
	apply("web:2")
	m.becomes("deployment/web", ".spec.replicas", "1")
}
