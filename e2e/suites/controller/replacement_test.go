package controller

import (
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

func checkReplacement(s scene) {
	s.putWorker("web", "example.com/web")
	s.putWorker("mailer", "example.com/mailer")
	s.put(configuration, "shop", "components: [{componentName: web}, {componentName: mailer}, {componentName: mailer, instanceName: spare}]")
	s.awaitNames(deployment, "mailer spare web")
	s.awaitCondition("shop", "Synced", "Applied", "")

	s.t.Log("an instance that nothing replaces goes once all resolve, although none is ready")
	s.put(configuration, "shop", "components: [{componentName: web}, {revisionName: mailer-v9}]")
	s.contains(at(s.awaitObject("shop", "Deployment spare", "Kept"), "message"), "cannot be rendered")
	s.put(configuration, "shop", "components: [{componentName: web}, {componentName: mailer}]")
	s.awaitNames(deployment, "mailer web")

	s.t.Log("a renamed workload waits for its successor, and for the successor of that")
	s.put(configuration, "shop", "components: [{componentName: web, instanceName: second}, {componentName: mailer}]")
	expect.Equal(s.t, "its successor", at(s.awaitObject("shop", "Deployment web", "Kept"), "replacedBy.*"), "second")
	s.put(configuration, "shop", "components: [{componentName: web, instanceName: third}, {componentName: mailer}]")
	s.awaitObject("shop", "Deployment second", "Kept")
	s.awaitNames(deployment, "mailer second third web")
	s.runPods("third")
	s.awaitNames(deployment, "mailer third")

	s.t.Log("a singleton that only arrives with the successor stops nothing")
	s.putWorker("green", "example.com/green")
	s.put(manifest.Schematic, "migrate", "workloadType: core.oam.dev/v1alpha1.SingletonTask, containers: [{name: main, image: example.com/migrate}]")
	s.put(configuration, "shop", "components: [{componentName: green}, {componentName: migrate}, {componentName: mailer}]")
	s.awaitCondition("shop", "Synced", "Applied", "")
	s.await(deployment, "third", "metadata.deletionTimestamp", "")
}

func checkReplacementByOperator(s scene) {
	s.put(manifest.Component, "ring", "workload: {apiVersion: data.example.com/v1, kind: Cassandra}")
	s.put(configuration, "shop", "components: [{componentName: ring}]")
	s.await(cassandra, "ring")
	const ready = "status: {conditions: [{type: Ready, status: 'True'}]}"
	s.merge(cassandra, "ring/status", ready)

	// The successor has no status yet, and then one that says nothing of its health.
	s.put(configuration, "shop", "components: [{componentName: ring, instanceName: next}]")
	s.awaitObject("shop", "Cassandra ring", "Kept")
	s.merge(cassandra, "next/status", "status: {phase: Creating}")
	s.put(configuration, "shop", "components: [{componentName: ring, instanceName: next}], variables: [{name: touched, value: 1}]")
	s.awaitCondition("shop", "Synced", "Applied", "release 3")
	s.awaitObject("shop", "Cassandra ring", "Kept")
	s.merge(cassandra, "next/status", ready)
	s.awaitNames(cassandra, "next")
}

// checkStopsFirst renames an instance whose workload of this kind is slow to stop.
func (s scene) checkStopsFirst(kind, component string) {
	s.put(configuration, "shop", "components: [{componentName: %s, instanceName: old}]", component)
	s.awaitCondition("shop", "Synced", "Applied", "")
	s.merge(kind, "old", "metadata: {finalizers: [example.com/pods]}")

	// A successor that could not start must not stop it.
	s.put(configuration, "shop", "components: [{componentName: %s, instanceName: new}, {componentName: missing}]", component)
	s.awaitCondition("shop", "Synced", "Waiting", "nothing is deleted while an instance cannot be rendered")
	s.await(kind, "old", "metadata.deletionTimestamp", "")

	s.put(configuration, "shop", "components: [{componentName: %s, instanceName: new}]", component)
	s.awaitEvent("it has to stop before")
	s.awaitCondition("shop", "Synced", "Waiting", " old to stop")
	s.await(kind, "", "items.*.metadata.name", "old", "items.0.metadata.finalizers.*", "example.com/pods")
	s.merge(kind, "old", "metadata: {finalizers: null}")
	s.awaitNames(kind, "new")
}

func checkSingletonStopsFirst(s scene) {
	s.put(manifest.Schematic, "leader", "workloadType: core.oam.dev/v1alpha1.SingletonWorker, containers: [{name: main, image: example.com/leader}]")
	s.checkStopsFirst(statefulSet, "leader")
}

func checkClaimHolderStopsFirst(s scene) {
	s.put(manifest.Component, "db", `workload: {apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}},
		spec: {containers: [{name: main, image: example.com/db}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}}}`)
	s.checkStopsFirst(deployment, "db")
}

// checkBrokenSingleton runs against the cluster's own StatefulSet controller. Its pods never become ready.
func checkBrokenSingleton(s scene) {
	const pod, podImage = "v1.Pod", "spec.containers.0.image"
	put := func(image string) {
		s.put(manifest.Schematic, "leader", "workloadType: core.oam.dev/v1alpha1.SingletonWorker, containers: [{name: main, image: %s}]", image)
	}
	put("example.com/broken")
	s.put(configuration, "shop", "components: [{componentName: leader}]")
	s.await(pod, "leader-0", podImage, "example.com/broken")
	put("example.com/fixed")
	s.await(pod, "leader-0", podImage, "example.com/fixed")
	s.awaitEvent("deleted the Pod leader-0")
	s.merge(pod, "leader-0/status", "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}")
	s.awaitCondition("shop", "Ready", "Healthy", "")

	put("example.com/broken-again")
	s.await(pod, "leader-0", podImage, "example.com/broken-again")
	s.rollBack("shop")
	s.await(pod, "leader-0", podImage, "example.com/fixed")
}

func checkNetworkOutlivesItsConfiguration(s scene) {
	s.putWorker("web", "example.com/web")
	s.put(configuration, "vpc", `scopes: [{name: private, type: core.oam.dev/v1alpha1.Network, properties: {internet-gateway-type: ""}}]`)
	s.put(configuration, "shop", "components: [{componentName: web, applicationScopes: [private]}]")
	s.awaitCondition("vpc", "Synced", "Applied", "")
	s.awaitCondition("shop", "Synced", "Applied", "")
	policies := s.await(networkPolicy, "", "items.*.spec.policyTypes.*", "Ingress Egress Ingress Egress")
	expect.Equal(s.t, "the two policies", at(policies, "items.0.spec"), at(policies, "items.1.spec"))
	member := s.await(deployment, "web")

	s.delete(configuration, "vpc")
	s.awaitCondition("shop", "Synced", "Waiting", `no scope "private" exists`)
	s.await(networkPolicy, "", "items.*.metadata.ownerReferences.*.name", "shop", "items.0.spec", at(policies, "items.0.spec"))
	s.await(deployment, "web", "spec.template", at(member, "spec.template"))

	s.put(configuration, "shop", "components: [{componentName: web}]")
	s.awaitNames(networkPolicy, "")
}
