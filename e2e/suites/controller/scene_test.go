package controller

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/manifest"
)

const (
	configuration = manifest.NewerConfiguration
	deployment    = "apps/v1.Deployment"
	service       = "v1.Service"
	ingress       = "networking.k8s.io/v1.Ingress"
	cassandra     = "data.example.com/v1.Cassandra"
	release       = "core.oam.dev/v1alpha2.ApplicationRelease"
	revision      = "core.oam.dev/v1alpha2.ComponentRevision"
	image         = "spec.template.spec.containers.0.image"
	firstVariable = "spec.template.spec.containers.0.env.0.value"
)

var scenes atomic.Int32

// A scene is a namespace, and someone who acts in it.
type scene struct {
	t         *testing.T
	namespace string
	client    client.Client
	kubectl   controlplane.Kubectl
}

func newScene(t *testing.T) scene {
	s := scene{t, uniqueName(), admin, cluster.Kubectl}
	expect.NoError(t, admin.MustCreate(t.Context(), "", manifest.Namespace(s.namespace, "")))
	return s
}

// as returns the scene of a new user who has these ClusterRoles in the namespace.
func (s scene) as(user string, roles ...string) scene {
	s.t.Helper()
	for _, role := range roles {
		s.run("create rolebinding %s-%s --user=%[1]s --clusterrole=%[2]s", user, role)
	}
	var err error
	s.kubectl, err = cluster.KubectlAs(filepath.Join(s.t.TempDir(), "kubeconfig"), user)
	expect.NoError(s.t, err)
	s.client, err = client.New(controlplane.WithCertificate(cluster.Admin, cluster.ClientCA.IssueClient(user)))
	expect.NoError(s.t, err)
	expect.Eventually(s.t, "the role", func() error { _, err := s.get(manifest.Component, ""); return err })
	return s
}

func (s scene) run(command string, args ...any) string {
	s.t.Helper()
	output, err := s.kubectl.Run(s.t.Context(), "", strings.Fields(fmt.Sprintf("--namespace="+s.namespace+" "+command, args...))...)
	expect.NoError(s.t, err)
	return output.Stdout
}

func (s scene) tryRollBack(args ...string) (controlplane.Output, error) {
	args = append([]string{"rollback", "--kubeconfig=" + s.kubectl.Kubeconfig, "--namespace=" + s.namespace}, args...)
	return controlplane.RunServerCommand(s.t.Context(), s.t.TempDir(), args...)
}

func (s scene) rollBack(args ...string) string {
	s.t.Helper()
	output, err := s.tryRollBack(args...)
	expect.NoError(s.t, err)
	return output.Stdout
}

func (s scene) url(kind, name string) string {
	return manifest.Collection(s.namespace, manifest.Typed(kind)) + "/" + name
}

func (s scene) send(method, url, contentType string, body manifest.Object) (answer manifest.Object, err error) {
	reply, err := s.client.Send(s.t.Context(), method, url, contentType, body)
	if err == nil && !reply.Succeeded() {
		err = fmt.Errorf("%s %s: %s", method, url, reply)
	}
	if err == nil {
		err = json.Unmarshal(reply.Body, &answer)
	}
	return answer, err
}

func (s scene) must(answer manifest.Object, err error) manifest.Object {
	s.t.Helper()
	expect.NoError(s.t, err)
	return answer
}

// put applies an object whose spec is the inside of a YAML flow mapping.
func (s scene) put(kind, name, spec string, args ...any) {
	s.t.Helper()
	s.apply(manifest.New(kind, name, spec, args...))
}

func (s scene) apply(object manifest.Object) {
	s.t.Helper()
	url := manifest.Collection(s.namespace, object) + "/" + manifest.Name(object) + "?fieldManager=test&force=true&fieldValidation=Strict"
	s.must(s.send(http.MethodPatch, url, "application/apply-patch+yaml", object))
}

// load applies a file of testdata, after replacing text in pairs.
func (s scene) load(file string, replacements ...string) {
	s.t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", file))
	expect.NoError(s.t, err)
	for document := range strings.SplitSeq(strings.NewReplacer(replacements...).Replace(string(content)), "\n---\n") {
		var object manifest.Object
		expect.NoError(s.t, yaml.Unmarshal([]byte(document), &object))
		// Its members are the controller's to edit.
		if _, err := s.get("data.example.com/v1.Backup", manifest.Name(object)); object["kind"] != "Backup" || err != nil {
			s.apply(object)
		}
	}
}

func (s scene) merge(kind, target, changes string, args ...any) {
	s.t.Helper()
	s.must(s.send(http.MethodPatch, s.url(kind, target), "application/merge-patch+json", manifest.Fields(changes, args...)))
}

func (s scene) get(kind, name string) (manifest.Object, error) {
	return s.send(http.MethodGet, s.url(kind, name), "", nil)
}

func (s scene) delete(kind, name string) {
	s.t.Helper()
	s.must(s.send(http.MethodDelete, s.url(kind, name), "", nil))
}

// at follows a path such as "spec.ports.0.name". A "*" takes every item.
func at(value any, path string) string {
	step, rest, _ := strings.Cut(path, ".")
	switch held := value.(type) {
	case manifest.Object:
		if path != "" {
			return at(held[step], rest)
		}
	case []any:
		if index, err := strconv.Atoi(step); err == nil && index < len(held) {
			return at(held[index], rest)
		}
		var each []string
		for _, item := range held {
			each = append(each, at(item, rest))
		}
		return strings.Join(each, " ")
	case nil:
		return ""
	}
	return fmt.Sprint(value)
}

// await waits for fields, given in pairs of path and value, and returns the object. An empty name is the list.
func (s scene) await(kind, name string, pairs ...string) (object manifest.Object) {
	s.t.Helper()
	expect.Eventually(s.t, kind+" "+name, func() (err error) {
		if object, err = s.get(kind, name); err != nil {
			return err
		}
		for pair := range slices.Chunk(pairs, 2) {
			if got := at(object, pair[0]); got != pair[1] {
				return fmt.Errorf("%s is %q, not %q; the status is %v", pair[0], got, pair[1], object["status"])
			}
		}
		return nil
	})
	return object
}

// awaitNames waits until the kind has exactly these objects.
func (s scene) awaitNames(kind, names string) {
	s.t.Helper()
	s.await(kind, "", "items.*.metadata.name", names)
}

// awaitCondition waits for Synced or Ready to have a reason and a part of a message, about the latest generation.
func (s scene) awaitCondition(name, condition, reason, message string) {
	s.t.Helper()
	path := "status.conditions." + map[string]string{"Synced": "0", "Ready": "1"}[condition]
	expect.Eventually(s.t, condition+" of "+name, func() error {
		object, err := s.get(configuration, name)
		isCurrent := at(object, "status.observedGeneration") == at(object, "metadata.generation")
		if err == nil && !(isCurrent && at(object, path+".reason") == reason && strings.Contains(at(object, path+".message"), message)) {
			err = fmt.Errorf("want %s with %q, got %s", reason, message, at(object, path))
		}
		return err
	})
}

// awaitEvent waits until the namespace has Events with each of these in their messages.
func (s scene) awaitEvent(messages ...string) {
	s.t.Helper()
	for _, message := range messages {
		expect.Eventually(s.t, "the Event "+message, func() error {
			events, err := s.get("v1.Event", "")
			if all := at(events, "items.*.message"); err == nil && !strings.Contains(all, message) {
				err = fmt.Errorf("the Events say: %s", all)
			}
			return err
		})
	}
}

// runPods stands in for the kubelet and Kubernetes' controllers.
func (s scene) runPods(name string) {
	s.t.Helper()
	live := s.await(deployment, name)
	s.merge(deployment, name+"/status", "status: {observedGeneration: %s, replicas: %s, updatedReplicas: %[2]s, readyReplicas: %[2]s, availableReplicas: %[2]s}",
		at(live, "metadata.generation"), at(live, "spec.replicas"))
}

// putWorker makes a component that is rendered as a Deployment.
func (s scene) putWorker(name, image string) {
	s.t.Helper()
	s.put(manifest.Component, name, `workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload,
		spec: {containers: [{name: main, image: %q, resources: {cpu: {required: "1"}}}]}}`, image)
}

func (s scene) contains(text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
