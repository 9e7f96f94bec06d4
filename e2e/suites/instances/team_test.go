package instances

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

// A team has a namespace, and a folder for its packages. It acts as the administrator, unless it comes from `as`.
type team struct {
	t         *testing.T
	namespace string
	dir       string
	user      controlplane.Kubectl
}

func newTeam(t *testing.T, namespace string) team {
	t.Parallel()
	m := team{t, namespace, t.TempDir(), cluster.Kubectl}
	m.kubectl("create namespace " + namespace)
	return m
}

// as returns the team as a user who has these ClusterRoles in the namespace.
func (m team) as(name string, roles ...string) team {
	m.t.Helper()
	for _, role := range roles {
		m.kubectl(fmt.Sprintf("create rolebinding %s-%s --clusterrole=%s --user=%s", name, role, role, name))
	}
	user, err := cluster.KubectlAs(filepath.Join(m.dir, name+".kubeconfig"), name)
	expect.NoError(m.t, err)
	m.user = user
	m.prints("auth can-i create serviceinstances", "yes")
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

func (m team) field(object, path string) string {
	m.t.Helper()
	return m.kubectl("get " + object + " --output=jsonpath={" + path + "}")
}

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

func (m team) exists(object string) bool {
	m.t.Helper()
	return m.kubectl("get --ignore-not-found --output=name "+object) != ""
}

func (m team) waitUntilGone(objects string) {
	m.t.Helper()
	expect.Eventually(m.t, "the end of "+objects, func() error {
		if m.exists(objects) {
			return fmt.Errorf("%s exists", objects)
		}
		return nil
	})
}

// arguments splits a command. It replaces $DIR with the team's folder, and gives Helm to the commands that need it.
func (m team) arguments(command string) []string {
	args := strings.Fields(strings.ReplaceAll(command, "$DIR", m.dir))
	if args[0] == "plan" || args[0] == "render" {
		helm, err := controlplane.ToolPath("helm4")
		expect.NoError(m.t, err)
		args = append(args, "--helm="+helm)
	}
	return args
}

// run runs one of our commands. The namespace is the team's, unless the command names one.
func (m team) run(command string) (controlplane.Output, error) {
	args := append(m.arguments(command), "--kubeconfig="+m.user.Kubeconfig)
	if !strings.Contains(command, " -n ") {
		args = append(args, "--namespace="+m.namespace)
	}
	return controlplane.RunServerCommand(m.t.Context(), m.dir, args...)
}

func (m team) command(command string) string {
	m.t.Helper()
	output, err := m.run(command)
	expect.NoError(m.t, err)
	return output.Stdout
}

// shows waits until the status of an instance is about its latest change, and has all the parts.
func (m team) shows(name string, parts ...string) {
	m.t.Helper()
	expect.Eventually(m.t, "the status of "+name, func() error {
		output, err := m.run("status serviceinstance/" + name)
		if err != nil {
			return err
		}
		if strings.Contains(output.Stdout, "The controller has not seen") {
			return fmt.Errorf("%s", output.Stdout)
		}
		return expect.Lacking(output.Stdout, parts...)
	})
}

func (m team) becomesReady(name string) {
	m.t.Helper()
	m.shows(name, "Synced Ready")
}

// stalled returns the status of the condition Stalled, which is empty if the instance has none.
func (m team) stalled(name string) string {
	m.t.Helper()
	return m.field("serviceinstance/"+name, `.status.conditions[?(@.type=="Stalled")].status`)
}

func (m team) write(name, text string) {
	m.t.Helper()
	path := filepath.Join(m.dir, name)
	expect.NoError(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
	expect.NoError(m.t, os.WriteFile(path, []byte(text), 0o644))
}

// writeChart writes a chart with one template to a folder of the package's name.
func (m team) writeChart(name, version, template string) {
	m.write(name+"/Chart.yaml", fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version))
	m.write(name+"/values.yaml", "text: a\n")
	m.write(name+"/templates/all.yaml", template)
}

func (m team) publishChart(name, version, template string) {
	m.t.Helper()
	m.writeChart(name, version, template)
	m.command("package publish " + filepath.Join(m.dir, name))
}

// publishNotes publishes the chart of the example, as this version.
func (m team) publishNotes(version string) {
	m.t.Helper()
	expect.NoError(m.t, os.CopyFS(filepath.Join(m.dir, version), os.DirFS(example(m.t, "package/raw"))))
	m.write(version+"/Chart.yaml", "apiVersion: v2\nname: notes\nversion: "+version+"\n")
	m.command("package publish " + filepath.Join(m.dir, version))
}

func (m team) tryApply(name, spec string) (controlplane.Output, error) {
	manifest := fmt.Sprintf("---\n{apiVersion: packages.oam.dev/v1alpha1, kind: ServiceInstance, metadata: {name: %s}, spec: {%s}}", name, spec)
	return m.try(manifest, "apply --server-side --filename=-")
}

// apply returns the server's warnings.
func (m team) apply(name, spec string) string {
	m.t.Helper()
	output, err := m.tryApply(name, spec)
	expect.NoError(m.t, err)
	return output.Stderr
}

func (m team) refuses(name, spec string, parts ...string) {
	m.t.Helper()
	output, err := m.tryApply(name, spec)
	if err == nil {
		m.t.Fatalf("the server took %s", spec)
	}
	expect.NoError(m.t, expect.Lacking(output.Stderr, parts...))
}

// deletes returns the server's warnings.
func (m team) deletes(object string) string {
	m.t.Helper()
	output, err := m.try("", "delete --timeout=90s "+object)
	expect.NoError(m.t, err)
	return output.Stderr
}

func configMap(name, annotations, text string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  annotations: {%s}\ndata:\n  text: %s\n", name, annotations, text)
}
