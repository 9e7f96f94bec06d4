import assert from "node:assert/strict";
import { test } from "node:test";
import { changedManifests } from "../../src/detail/manifests";

const component = (name, spec) => ({ kind: "Component", metadata: { name }, spec });

test("releases differ by what is changed, added or removed, and not by the order of fields or objects", () => {
  const before = [component("same", { a: 1, b: [{ c: 1, d: 2 }] }), component("web", { a: 1 }), component("old", {})];
  const after = [component("new", {}), component("web", { a: 2 }), component("same", { b: [{ d: 2, c: 1 }], a: 1 })];
  assert.deepEqual(
    changedManifests(before, after).map((change) => [change.title, change.before !== "", change.after !== ""]),
    [
      ["Component web", true, true],
      ["Component old", true, false],
      ["Component new", false, true],
    ],
  );
});
