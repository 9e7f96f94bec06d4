import assert from "node:assert/strict";
import { test } from "node:test";
import { changedManifests, versionsOf } from "../../src/detail/manifests";
import { releasesOf, shownOutcome } from "../../src/detail/releaseList";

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

test("values that one side lacks because they are hidden do not count as removed", () => {
  const instance = (spec) => versionsOf([{ kind: "ServiceInstance", metadata: { name: "db" }, spec }]);
  const written = instance({ package: "notes", version: "1.0.0", values: { connections: 50 } });
  assert.deepEqual(changedManifests(written, instance({ package: "notes", version: "1.0.0" })), []);
  assert.equal(changedManifests(written, instance({ package: "notes", version: "0.9.0" })).length, 1);
});

test("an instance's upgrade that is under way may still become ready, unlike one that was replaced", () => {
  const releases = ["Ready", "Pending", "Pending"].map((phase, index) => ({ number: index + 1, phase }));
  assert.deepEqual(
    releasesOf({ releases, current: 1 }).map(({ outcome }) => outcome.word),
    ["Not yet ready", "Never ready", "Was ready"],
  );
});

test("an instance's releases say where they lead, and only the current one of a healthy instance is Ready", () => {
  const releases = [
    ["install", "1.0.0"],
    ["upgrade", "1.1.0"],
    ["upgrade", "1.1.0"],
    ["rollback", "1.0.0"],
  ].map(([action, version], index) => ({ number: index + 1, action, version, phase: "Ready" }));
  const shown = releasesOf({ releases, current: 4 });
  assert.deepEqual(
    shown.flatMap(({ changes }) => changes),
    [
      "rolled back from 1.1.0 to 1.0.0",
      "changed within version 1.1.0",
      "upgraded from 1.0.0 to 1.1.0",
      "installed version 1.0.0",
    ],
  );
  assert.equal(shownOutcome(shown[0], { tone: "good" }).word, "Ready");
  assert.equal(shownOutcome(shown[0], { tone: "bad" }).word, "Was ready");
  assert.equal(shownOutcome(shown[1], { tone: "good" }).word, "Was ready");
});
