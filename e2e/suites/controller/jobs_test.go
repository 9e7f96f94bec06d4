package controller

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

const job = "batch/v1.Job"

// finish stands in for the cluster's Job controller.
func (s scene) finish(name string) {
	s.t.Helper()
	now := time.Now().UTC().Format(time.RFC3339)
	s.merge(job, name+"/status", `status: {succeeded: 1, startTime: %q, completionTime: %[1]q, conditions: [
		{type: SuccessCriteriaMet, status: "True", lastTransitionTime: %[1]q}, {type: Complete, status: "True", lastTransitionTime: %[1]q}]}`, now)
}

func TestAJobRunsOnceForEachChange(t *testing.T) {
	s, platform := newScene(t), scene{t, "oam-system", admin, cluster.Kubectl}
	platform.put(manifest.WorkloadDefinition, "jobs.batch", "definitionRef: {name: jobs.batch}")
	defer platform.delete(manifest.WorkloadDefinition, "jobs.batch")
	// Admission rewrites the image when a Job is created, as for a registry mirror.
	for _, object := range []manifest.Object{
		manifest.New("admissionregistration.k8s.io/v1beta1.MutatingAdmissionPolicy", s.namespace, `reinvocationPolicy: Never,
			matchConstraints: {resourceRules: [{apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE], resourceNames: [mirrored]}]},
			mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[JSONPatch{op: "replace", path: "/spec/template/spec/containers/0/image", value: "mirror"}]'}}]`),
		manifest.New("admissionregistration.k8s.io/v1beta1.MutatingAdmissionPolicyBinding", s.namespace, "policyName: %s", s.namespace),
	} {
		expect.NoError(t, admin.MustCreate(t.Context(), "", object))
	}
	expect.Eventually(t, "the policy to apply", func() error {
		if s.run("create job mirrored --image=a --dry-run=server --output=jsonpath={..image}") != "mirror" {
			return errors.New("it does not")
		}
		return nil
	})

	putMigration := func(image string) {
		s.put(manifest.Component, "migration", `workload: {apiVersion: batch/v1, kind: Job, spec: {ttlSecondsAfterFinished: 0,
			template: {spec: {restartPolicy: Never, containers: [{name: main, image: %q}]}}}}`, image)
	}
	putMigration("example.com/migrate:1")
	s.put(manifest.Schematic, "mirrored", "workloadType: core.oam.dev/v1alpha1.Task, containers: [{name: main, image: example.com/task}]")
	s.putWorker("web", "example.com/web:1")
	s.put(configuration, "shop", `components: [{componentName: mirrored}, {componentName: migration, dataOutputs: [{name: done, fieldPath: status.completionTime}]},
		{componentName: web, dependencies: [migration], dataInputs: [{valueFrom: {dataOutputName: done}, toFieldPaths: ["metadata.annotations.migrated"]}]}]`)
	controller := startController(t, "--leader-elect=false")
	s.awaitObject("shop", "Job migration", "Progressing")

	// One that is deleted before it has finished has not run.
	unfinished := s.await(job, "mirrored", image, "mirror")
	s.run("delete job mirrored")
	mirrored := s.await(job, "mirrored")
	expect.Equal(t, "whether it is another Job", at(mirrored, "metadata.uid") != at(unfinished, "metadata.uid"), true)
	s.finish("mirrored")

	// The cluster's TTL controller removes this one at once.
	s.finish("migration")
	s.awaitNames(job, "mirrored")
	s.runPods("web")
	s.awaitCondition("shop", "Ready", "Healthy", "")

	expect.NoError(t, controller.Stop(syscall.SIGTERM))
	s.putWorker("web", "example.com/web:2")
	controller = startController(t, "--leader-elect=false")
	s.await(deployment, "web", image, "example.com/web:2")
	s.awaitCondition("shop", "Synced", "Applied", "release 2")
	s.awaitNames(job, "mirrored")
	s.expectIntact(job, mirrored)

	putMigration("example.com/migrate:2")
	s.await(job, "migration", image, "example.com/migrate:2")
	s.awaitObject("shop", "Job migration", "Progressing")
	expect.NoError(t, controller.Stop(syscall.SIGTERM))
	s.finish("migration")
	s.awaitNames(job, "mirrored")
	startController(t, "--leader-elect=false")
	s.contains(at(s.awaitObject("shop", "Job migration", "Unhealthy"), "message"), "before its result was seen")
	s.awaitNames(job, "mirrored")
}
