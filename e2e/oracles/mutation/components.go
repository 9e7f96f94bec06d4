package mutation

import (
	"fmt"
	"strings"

	"oam-apiserver/e2e/internal/manifest"
)

type component struct {
	name, workload string
	parameters     []property
	embeds         bool
}

func (g *generator) component(index int) component {
	name := fmt.Sprintf("%s-%d", pick(g, "orders", "search", "billing", "gallery"), index)
	if g.usesOlder() && (!g.usesNewer() || g.oneIn(2)) {
		return g.schematic(name, pick(g, server, server, worker, task, cache, queue))
	}
	return g.embedding(name, pick(g, containerized, deployment, statefulSet, cronJob, database))
}

func (g *generator) schematic(name, workload string) component {
	d := g.add(manifest.New(manifest.Schematic, name, `parameters: [
		{name: owner, type: string, required: true}, {name: capacity, type: %s, %s: '4'}]`,
		dialect(g, "number", "int", "integer", "double"), dialect(g, "default", "value")))
	written := dialect(g, workload, strings.Replace(workload, "v1alpha1", "v1", 1))
	d.set("spec.workloadType", written)
	d.offerValue(unknownWorkloadType, "spec.workloadType", g.typo(written))

	if workload == cache || workload == queue {
		f := dialect(g, form{field: "workloadSettings"}, form{field: "workloadSettings", list: true, quoted: true})
		if f.list {
			d.properties("spec", f, []property{{name: "megabytes", value: 64, required: true}}, inSettings)
			d.set("spec.workloadSettings[1]", manifest.Fields("name: shards, fromParam: capacity"))
		} else {
			d.properties("spec", f, []property{{name: "megabytes", value: 64, required: true}, {name: "policy", value: "lru"}}, inSettings)
		}
	} else {
		for i := range 1 + g.IntN(3) {
			path := fmt.Sprintf("spec.containers[%d]", i)
			d.set(path, manifest.Fields("name: part%d, image: %s, env: [{name: OWNER, fromParam: owner}], resources: {%s}", i,
				dialect(g, "'example.com/app:1'", "{name: 'example.com/app:1'}"),
				dialect(g, "cpu: {required: 500m}, memory: {required: 128Mi}", "cpu: {required: 0.5}", "memory: {required: 100MB}")))
			if workload == server {
				d.set(path+".ports[0]", manifest.Fields("name: http%c, %s: %d", 'a'+i, dialect(g, "containerPort", "value"), 8080+i))
			}
		}
	}
	return component{name: name, workload: workload, parameters: []property{
		{name: "owner", value: "retail", required: true}, {name: "capacity", value: 8},
	}}
}

const podTemplate = `{metadata: {labels: {app: shop}}, spec: {restartPolicy: %s, containers: [{name: main,
	ports: [{name: http, containerPort: 8080}], env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],
	resources: {limits: {cpu: 1, memory: 1Gi}}, readinessProbe: {httpGet: {path: /ready, port: http}}}]}}`

func (g *generator) embedding(name, workload string) component {
	const root = "spec.workload"
	d := g.add(manifest.New(manifest.Component, name, ""))
	if dialect(g, true, true, false) {
		d.set(root, manifest.Typed(workload))
		d.set(root+".metadata.labels.app", name)
		d.offerValue(embeddedWithoutKind, root+".kind", nil)
		d.offerMisspelling(misspeltMetadata, root+".metadata", "labels", object{"app": name})
		d.offer(undefinedKind, []string{root + ".kind"}, edit{root + ".apiVersion", "apps/v1"}, edit{root + ".kind", "DaemonSet"},
			edit{root + ".spec", manifest.Fields("selector: {}, template: "+podTemplate, "Always")}, edit{"spec.parameters", nil})
	} else {
		d.set(root+".type", workloadDefinitions[workload])
		d.offerValue(unknownWorkloadType, root+".type", g.typo(workloadDefinitions[workload]))
	}

	// Parameters fill in the text and the number, so the workload leaves them out.
	var text, number string
	switch workload {
	case containerized:
		d.set(root+".spec", manifest.Fields("containers: [{name: main, ports: [{name: http}]}]"))
		text, number = "spec.containers[0].image", "spec.containers[0].ports[0].containerPort"
	case database:
		d.set(root+".spec", manifest.Fields("engine: postgres, backup: {schedule: daily}"))
		text, number = "spec.release", "spec.gigabytes"
		d.offerMisspelling(misspeltCustom, root+".spec.backup", "schedule", "daily")
		d.offerValue(mistypedCustom, root+".spec.backup", "daily")
		d.offerValue(outOfRangeCustom, root+".spec.engine", g.typo("postgres"))
	case cronJob:
		d.set(root+".spec", manifest.Fields("schedule: '0 3 * * *', jobTemplate: {spec: {template: "+podTemplate+"}}", "Never"))
		text, number = d.pod("spec.jobTemplate.spec.template.spec"), "spec.jobTemplate.spec.parallelism"
		d.offerValue(incompleteBuiltIn, root+".spec.schedule", nil)
	default:
		d.set(root+".spec", manifest.Fields("minReadySeconds: 5, selector: {matchLabels: {app: shop}}, template: "+podTemplate, "Always"))
		text, number = d.pod("spec.template.spec"), "spec.replicas"
		d.offerMisspelling(misspeltBuiltIn, root+".spec", "replicas", 2)
		d.offerValue(mistypedBuiltIn, root+".spec.minReadySeconds", "soon")
		d.offerValue(incompleteBuiltIn, root+".spec.selector", nil)
	}

	parameters := []property{{name: "release", value: "example.com/app:2", required: true}, {name: "amount", value: 3, required: workload == containerized}}
	if workload == containerized {
		// The number is the port that an ingress leads to.
		parameters[1].value = 8080
	}
	for i, target := range []string{text, number} {
		path := fmt.Sprintf("spec.parameters[%d]", i)
		d.set(path, object{"name": parameters[i].name, "required": parameters[i].required, "fieldPaths": []any{target}})
		d.offerValue(misspeltPath, path+".fieldPaths[0]", g.typo(target))
		d.offerValue(unsettablePath, path+".fieldPaths[0]", pick(g, target+".value", "spec[0]", strings.Replace(text+"[0]", "[0]", "[7]", 1)))
	}
	return component{name: name, workload: workload, parameters: parameters, embeds: true}
}

// pod offers mistakes in the pod spec at a path of the workload, and returns the path of its image.
func (d draft) pod(path string) string {
	container := "spec.workload." + path + ".containers[0]"
	d.offerMisspelling(misspeltBuiltIn, container+".readinessProbe.httpGet", "path", "/ready")
	d.offerValue(mistypedBuiltIn, container+".ports[0].containerPort", "http")
	d.offerValue(incompleteBuiltIn, container+".name", nil)
	return path + ".containers[0].image"
}
