package mutation

import (
	"context"
	"fmt"
	"slices"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/manifest"
)

// The workload types in use.
const (
	server        = "core.oam.dev/v1alpha1.Server"
	worker        = "core.oam.dev/v1alpha1.Worker"
	task          = "core.oam.dev/v1alpha1.SingletonTask"
	cache         = "data.example.com/v1.Cache"
	queue         = "data.example.com/v1.Queue"
	containerized = "core.oam.dev/v1alpha2.ContainerizedWorkload"
	deployment    = "apps/v1.Deployment"
	statefulSet   = "apps/v1.StatefulSet"
	cronJob       = "batch/v1.CronJob"
	database      = "data.example.com/v1.Database"
)

const (
	zone   = "places.example.com/v1.Zone"
	budget = "billing.example.com/v1.Budget"
)

var workloadDefinitions = map[string]string{
	containerized: "containerizedworkloads.core.oam.dev",
	deployment:    "deployments.apps",
	statefulSet:   "statefulsets.apps",
	cronJob:       "cronjobs.batch",
	database:      "database",
}

// A trait is what the generator knows of an installed one.
type trait struct {
	name string
	// typeName is set if the trait can be embedded.
	typeName string
	// workloads are the types that it applies to. Empty means all.
	workloads  []string
	properties []property
	// rules are the fields of its TraitDefinition, if it is not built in.
	rules string
}

func (t trait) appliesTo(workload string) bool {
	return len(t.workloads) == 0 || slices.Contains(t.workloads, workload)
}

var level = property{name: "level", value: 3, required: true, outOfRange: 101}

func custom(name, typeName, rules string, workloads ...string) trait {
	return trait{name: name, typeName: typeName, rules: rules, workloads: workloads, properties: []property{level, {name: "remark", value: "fine"}}}
}

var (
	olderTraits = []trait{
		{name: "ingress", workloads: []string{server, containerized, deployment, statefulSet}, properties: []property{
			{name: "hostname", value: "shop.example.com", required: true},
			{name: "servicePort", value: 8080, outOfRange: 70000, always: true},
			{name: "path", value: "/shop", outOfRange: "shop"},
		}},
		{name: "manual-scaler", workloads: []string{server, worker, containerized, deployment, statefulSet}, properties: []property{
			{name: "replicaCount", value: 2, required: true, outOfRange: -1},
		}},
	}
	// Each form of appliesToWorkloads is here.
	newerTraits = []trait{
		custom("snapshot", "care.example.com/v1.Snapshot", "appliesToWorkloads: [statefulsets.apps]", statefulSet),
		custom("spread", "care.example.com/v1.Spread", "appliesToWorkloads: ['*.apps']", deployment, statefulSet),
		custom("backup", "care.example.com/v1.Backup", "appliesToWorkloads: [database]", database),
		custom("deadline", "care.example.com/v1.Deadline", "appliesToWorkloads: [batch/v1.CronJob, "+task+"]", cronJob, task),
		custom("audit", "care.example.com/v1.Audit", "appliesToWorkloads: ['*']"),
		{name: "manualscalertraits.core.oam.dev", typeName: "core.oam.dev/v1alpha2.ManualScalerTrait",
			properties: []property{{name: "replicaCount", value: 2, required: true}}},
		{name: "expose", typeName: "v1.Service", rules: "podDisruptive: false",
			properties: []property{{name: "ports", inner: "port", value: 80, always: true}, {name: "sessionAffinity", value: "None"}}},
	}
	canary = custom("canary", "rollout.example.com/v1.Canary", "podDisruptive: true")
	// Each conflicts with the canary in another form.
	rivals = []trait{
		custom("freeze", "care.example.com/v1.Freeze", "conflictsWith: [canary]"),
		custom("pin", "care.example.com/v1.Pin", "conflictsWith: [canaries.rollout.example.com]"),
		custom("hold", "care.example.com/v1.Hold", "conflictsWith: ['*.rollout.example.com']"),
		custom("recreate", "care.example.com/v1.Recreate", "conflictsWith: ['labelSelector:example.com/trait=canary']"),
	}
)

func resourceName(typeName string) string {
	return manifest.Resource(manifest.Typed(typeName)).GroupResource().String()
}

func platform() (crds map[string]string, definitions []object) {
	crds = map[string]string{
		zone: "properties: {region: {type: string}}",
		database: `required: [engine], properties: {engine: {type: string, enum: [postgres, mysql]}, release: {type: string},
			gigabytes: {type: integer, minimum: 1}, backup: {type: object, properties: {schedule: {type: string}}}}`,
	}
	definitions = []object{
		manifest.New(manifest.WorkloadType, "cache", `group: data.example.com, version: v1, names: {kind: Cache},
			settings: [{name: megabytes, type: integer, required: true}, {name: policy, type: string}, {name: shards, type: integer}]`),
		manifest.New(manifest.WorkloadType, "queue", `group: data.example.com, version: v1, names: {kind: Queue}, workloadSettings: %q`,
			`{"required": ["megabytes"], "properties": {"megabytes": {"type": "integer"}, "policy": {"type": "string"}, "shards": {"type": "integer"}}}`),
		manifest.New(manifest.ApplicationScope, "budget", `type: %s, allowComponentOverlap: false,
			parameters: [{name: account, type: string, required: true}, {name: ceiling, type: number}]`, budget),
		manifest.New(manifest.ScopeDefinition, resourceName(zone), "definitionRef: {name: %s}, allowComponentOverlap: false", resourceName(zone)),
	}
	for _, workload := range []string{deployment, statefulSet, cronJob, database} {
		definitions = append(definitions, manifest.New(manifest.WorkloadDefinition, workloadDefinitions[workload], "definitionRef: {name: %s}", resourceName(workload)))
	}
	for _, t := range slices.Concat(newerTraits, rivals, []trait{canary}) {
		if t.rules == "" {
			continue
		}
		definition := manifest.New(manifest.TraitDefinition, t.name, "definitionRef: {name: %s}, %s", resourceName(t.typeName), t.rules)
		definition["metadata"].(object)["labels"] = object{"example.com/trait": t.name}
		if t.properties[0] == level {
			definition["spec"].(object)["workloadRefPath"] = "spec.target"
			crds[t.typeName] = `required: [level, target], properties: {level: {type: integer, minimum: 0, maximum: 100},
				remark: {type: string}, target: {type: object, x-kubernetes-preserve-unknown-fields: true}}`
		}
		definitions = append(definitions, definition)
	}
	return crds, definitions
}

// InstallPlatform installs the CRDs and definitions that generated applications use.
func InstallPlatform(ctx context.Context, admin client.Client) error {
	schemas, definitions := platform()
	var crds []object
	for typeName, spec := range schemas {
		crds = append(crds, manifest.CRD(typeName, spec))
	}
	if err := installCRDs(ctx, admin, crds); err != nil {
		return err
	}
	for _, definition := range definitions {
		if err := admin.MustCreate(ctx, "oam-system", definition); err != nil {
			return err
		}
	}
	return nil
}

func installCRDs(ctx context.Context, admin client.Client, crds []object) error {
	for _, crd := range crds {
		if err := admin.MustCreate(ctx, "", crd); err != nil {
			return err
		}
	}
	for _, crd := range crds {
		spec := crd["spec"].(object)
		apiVersion := fmt.Sprint(spec["group"], "/", spec["versions"].([]any)[0].(object)["name"])
		err := controlplane.WaitFor(ctx, manifest.Name(crd), func(ctx context.Context) error {
			return admin.Publishes(ctx, apiVersion, fmt.Sprintf(`"kind":%q`, spec["names"].(object)["kind"]))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
