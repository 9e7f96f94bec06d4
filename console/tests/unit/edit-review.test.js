import assert from "node:assert/strict";
import { test } from "node:test";
import { isSameRemoval } from "../../src/detail/removal";
import { downloadRefusal } from "../../src/edit/download";
import { withUnparsedMoved } from "../../src/edit/draft";
import { consentFor, diagnosticsOf, hasErrors } from "../../src/edit/findings";
import { readAsEntries, readAsMap, toMap, withMap } from "../../src/edit/namedValues";
import { effectsOf, otherApplicationsIn } from "../../src/edit/plan";
import { areEqual } from "../../src/forms/paths";
import { movesInList } from "../../src/forms/unparsed";

const web = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
const change = (action, others) => ({ action, object: web, application: { name: "shop" }, ...others });
const refused = change("change", { verdict: { result: "refused", message: "quota" } });
const planOf = (others) => ({ valid: true, complete: true, changes: [], diagnostics: [], ...others });
const manifest = { spec: { components: [{ name: "web" }] } };
const reviewOf = (plan, draft = { manifest, base: { manifest } }) => ({
  draft: { components: [], ...draft },
  plan: planOf(plan),
  warnings: [],
  endangered: [],
});

test("a removal differs by its objects and notes, and not by their order", () => {
  const data = { apiVersion: "v1", kind: "PersistentVolumeClaim", name: "data" };
  const shown = { deleted: [web, data], retained: [], notes: [] };
  assert.ok(isSameRemoval(shown, { ...shown, deleted: [data, web] }));
  assert.ok(!isSameRemoval(shown, { ...shown, deleted: [web], retained: [data] }));
  assert.ok(!isSameRemoval(shown, { ...shown, deleted: [web, { ...data, cluster: "east" }] }));
  assert.ok(!isSameRemoval(shown, { ...shown, notes: ["More goes"] }));
});

test("YAML for named values either comes back as it was typed or is refused", () => {
  const entries = [
    { name: "a", value: 1 },
    { name: "port", fromParam: "port" },
  ];
  for (const typed of ["a", 1, false, null, [], { port: 80 }]) {
    assert.throws(() => readAsEntries(entries, typed), { line: 1 });
  }
  assert.equal(readAsEntries(entries, {}), undefined);
  assert.equal(readAsEntries(entries, undefined), undefined);
  const typed = readAsEntries(entries, { b: null, a: 1 });
  assert.ok(areEqual(toMap(withMap(entries, typed)), { b: null, a: 1 }));
  assert.throws(() => readAsMap([null]), /Write a map/);
});

test("an unparsed text follows its entry, and goes with it", () => {
  const unparsed = { "list[0].a": "first", "list[1]": "second", "list[10][0]": "last", "lists[0]": "other" };
  const moved = (moves) => withUnparsedMoved({ unparsed }, moves).unparsed;
  const positions = [...Array(11).keys()];
  assert.deepEqual(moved(movesInList(["list"], 11, positions.toSpliced(1, 1))), {
    "list[0].a": "first",
    "list[9][0]": "last",
    "lists[0]": "other",
  });
  assert.deepEqual(moved(movesInList(["list"], 11, positions.toSpliced(0, 2, 1, 0))), {
    "list[1].a": "first",
    "list[0]": "second",
    "list[10][0]": "last",
    "lists[0]": "other",
  });
  assert.deepEqual(moved([{ from: ["list"] }, { from: ["lists"], to: ["a.b"] }]), { "[a.b][0]": "other" });
  assert.equal(moved([{ from: ["list"] }, { from: ["lists"] }]), undefined);
});

test("a plan has other effects once it is invalid, partial, refused or missing", () => {
  const changes = [change("change")];
  const reviewed = effectsOf(planOf({ changes }));
  for (const other of [
    { valid: false },
    { complete: false },
    { changes: [refused] },
    { changes: [change("delete")] },
  ]) {
    assert.notDeepEqual(effectsOf(planOf({ changes, ...other })), reviewed);
  }
  assert.notDeepEqual(effectsOf(undefined), effectsOf(planOf()));
  const component = change("create", { application: null, object: { kind: "Component", name: "web" } });
  assert.deepEqual(effectsOf(planOf({ changes: [component, change("change", { diff: "+" })] })), reviewed);
});

test("a download is refused for a number that may have been rounded", () => {
  assert.equal(downloadRefusal({ spec: { id: Number.MAX_SAFE_INTEGER, text: "9007199254740993" } }), undefined);
  assert.match(downloadRefusal({}, JSON.parse('{"spec": {"ids": [-9007199254740993]}}')), /spec\.ids\[0\].*kubectl/);
});

test("one consent names every risk of a review", () => {
  assert.equal(consentFor(reviewOf()), undefined);
  assert.equal(consentFor(reviewOf({ changes: [change("delete")] })), "Delete 1 object");
  assert.equal(
    consentFor(reviewOf({ complete: false, changes: [change("delete")] })),
    "Delete 1 object, and save without a full plan",
  );
  assert.equal(
    consentFor(reviewOf({ complete: false }, { manifest: {}, base: { manifest } })),
    "Remove web, and save without a full plan",
  );
  for (const plan of [
    { changes: [refused] },
    { valid: false },
    { diagnostics: [{ severity: "error", message: "x" }] },
  ]) {
    assert.ok(hasErrors(reviewOf(plan)));
    assert.equal(consentFor(reviewOf(plan, { manifest })), "Save despite the plan's errors");
  }
});

test("a plan names the other applications that it changes, and the object of each diagnostic", () => {
  const own = { kind: "ApplicationConfiguration", metadata: { name: "shop", namespace: "team" } };
  const of = (name, namespace = "team") => ({ kind: own.kind, name, namespace });
  const changes = [
    change("change", { application: of("shop") }),
    change("change", { application: of("blog") }),
    change("delete", { application: of("blog") }),
    change("change", { application: of("shop", "other") }),
    change("unchanged", { application: of("idle") }),
  ];
  assert.deepEqual(otherApplicationsIn(planOf({ changes }), own), [`${own.kind} blog`, `${own.kind} other/shop`]);
  const diagnostics = ["shop", "blog"].map((name) => ({
    severity: "error",
    object: of(name),
    field: "f",
    message: "m",
  }));
  assert.deepEqual(diagnosticsOf(reviewOf({ diagnostics }, { manifest: own }), "error"), [
    "f: m",
    `${own.kind} blog: f: m`,
  ]);
});

test("a changed component needs consent without a full plan, even for a new configuration", () => {
  const draft = { manifest, components: [{ manifest: {}, base: { manifest: {} } }] };
  assert.equal(consentFor(reviewOf({ complete: false }, draft)), "Save without a full plan");
});
