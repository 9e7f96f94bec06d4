import assert from "node:assert/strict";
import { test } from "node:test";
import { applicationModel } from "../../src/detail/graph/application";
import { configurationModel } from "../../src/detail/graph/configuration";
import { layOut, NODE_HEIGHT, shapeOf } from "../../src/detail/graph/layout";
import { descendants } from "../../src/detail/graph/model";
import { causesIn, drawnDependencies, grouped, rowsOf } from "../../src/detail/graph/outline";
import { serviceModel } from "../../src/detail/graph/service";

const UNTOUCHED = { nodes: new Map() };

function current(kind, spec, status) {
  const subject = { kind, namespace: "team", name: "shop" };
  return { subject, object: { metadata: subject, spec, status }, summary: { tone: "good", word: "Ready" } };
}

const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const object = (kind, name, more) => ({ apiVersion: "v1", kind, name, status: "Ready", ...more });
const pod = (name, ready = true) => ({ name, ready, status: ready ? "Ready" : "Error", message: ready ? null : "no" });
const edges = ({ dependencies }) => dependencies.map(({ from, to, values }) => `${from} > ${to} ${values}`.trim());
const outline = (node) => (node.children.length ? { [node.name]: node.children.map(outline) } : node.name);

function configuration(instances, components = [], workloads = []) {
  const subject = current("applicationconfiguration", { components }, { workloads });
  return configurationModel(subject, { instances, otherObjects: [] });
}

test("an instance waits for its dependencies, and for those whose values it or its traits take", () => {
  const takes = (dataOutputName) => ({ dataInputs: [{ valueFrom: { dataOutputName } }] });
  const model = configuration(
    [],
    [
      { componentName: "db", dataOutputs: [{ name: "host" }], traits: [{ dataOutputs: [{ name: "port" }] }] },
      { componentName: "api", dependencies: ["db", "nobody"], ...takes("host"), traits: [takes("port")] },
      { componentName: "api", instanceName: "web", parameterValues: [{ name: "url", from: { component: "api" } }] },
    ],
  );
  assert.deepEqual(edges(model), ["instance/api > instance/db host,port", "instance/web > instance/api url"]);
  assert.deepEqual(model.root.children[0].health, { tone: "neutral", word: "Not reported" });
});

test("a pinned instance keeps the name that it runs under", () => {
  const model = configuration(
    ["db", "db-v2", "web"].map((name) => ({ name, status: "Ready" })),
    [{ revisionName: "db-v3" }, { revisionName: "db-v1" }, { componentName: "web", dependencies: ["db-v3"] }],
    [
      { instanceName: "db", componentName: "db", pinnedRevisionName: "db-v1" },
      { instanceName: "db-v2", componentName: "db", pinnedRevisionName: "db-v3" },
    ],
  );
  assert.deepEqual(edges(model), ["instance/web > instance/db-v2"]);
  assert.equal(model.root.children.length, 3);
});

test("a malformed spec and repeated names still make a graph with distinct ids", () => {
  const traits = many(2, () => ({ name: "env", status: "Ready" }));
  const model = configuration([{ name: "a", status: "Ready", traits }], [{ componentName: "a", traits: 3 }, null, 7]);
  const ids = descendants(model.root).map(({ id }) => id);
  assert.equal(new Set(ids).size, ids.length);
  assert.ok(ids.includes("trait/a/env~2"));
});

test("an Application's objects are under their clusters, components and traits", () => {
  const applied = (kind, name, pods) => ({ apiVersion: "v1", kind, name, namespace: "team", pods });
  const components = [
    { name: "db", healthy: true },
    { name: "web", healthy: false, traits: [{ type: "gateway", healthy: true }] },
  ];
  const objects = [applied("Ingress", "door"), applied("Deployment", "web", [pod("p", false)]), applied("Secret", "x")];
  const spec = {
    components: [
      { name: "db", outputs: [{ name: "conn" }] },
      { name: "web", dependsOn: ["db"], inputs: [{ from: "conn.host" }] },
    ],
  };
  const clusters = { east: { components, objects: [applied("Service", "db")] }, local: { components, objects } };
  const origins = { "Ingress/team/door": { component: "web", trait: "gateway" } };
  const model = applicationModel(current("application", spec), { clusters }, origins);
  assert.deepEqual(outline(model.root).shop, [
    { east: [{ db: ["db"] }, { web: ["gateway"] }] },
    { local: ["db", { web: [{ gateway: ["door"] }, { web: ["p"] }] }, "x"] },
  ]);
  assert.deepEqual(edges(model), [
    "component/local/web > component/local/db conn.host",
    "component/east/web > component/east/db conn.host",
  ]);
  const remote = descendants(model.root).find(({ kind }) => kind === "Service");
  assert.equal(remote.object, undefined, "the events of a namesake in this cluster are not its own");
});

test("steps order the components that they apply", () => {
  const step = (name, component, dependsOn) => ({ name, properties: { component }, dependsOn });
  const spec = {
    components: [{ name: "a" }, { name: "b" }],
    workflow: { steps: [{ name: "all", subSteps: [step("first", "a"), step("second", "b", ["first"])] }] },
  };
  const model = applicationModel(current("application", spec), { clusters: {} }, {});
  assert.deepEqual(edges(model), ["component/local/b > component/local/a"]);
});

test("an instance has its own pods and its dependencies", () => {
  const podOf = (name, owner, status) => ({
    metadata: { name, labels: { "pod-template-hash": "x1" }, ownerReferences: [{ kind: "ReplicaSet", name: owner }] },
    status,
  });
  const failing = { containerStatuses: [{ state: { waiting: { reason: "ErrImagePull", message: "not found" } } }] };
  const pods = [podOf("own", "db-x1", failing), podOf("other", "db-replica-x1")];
  const status = { objects: [object("Deployment", "db")], dependencies: [{ name: "shop-vault" }] };
  const model = serviceModel(current("serviceinstance"), status, { pods, dependencies: {} });
  assert.deepEqual(outline(model.root).shop, ["shop-vault", { db: ["own"] }]);
  assert.deepEqual(model.root.children[0].page, { kind: "serviceinstance", namespace: "team", name: "shop-vault" });
  assert.equal(model.dependencies.length, 1);
  assert.deepEqual(
    causesIn(model.root).map(({ name, message }) => [name, message]),
    [["own", "not found"]],
  );
});

function withPods(pods) {
  return grouped(
    configuration([{ name: "web", status: "Ready", objects: [object("Deployment", "web", { pods })] }]).root,
  );
}

test("a large set is a group that counts what is not ready, and opens for the selected node", () => {
  const root = withPods(many(250, (index) => pod(`p-${index}`, index !== 120)));
  const groups = rowsOf(root, UNTOUCHED).filter(({ node }) => node.isGroup);
  assert.deepEqual(
    groups.map(({ node }) => `${node.name}: ${node.health.word}`),
    ["Pod 1–100: Ready", "Pod 101–200: 1 not ready", "Pod 201–250: Ready"],
  );
  assert.equal(rowsOf(root, UNTOUCHED, "pod/team/p-120").length, 106);
  assert.equal(rowsOf(root, { ...UNTOUCHED, all: true }).length, 256);
});

test("the layout's input is the same when only health changes", () => {
  const shape = (pods) => shapeOf(rowsOf(withPods(pods), UNTOUCHED));
  assert.equal(shape([pod("a"), pod("b")]), shape([pod("b", false), pod("a")]));
  assert.notEqual(shape([pod("a"), pod("b")]), shape([pod("a"), pod("c")]));
});

test("nodes are placed in the order in which the keyboard visits them, and do not overlap", () => {
  for (const count of [3, 12]) {
    const objects = (index) => many(1 + (index % 3), (each) => object("Service", `${index}-${each}`));
    const model = configuration(
      many(count, (index) => ({ name: `${9 - index}`, status: "", objects: objects(index) })),
    );
    const rows = rowsOf(grouped(model.root), UNTOUCHED);
    const { corners } = layOut(shapeOf(rows));
    for (const level of [2, 3]) {
      const tops = rows.filter((row) => row.level === level).map(({ node }) => corners.get(node.id).y);
      assert.ok(
        tops.slice(1).every((top, index) => top >= tops[index] + NODE_HEIGHT),
        `${tops}`,
      );
    }
  }
});

test("a dependency between hidden nodes is drawn between their groups", () => {
  const model = configuration(
    [],
    many(150, (index) => ({ componentName: `c${index}`, dependencies: ["c0"] })),
  );
  const rows = rowsOf(grouped(model.root), UNTOUCHED);
  const dependencies = drawnDependencies(rows, model.dependencies);
  assert.deepEqual(edges({ dependencies }), ["group/Instance-100/root > group/Instance-0/root"]);
});
