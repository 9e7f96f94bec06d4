// biome-ignore-all lint/suspicious/noThenProperty: `then` is a keyword of JSON Schema.
import assert from "node:assert/strict";
import { test } from "node:test";
import { controlOf } from "../../src/forms/controls";
import { stepsToMatch } from "../../src/forms/patterns";
import { childSchema, needsValue, settingAt, shapeOf } from "../../src/forms/shape";

const TEXT = { type: "string" };
const shape = (schema, value, picks) => shapeOf(schema, schema, value, picks);
const control = (schema, value) => controlOf(shape(schema, value), value, 0);
const when = (name, value) => ({ properties: { [name]: { const: value } }, required: [name] });

test("references and allOf are merged in their order, and a recursive schema is read level by level", () => {
  const node = { properties: { name: TEXT, next: { $ref: "#/$defs/a~1b" } } };
  const schema = { $defs: { "a/b": node }, properties: { z: TEXT }, allOf: [{ $ref: "#/$defs/a~1b" }, { $ref: "#" }] };
  assert.deepEqual(shape(schema).fields, ["z", "name", "next"]);
  assert.deepEqual(shapeOf(schema, childSchema(schema, shape(schema), "next")).fields, ["name", "next"]);
});

test("conditional fields follow the value, or else the default", () => {
  const schema = {
    properties: { type: { default: "disk" }, size: {}, claim: {} },
    allOf: [
      { if: when("type", "disk"), then: { properties: { size: TEXT } } },
      { if: when("type", "pvc"), then: { properties: { claim: TEXT }, required: ["claim"] } },
    ],
    dependencies: { claim: { properties: { readOnly: { type: "boolean" } } } },
  };
  assert.deepEqual(shape(schema).fields, ["type", "size"]);
  assert.deepEqual(shape(schema, { type: "pvc" }).fields, ["type", "claim"]);
  assert.ok(shape(schema, { type: "pvc" }).required.has("claim"));
  assert.ok(shape(schema, { type: "pvc", claim: "a" }).fields.includes("readOnly"));
});

test("a condition also decides the fields of an inner object", () => {
  const schema = {
    properties: { tls: { type: "boolean" }, server: { properties: { host: TEXT, key: {} } } },
    if: when("tls", true),
    then: { properties: { server: { properties: { key: TEXT } } } },
  };
  const fields = (value) => shapeOf(schema, childSchema(schema, shape(schema, value), "server")).fields;
  assert.deepEqual(fields({}), ["host"]);
  assert.deepEqual(fields({ tls: true }), ["host", "key"]);
});

test("conditions can test patterns, references and items", () => {
  const schema = {
    definitions: { image: { pattern: "^[a-z]+/.*:latest$" } },
    properties: { images: {} },
    if: { properties: { images: { contains: { $ref: "#/definitions/image" } } } },
    then: { properties: { pull: TEXT } },
  };
  assert.deepEqual(shape(schema, { images: ["a:1", "hub/a:latest"] }).fields, ["images", "pull"]);
  assert.deepEqual(shape(schema, { images: ["hub/a:1"] }).fields, ["images"]);
});

test("the branch closest to the value is shown, unless the user has picked one", () => {
  const branch = (kind, name) => ({ properties: { kind: { const: kind }, [name]: TEXT }, required: [name] });
  const schema = { oneOf: [branch("git", "url"), branch("oci", "image"), TEXT, { type: "null" }] };
  const chosen = (value, picks) => shape(schema, value, picks).alternatives[0].chosen;
  assert.deepEqual(
    [undefined, { kind: "oci", url: "a" }, { image: "a" }, "a"].map((value) => chosen(value)),
    [0, 1, 1, 2],
  );
  assert.equal(chosen({ kind: "oci" }, [0]), 0);
  assert.deepEqual(
    shape(schema).alternatives[0].branches.map(({ label }) => label),
    ["kind: git", "kind: oci", "Text"],
  );
});

test("alternatives that fit one control need no choice", () => {
  const schemas = [
    { "x-kubernetes-int-or-string": true, anyOf: [{ type: "integer" }, TEXT] },
    { type: ["string", "number", "null"] },
    { anyOf: [{ const: "a" }, { const: 1 }] },
    { properties: { a: TEXT, b: TEXT }, oneOf: [{ required: ["a"] }, { required: ["b"] }] },
  ];
  assert.deepEqual(
    schemas.flatMap((schema) => shape(schema).alternatives),
    [],
  );
  assert.deepEqual(shape(schemas[2]).choices, ["a", 1]);
  assert.equal(shape({ type: ["string", "array"] }, []).alternatives[0].chosen, 1);
});

test("free-form parts and values of another type are YAML", () => {
  assert.equal(control({}, 1), "free");
  assert.equal(control({ type: "object", "x-kubernetes-preserve-unknown-fields": true }), "free");
  assert.equal(control({ type: "integer" }, "3"), "misfit");
  assert.equal(control({ type: "object", properties: { a: TEXT } }, []), "misfit");
  assert.equal(control({ type: "array", items: TEXT }, Array(1001).fill("")), "large");
  assert.equal(control({ type: "object", additionalProperties: TEXT }, null), "object");
  // A chart's likely type refuses nothing.
  assert.equal(control({ "x-oam-type": "integer" }, "3"), "scalar");
  assert.equal(control({ "x-oam-type": "string" }, { a: 1 }), "free");
});

test("a field with a default needs no value, also if an object's default has it", () => {
  const schema = {
    properties: { a: TEXT, b: { default: 1 }, c: TEXT },
    required: ["a", "b", "c"],
    default: { c: "x" },
  };
  assert.deepEqual(
    ["a", "b", "c"].map((name) => needsValue(schema, shape(schema), name)),
    [true, false, false],
  );
  assert.deepEqual(settingAt(schema, {}, ["c"]), { value: "x" });
  assert.equal(settingAt(schema, {}, ["missing"]), undefined);
});

test("patterns that can backtrack without end are never run", () => {
  for (const pattern of [
    "^(a+)+$",
    "^(a|a)*$",
    "(a*)*b",
    "^(?:a?){40}a{40}$",
    "(.)\\1",
    `${"a*".repeat(12)}b`,
    "(|)".repeat(40),
  ]) {
    assert.ok(stepsToMatch(pattern, 40) > 1e9, pattern);
  }
  assert.ok(stepsToMatch("^[a-z(]+\\.(com|org)$", 40) < 1e4);
});

const doubling = Array.from({ length: 25 }, (_, level) => ({
  allOf: Array(2).fill({ $ref: `#/levels/${level + 1}` }),
}));
const HOSTILE = {
  "a condition that refers to itself": { if: { $ref: "#" } },
  "references that double": { levels: [...doubling, {}], if: { $ref: "#/levels/0" } },
  "a catastrophic pattern": { if: { properties: { a: { pattern: "^(a+)+$" } } } },
  "a malformed pattern": { if: { properties: { a: { pattern: "(" } } } },
  "a reference to another document": { $ref: "other.json" },
  "thousands of levels": Array(5000)
    .fill(0)
    .reduce((inner) => ({ allOf: [inner] }), {}),
};
for (const [name, schema] of Object.entries(HOSTILE)) {
  test(`${name} makes a field YAML`, () => {
    assert.equal(control(schema, { a: `${"a".repeat(60)}!` }), "unreadable");
  });
}

test("keywords of the wrong type are ignored", () => {
  const schema = { type: "object", properties: { a: 5 }, required: "a", allOf: {}, oneOf: [7], enum: 1, title: {} };
  assert.deepEqual(shape(schema, {}).fields, ["a"]);
  assert.equal(shape(schema, {}).title, undefined);
});

test("many costly fields share one limit", async () => {
  const costly = HOSTILE["references that double"];
  for (let field = 0; field < 20; field++) shape(costly);
  assert.equal(shape(TEXT), undefined);
  await Promise.resolve();
  assert.deepEqual(shape(TEXT).types, ["string"]);
});
