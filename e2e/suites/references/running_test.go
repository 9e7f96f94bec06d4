package references

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
	"oam-apiserver/e2e/internal/manifest"
)

// database renders a Deployment, a Service and the claim NAME-data.
func database(name string) object {
	return manifest.New(manifest.Component, name, `workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, spec: {containers: [
		{name: main, image: example.com/db, ports: [{name: sql, containerPort: 5432}],
			resources: {volumes: [{name: data, mountPath: /data, disk: {required: 1Gi}}]}}]}}`)
}

func configuration(name, instances string) object {
	return manifest.New(manifest.NewerConfiguration, name, "components: [%s]", instances)
}

// await waits until a manifest's object exists, and shows all the parts.
func (s scene) await(obj object, parts ...string) {
	s.t.Helper()
	expect.Eventually(s.t, manifest.Name(obj), func() error {
		reply, err := s.client.Send(s.t.Context(), "GET", s.path(obj), "", nil)
		if err == nil && !(reply.Succeeded() && containsAll(string(reply.Body), parts)) {
			err = fmt.Errorf("want %q in %s", parts, reply.Body)
		}
		return err
	})
}

// run creates a configuration, and waits until the controller has applied it.
func (s scene) run(obj object) {
	s.t.Helper()
	s.install(obj)
	s.await(obj, `"reason":"Applied"`)
}

func (s scene) tryReplace(obj object) answer {
	s.t.Helper()
	return s.send("PATCH", s.path(obj)+client.Strict+"&dryRun=All", "application/merge-patch+json", object{"spec": obj["spec"]})
}

// It is not parallel, so the controller has stopped before the other tests write their configurations.
func TestWithAController(t *testing.T) {
	_, err := cluster.Kubectl.Run(t.Context(), "", "apply", "--kustomize", "../../../deploy/components/controller")
	expect.NoError(t, err)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	expect.NoError(t, cluster.WriteAccountKubeconfig(t.Context(), kubeconfig, "oam-controller"))
	controller, err := cluster.StartController(t.Context(), kubeconfig, "--leader-elect=false")
	expect.NoError(t, err)
	fixture.KillAfterTest(t, controller.Process)

	for name, check := range map[string]func(scene){
		"a configuration's write warns of what goes": checkConfigurationWarnings,
		"a component's write warns of what goes":     checkComponentWarnings,
		"a rollback is judged by its revisions":      checkRollbackRights,
	} {
		t.Run(name, func(t *testing.T) { check(newScene(t)) })
	}
}

func checkConfigurationWarnings(s scene) {
	shop := configuration("shop", "{componentName: db}")
	s.install(database("db"))
	s.run(shop)
	const (
		deleted  = "will delete the Deployment db, the Service db"
		detached = "will detach and keep the PersistentVolumeClaim db-data"
	)
	s.tryReplace(configuration("shop", "{componentName: db, traits: [{trait: {name: manual-scaler, properties: {replicaCount: 2}}}]}")).clean()
	s.tryReplace(configuration("shop", "{componentName: db, instanceName: main}")).warns(deleted).warns(detached)
	s.tryReplace(configuration("shop", "{componentName: bd}")).warns("once every instance resolves", deleted)
	s.tryReplace(configuration("shop", "{componentName: bd, instanceName: db}")).warns("it is not known whether", deleted).hides("will detach")
	s.send("DELETE", s.path(shop)+"?dryRun=All", "", nil).warns(deleted).warns(detached)
	s.send("DELETE", s.path(shop)+"?dryRun=All&propagationPolicy=Orphan", "", nil).warns("will detach and keep", "the Deployment db").hides("will delete")
	s.send("DELETE", s.path(manifest.New(manifest.OlderConfiguration, "shop", ""))+"?dryRun=All", "", nil).warns(deleted)

	s.replace(configuration("shop", "")).warns(deleted).warns(detached)
	expect.Eventually(s.t, "the deletion", func() error { return s.get(manifest.New("apps/v1.Deployment", "db", "")).is(404) })
	s.await(shop, `"status":"Retained"`)
	s.delete(shop).clean()
	s.get(manifest.New("v1.PersistentVolumeClaim", "db-data", "")).code(200)
}

func checkComponentWarnings(s scene) {
	name := unique("db")
	s.in(platform).install(database(name))
	s.run(configuration("shop", "{componentName: "+name+", instanceName: db}"))
	closed := s.neighbour("")
	closed.run(configuration("confidential", "{componentName: "+name+", instanceName: secluded}"))
	writer, user := s.in(platform).member(developer)
	s.grant(user, "get, list", "applicationconfigurations", "")

	bare := manifest.New(manifest.Component, name, "workload: {spec: {containers: [{name: main, image: example.com/db}]}}")
	writer.tryReplace(bare).
		warns(s.namespace+"/shop", "will delete the Service db").
		warns(s.namespace+"/shop", "will detach and keep the PersistentVolumeClaim db-data").
		warns("that you may not read").
		hides("confidential", "secluded", "Deployment db")
	s.try(containerized(name)).warns(s.namespace+"/shop", "switches").warns("will detach and keep the PersistentVolumeClaim db-data")
	writer.delete(bare).warns("this breaks").hides("will delete", "will detach")
}

func checkRollbackRights(s scene) {
	shop := configuration("shop", "{componentName: web}")
	s.install(reading("retired", "example.com/one"))
	s.run(shop)
	for release, image := range []string{"example.com/two", "example.com/three"} {
		s.replace(reading("current", image)).clean()
		s.await(shop, fmt.Sprintf(`"release":%d`, release+2))
	}
	_, user := s.member(operator)
	kubectl, err := cluster.KubectlAs(filepath.Join(s.t.TempDir(), "kubeconfig"), user)
	expect.NoError(s.t, err)
	rollBack := func(release string) error {
		_, err := controlplane.RunServerCommand(s.t.Context(), s.t.TempDir(), "rollback", "shop", "--to="+release, "--kubeconfig="+kubectl.Kubeconfig, "--namespace="+s.namespace)
		return err
	}
	if err := rollBack("1"); err == nil || !strings.Contains(err.Error(), "retired") {
		s.t.Errorf("want a refusal that names the retired Secret, got %v", err)
	}
	expect.NoError(s.t, rollBack("2"))
	s.await(manifest.New("apps/v1.Deployment", "web", ""), "example.com/two")
}
