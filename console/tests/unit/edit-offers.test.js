import assert from "node:assert/strict";
import { test } from "node:test";
import { parameterSchema, workloadOf } from "../../src/edit/components";
import { offeredTraits } from "../../src/edit/traitRules";
import { definitionOfType, typeOfDefinition, visibleTypes } from "../../src/edit/types";
import { compareVersions } from "../../src/edit/versions";

function trait(name, rules = {}) {
  return { name, kind: "TraitDefinition", appliesTo: [], conflictsWith: [], labels: {}, ...rules };
}

const workloads = [
  { name: "webservice", resource: "deployments.apps" },
  { name: "raw" },
  { name: "server", resource: "servers.core.oam.dev", defines: "core.oam.dev/v1alpha1.Server" },
];

test("a trait is offered by each form of rule that matches the workload", () => {
  const rules = [
    "*",
    "*.apps",
    "deployments.apps",
    "apps/v1.Deployment",
    "webservice",
    "jobs.batch",
    "core.oam.dev/v1alpha1.Server",
  ];
  const traits = rules.map((rule) => trait(rule, { appliesTo: [rule] }));
  const offered = (workload) => offeredTraits(traits, workload, [], workloads).map(({ name }) => name);
  assert.deepEqual(offered(workloads[0]), rules.slice(0, 5));
  assert.deepEqual(offered(workloads[1]), rules.toSpliced(4, 1));
  const schematic = { spec: { workloadType: "core.oam.dev/v1.Server" } };
  assert.deepEqual(offered(workloadOf(schematic, workloads)), ["*", "deployments.apps", rules[6]]);
  const embedded = { spec: { workload: { apiVersion: "batch/v1", kind: "Job" } } };
  assert.deepEqual(offered(workloadOf(embedded, workloads)), ["*", "jobs.batch"]);
});

test("a conflict counts whichever trait declares it", () => {
  const attached = trait("scaler", { conflictsWith: ["hpa", "labelSelector:role in (a,b),!safe"] });
  const traits = [
    trait("hpa"),
    trait("keda", { conflictsWith: ["scaler"] }),
    trait("labelled", { labels: { role: "b" } }),
    trait("safe", { labels: { role: "b", safe: "" } }),
    trait("other"),
  ];
  assert.deepEqual(
    offeredTraits(traits, workloads[0], [attached], workloads).map(({ name }) => name),
    ["safe", "other"],
  );
});

test("a Component's parameter takes its type and default from the workload", () => {
  const parameters = [
    { name: "copies", fieldPaths: ["spec.replicas"] },
    { name: "image", required: true, fieldPaths: ["spec.containers[0].image"] },
  ];
  assert.deepEqual(
    parameterSchema({ kind: "Component", spec: { workload: { spec: { replicas: 2 } }, parameters } }, {}),
    {
      type: "object",
      properties: { copies: { type: "number", default: 2 }, image: { type: "string" } },
      required: ["image"],
    },
  );
});

test("a definition in the namespace hides the platform's, by its name and by its type", () => {
  const spec = { group: "data.example.com", version: "v1", names: { kind: "Cache" } };
  const own = typeOfDefinition(
    { kind: "WorkloadType", metadata: { name: "cache", namespace: "team" }, spec },
    "workload",
  );
  const platform = (name, role) => ({ name, role, namespace: "oam-system", defines: "data.example.com/v1.Cache" });
  const others = [platform("cache", "trait"), platform("a-cache", "workload")];
  const types = visibleTypes([platform("cache", "workload"), ...others, own], "team");
  assert.deepEqual(types, [own, ...others]);
  assert.equal(definitionOfType("data.example.com/v1.Cache", types), own);
});

test("versions are ordered by their numbers, with a pre-release before its release", () => {
  const ordered = ["1.2.0", "1.10.0-rc.2", "1.10.0-rc.10", "1.10.0", "2.0.0"];
  assert.deepEqual(ordered.toReversed().sort(compareVersions), ordered);
});
