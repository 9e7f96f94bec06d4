import assert from "node:assert/strict";
import { test } from "node:test";
import { localFaults } from "../../src/edit/checks";
import { withValue } from "../../src/edit/document";
import { draftOf } from "../../src/edit/draft";
import { faultsOf, locate, remainingFaults } from "../../src/edit/faults";
import { managerOf, sourceOf } from "../../src/edit/manager";
import { isWrittenInV1alpha1, manifestOf, replacementOf, toV1alpha2 } from "../../src/edit/manifest";
import { merge } from "../../src/edit/merge";
import { faultsInMap, toMap, withMap } from "../../src/edit/namedValues";
import { linesOf, withText } from "../../src/edit/yamlText";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const stored = {
  apiVersion: "core.oam.dev/v1beta1",
  kind: "Application",
  metadata: {
    name: "shop",
    namespace: "team",
    uid: "1",
    resourceVersion: "7",
    finalizers: ["keep"],
    managedFields: [{ manager: "kubectl" }],
    labels: { tier: "web" },
    annotations: { [LAST_APPLIED]: "{}" },
  },
  spec: { components: [{ name: "web", properties: { "a.b": { c: 1 } } }] },
  status: { phase: "running" },
};

test("a replacement keeps what the user does not edit, and drops a removed label", () => {
  const manifest = manifestOf(stored);
  assert.deepEqual(manifest.metadata, { name: "shop", namespace: "team", labels: { tier: "web" } });
  assert.equal(manifest.status, undefined);
  const { labels, managedFields, ...kept } = stored.metadata;
  assert.deepEqual(replacementOf(stored, withValue(manifest, ["metadata", "labels"], undefined)).metadata, kept);
});

test("a change leaves its original alone, and removing what is absent makes no parents", () => {
  const original = { a: [{ b: 1 }] };
  assert.deepEqual(withValue(original, ["a", 0, "c", "d"], 2), { a: [{ b: 1, c: { d: 2 } }] });
  assert.deepEqual(withValue(original, ["x", "y"], undefined), { a: [{ b: 1 }] });
  assert.equal(JSON.stringify(withValue({}, ["__proto__", "a"], 1)), '{"__proto__":{"a":1}}');
});

test("a configuration's version is that of whoever wrote its instances", () => {
  const writer = (version, fields) => ({ apiVersion: `core.oam.dev/${version}`, fieldsV1: fields });
  const older = writer("v1alpha1", { "f:spec": { "f:components": {} } });
  const isOlder = (...managedFields) => isWrittenInV1alpha1({ metadata: { managedFields } });
  assert.equal(isOlder(older, writer("v1alpha2", { "f:status": {} })), true);
  assert.equal(isOlder(older, writer("v1alpha2", { "f:spec": { "f:components": {} } })), false);
  assert.equal(isOlder(), false);
  const converted = toV1alpha2({ spec: { components: [{ traits: [{ name: "a", properties: [], refName: "r" }] }] } });
  assert.deepEqual(converted.spec.components[0].traits, [{ refName: "r", trait: { name: "a", properties: [] } }]);
});

test("a v1alpha1 manifest keeps the hidden fields of its spec, but not those of its status", () => {
  const name = "core.oam.dev/v1alpha2-fields";
  const annotationsOf = (hidden) => {
    const metadata = { annotations: { [name]: JSON.stringify(hidden) } };
    return manifestOf({ apiVersion: "core.oam.dev/v1alpha1", metadata, status: {} }).metadata.annotations;
  };
  assert.equal(annotationsOf({ status: { workloads: [] } }), undefined);
  assert.deepEqual(annotationsOf({ components: [{}], status: {} }), { [name]: '{"components":[{}]}' });
});

test("a merge joins changes by the names of list items, and names each overlap", () => {
  const base = { list: [{ name: "a", x: 1, y: 1 }, { name: "b" }, { name: "c", x: 1 }] };
  const mine = { list: [{ name: "a", x: 2, y: 2 }, { name: "m" }, { name: "b" }] };
  const theirs = { list: [{ name: "t" }, { name: "a", x: 1, y: 3, z: 1 }, { name: "c", x: 2 }], added: true };
  assert.deepEqual(merge(base, mine, theirs), {
    value: { list: [{ name: "t" }, { name: "a", x: 2, y: 2, z: 1 }, { name: "m" }], added: true },
    overlaps: [
      ["list", "a", "y"],
      ["list", "c"],
    ],
  });
  const named = (names) => [...names].map((name) => ({ name }));
  assert.deepEqual(merge(named("ab"), named("ba"), named("abc")), { value: named("bca"), overlaps: [] });
  assert.deepEqual(merge(named("abc"), named("bac"), named("acb")).overlaps, [[]]);
  assert.deepEqual(merge([1], [2], [3]), { value: [2], overlaps: [[]] });
});

test("causes are found at their fields, and a variable's at the variable too", () => {
  assert.deepEqual(locate("spec.components[0].properties.a.b.c", stored), [
    "spec",
    "components",
    0,
    "properties",
    "a.b",
    "c",
  ]);
  assert.deepEqual(locate("metadata.labels[example.com/x]", stored), ["metadata", "labels", "example.com/x"]);
  const manifest = { spec: { variables: [{ name: "port" }] } };
  const causes = [
    { field: "spec.x", message: "m", within: [{ in: "variable", name: "port", path: [1] }] },
    { message: "n" },
  ];
  const pathsOf = (error) => faultsOf(error, manifest).map(({ path }) => path);
  assert.deepEqual(pathsOf({ causes }), [["spec", "x"], ["spec", "variables", 0, "value", 1], []]);
  assert.deepEqual(pathsOf({ causes: [], message: 'strict decoding error: unknown field "spec.y"' }), [["spec", "y"]]);
});

test("a fault goes when its value is edited or its list shrinks", () => {
  const faults = [{ path: ["list", 0, "missing"] }, { path: ["a"] }];
  const checked = { list: [{}, {}], a: 1 };
  assert.deepEqual(remainingFaults(faults, checked, { ...checked, a: 2 }), [faults[0]]);
  assert.deepEqual(remainingFaults(faults, checked, { ...checked, list: [{}] }), [faults[1]]);
});

test("an edit may not rename its object, set finalizers or round a number", () => {
  const draft = draftOf(stored);
  assert.deepEqual(localFaults("application", draft), []);
  const manifest = {
    ...draft.manifest,
    metadata: { name: "other", namespace: "team", finalizers: [] },
    spec: { id: 2 ** 60 },
  };
  assert.deepEqual(
    localFaults("application", { ...draft, manifest }).map(({ path }) => path.join(".")),
    ["metadata.name", "metadata.finalizers", "spec.id"],
  );
});

test("YAML that does not parse stays as typed, beside the last manifest that did", () => {
  const draft = draftOf(stored);
  assert.deepEqual(withText(draft, "a: ["), { ...draft, text: "a: [" });
  const pasted = withText(draft, "metadata: {name: shop, uid: x}\nstatus: {}");
  assert.deepEqual(pasted.manifest, { metadata: { name: "shop", namespace: "team" } });
  assert.deepEqual(
    linesOf("a:\n  - b: 1\n  - c: 2\n    d: 3\n", [["a", 1, "d"], ["a", 1, "absent"], ["z"]]),
    [4, 3, 1],
  );
});

test("a namespace that YAML reads as a number is a fault, and does not become the current one", () => {
  const { manifest } = draftOf(stored);
  const typed = withText({ manifest }, JSON.stringify({ ...manifest, metadata: { name: "shop", namespace: 2027 } }));
  assert.deepEqual(
    localFaults("application", typed).map(({ path }) => path),
    [["metadata", "namespace"]],
  );
});

test("a line is found after a blank document", () => {
  assert.deepEqual(linesOf("---\n---\na: 1\nb: 2\n---\n", [["b"]]), [4]);
});

test("a list of values keeps its order and the entries that take a value from elsewhere", () => {
  const entries = [
    { name: "a", fromParam: "p" },
    { name: "b", value: 1 },
    { name: "c", value: false },
  ];
  assert.deepEqual(withMap(entries, toMap(entries)), entries);
  assert.deepEqual(withMap(entries, { d: 4, c: true }), [
    entries[0],
    { name: "c", value: true },
    { name: "d", value: 4 },
  ]);
  assert.deepEqual(faultsInMap(entries, [{ path: [1, "value", "x"], message: "m" }]), [
    { path: ["b", "x"], message: "m" },
  ]);
});

test("a manager is told by its marks, which a download leaves out", () => {
  const annotations = { "meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": "shop" };
  const labels = { "helm.toolkit.fluxcd.io/name": "web", "helm.toolkit.fluxcd.io/namespace": "flux", own: "x" };
  assert.deepEqual(managerOf({ metadata: { annotations } }), { tool: "Helm", source: "the release shop/web" });
  assert.equal(managerOf({ metadata: { annotations, labels } }).source, "the HelmRelease flux/web");
  const tracked = {
    metadata: { annotations: { "argocd.argoproj.io/tracking-id": "store:core.oam.dev/Application:a/b" } },
  };
  assert.deepEqual(managerOf(tracked), { tool: "Argo CD", source: "the application store" });
  assert.equal(managerOf(stored), undefined);
  assert.deepEqual(sourceOf({ metadata: { annotations, labels } }).metadata, { labels: { own: "x" } });
});
