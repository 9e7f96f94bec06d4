import assert from "node:assert/strict";
import { test } from "node:test";
import { SUBJECT_RESOURCES } from "../../src/api/resources";
import { matches, rowAt, rowOf } from "../../src/applications/rows";
import { propertiesOf } from "../../src/catalog/properties";
import { summaryOf } from "../../src/detail/health";

function row(status, spec = {}) {
  const metadata = { name: "shop", namespace: "retail", generation: 2 };
  return rowOf(SUBJECT_RESOURCES.application, {
    metadata,
    spec,
    status: status && { observedGeneration: 2, ...status },
  });
}

test("health is Ready only for the latest generation", () => {
  const ready = (status, reason) => ({ conditions: [{ type: "Ready", status, reason }] });
  for (const [status, health] of [
    [undefined, "Unknown"],
    [ready("True"), "Ready"],
    [{ ...ready("True"), observedGeneration: 1 }, "Progressing"],
    [ready("False", "Waiting"), "Progressing"],
    [ready("False", "Unhealthy"), "Unhealthy"],
    [{ status: "running" }, "Ready"],
    [{ status: "workflowSuspending" }, "Suspended"],
    [{ status: "rendering", conditions: [{ type: "Parsed", status: "False" }] }, "Unhealthy"],
  ]) {
    assert.equal(row(status).health, health, JSON.stringify(status));
  }
});

test("each word of a search must match", () => {
  const shop = row(undefined, { components: [{ name: "web" }] });
  assert.equal(matches(shop, "WEB retail/"), true);
  assert.equal(matches(shop, "web db"), false);
});

test("the documentation has required fields first, and ends for a recursive schema", () => {
  const node = { properties: { child: { $ref: "#/$defs/node" } } };
  const schema = {
    $defs: { node },
    required: ["z"],
    properties: { a: { $ref: "#/$defs/node" }, z: { enum: [1, "b"] } },
  };
  const [first, ...others] = propertiesOf(schema);
  assert.deepEqual([first.path, first.type, first.isRequired], ["z", '1 | "b"', true]);
  assert.deepEqual(
    others.slice(0, 2).map(({ path }) => path),
    ["a", "a.child"],
  );
});

test("the documentation gives the type of a chart's default where the schema has none", () => {
  const properties = { a: { "x-oam-type": "string" }, b: { "x-kubernetes-int-or-string": true }, c: {} };
  assert.deepEqual(
    propertiesOf({ properties }).map(({ type }) => type),
    ["string", "integer | string", "any"],
  );
});

test("a workflow is flagged once it has waited two minutes for an unhealthy component", () => {
  const started = "2025-01-01T10:00:00Z";
  const step = { phase: "running", firstExecuteTime: started };
  const waiting = {
    status: "runningWorkflow",
    workflow: { steps: [step] },
    services: [{ name: "web", healthy: false }],
  };
  const after = (seconds, changes) => rowAt(row({ ...waiting, ...changes }), Date.parse(started) + seconds * 1000);
  const laterInGroup = { ...step, subSteps: [{ ...step, firstExecuteTime: "2025-01-01T10:09:00Z" }] };
  assert.equal(after(119).health, "Progressing");
  assert.equal(after(120).health, "Unhealthy");
  assert.match(after(120).message, /more than 2 minutes for web/);
  for (const [changes, health] of [
    [{ services: [{ name: "web", healthy: true }] }, "Progressing"],
    [{ services: [{ name: "web", healthy: true, traits: [{ healthy: false }] }] }, "Unhealthy"],
    [{ workflow: { steps: [laterInGroup] } }, "Progressing"],
    [{ workflow: { steps: [{ phase: "failed" }] } }, "Unhealthy"],
    [{ observedGeneration: 1 }, "Progressing"],
    [{ status: "workflowSuspending" }, "Suspended"],
  ]) {
    assert.equal(after(600, changes).health, health, JSON.stringify(changes));
  }
});

test("the word of an Application's badge agrees with its tone", () => {
  const badge = (changes, hasWaitedLong = false) => {
    const status = { phase: "runningWorkflow", steps: [], clusters: {}, ...changes };
    const { tone, word } = summaryOf({ kind: "application", status }, { metadata: {} }, hasWaitedLong);
    return `${tone}: ${word}`;
  };
  const pods = [{ ready: false, status: "CrashLoopBackOff", message: "back-off" }];
  assert.equal(badge({}), "busy: Running workflow");
  assert.equal(badge({}, true), "bad: Unhealthy");
  assert.equal(badge({ clusters: { local: { objects: [{ pods }] } } }), "bad: Unhealthy");
  assert.equal(badge({ steps: [{ phase: "failed" }] }), "bad: Step failed");
  assert.equal(badge({ phase: "workflowFailed" }), "bad: Workflow failed");
});
