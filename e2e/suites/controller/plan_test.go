package controller

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

func TestAPlanSaysWhatWillHappen(t *testing.T) {
	controller := startController(t)
	inParallel(t, map[string]func(scene){
		"from nothing to no change":         checkPlanOfNewApplication,
		"several objects change together":   checkPlanOfSet,
		"a component that others use":       checkPlanOfComponent,
		"faults and refusals":               checkPlanOfFaults,
		"the examples":                      checkPlanOfExamples,
		"a pin that moves":                  checkPlanOfMovedPin,
		"an immutable field":                checkImmutableFieldOfRunningObject,
		"manifests that are not OAM's":      checkPlanOfOtherManifests,
		"a KubeVela Application":            checkPlanOfApplication,
		"a caller with few rights":          checkPlanWithFewRights,
		"a saved platform needs no cluster": checkSavedPlatform,
		"a set keeps its last good release": checkSetKeepsRelease,
	})
	expect.NoError(t, controller.Stop(syscall.SIGTERM))
}

func database(image, volume, more string) manifest.Object {
	return manifest.New(manifest.Component, "db", `%s workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, spec: {containers: [{name: main,
		image: %q, ports: [{name: sql, containerPort: 5432}], resources: {volumes: [{name: %s, mountPath: /data, disk: {required: 1Gi}}]}}]}}`, more, image, volume)
}

func store(instance string) manifest.Object {
	return manifest.New(configuration, "store", "components: [{componentName: db, %s}]", instance)
}

func (s scene) file(objects ...manifest.Object) string {
	s.t.Helper()
	var documents []string
	for _, object := range objects {
		text, err := yaml.Marshal(object)
		expect.NoError(s.t, err)
		documents = append(documents, string(text))
	}
	path := filepath.Join(s.t.TempDir(), "all.yaml")
	expect.NoError(s.t, os.WriteFile(path, []byte(strings.Join(documents, "---\n")), 0o600))
	return path
}

// command runs oam-apiserver in the scene's namespace, checks its exit code, and returns its output.
func (s scene) command(code int, args ...string) string {
	s.t.Helper()
	output, err := controlplane.RunServerCommand(s.t.Context(), s.t.TempDir(), append(args, "--namespace="+s.namespace)...)
	got := 0
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		got = exit.ExitCode()
	}
	if got != code {
		s.t.Fatalf("want exit code %d, got %d: %s%s", code, got, output.Stdout, output.Stderr)
	}
	return output.Stdout + output.Stderr
}

func (s scene) plan(code int, args ...string) string {
	s.t.Helper()
	return s.command(code, append([]string{"plan", "--kubeconfig=" + s.kubectl.Kubeconfig}, args...)...)
}

// planned returns one line for each object of a plan in JSON: its action, kind, name, verdict, and whether it restarts.
func (s scene) planned(code int, args ...string) (lines []string) {
	s.t.Helper()
	var plan struct{ Changes []manifest.Object }
	expect.NoError(s.t, json.Unmarshal([]byte(s.plan(code, append(args, "--output=json")...)), &plan))
	for _, change := range plan.Changes {
		line := fmt.Sprint(at(change, "action"), " ", at(change, "object.kind"), " ", at(change, "object.name"), " ", at(change, "verdict.result"))
		if at(change, "restarts") == "true" {
			line += " restarts"
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func (s scene) runStore() {
	s.apply(database("db:1", "data", ""))
	s.apply(store(""))
	s.bind("db-data")
	s.awaitCondition("store", "Synced", "Applied", "")
}

func checkPlanOfNewApplication(s scene) {
	file := s.file(store(""), database("db:1", "data", ""))
	expect.Equal(s.t, "the plan", s.planned(0, file), []string{
		"create ApplicationConfiguration store accepted", "create Component db accepted",
		"create Deployment db accepted", "create Service db accepted", "create PersistentVolumeClaim db-data accepted",
	})
	s.plan(3, file, "--fail-on=change")
	s.awaitNames(configuration, "")
	s.awaitNames(deployment, "")

	s.runStore()
	expect.Equal(s.t, "the plan once it is applied", s.plan(0, file, "--fail-on=change"),
		"valid: 0 to create, 0 to change, 0 to delete, 0 to retain, 5 unchanged; 0 restarts, 0 refused, 0 not checked, 0 errors, 0 warnings\n")
}

func checkPlanOfExamples(s scene) {
	const examples = "../../../examples"
	s.run("apply --filename=%s", examples)
	expect.Eventually(s.t, "the controller to add a member", func() error {
		if members := s.run("get healthscopes --output=jsonpath={..workloadRefs}"); !strings.Contains(members, "name") {
			return errors.New("no scope has one")
		}
		return nil
	})
	// kubectl does not look into the folder of the package's example.
	files, err := filepath.Glob(examples + "/*.yaml")
	expect.NoError(s.t, err)
	for _, line := range s.planned(0, files...) {
		if kind := strings.Fields(line)[1]; !strings.HasPrefix(line, "unchanged") && kind != "Deployment" && kind != "ConfigMap" {
			s.t.Errorf("the examples are applied, and the plan says: %s", line)
		}
	}
	written, err := os.ReadFile(examples + "/3-configuration-v1alpha1.yaml")
	expect.NoError(s.t, err)
	renamed := filepath.Join(s.t.TempDir(), "renamed.yaml")
	expect.NoError(s.t, os.WriteFile(renamed, []byte(strings.Replace(string(written), "instanceName: shop", "instanceName: store", 1)), 0o600))
	s.contains(s.plan(0, renamed), "create Deployment "+s.namespace+"/store", "delete Deployment "+s.namespace+"/shop")
}

func checkPlanOfSet(s scene) {
	s.runStore()
	const parameter = "parameters: [{name: image, required: true, fieldPaths: ['spec.containers[0].image']}],"
	withParameter := s.file(store("parameterValues: [{name: image, value: 'db:2'}]"), database("db:1", "data", parameter))
	expect.Equal(s.t, "a new parameter", s.planned(0, withParameter, "--fail-on=delete,retain"), []string{
		"change ApplicationConfiguration store notChecked", "change Component db accepted",
		"change Deployment db accepted restarts", "unchanged Service db", "unchanged PersistentVolumeClaim db-data",
	})
	s.contains(s.plan(3, withParameter, "--fail-on=restart"), "of the ApplicationConfiguration store; its pods restart", "db:1", "db:2")

	renamed := s.file(store("instanceName: other"), database("db:1", "files", ""))
	expect.Equal(s.t, "a new name", s.planned(3, renamed, "--fail-on=delete")[2:], []string{
		"create Deployment other accepted", "create Service other accepted", "create PersistentVolumeClaim other-files accepted",
		"retain PersistentVolumeClaim db-data", "delete Deployment db", "delete Service db",
	})
	s.await(deployment, "db", image, "db:1")
}

func checkPlanOfComponent(s scene) {
	s.runStore()
	expect.Equal(s.t, "the plan", s.planned(0, s.file(database("db:2", "data", "")))[:2], []string{"change Component db accepted", "change Deployment db accepted restarts"})
	required := "parameters: [{name: image, required: true, fieldPaths: ['spec.containers[0].image']}],"
	s.contains(s.plan(1, s.file(database("db:1", "data", required))), "/store: it cannot be rendered in full", `requires a value for the parameter "image"`)
}

func checkPlanOfFaults(s scene) {
	s.runStore()
	s.contains(s.plan(1, s.file(store("traits: [{trait: {name: ingres}}]"))), "all.yaml:10:15: error", `did you mean "ingress"?`, "not valid")
	byAddress := "traits: [{trait: {name: ingress, properties: {hostname: 10.0.0.1}}}]"
	s.contains(s.plan(1, s.file(store(byAddress))), "refused: ", "properties.hostname")
	s.contains(s.plan(1, s.file(store(byAddress), database("db:2", "data", ""))), "create Ingress", "refused: ", "must be a DNS name")

	s.put(service, "taken", "ports: [{port: 80}]")
	s.contains(s.plan(1, s.file(store("instanceName: taken"))), "does not belong to this application")

	secret := func(password string) manifest.Object {
		return manifest.Fields("apiVersion: v1, kind: Secret, metadata: {name: login}, data: {password: %s}", password)
	}
	s.apply(secret("b2xk"))
	changed := s.plan(0, s.file(secret("bmV3")))
	s.contains(changed, "change Secret", "(hidden, changed)")
	if strings.Contains(changed, "b2xk") || strings.Contains(changed, "bmV3") {
		s.t.Errorf("the plan shows a Secret's value:\n%s", changed)
	}
	s.contains(s.plan(2, "absent.yaml"), "cannot read absent.yaml")
}

const siteTemplate = `output: {apiVersion: "apps/v1", kind: "Deployment", spec: {selector: matchLabels: app: context.name,
	template: {metadata: labels: app: context.name, spec: containers: [{name: "main", image: parameter.image, resources: limits: memory: parameter.memory}]}}}
if parameter.hasSettings {outputs: settings: {apiVersion: "v1", kind: "ConfigMap", metadata: name: "settings"}}
parameter: {image: string, memory: *"1Gi" | string, hasSettings: *true | bool}`

func siteDefinition(name string) manifest.Object {
	return manifest.New("core.oam.dev/v1beta1.ComponentDefinition", name, "workload: {}, schematic: {cue: {template: %q}}", siteTemplate)
}

func site(definition, properties string) manifest.Object {
	return manifest.New("core.oam.dev/v1beta1.Application", "site", "components: [{name: web, type: %s, properties: {%s}}]", definition, properties)
}

func checkPlanOfApplication(s scene) {
	s.apply(siteDefinition("site"))
	s.apply(site("site", "image: 'web:1'"))
	// The test stands in for KubeVela's controller.
	for _, object := range s.must(s.get("core.oam.dev/v1beta1.Application", "site/rendered"))["items"].([]any) {
		s.apply(object.(manifest.Object))
	}
	expect.Equal(s.t, "the same manifest", s.planned(0, s.file(site("site", "image: 'web:1'"))),
		[]string{"unchanged Application site", "unchanged Deployment web", "unchanged ConfigMap settings"})
	expect.Equal(s.t, "a new manifest", s.planned(0, s.file(site("site", "image: 'web:2', hasSettings: false"))),
		[]string{"change Application site accepted", "change Deployment web accepted restarts", "delete ConfigMap settings"})
}

// savePlatform installs a definition for all namespaces, and saves the platform.
func (s scene) savePlatform() (definition, folder string) {
	definition, folder = s.namespace+"-site", filepath.Join(s.t.TempDir(), "platform")
	expect.NoError(s.t, admin.MustCreate(s.t.Context(), "oam-system", siteDefinition(definition)))
	s.contains(s.command(0, "validate", "--save-platform="+folder, "--kubeconfig="+cluster.Kubectl.Kubeconfig), "saved ")
	return definition, folder
}

func checkPlanWithFewRights(s scene) {
	s.runStore()
	definition, platform := s.savePlatform()
	developer := s.as("dana", "oam:developer", "oam:kubevela-user")
	expect.Equal(s.t, "a component", developer.planned(0, s.file(database("db:2", "data", "")))[:2],
		[]string{"change Component db accepted", "change Deployment db notChecked restarts"})
	developer.contains(developer.plan(1, s.file(store("instanceName: other"))), "refused: ", `cannot update resource "applicationconfigurations"`)

	application := s.file(site(definition, "image: web"))
	developer.contains(developer.plan(1, application), "you may not list the OAM objects of oam-system and vela-system")
	expect.Eventually(s.t, "the second role", func() error {
		_, err := developer.kubectl.Run(s.t.Context(), "", "auth", "can-i", "create", "applications", "--namespace", s.namespace)
		return err
	})
	misnamed := manifest.New("core.oam.dev/v1beta1.Application", "site", "components: [{name: My_Web, type: %s, properties: {image: web}}]", definition)
	unrelated := database("db:2", "data", "")
	developer.contains(developer.plan(1, s.file(misnamed, unrelated), "--definitions="+platform), "refused: ", "RFC 1123")
	expect.Equal(s.t, "with a saved platform", developer.planned(0, application, "--definitions="+platform)[:2],
		[]string{"create Application site accepted", "create Deployment web notChecked"})
}

func checkSavedPlatform(s scene) {
	s.run("label namespace %s oam.dev/references=strict", s.namespace)
	definition, platform := s.savePlatform()
	stale, notes := filepath.Join(platform, "gone.example.com_v1.openapi.json"), filepath.Join(platform, "notes.txt")
	for _, file := range []string{stale, notes} {
		expect.NoError(s.t, os.WriteFile(file, nil, 0o600))
	}
	s.command(0, "validate", "--save-platform="+platform, "--kubeconfig="+cluster.Kubectl.Kubeconfig)
	if _, err := os.Stat(stale); err == nil {
		s.t.Error("the schema of an API version that is not served was kept")
	}
	_, err := os.Stat(notes)
	expect.NoError(s.t, err)

	validate := func(code int, objects ...manifest.Object) string {
		return s.command(code, "validate", "--definitions="+platform, s.file(objects...))
	}
	validate(0, site(definition, "image: web"))
	s.contains(validate(1, site(definition, "image: web, memory: 512MB")), `did you mean "512Mi"?`)
	s.contains(validate(1, store("")), `error: ApplicationConfiguration`, `no Component or ComponentSchematic "db"`)
	s.contains(s.command(2, "validate", "--save-platform="+platform, "--kubeconfig=absent"), "absent")
}

func checkSetKeepsRelease(s scene) {
	inSet := func(object manifest.Object) manifest.Object {
		object["metadata"].(manifest.Object)["labels"] = manifest.Object{"applyset.kubernetes.io/part-of": "store"}
		return object
	}
	const parameter = "parameters: [{name: image, required: true, fieldPaths: ['spec.containers[0].image']}],"
	s.apply(inSet(database("unused", "data", parameter)))
	s.apply(inSet(store("parameterValues: [{name: image, value: 'db:1'}]")))
	s.bind("db-data")
	s.awaitCondition("store", "Synced", "Applied", "")
	running := s.await(deployment, "db", image, "db:1")

	s.apply(inSet(store("")))
	s.awaitCondition("store", "Synced", "Failed", "requires a value")
	s.await(deployment, "db", image, "db:1")
	s.expectIntact(deployment, running)

	s.apply(inSet(database("db:2", "data", "")))
	s.await(deployment, "db", image, "db:2")

	// The configuration comes first with a parameter that the component does not declare yet, and with more replicas.
	s.awaitCondition("store", "Synced", "Applied", "")
	s.apply(inSet(store("parameterValues: [{name: image, value: 'db:3'}], traits: [{trait: {name: manual-scaler, properties: {replicaCount: 2}}}]")))
	time.Sleep(3 * time.Second)
	s.await(deployment, "db", "spec.replicas", "1")
	s.apply(inSet(database("unused", "data", parameter)))
	s.await(deployment, "db", image, "db:3", "spec.replicas", "2")
}

func checkPlanOfMovedPin(s scene) {
	s.runStore()
	pinned := func(revision string) manifest.Object {
		return manifest.New(configuration, "store", "components: [{revisionName: %s}]", revision)
	}
	s.apply(pinned("db-v1"))
	s.awaitCondition("store", "Synced", "Applied", "")
	s.contains(strings.Join(s.planned(3, s.file(pinned("db-v2"), database("db:2", "files", "")), "--fail-on=retain"), "\n"),
		"change Deployment db accepted restarts", "retain PersistentVolumeClaim db-data")
	s.contains(s.plan(3, s.file(pinned("db-v7")), "--fail-on=delete"), "more may be changed, restarted or deleted")
}

func checkImmutableFieldOfRunningObject(s scene) {
	const mounter = "traits: [{trait: {name: volume-mounter, properties: {volumeName: data, storageClass: %s}}}]"
	s.apply(database("db:1", "data", ""))
	s.apply(store(fmt.Sprintf(mounter, "fast")))
	s.bind("db-data")
	s.awaitCondition("store", "Synced", "Applied", "")
	s.contains(s.plan(1, s.file(store(fmt.Sprintf(mounter, "slow")))), "properties.storageClass", "does not let spec.storageClassName change")
}

func checkPlanOfOtherManifests(s scene) {
	settings := func(data string) manifest.Object {
		return manifest.Fields("apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {%s}", data)
	}
	for _, how := range []string{"--server-side=false", "--server-side --field-manager=flux"} {
		s.run("apply %s --filename=%s", how, s.file(settings("a: b, c: d")))
		s.run("annotate configmap settings by=hand")
		expect.Equal(s.t, how, s.planned(0, s.file(settings("a: b, c: d"))), []string{"unchanged ConfigMap settings"})
		s.contains(s.plan(0, s.file(settings("a: b"))), "-  c: d")
		s.run("delete configmap settings")
	}
}
