package applications

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// A team has a namespace. It acts as the administrator, unless it comes from `as`.
type team struct {
	t         *testing.T
	namespace string
	user      controlplane.Kubectl
}

func newTeam(t *testing.T, namespace string) team {
	t.Parallel()
	return newTeamAlone(t, namespace)
}

// newTeamAlone is for a test that no other may run beside.
func newTeamAlone(t *testing.T, namespace string) team {
	m := team{t, namespace, cluster.Kubectl}
	m.kubectl("create namespace " + namespace)
	return m
}

// as returns the team as a user who may write the OAM kinds in the namespace, and has these ClusterRoles there.
func (m team) as(name string, roles ...string) team {
	m.t.Helper()
	m.kubectl("create role " + name + " --verb=* --resource=*.core.oam.dev")
	for _, role := range roles {
		m.kubectl(fmt.Sprintf("create rolebinding %s-%s --clusterrole=%s --user=%s", name, role, role, name))
	}
	m.kubectl(fmt.Sprintf("create rolebinding %s --role=%[1]s --user=%[1]s", name))
	user, err := cluster.KubectlAs(filepath.Join(m.t.TempDir(), "kubeconfig"), name)
	expect.NoError(m.t, err)
	m.user = user
	m.prints("auth can-i create applications.core.oam.dev", "yes")
	return m
}

// in returns the team as it works in another namespace.
func (m team) in(namespace string) team {
	m.namespace = namespace
	return m
}

func (m team) try(stdin, command string) (controlplane.Output, error) {
	return m.user.Run(m.t.Context(), stdin, append(strings.Fields(command), "--namespace="+m.namespace)...)
}

func (m team) kubectl(command string) string {
	m.t.Helper()
	output, err := m.try("", command)
	expect.NoError(m.t, err)
	return output.Stdout
}

// run runs one of our commands in the team's namespace.
func (m team) run(command string) (controlplane.Output, error) {
	args := append(strings.Fields(command), "--kubeconfig="+m.user.Kubeconfig, "--namespace="+m.namespace)
	return controlplane.RunServerCommand(m.t.Context(), m.t.TempDir(), args...)
}

// put applies manifests, and returns the server's warnings.
func (m team) put(manifests string) string {
	m.t.Helper()
	output, err := m.try("---\n"+manifests, "apply --server-side --force-conflicts --filename=-")
	expect.NoError(m.t, err)
	return output.Stderr
}

// application returns a manifest. `metadata` is a name, and perhaps further fields.
func application(metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: core.oam.dev/v1beta1, kind: Application, metadata: {name: %s}, spec: {%s}}", metadata, spec)
}

// apply writes an Application, and returns the server's warnings.
func (m team) apply(metadata, spec string) string {
	m.t.Helper()
	return m.put(application(metadata, spec))
}

// field returns the text of a JSONPath in an object such as `configmap/a`.
func (m team) field(object, path string) string {
	m.t.Helper()
	return m.kubectl("get " + object + " --output=jsonpath={" + path + "}")
}

// prints waits until a kubectl command prints all the parts.
func (m team) prints(command string, parts ...string) {
	m.t.Helper()
	expect.Eventually(m.t, "kubectl "+command, func() error {
		output, err := m.try("", command)
		if err != nil {
			return err
		}
		return expect.Lacking(output.Stdout, parts...)
	})
}

// becomes waits until a JSONPath in an object has this text.
func (m team) becomes(object, path, want string) {
	m.t.Helper()
	m.prints("get "+object+" --output=jsonpath=<{"+path+"}>", "<"+want+">")
}

// reaches waits until the status of an Application is about its latest change, and has this phase and all the parts.
// The parts are looked for in compact JSON.
func (m team) reaches(name, phase string, parts ...string) {
	m.t.Helper()
	object := "application/" + name
	state := fmt.Sprintf("<%s,%s>", m.field(object, ".metadata.generation"), phase)
	m.prints("get "+object+" --output=jsonpath=<{.status.observedGeneration},{.status.status}>{.status}", append(parts, state)...)
}

// steps waits until the steps of an Application have these phases, such as "a=succeeded b=skipped".
func (m team) steps(name, want string) {
	m.t.Helper()
	template := "jsonpath=<{range .status.workflow.steps[*]}{.name}={.phase} {range .subSteps[*]}{.name}={.phase} {end}{end}>"
	expect.Eventually(m.t, "the steps of "+name, func() error {
		output, err := m.user.Run(m.t.Context(), "", "get", "application", name, "--namespace="+m.namespace, "--output="+template)
		if err != nil {
			return err
		}
		return expect.Lacking(output.Stdout, "<"+want+" >")
	})
}

func (m team) exists(object string) bool {
	m.t.Helper()
	return m.kubectl("get --ignore-not-found --output=name "+object) != ""
}

func (m team) waitUntilGone(objects string) {
	m.t.Helper()
	m.kubectl("wait --for=delete --timeout=90s " + objects)
}

func (m team) remove(name string) {
	m.t.Helper()
	m.kubectl("delete --timeout=90s application " + name)
}

// settings returns a component that makes a ConfigMap with one text. `more` has further fields of the component.
func settings(name, text string, more ...string) string {
	return fmt.Sprintf("{name: %s, type: settings, properties: {text: %q}, %s}", name, text, strings.Join(more, ", "))
}
