import assert from "node:assert/strict";
import { test } from "node:test";
import { SUBJECT_RESOURCES } from "../../src/api/resources";
import { matches, rowOf } from "../../src/applications/rows";
import { propertiesOf } from "../../src/catalog/properties";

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
