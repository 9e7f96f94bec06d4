package controller

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

const (
	postgres       = "postgresql.cnpg.io/v1.Cluster"
	serviceMonitor = "monitoring.coreos.com/v1.ServiceMonitor"
	containerNames = "spec.template.spec.containers.*.name"
	withTrait      = "components: [{componentName: web, traits: [{trait: {name: %s, properties: {%s}}}]}]"
)

// guideManifests returns what the guide has an administrator apply, and what it has a team apply.
func guideManifests(t *testing.T) (platform, application string) {
	guide, err := os.ReadFile("../../../docs/templates.md")
	expect.NoError(t, err)
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		blocks = append(blocks, match[1])
	}
	last := len(blocks) - 1
	return strings.Join(blocks[:last], "---\n"), blocks[last]
}

func installGuidePlatform(t *testing.T) {
	_, err := cluster.Kubectl.Run(t.Context(), "", "apply", "--filename", "testdata/operators.yaml")
	expect.NoError(t, err)
	expect.Eventually(t, "the Cluster kind", func() error { return admin.Publishes(t.Context(), "postgresql.cnpg.io/v1", "Cluster") })
	expect.Eventually(t, "the ServiceMonitor kind", func() error {
		return admin.Publishes(t.Context(), "monitoring.coreos.com/v1", "ServiceMonitor")
	})
	platform, _ := guideManifests(t)
	_, err = cluster.Kubectl.Run(t.Context(), platform, "apply", "--warnings-as-errors", "--filename=-")
	expect.NoError(t, err)
}

func (s scene) inPlatform() scene {
	s.namespace = "oam-system"
	return s
}

func (s scene) putTemplate(kind, name, template string) {
	s.t.Helper()
	s.put(kind, name, "schematic: {cue: {template: %q}}", template)
}

// answerTo sends a configuration as a dry run, and returns the answer with its warnings.
func (s scene) answerTo(spec string, args ...any) string {
	s.t.Helper()
	reply, err := s.client.Create(s.t.Context(), s.namespace, manifest.New(configuration, "trial", spec, args...), "?dryRun=All")
	expect.NoError(s.t, err)
	return fmt.Sprint(reply.Code, " ", strings.ReplaceAll(string(reply.Body), `\"`, `"`), reply.Warnings)
}

func checkGuideApplication(s scene) {
	team := s.as("team", "oam:developer", "oam:application-operator")
	_, application := guideManifests(s.t)
	_, err := team.kubectl.Run(s.t.Context(), application, "apply", "--warnings-as-errors", "--filename=-", "--namespace", s.namespace)
	expect.NoError(s.t, err)
	s.await(postgres, "orders", "spec.instances", "1", "spec.storage.size", "10Gi", "metadata.ownerReferences", "")
	s.await(deployment, "storefront", containerNames, "storefront log-shipper",
		"spec.template.spec.containers.1.resources.limits.memory", "128Mi")
	labels := at(s.await(service, "storefront"), "metadata.labels")
	s.await(serviceMonitor, "storefront-metrics-monitor", "spec.selector.matchLabels", labels, "spec.endpoints.0.port", "http")

	s.runPods("storefront")
	s.await(configuration, "shop", "status.objects.*.status", "Progressing Ready Ready Ready", "status.conditions.1.status", "False")
	s.put(manifest.HealthScope, "vitals", "workloadRefs: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: orders}]")
	s.merge(postgres, "orders/status", "status: {readyInstances: 0, phase: The disk is full}")
	s.awaitCondition("shop", "Ready", "Unhealthy", "The disk is full")
	s.await(manifest.HealthScope, "vitals", "status.scopeHealthCondition.healthStatus", "UNHEALTHY")
	s.merge(postgres, "orders/status", "status: {readyInstances: 1, phase: Running}")
	s.await(configuration, "shop", "status.conditions.1.status", "True", "status.objects.0.message", "Running")
	s.await(manifest.HealthScope, "vitals", "status.scopeHealthCondition.healthStatus", "HEALTHY")

	s.merge(configuration, "shop", "spec: {components: [{componentName: storefront}]}")
	s.await(deployment, "storefront", containerNames, "storefront")
	s.awaitNames(serviceMonitor, "")
	s.await(configuration, "shop", "status.objects.2.status", "Retained")
	s.await(postgres, "orders")
}

func checkTemplateMistakes(s scene) {
	s.putWorker("web", "example.com/web")
	s.contains(s.answerTo(withTrait, "log-shipper", "memory: 64MB"), "422 ", "traits[0].trait.properties.memory", "64Mi")
	s.contains(s.answerTo(withTrait, "log-shipper", "memroy: 64Mi"), "did you mean")
	s.contains(s.answerTo(withTrait, "metrics", ""), "422 ", "spec.components[0].traits[0]", `the template of "metrics" fails`)

	s.putTemplate(manifest.TraitDefinition, "database", `outputs: db: {apiVersion: "postgresql.cnpg.io/v1", kind: "Cluster", spec: instances: parameter.count}`)
	s.contains(s.answerTo(withTrait, "database", "count: -1"), "422 ", "traits[0].trait.properties.count", "spec.instances")
	s.contains(s.answerTo(withTrait, "database", "count: 1"), "201 ")
}

func checkBrokenTemplate(s scene) {
	const template = `outputs: db: {apiVersion: "postgresql.cnpg.io/v1", kind: "Cluster", spec: instances: %s}`
	s.putWorker("web", "example.com/web:1")
	s.putTemplate(manifest.TraitDefinition, "database", fmt.Sprintf(template, "1"))
	s.put(configuration, "shop", withTrait, "database", "")
	uid := at(s.await(postgres, "web-database-db"), "metadata.uid")

	for value, message := range map[string]string{"1 & 2": "fails", "context.appRevisionNum": "only KubeVela's Applications have"} {
		s.putTemplate(manifest.TraitDefinition, "database", fmt.Sprintf(template, value))
		s.awaitCondition("shop", "Synced", "Failed", message)
	}
	s.await(deployment, "web", image, "example.com/web:1")
	s.putTemplate(manifest.TraitDefinition, "database", fmt.Sprintf(template, "2"))
	s.await(postgres, "web-database-db", "spec.instances", "2", "metadata.uid", uid)
}

func checkTemplateRights(s scene) {
	team := s.as("team", "oam:developer", "oam:application-operator")
	team.putWorker("web", "example.com/web")
	s.putTemplate(manifest.TraitDefinition, "pull", `patch: spec: template: spec: imagePullSecrets: [{name: parameter.from + "-key"}]`)
	s.contains(team.answerTo(withTrait, "pull", "from: admin"), "403 ", `the Secret "admin-key"`, "in the Deployment web")

	s.putTemplate(manifest.TraitDefinition, "settings", `outputs: a: {apiVersion: "v1", kind: "ConfigMap"}`)
	const advice = `add a WorkloadDefinition with definitionRef.name "configmaps"`
	s.contains(team.answerTo(withTrait, "settings", ""), "201 ", advice)
	team.put(configuration, "shop", withTrait, "settings", "")
	s.awaitCondition("shop", "Synced", "Failed", advice)
	s.expectAbsent("v1.ConfigMap", "web-settings-a")
}

func checkForeignClaimOfTemplate(s scene) {
	const size = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"
	s.inPlatform().put(manifest.WorkloadDefinition, "claims", "definitionRef: {name: persistentvolumeclaims}")
	s.put(claim, "payroll", size)
	s.putWorker("web", "example.com/web")
	s.putTemplate(manifest.TraitDefinition, "disk", `outputs: a: {apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: name: parameter.name,
		spec: {accessModes: ["ReadWriteOnce"], resources: requests: storage: "1Gi"}}
		patch: spec: template: spec: volumes: [{name: "a", persistentVolumeClaim: claimName: parameter.name}]`)
	s.as("team", "oam:application-operator").put(configuration, "shop", withTrait, "disk", "name: payroll")
	s.await(configuration, "shop", "status.objects.*.kind", "PersistentVolumeClaim Deployment", "status.objects.*.status", "Failed Waiting")
	s.awaitCondition("shop", "Synced", "Failed", "does not own it")
	s.expectAbsent(deployment, "web")
}

func checkPolicyWithoutTemplate(s scene) {
	s.inPlatform().put(manifest.TraitDefinition, "judged-route", `definitionRef: {name: routes.data.example.com},
		status: {healthPolicy: 'isHealth: context.output.status.open'}`)
	s.putWorker("web", "example.com/web")
	s.put(configuration, "shop", withTrait, "judged-route", "")
	s.runPods("web")
	s.await(configuration, "shop", "status.objects.*.status", "Ready Progressing")
	s.merge("data.example.com/v1.Route", "web-judged-route/status", "status: {open: false}")
	s.awaitCondition("shop", "Ready", "Unhealthy", `the healthPolicy of "judged-route" is not met`)
	s.merge("data.example.com/v1.Route", "web-judged-route/status", "status: {open: true}")
	s.await(configuration, "shop", "status.conditions.1.status", "True")
}
