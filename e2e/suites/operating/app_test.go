package operating

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// settling is how long a state has to last, to show that nothing goes on from it.
const settling = 1500 * time.Millisecond

var namespaces atomic.Int32

// An app is the configuration "shop" in a namespace of its own, and someone who operates it.
type app struct {
	t         *testing.T
	namespace string
	user      controlplane.Kubectl
}

// pods counts pods by the tag of their image.
type pods map[string]int

func newApp(t *testing.T) app {
	a := app{t, fmt.Sprint("app-", namespaces.Add(1)), cluster.Kubectl}
	a.kubectl("create namespace %s", a.namespace)
	a.kubectl("wait --for=create serviceaccount/default")
	return a
}

// as returns the app of a new user who has this ClusterRole in the namespace.
func (a app) as(user, role string) app {
	a.kubectl("create rolebinding %s --user=%[1]s --clusterrole=%s", user, role)
	var err error
	a.user, err = cluster.KubectlAs(filepath.Join(a.t.TempDir(), "kubeconfig"), user)
	expect.NoError(a.t, err)
	expect.Eventually(a.t, "the role", func() error { _, err := a.try("", "get appconfigs"); return err })
	return a
}

func (a app) try(input, command string, args ...any) (controlplane.Output, error) {
	return a.user.Run(a.t.Context(), input, append(strings.Fields(fmt.Sprintf(command, args...)), "--namespace="+a.namespace)...)
}

func (a app) kubectl(command string, args ...any) string {
	a.t.Helper()
	output, err := a.try("", command, args...)
	expect.NoError(a.t, err)
	return output.Stdout
}

// apply takes one object in YAML's flow style, and returns the warnings.
func (a app) apply(object string, args ...any) string {
	a.t.Helper()
	output, err := a.try("---\n"+fmt.Sprintf(object, args...), "apply --filename=-")
	expect.NoError(a.t, err)
	return output.Stderr
}

const configuration = `{apiVersion: core.oam.dev/v1alpha2, kind: ApplicationConfiguration, metadata: {name: shop}, spec: {components: [%s]}}`

func (a app) configure(instances string, args ...any) string {
	a.t.Helper()
	return a.apply(configuration, fmt.Sprintf(instances, args...))
}

// putServer writes a component of a core type.
func (a app) putServer(name, tag string) {
	a.t.Helper()
	a.putComponent(name, fmt.Sprintf(`{apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload,
		spec: {containers: [{name: main, image: "example.com/app:%s", ports: [{name: http, containerPort: 80}]}]}}`, tag))
}

func (a app) putComponent(name, workload string) (warnings string) {
	a.t.Helper()
	return a.apply(`{apiVersion: core.oam.dev/v1alpha2, kind: Component, metadata: {name: %s}, spec: {workload: %s}}`, name, workload)
}

// plain returns a Deployment or a StatefulSet that is called "web".
func plain(kind, tag string, replicas int) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: web}, spec: {replicas: %d, selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: "example.com/app:%s"}]}}}}`, kind, replicas, tag)
}

func (a app) tryOAM(command string) (controlplane.Output, error) {
	args := append([]string{"--kubeconfig", a.user.Kubeconfig, "-n", a.namespace}, strings.Fields(command)...)
	return controlplane.RunServerCommand(a.t.Context(), cluster.Kubectl.Home, args...)
}

func (a app) oam(command string) string {
	a.t.Helper()
	output, err := a.tryOAM(command)
	expect.NoError(a.t, err)
	return output.Stdout
}

func missing(text string, parts []string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	return nil
}

func (a app) contains(text string, parts ...string) {
	a.t.Helper()
	expect.NoError(a.t, missing(text, parts))
}

func (a app) await(what string, read func() string, parts ...string) {
	a.t.Helper()
	expect.Eventually(a.t, what, func() error { return missing(read(), parts) })
}

func (a app) awaitStatus(parts ...string) {
	a.t.Helper()
	a.await("the status", func() string { return a.oam("status shop") }, parts...)
}

func (a app) awaitReady(release int) {
	a.t.Helper()
	a.awaitStatus("shop is Ready\n", fmt.Sprintf("release %d\n", release))
}

func (a app) field(object, path string) string {
	a.t.Helper()
	return a.kubectl("get %s --output=jsonpath={%s}", object, path)
}

func (a app) condition(name, field string) string {
	a.t.Helper()
	return a.field("appconfig/shop", fmt.Sprintf(`.status.conditions[?(@.type=="%s")].%s`, name, field))
}

func (a app) checkPods(want pods) error {
	got := pods{}
	for image := range strings.FieldsSeq(a.field("pods", ".items[*].spec.containers[0].image")) {
		_, tag, _ := strings.Cut(image, ":")
		got[tag]++
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("the pods are %v, not %v", got, want)
	}
	return nil
}

// restsAt waits for these pods, and checks that they stay.
func (a app) restsAt(want pods) {
	a.t.Helper()
	expect.Eventually(a.t, "the pods", func() error { return a.checkPods(want) })
	time.Sleep(settling)
	expect.NoError(a.t, a.checkPods(want))
}
