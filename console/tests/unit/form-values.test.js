import assert from "node:assert/strict";
import { test } from "node:test";
import { valueOfText } from "../../src/forms/controls";
import { withFieldRenamed, withValue } from "../../src/forms/edits";
import { faultsAt } from "../../src/forms/faults";
import { parsePath, valueAt } from "../../src/forms/paths";

function edited(value, ...edits) {
  const implied = new Map();
  return edits.reduce((root, [path, given]) => withValue(root, path, given, implied), value);
}

test("paths have fields, indexes and keys in brackets", () => {
  assert.deepEqual(parsePath("a[0].b"), ["a", 0, "b"]);
  assert.deepEqual(parsePath("a.[1][2]"), ["a", 1, 2]);
  assert.deepEqual(parsePath("labels[app.kubernetes.io/name]"), ["labels", "app.kubernetes.io/name"]);
  assert.deepEqual(parsePath(""), []);
});

test("only own fields are found", () => {
  assert.equal(valueAt({ a: [] }, ["constructor"]), undefined);
  assert.equal(valueAt({ a: [] }, ["a", "length"]), undefined);
});

test("setting and unsetting a field leaves the value as it was", () => {
  const path = ["a", "b", "c"];
  for (const value of [undefined, {}, { a: {} }, { a: null }, { a: { b: {} } }, { z: [] }]) {
    assert.equal(valueAt(edited(value, [path, 1]), path), 1);
    assert.deepEqual(edited(value, [path, 1], [path, 12], [path, undefined]), value);
  }
});

test("an object that was there, or was set on purpose, stays when its last field goes", () => {
  const path = ["emptyDir", "medium"];
  assert.deepEqual(edited({ emptyDir: { medium: "Memory" } }, [path, undefined]), { emptyDir: {} });
  assert.deepEqual(edited({}, [path, "a"], [["emptyDir"], {}], [path, "b"], [path, undefined]), { emptyDir: {} });
});

test("an edit shares what it does not change, and keeps the order", () => {
  const value = Object.freeze({ z: { x: 1 }, list: Object.freeze([{ a: 1 }, { a: 2 }]), b: 1 });
  const result = edited(value, [["list", 1, "a"], 3]);
  assert.equal(JSON.stringify(result), '{"z":{"x":1},"list":[{"a":1},{"a":3}],"b":1}');
  assert.equal(result.z, value.z);
});

test("__proto__ and names with dots are set and renamed like any other", () => {
  const result = edited({}, [["__proto__", "a.b"], 1], [["c"], 2]);
  assert.equal(JSON.stringify(result), '{"__proto__":{"a.b":1},"c":2}');
  assert.equal({}["a.b"], undefined);
  assert.equal(JSON.stringify(withFieldRenamed({ a: 1, b: 2 }, "a", "__proto__")), '{"__proto__":1,"b":2}');
});

test("text becomes a number only where that loses nothing", () => {
  const read = (types, texts) => texts.map((text) => valueOfText(text, types));
  assert.deepEqual(read(["integer"], ["80", "-1", "1.5", "-", " ", "0x10"]), [80, -1, "1.5", "-", " ", "0x10"]);
  assert.deepEqual(read(["integer"], ["9007199254740993"]), ["9007199254740993"]);
  assert.deepEqual(read(["number", "integer"], ["1.", "1.50", "1e3"]), [1, 1.5, 1000]);
  assert.deepEqual(read(["integer", "string"], ["80", "007", "25%", "0.5"]), [80, "007", "25%", "0.5"]);
  assert.deepEqual(read(["string"], ["80"]), ["80"]);
});

test("a fault falls to the nearest field that is shown", () => {
  const faults = [["a"], ["a", "shown", "x"], ["a", "hidden"], ["b"]].map((path) => ({ path, message: "wrong" }));
  assert.deepEqual(faultsAt(faults, ["a"], ["shown"]), [faults[0], faults[2]]);
});
