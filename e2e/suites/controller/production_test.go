package controller

import (
	"net/http"
	"strings"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

const productionTraits = `
	{trait: {name: env, properties: {secrets: [database], variables: [{name: A, configMap: {name: settings, key: a}}]}}},
	{trait: {name: files, properties: {secrets: [{name: database, path: /secrets}]}}},
	{trait: {name: sidecar, properties: {name: proxy, image: example.com/proxy, limits: {cpu: 1, memory: 64Mi}}}},
	{trait: {name: security-context, properties: {runAsUser: 1000}}},
	{trait: {name: init-container, properties: {name: prepare, image: example.com/prepare, limits: {cpu: 1, memory: 64Mi}, shareVolumes: true}}},
	{trait: {name: resources, properties: {limits: {cpu: 1, memory: 256Mi}}}},
	{trait: {name: service-account, properties: {name: runner}}},
	{trait: {name: placement, properties: {tolerations: [{key: spot}], spreadBy: [kubernetes.io/hostname]}}},
	{trait: {name: labels, properties: {team: shop}}}, {trait: {name: annotations, properties: {owner: shop}}}`

// tryPod has the cluster's admission judge a pod of the template at this path of a workload.
func (s scene) tryPod(workload manifest.Object, path string) error {
	for field := range strings.SplitSeq(path, ".") {
		workload, _ = workload[field].(manifest.Object)
	}
	pod := manifest.Object{"apiVersion": "v1", "kind": "Pod", "metadata": manifest.Object{"name": "trial"}, "spec": workload["spec"]}
	_, err := s.send(http.MethodPost, s.url("v1.Pod", "")+"?dryRun=All", "application/json", pod)
	return err
}

func checkProductionTraits(s scene) {
	s.run("label namespace %s pod-security.kubernetes.io/enforce=restricted", s.namespace)
	s.run("create serviceaccount runner")
	s.run("create quota limits --hard=limits.cpu=10,limits.memory=10Gi")
	s.merge("v1.ResourceQuota", "limits/status", `status: {hard: {limits.cpu: "10", limits.memory: 10Gi}, used: {limits.cpu: "0", limits.memory: "0"}}`)

	for _, each := range []struct{ workloadType, kind, podPath, more string }{
		{"Server", deployment, "spec.template", "{trait: {name: disruption-budget}}"},
		{"SingletonServer", "apps/v1.StatefulSet", "spec.template", ""},
		{"Worker", deployment, "spec.template", ""},
		{"SingletonWorker", "apps/v1.StatefulSet", "spec.template", ""},
		{"Task", "batch/v1.CronJob", "spec.jobTemplate.spec.template", "{trait: {name: schedule, properties: {cron: '30 2 * * *'}}}"},
		{"SingletonTask", "batch/v1.Job", "spec.template", ""},
	} {
		name := strings.ToLower(each.workloadType)
		s.put(manifest.Schematic, name, "workloadType: core.oam.dev/v1alpha1.%s, containers: [{name: main, image: example.com/main}]", each.workloadType)
		s.put(configuration, name, "components: [{componentName: %s, traits: [%s, %s]}]", name, productionTraits, each.more)
		s.awaitCondition(name, "Synced", "Applied", "")
		workload := s.await(each.kind, name, "metadata.labels.team", "shop")
		expect.Eventually(s.t, "a pod of the "+each.workloadType, func() error { return s.tryPod(workload, each.podPath) })
	}
	s.await("policy/v1.PodDisruptionBudget", "server-disruption-budget-budget", "spec.maxUnavailable", "1")

	s.put(configuration, "worker", "components: [{componentName: worker, traits: [{trait: {name: service-account, properties: {name: runner}}}]}]")
	plain := s.await(deployment, "worker", "metadata.labels.team", "")
	if err := s.tryPod(plain, "spec.template"); err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
		s.t.Errorf("a pod without the traits: want a violation, got %v", err)
	}
	const scheduled = "components: [{componentName: task, instanceName: other, traits: [{trait: {name: schedule, properties: {cron: nightly}}}]}]"
	s.contains(s.answerTo(scheduled), "422 ", "spec.schedule")
}
