package instances

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

func example(t *testing.T, name string) string {
	path, err := controlplane.RepositoryPath(filepath.Join("examples/notes", name))
	expect.NoError(t, err)
	return path
}

func TestAComponentEmbedsAnInstanceAndPassesItsConnectionOn(t *testing.T) {
	admin := newTeam(t, "embedding")
	journal := "apply --filename=" + example(t, "journal.yaml")
	output, _ := admin.try("", journal)
	expect.NoError(t, expect.Lacking(output.Stderr, `no package "notes" is published`))
	admin.command("package publish " + example(t, "package"))
	m := admin.as("dana", "edit")
	expect.NoError(t, expect.Lacking(m.command("plan "+example(t, "journal.yaml")), "create Deployment embedding/journal-db, of the ServiceInstance journal-db"))
	m.kubectl(journal)
	m.kubectl("wait appconfig/journal --for=condition=Ready --timeout=90s")
	expect.NoError(t, expect.Lacking(m.field("deployment/journal-web", ".spec.template.spec.containers[0].env"), "journal-db.embedding.svc:5432", `"name":"journal-db"`))
	expect.Equal(t, "the release's writer", m.field("serviceinstance/journal-db", ".status.releases[*].writer"), "dana")
	expect.NoError(t, expect.Lacking(m.command("plan --fail-on=change "+example(t, "journal.yaml")), "0 to change"))

	// Another writer of the configuration makes no release of an instance that stays as it is.
	admin.kubectl(`patch appconfig journal --type=json --patch=[{"op":"add","path":"/spec/components/1/traits","value":[{"trait":{"name":"manual-scaler","properties":{"replicaCount":2}}}]}]`)
	m.prints("get deployment journal-web --output=jsonpath={.spec.replicas}", "2")
	expect.Equal(t, "the releases", m.field("serviceinstance/journal-db", ".status.releases[*].number"), "1")

	m.refuses("forged", `package: notes, version: 1.0.0, writtenFor: {users: [], digest: a}`, "only the controller may set this")
	m.kubectl(`patch serviceinstance journal-db --type=merge --patch={"spec":{"values":{"image":"other","connections":1}}}`)
	m.prints("get serviceinstance journal-db --output=jsonpath={.spec.values.connections}", "50")
	m.shows("journal-db", "is not the one that its configuration has given it")
	m.kubectl(`patch serviceinstance journal-db --type=merge --patch={"spec":{"values":{"image":null}}}`)
	m.becomesReady("journal-db")
	m.prints("get deployment journal-db --output=wide", "postgres:17")

	// A writer who may not create the chart's objects does not get them through a component either.
	admin.kubectl("create role secrets --verb=get --resource=secrets")
	admin.kubectl("create rolebinding secrets --role=secrets --user=olga")
	developer := admin.as("olga", "oam:application-operator", "oam:developer")
	developer.kubectl(`patch component journal-db --type=merge --patch={"spec":{"workload":{"spec":{"values":{"image":"olgas"}}}}}`)
	m.shows("journal-db", "which olga may not")

	m.deletes("appconfig journal")
	m.waitUntilGone("serviceinstance/journal-db deployment/journal-db")
	expect.Equal(t, "the claim exists", m.exists("pvc/journal-db"), true)
}

func TestTheCommandsTakeInstances(t *testing.T) {
	m := newTeam(t, "commands")
	write := func(values string) {
		m.write("db.yaml", "---\n{apiVersion: packages.oam.dev/v1alpha1, kind: ServiceInstance, metadata: {name: db}, spec: {package: notes, version: 1.0.0, values: {"+values+"}}}")
	}
	offline := func(command string) controlplane.Output {
		output, _ := controlplane.RunServerCommand(t.Context(), m.dir, m.arguments(command)...)
		return output
	}
	offline("package convert -i " + example(t, "package/raw") + " -o $DIR/notes.zip")
	write("connections: 0")
	expect.NoError(t, expect.Lacking(offline("validate $DIR/db.yaml").Stdout, `"notes" is not checked`))
	expect.NoError(t, expect.Lacking(offline("validate $DIR/db.yaml --definitions $DIR/notes.zip").Stdout, "db.yaml:2:", "spec.values.connections", "not valid"))
	write("connections: 7")
	expect.NoError(t, expect.Lacking(offline("render $DIR/db.yaml --definitions $DIR/notes.zip").Stdout, "max_connections=7", "packages.oam.dev/instance: db"))
	expect.NoError(t, expect.Lacking(offline("render $DIR/db.yaml").Stderr, "pass version 1.0.0 of the package notes to --definitions"))
	expect.NoError(t, expect.Lacking(offline("render $DIR/db.yaml --definitions "+example(t, "package")).Stdout, "max_connections=7"))
	withoutHelm, _ := controlplane.RunServerCommand(t.Context(), m.dir, "render", filepath.Join(m.dir, "db.yaml"), "--definitions", example(t, "package"), "--helm=no-helm")
	expect.NoError(t, expect.Lacking(withoutHelm.Stderr, "error: db: there is no program no-helm to render the chart"))

	m.command("package publish $DIR/notes.zip")
	expect.NoError(t, expect.Lacking(m.command("plan $DIR/db.yaml"), "create PersistentVolumeClaim commands/db", "5 to create"))
	m.kubectl("apply --filename=" + filepath.Join(m.dir, "db.yaml"))
	m.becomesReady("db")
	for _, command := range []string{"status", "history", "rollback"} {
		output, _ := m.run(command + " db")
		expect.NoError(t, expect.Lacking(output.Stderr, "did you mean serviceinstance/db?"))
	}
	write("connections: 8")
	plan := m.command("plan $DIR/db.yaml")
	expect.NoError(t, expect.Lacking(plan, "change Deployment commands/db, of the ServiceInstance db; its pods restart", "max_connections=8", "2 to change"))
	write("password: visible")
	_, ofObjects, _ := strings.Cut(m.command("plan $DIR/db.yaml"), "change Secret")
	expect.NoError(t, expect.Lacking(ofObjects, "the difference is not shown"))
	expect.Equal(t, "the plan shows the Secret's data", strings.Contains(ofObjects, "password:"), false)
	m.publishChart("notes", "2.0.0", configMap("db", "", "a"))
	m.write("db.yaml", "---\n{apiVersion: packages.oam.dev/v1alpha1, kind: ServiceInstance, metadata: {name: db}, spec: {package: notes, version: 2.0.0}}")
	expect.NoError(t, expect.Lacking(m.command("plan $DIR/db.yaml"), "retain PersistentVolumeClaim commands/db", "delete Deployment commands/db"))
}

func TestMonitorConfigAndLogConfig(t *testing.T) {
	m := newTeam(t, "observed")
	_, err := m.try("---\n"+strings.ReplaceAll(strings.Replace(fmt.Sprintf(crd, "podmonitor", "PodMonitor"), "properties: {size: {type: integer}, version: {type: string}}", "x-kubernetes-preserve-unknown-fields: true", 1), "example.com", "monitoring.coreos.com"), "create --filename=-")
	expect.NoError(t, err)
	m.prints("get --raw /openapi/v3", "monitoring.coreos.com/v1")
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: watched}}, spec: {volumes: [{name: logs, emptyDir: {}}],
  containers: [{name: main, image: a, volumeMounts: [{name: logs, mountPath: /logs}]}]}}`
	publish := func(name, lifecycle, kind string) {
		m.write(name+"/metadata.yaml", "{name: "+name+", version: 1.0.0}")
		m.write(name+"/lifecycle.yaml", lifecycle)
		m.write(name+"/manifests/a_crd.yaml", fmt.Sprintf(crd, name, kind))
		m.write(name+"/manifests/a_csd.yaml", fmt.Sprintf(csd, name, `role: serviceEntity, capabilityRequirements: [
  {apiVersion: osc.io/v1, kind: MonitorConfig, defaultPath: vendor/monitor.yaml}, {apiVersion: osc.io/v1, kind: LogConfig, defaultPath: vendor/log.yaml}]`))
		m.write(name+"/manifests/vendor/monitor.yaml", "spec: {monitorConfigItems: [{labelSelector: {app: watched}, prometheus: {exporterPort: 9100}}]}")
		m.write(name+"/manifests/vendor/log.yaml", "spec: {logConfigItems: [{labelSelector: {app: watched}, logPaths: [/logs/app, /elsewhere]}]}")
		m.command("package publish " + filepath.Join(m.dir, name) + " -n oam-system")
	}
	m.write("charted/raw/Chart.yaml", "{apiVersion: v2, name: charted, version: 1.0.0}")
	m.write("charted/raw/templates/pod.yaml", fmt.Sprintf(pod, "charted"))
	publish("charted", "", "Charted")
	publish("tended", `{install: {strategy: deployment, deployments: [{name: tender, spec: {selector: {matchLabels: {app: manager}},
  template: {metadata: {labels: {app: manager}}, spec: {containers: [{name: main, image: "manager:1"}]}}}}]}}`, "Tended")
	m.command("package install tended -n oam-system --yes")

	dana := m.as("dana", "edit")
	for _, name := range []string{"charted", "tended"} {
		if name == "tended" {
			_, err = m.try("---\n"+fmt.Sprintf(pod, name), "create --filename=-")
			expect.NoError(t, err)
		}
		dana.apply(name, "package: "+name+", version: 1.0.0")
		dana.shows(name, "Synced Ready", "the log path /elsewhere is on no emptyDir volume")
		// The controller's list of kinds may be older than the CRD. A change makes it look again before its minute is up.
		expect.Eventually(t, "the PodMonitor", func() error {
			dana.kubectl(fmt.Sprintf("annotate serviceinstance %s --overwrite looked=%d", name, time.Now().Unix()))
			_, err := m.try("", "get podmonitor/"+name+"-metrics-0")
			return err
		})
		expect.Equal(t, "the endpoints", m.field("podmonitor/"+name+"-metrics-0", ".spec.podMetricsEndpoints"), `[{"path":"/metrics","targetPort":9100}]`)
		m.prints("get pod "+name+" --output=jsonpath={.metadata.annotations}", `"packages.oam.dev/log-volumes":"logs"`, "/logs/app")
	}

	// Neither a refused PodMonitor nor a refused annotation holds an instance up.
	_, err = m.try(refusingPolicy, "create --filename=-")
	expect.NoError(t, err)
	_, err = m.try("---\n"+strings.Replace(fmt.Sprintf(pod, "refused"), "watched", "other", 1), "create --filename=-")
	expect.NoError(t, err)
	expect.Eventually(t, "the policy", func() error {
		output, _ := m.try("", "annotate pod refused packages.oam.dev/log-paths=a --dry-run=server")
		return expect.Lacking(output.Stderr, "not here")
	})
	m.kubectl("label pod refused app=watched --overwrite")
	dana.apply("refused", "package: tended, version: 1.0.0")
	dana.shows("refused", "Synced Ready Not SettingsInEffect", "the PodMonitor refused-metrics-0 is not applied", "a pod lacks its log annotations")
}

const refusingPolicy = `---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: observed}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [monitoring.coreos.com], apiVersions: [v1], resources: [podmonitors], resourceNames: [refused-metrics-0], operations: [CREATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], resourceNames: [refused], operations: [UPDATE]}
  validations:
    - {expression: "object.kind == 'Pod' && !object.metadata.?annotations['packages.oam.dev/log-paths'].hasValue()", message: not here}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: observed}, spec: {policyName: observed, validationActions: [Deny]}}
`
