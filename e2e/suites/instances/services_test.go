package instances

import (
	"fmt"
	"path/filepath"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: %[2]s, plural: %[1]ss}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}, version: {type: string}}}}}}}]}}`

const csd = `{apiVersion: osc.io/v1beta1, kind: CustomServiceDefinition, metadata: {name: %[1]s}, spec: {CRDRef: {metadata: {name: %[1]ss.example.com}}, %[2]s}}`

// publishNeeding publishes a chart for all namespaces. It needs another package, unless `needs` is empty.
func (m team) publishNeeding(name, template, needs, values string) {
	m.t.Helper()
	m.write(name+"/metadata.yaml", "{name: "+name+", version: 1.0.0}")
	m.write(name+"/lifecycle.yaml", "")
	m.write(name+"/raw/Chart.yaml", "{apiVersion: v2, name: "+name+", version: 1.0.0}")
	m.write(name+"/raw/templates/all.yaml", template)
	m.write(name+"/manifests/chart_crd.yaml", fmt.Sprintf(crd, "chart", "Chart"))
	fields := "role: serviceEntity"
	if needs != "" {
		fields += ", serviceEntityDependencies: [{service: " + needs + ", defaultPath: vendor/needed.yaml}]"
		m.write(name+"/manifests/vendor/needed.yaml", "{apiVersion: example.com/v1, kind: Chart, spec: {"+values+"}}")
	}
	m.write(name+"/manifests/chart_csd.yaml", fmt.Sprintf(csd, "chart", fields))
	m.command("package publish " + filepath.Join(m.dir, name) + " -n oam-system")
}

func TestADependencyIsReadyFirstAndRunsWithItsDependantsRights(t *testing.T) {
	admin := newTeam(t, "needs")
	admin.publishNeeding("blog", configMap("blog", "", "a"), "store", "text: unready")
	m := admin.as("dana", "edit")
	m.refuses("web", "package: blog, version: 1.0.0", "blog needs store, which is not public")
	admin.publishNeeding("store", job("store", "", "store:{{ .Values.text }}"), "", "")
	m.apply("web", "package: blog, version: 1.0.0")
	m.shows("web", "waits for the ServiceInstance web-store")
	m.prints("get job store --output=wide", "store:unready")
	expect.Equal(t, "the dependant's object exists", m.exists("configmap/blog"), false)
	expect.Equal(t, "the dependency's writer", m.field("serviceinstance/web-store", ".status.releases[0].writer"), "dana")
	m.prints("get service-store", "web-store")

	admin.publishNeeding("cache", configMap("cache", "", "{{ .Values.text }}"), "", "")
	admin.publishNeeding("shop", configMap("shop", "", "a"), "cache", "text: given")
	m.apply("shop", "package: shop, version: 1.0.0")
	m.becomesReady("shop")
	expect.Equal(t, "the dependency's value", m.field("configmap/cache", ".data.text"), "given")
	m.apply("claimed", "package: cache, version: 1.0.0, dependencyOf: shop")
	m.shows("claimed", "only that one may set spec.dependencyOf")
	m.kubectl("annotate serviceinstance shop oam.dev/retention=keep")
	m.prints("get serviceinstance shop-cache --output=jsonpath={.metadata.labels}", `retained":"true"`)
	m.kubectl("annotate serviceinstance shop oam.dev/retention=delete --overwrite")
	m.prints("get serviceinstance shop-cache --output=jsonpath={.metadata.ownerReferences[0].name}", "shop")
	m.deletes("serviceinstance shop")
	m.waitUntilGone("serviceinstance/shop-cache configmap/cache")

	admin.publishNeeding("hen", "", "egg", "")
	admin.publishNeeding("egg", "", "hen", "")
	m.refuses("farm", "package: hen, version: 1.0.0", "hen needs egg needs hen, which is a cycle")
}

func TestOnlyItsDependantAsksADependencyForARelease(t *testing.T) {
	admin := newTeam(t, "needs-asked")
	admin.publishNeeding("vault", "{apiVersion: v1, kind: Secret, metadata: {name: vault}, stringData: {key: '{{ randAlphaNum 12 }}'}}", "", "")
	admin.publishNeeding("bank", configMap("bank", "", "a"), "vault", "text: given")
	m, olga := admin.as("dana", "edit"), admin.as("olga", "oam:application-operator")
	m.apply("bank", "package: bank, version: 1.0.0")
	m.becomesReady("bank")
	key := m.field("secret/vault", ".data.key")

	// The repair of the value makes the controller the recorded writer, and leaves the annotation.
	for _, annotation := range []string{"packages.oam.dev/rerun", "packages.oam.dev/regenerate"} {
		olga.kubectl(`patch serviceinstance bank-vault --type=merge --patch={"metadata":{"annotations":{"` + annotation + `":"vault/key"}},"spec":{"values":{"text":"other"}}}`)
		m.prints("get serviceinstance bank-vault --output=jsonpath={.spec.values.text}", "given")
		m.shows("bank-vault", "is not the one that the instance bank has given it")
		olga.kubectl("annotate serviceinstance bank-vault " + annotation + "-")
		m.becomesReady("bank-vault")
	}
	olga.kubectl("annotate serviceinstance bank packages.oam.dev/regenerate=vault/key")
	m.shows("bank", "which olga may not create")
	expect.Equal(t, "the releases", m.field("serviceinstance/bank-vault", ".status.releases[*].number"), "1")
	expect.Equal(t, "the key", m.field("secret/vault", ".data.key"), key)

	m.kubectl("annotate serviceinstance bank packages.oam.dev/rerun=1")
	m.becomesReady("bank")
	expect.Equal(t, "the writers", m.field("serviceinstance/bank-vault", ".status.releases[*].writer"), "dana dana")
	expect.Equal(t, "the key is new", m.field("secret/vault", ".data.key") != key, true)
}

func TestAChartSaysThatItsCRDsAreMissing(t *testing.T) {
	m := newTeam(t, "kinds")
	m.write("proxy/crds/route.yaml", fmt.Sprintf(crd, "route", "Route"))
	m.publishChart("proxy", "1.0.0", configMap("proxy", "", "a"))
	m.apply("proxy", "package: proxy, version: 1.0.0")
	m.shows("proxy", "Synced Ready Not SettingsInEffect: the cluster serves no Route", "package install proxy --version 1.0.0 -n kinds")
}

func TestAnOperatorsInstanceIsItsServiceEntity(t *testing.T) {
	admin := newTeam(t, "operated")
	publish := func(version, upgrade, tags string) {
		admin.write("queue/metadata.yaml", "{name: queue, version: "+version+"}")
		admin.write("queue/lifecycle.yaml", `{upgrade: {`+upgrade+`}, install: {strategy: deployment, deployments: [{name: manager, spec: {selector: {matchLabels: {app: manager}},
  template: {metadata: {labels: {app: manager}}, spec: {containers: [{name: main, image: "manager:1"}]}}}}]}}`)
		admin.write("queue/manifests/queue_crd.yaml", fmt.Sprintf(crd, "queue", "Queue"))
		admin.write("queue/manifests/queue_csd.yaml", fmt.Sprintf(csd, "queue", `role: serviceEntity, versionDefinition: {mode: tag, path: spec.version, tags: `+tags+`},
  defaultConfiguration: '{"apiVersion": "example.com/v1", "kind": "Queue", "metadata": {"name": "a"}, "spec": {"size": 1, "version": "b"}}'`))
		admin.write("queue/manifests/purge_crd.yaml", fmt.Sprintf(crd, "purge", "Purge"))
		admin.write("queue/manifests/purge_csd.yaml", fmt.Sprintf(csd, "purge", "role: operation"))
		admin.command("package publish " + filepath.Join(admin.dir, "queue") + " -n oam-system")
	}
	publish("1.0.0", "", "[a, b]")
	m := admin.as("dana", "edit")
	m.refuses("jobs", "package: queue, version: 1.0.0, values: {sise: 3}", "spec.values.sise")
	m.refuses("jobs", "package: queue, version: 1.0.0, values: {version: z}", "spec.values.version", "is not a version that the package offers")
	m.apply("jobs", "package: queue, version: 1.0.0, values: {size: 3, version: a}")
	m.shows("jobs", "the cluster serves no Queue", "`oam-apiserver package install queue --version 1.0.0 -n oam-system`")
	admin.command("package install queue -n oam-system --yes")
	m.shows("jobs", "Synced Ready", "Queue jobs Ready", "Operations: purges.example.com")
	expect.Equal(t, "the entity", m.field("queues.example.com/jobs", ".spec"), `{"size":3,"version":"a"}`)

	publish("2.0.0", "replaces: 1.0.0", "[b, c]")
	publish("3.0.0", "replaces: 2.0.0", "[b, c]")
	m.refuses("jobs", "package: queue, version: 2.0.0, values: {version: a}", `the instance runs "a", and version 2.0.0 of the package manages only "b", "c"`)
	m.refuses("jobs", "package: queue, version: 3.0.0", "cannot be upgraded directly to 3.0.0")
	m.deletes("serviceinstance jobs")
	m.waitUntilGone("queues.example.com/jobs")
}
