import assert from "node:assert/strict";
import { test } from "node:test";
import { parseDescriptors } from "../../src/forms/descriptors";
import { areDependenciesMet, hintAt, hintsOf } from "../../src/forms/hints";
import { kindReferenceOf } from "../../src/forms/kinds";
import { layoutOf } from "../../src/forms/layout";
import { settingAt, shapeOf } from "../../src/forms/shape";
import { choicesOfHint, schemaOfHint } from "../../src/forms/widgetSchemas";

const shape = (schema) => shapeOf(schema, schema);

function hints(widgetsByPath) {
  const urns = (widgets) => widgets.map((widget) => `urn:alm:descriptor:com.tectonic.ui:${widget}`);
  return hintsOf(Object.entries(widgetsByPath).map(([path, widgets]) => ({ path, "x-descriptors": urns(widgets) })));
}

test("malformed descriptors are left out", () => {
  for (const text of [undefined, "", "{", "null", '{"spec": {}, "status": [null, {"path": {}}]}']) {
    assert.deepEqual(parseDescriptors(text), { spec: [], status: [] });
  }
  const [only] = parseDescriptors('{"spec": [{"path": "a", "displayName": 1, "x-descriptors": [1, "b"]}]}').spec;
  assert.deepEqual(only, { path: "a", displayName: undefined, description: undefined, "x-descriptors": ["b"] });
});

test("a path reaches every item of a list, with an index or without", () => {
  const root = hints({ "a[0].b": ["password"], "a.c": ["number"], list: ["advanced", "select:x"] });
  assert.deepEqual(hintAt(root, ["a", 3, "b"]).widgets, ["password"]);
  assert.deepEqual(hintAt(root, ["a", 3, "c"]).widgets, ["number"]);
  assert.deepEqual(hintAt(root, ["list", 1]).widgets, ["select:x"]);
  assert.deepEqual(hintAt(root, ["constructor"]).widgets, []);
});

test("required fields come first, and descriptors order, fold and hide the others", () => {
  const names = ["a", "b", "c", "d", "e", "f", "g", "h"];
  const schema = { properties: Object.fromEntries(names.map((name) => [name, {}])) };
  const root = hints({
    c: [],
    d: ["advanced"],
    e: ["advanced"],
    f: ["hidden"],
    g: ["fieldGroup:driverSettings"],
    nowhere: [],
  });
  const tests = { isRequired: (name) => name === "e", isActive: (name) => name !== "b" && name !== "h" };
  assert.deepEqual(layoutOf(shape(schema), root, { f: 1, h: 1, unknown: 1 }, tests), {
    plain: ["e", "c", "a"],
    groups: new Map([
      ["Advanced", ["d"]],
      ["Driver Settings", ["g"]],
    ]),
    inactive: ["h"],
    others: ["unknown"],
  });
});

test("a dependency looks at defaults and at its own item, and a faulty one is ignored", () => {
  const item = { properties: { kind: {}, url: {} } };
  const schema = { properties: { mode: { default: "a:b" }, on: {}, x: {}, list: { items: item } } };
  const isMet = (dependencies, value, path = ["x"]) => {
    const hint = { widgets: dependencies.map((dependency) => `fieldDependency:${dependency}`) };
    return areDependenciesMet(hint, path, (target) => settingAt(schema, value, target));
  };
  assert.ok(isMet(["mode:c", "mode:a:b", "on:false"], {}));
  assert.ok(!isMet(["mode:a:b", "on:true"], {}));
  assert.ok(isMet(["missing:true", "x:true", "mode"], {}));
  const value = { list: [{ kind: "git" }, { kind: "oci" }] };
  for (const dependency of ["list[0].kind:oci", "list.kind:oci"]) {
    assert.deepEqual(
      [0, 1].map((index) => isMet([dependency], value, ["list", index, "url"])),
      [false, true],
    );
  }
});

test("a widget describes a field only where its schema does not", () => {
  const added = (widget, schema) => schemaOfHint(hintAt(hints({ a: [widget] }), ["a"]), shape(schema));
  assert.deepEqual(added("booleanSwitch", {}), { type: "boolean" });
  assert.equal(added("booleanSwitch", { type: "string" }), undefined);
  assert.equal(added("nodeAffinity", { properties: { own: {} } }), undefined);
  assert.equal(added("resourceRequirements", { properties: { cpu: {} } }), undefined);
  for (const widget of [
    "nodeAffinity",
    "podAffinity",
    "podAntiAffinity",
    "updateStrategy",
    "namespaceSelector",
    "selector:core:v1:Pod",
  ]) {
    assert.ok(shape(added(widget, { type: "object" })).fields.length >= 2, widget);
  }
  assert.equal(added("endpointList", { type: "array" }).items.type, "object");
});

test("options take the type of their field", () => {
  const hint = { widgets: ["select:1", "select:3"] };
  assert.deepEqual(choicesOfHint(hint, shape({ type: "integer" })), [1, 3]);
  assert.deepEqual(choicesOfHint(hint, shape({ type: "string" })), ["1", "3"]);
});

test("a picker names a kind, perhaps with its group and a selector", () => {
  const read = (argument) => kindReferenceOf([`io.kubernetes:${argument}`]);
  assert.deepEqual(read("Secret?a=b,c!=d"), { kind: "Secret", apiVersion: undefined, labelSelector: "a=b,c!=d" });
  assert.equal(read("core:v1:Service").apiVersion, "v1");
  assert.equal(read("infinispan.org:v2alpha1:Backup").apiVersion, "infinispan.org/v2alpha1");
  for (const faulty of ["custom", "", "..:v1:Secret", "a/b:v1:Secret"]) assert.equal(read(faulty), undefined);
});
