package controller

import (
	"fmt"
	"strings"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

const (
	autoscaler    = "autoscaling/v2.HorizontalPodAutoscaler"
	networkPolicy = "networking.k8s.io/v1.NetworkPolicy"
	backup        = "data.example.com/v1.Backup"
	route         = "data.example.com/v1.Route"
)

func checkOlderApplication(admin scene) {
	// Every kind here is the platform's grant, so this user needs no right to any.
	s := admin.as("operator", "oam:developer", "oam:application-operator")
	s.load("shop-v1alpha1.yaml")
	s.awaitCondition("shop", "Synced", "Applied", "release 1")
	s.awaitCondition("shop", "Ready", "Progressing", "web: Deployment web")
	web := admin.await(deployment, "web", firstVariable, "Welcome", "metadata.ownerReferences.0.name", "shop")
	admin.await(cassandra, "database", "spec.maxStalenessPrefix", "100000")
	admin.await(ingress, "web-ingress", "spec.rules.0.host", "www.example.com", "spec.rules.0.http.paths.0.backend.service.port.number", "8080")
	admin.await(autoscaler, "web-auto-scaler", "spec.scaleTargetRef.name", "web", "spec.maxReplicas", "5")
	s.awaitCondition("my-vpc-network", "Ready", "Healthy", "")
	isolated := at(admin.must(admin.get(networkPolicy, "")), "items.0.spec.podSelector.matchLabels")
	s.contains(at(web, "spec.template.metadata.labels"), strings.Trim(strings.TrimPrefix(isolated, "map"), "[]"), "network.runtime.oam.dev/")
	admin.runPods("web")
	s.run("wait appconfig shop --for=condition=Ready --timeout=2m")
	s.contains(strings.Join(strings.Fields(s.run("get appconfig shop")), " "), "shop frontend,backend True True")

	s.load("shop-v1alpha1.yaml", "web:1", "web:2")
	admin.await(deployment, "web", image, "example.com/web:2")
	s.awaitCondition("shop", "Ready", "Progressing", "has not seen its latest change")
	s.load("shop-v1alpha1.yaml", "web:1", "web:2", "- {name: ingress,", "# ", "value: Welcome", "value: Sale")
	admin.await(deployment, "web", firstVariable, "Sale")
	admin.awaitNames(ingress, "")
	s.awaitCondition("shop", "Synced", "Applied", "release 3")

	admin.merge(deployment, "web/scale", "spec: {replicas: 4}")
	admin.run("set image deployment/web web=example.com/drifted")
	admin.delete(service, "web")
	admin.run("label cassandra database runtime.oam.dev/configuration-")
	admin.merge(cassandra, "database", "spec: {maxStalenessPrefix: 1}")
	admin.await(deployment, "web", image, "example.com/web:2", "spec.replicas", "4")
	admin.await(service, "web")
	admin.await(cassandra, "database", "spec.maxStalenessPrefix", "100000")

	s.contains(s.run("get appreleases"), "shop-r1", "frontend-v1,backend-v1", "shop-r3", "frontend-v2,backend-v1")
	s.contains(s.rollBack("shop", "--to=1"), "release 1", "frontend-v1 is pinned")
	admin.await(deployment, "web", image, "example.com/web:1", firstVariable, "Welcome", "metadata.uid", at(web, "metadata.uid"), "spec.replicas", "4")
	admin.awaitNames(ingress, "web-ingress")
	s.awaitCondition("shop", "Synced", "Applied", "release 4")
	s.contains(admin.run("get events --field-selector=involvedObject.name=shop"), "Applied", "Healthy")

	s.delete(configuration, "shop")
	for _, kind := range []string{deployment, service, ingress, autoscaler} {
		admin.awaitNames(kind, "")
	}
	s.awaitNames(release, "my-vpc-network-r1")
}

func checkNewerApplication(s scene) {
	s.load("shop-v1alpha2.yaml")
	s.awaitCondition("shop", "Synced", "Waiting", `api: waits for status.phase of the Cassandra database to be "up"`)
	s.await(cassandra, "database", "spec.size", "3")
	s.await(backup, "nightly", "spec.members.*.name", "someone-else database")
	s.awaitNames(deployment, "")

	s.merge(cassandra, "database/status", "status: {phase: up, address: db.example.com}")
	s.await(deployment, "api", firstVariable, "db.example.com", "spec.replicas", "3")
	s.await(route, "api-route", "spec.target.kind", "Deployment", "spec.target.name", "api")
	s.awaitCondition("shop", "Synced", "Waiting", "waits for api to be ready")
	s.await(configuration, "shop", "status.workloads.*.status", "Progressing Waiting Ready")
	s.await(manifest.HealthScope, "health", "status.scopeHealthCondition.healthStatus", "UNHEALTHY")
	s.awaitNames(deployment, "api")
	s.runPods("api")
	s.runPods("mailer")
	s.awaitCondition("shop", "Ready", "Healthy", "")
	s.await(manifest.HealthScope, "health", "status.scopeHealthCondition.healthStatus", "HEALTHY", "spec.workloadRefs.*.name", "api")

	// A change, too, reaches an instance only after those that it depends on.
	s.load("shop-v1alpha2.yaml", "api:1", "api:2")
	s.await(deployment, "api", image, "example.com/api:2")
	s.awaitCondition("shop", "Synced", "Waiting", "waits for api to be ready")
	s.await(deployment, "mailer", image, "example.com/api:1")
	s.runPods("api")
	s.await(deployment, "mailer", image, "example.com/api:2")
	s.await(manifest.Component, "api", "status.latestRevision.name", "api-v2")

	s.merge(deployment, "api/scale", "spec: {replicas: 9}")
	s.merge(route, "api-route", "spec: {host: drifted}")
	s.merge(manifest.HealthScope, "health", "spec: {workloadRefs: []}")
	s.await(deployment, "api", "spec.replicas", "3")
	s.await(route, "api-route", "spec.host", "shop.example.com")
	s.await(manifest.HealthScope, "health", "spec.workloadRefs.*.name", "api")

	s.rollBack("shop")
	s.await(deployment, "api", image, "example.com/api:1")
	s.await(configuration, "shop", "status.release", "3", "status.workloads.*.componentRevisionName", "api-v1 api-v1 database-v1")
	s.load("shop-v1alpha2.yaml", "api:1", "api:2", "- trait: {apiVersion: data", "# ")
	s.awaitNames(route, "")

	s.run("delete appconfig shop")
	s.await(backup, "nightly", "spec.members.*.name", "someone-else")
	s.await(manifest.HealthScope, "health", "spec.workloadRefs.*.name", "")
	s.awaitNames(deployment, "")
}

func checkLateArrivals(s scene) {
	s.run("label namespace %s oam.dev/references=lenient", s.namespace)
	s.putWorker("early", "example.com/a")
	expect.Eventually(s.t, "the label to take effect", func() error {
		_, err := s.send("POST", s.url(configuration, ""), "application/json", manifest.New(configuration, "shop",
			"components: [{componentName: late}, {componentName: early, traits: [{trait: {name: late-%s}}]}]", s.namespace))
		return err
	})
	s.awaitCondition("shop", "Synced", "Failed", `no Component or ComponentSchematic "late" exists`)
	s.putWorker("late", "example.com/a")
	s.awaitNames(deployment, "late")

	platform := s
	platform.namespace = "oam-system"
	platform.put(manifest.TraitDefinition, "late-"+s.namespace, "definitionRef: {name: routes.data.example.com}")
	s.awaitNames(route, "early-late-"+s.namespace)
	s.awaitCondition("shop", "Synced", "Applied", "")

	// Nothing that runs is removed because its component is.
	s.delete(manifest.Component, "late")
	s.awaitCondition("shop", "Synced", "Waiting", `"late" exists`)
	s.await(configuration, "shop", "status.objects.*.status", "Progressing Ready Kept")
	s.awaitNames(deployment, "early late")

	s.put(configuration, "shop", "components: [{componentName: early, traits: [{trait: {name: firewall}}]}]")
	s.awaitCondition("shop", "Synced", "Failed", "trait firewall of early: nothing implements it")
	s.awaitNames(deployment, "early")
}

func checkNoTakeover(s scene) {
	s.run("create deployment web --image=example.com/theirs")
	before := s.await(deployment, "web")
	s.putWorker("web", "example.com/ours")
	s.put(configuration, "first", "components: [{componentName: web, traits: [{trait: {name: auto-scaler}}]}]")
	s.awaitCondition("first", "Synced", "Failed", "does not own it")
	s.await(deployment, "web", "metadata.resourceVersion", at(before, "metadata.resourceVersion"))
	s.awaitNames(autoscaler, "")

	s.delete(deployment, "web")
	s.awaitCondition("first", "Synced", "Applied", "")
	s.put(configuration, "second", "components: [{componentName: web}]")
	s.awaitCondition("second", "Synced", "Failed", "does not own it")
	s.await(deployment, "web", "metadata.ownerReferences.*.name", "first")

	// Nor is another's object mounted because it has the name of one of ours.
	s.run("create configmap reader-files --from-literal=a=b")
	s.put(manifest.Schematic, "reader", "workloadType: core.oam.dev/v1alpha1.Worker, containers: [{name: a, image: a, config: [{path: /a, value: a}]}]")
	s.put(configuration, "third", "components: [{componentName: reader}]")
	s.awaitCondition("third", "Synced", "Failed", "ConfigMap reader-files: it exists already")
	s.awaitNames(deployment, "web")
}

func checkQuota(s scene) {
	s.putWorker("worker", "example.com/a")
	s.put(configuration, "budget", "scopes: [{name: cores, type: resources.oam.dev/v1.ResourceQuotaScope, properties: {CPU: 5, Memory: 100}}]")
	join := func(name string, replicas int) {
		s.put(configuration, name, `components: [{componentName: worker, instanceName: %s, applicationScopes: [cores],
			traits: [{trait: {name: manual-scaler, properties: {replicaCount: %d}}}]}]`, name, replicas)
	}
	// All at once, so that they race for the room.
	for index := range 4 {
		join(fmt.Sprint("app-", index), 2)
	}
	var refused []string
	expect.Eventually(s.t, "two to be let in", func() error {
		reasons := strings.Fields(at(s.must(s.get(configuration, "")), "items.*.status.conditions.0.reason"))
		refused = nil
		for index, reason := range reasons {
			if reason == "Failed" {
				refused = append(refused, fmt.Sprint("app-", index))
			}
		}
		if len(reasons) != 5 || len(refused) != 2 {
			return fmt.Errorf("the reasons are %v", reasons)
		}
		return nil
	})
	s.await(deployment, "", "items.*.spec.replicas", "2 2")
	s.awaitCondition(refused[0], "Synced", "Failed", "allows 5, of which others have 4")
	s.delete(configuration, refused[1])
	s.delete(configuration, at(s.await(deployment, ""), "items.0.metadata.name"))
	s.awaitCondition(refused[0], "Synced", "Applied", "")
}

func checkHistory(s scene) {
	s.putWorker("web", "example.com/web:1")
	s.put(configuration, "following", "components: [{componentName: web}]")
	s.awaitNames(revision, "web-v1")
	s.put(configuration, "pinned", "components: [{revisionName: web-v1, instanceName: web-pinned}]")
	for version := 1; version <= 6; version++ {
		s.putWorker("web", fmt.Sprint("example.com/web:", version))
		s.awaitCondition("following", "Synced", "Applied", fmt.Sprint("release ", version))
	}
	s.await(deployment, "", "items.*."+image, "example.com/web:6 example.com/web:1")
	s.awaitNames(release, "following-r4 following-r5 following-r6 pinned-r1")
	s.awaitNames(revision, "web-v1 web-v4 web-v5 web-v6")
}

func checkAutoscalerHandover(s scene) {
	s.putWorker("web", "example.com/web:1")
	s.put(configuration, "shop", "components: [{componentName: web, traits: [{trait: {name: manual-scaler, properties: {replicaCount: 5}}}]}]")
	s.await(deployment, "web", "spec.replicas", "5")
	s.put(configuration, "shop", "components: [{componentName: web, traits: [{trait: {name: auto-scaler}}]}]")
	s.awaitCondition("shop", "Synced", "Applied", "release 2")
	s.await(deployment, "web", "spec.replicas", "5")
	s.merge(deployment, "web/scale", "spec: {replicas: 7}")
	s.putWorker("web", "example.com/web:2")
	s.await(deployment, "web", image, "example.com/web:2", "spec.replicas", "7")
}
