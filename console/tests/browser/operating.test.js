// The page of one application: understanding it, and acting on it.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { test } from "node:test";
import { promisify } from "node:util";
import { adminKubeconfig, program, root } from "../support/cluster.js";
import { assertAccessible, eventually, goTo, newTeam } from "../support/team.js";

const button = (within, name) => within.getByRole("button", { name });
/** Finds a node by a pattern for its kind and name, which its health may follow. */
const node = (page, pattern, level) => page.getByRole("treeitem", { name: new RegExp(`^${pattern}(:|$)`), level });
const openTab = (page, name) => page.getByRole("navigation", { name: "Views" }).getByRole("link", { name }).click();
const hasHealth = (page, word) =>
  page.getByRole("status", { name: "Health" }).getByText(word, { exact: true }).waitFor();
const focusedLabel = (page) => page.evaluate(() => document.activeElement.querySelector("title").textContent);
const command = (...args) =>
  promisify(execFile)(program, [...args, `--kubeconfig=${adminKubeconfig()}`], { cwd: root });

async function confirm(page, name) {
  await button(page.getByRole("dialog"), name).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

async function act(page, name) {
  await button(page, name).click();
  await confirm(page, name);
}

async function assertRefused(page, name, reason) {
  const refused = page.locator(".refused", { has: button(page, name) });
  await refused.getByText(reason).waitFor({ state: "attached" });
  assert.equal(await button(refused, name).getAttribute("aria-disabled"), "true");
}

const shop = (databaseTag, webTag) => `
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: db}
spec:
  workloadType: core.oam.dev/v1alpha1.SingletonServer
  containers:
    - name: postgres
      image: "postgres:${databaseTag}"
      ports: [{name: sql, containerPort: 5432}]
      resources: {volumes: [{name: data, mountPath: /data, disk: {required: 1Gi}}]}
    - {name: exporter, image: "exporter:1"}
---
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata: {name: web}
spec:
  workload:
    apiVersion: core.oam.dev/v1alpha2
    kind: ContainerizedWorkload
    spec: {containers: [{name: web, image: "web:${webTag}"}]}
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata: {name: shop}
spec:
  components:
    - componentName: db
    - componentName: web
      dependencies: [db]
      traits:
        - trait: {name: manual-scaler, properties: {replicaCount: 2}}
        - trait: {name: rollout, properties: {batches: [1], approval: first, deadline: 1h}}
`;

test("a failing configuration is traced to its pod, by keyboard and by a shared link", async () => {
  const team = await newTeam("tracing");
  await team.apply(shop("missing", "1"));
  const route = `/applications/${team.namespace}/applicationconfiguration/shop`;
  const page = await team.open(route);
  await page
    .getByRole("alert")
    .filter({ hasText: /Root cause.*cannot pull the image "postgres:missing"/ })
    .waitFor();
  await hasHealth(page, "Unhealthy");
  await node(page, "Pod db-0").waitFor();
  await eventually(async () => assert.equal(await page.locator(".graph-dependency").count(), 1));

  await node(page, "Configuration shop").focus();
  await page.keyboard.press("ArrowDown");
  await eventually(async () => assert.equal(await focusedLabel(page), "Instance db: Unhealthy"));
  await page.keyboard.press("ArrowLeft");
  await node(page, "Pod db-0").waitFor({ state: "detached" });
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  const panel = page.getByRole("complementary", { name: "Selected node" });
  await panel.getByRole("heading", { name: "Waits for" }).waitFor();
  const width = async () => (await page.getByRole("tree").boundingBox()).width;
  // The panel takes room from the graph, which may be fitted anew between the two measurements.
  await eventually(async () => {
    await page.keyboard.press("0");
    const fitted = await width();
    await page.keyboard.press("+");
    assert.ok((await width()) > fitted * 1.2);
  });
  await page.keyboard.press("0");

  // The pretend pods have no logs, so the cluster's own answer is an error.
  const asked = page.waitForResponse(/\/pods\/db-0\/log\?/);
  await page.getByRole("button", { name: /^Next not ready/ }).click();
  const answer = await asked;
  assert.match(answer.url(), /container=postgres&tailLines=100&limitBytes=1048576&previous=false$/);
  await panel
    .getByRole("alert")
    .getByText((await answer.json()).message)
    .waitFor();
  await page.route(/\/log\?container=exporter&tailLines=500&.*previous=true/, (log) =>
    log.fulfill({ body: "\u001b[31m<b>out of memory</b>\u001b[0m\n" }),
  );
  await panel.getByLabel("Container").selectOption("exporter");
  await panel.getByLabel("Lines").selectOption("500");
  await panel.getByLabel("Before the last restart").check();
  assert.equal(await panel.getByRole("log").textContent(), "<b>out of memory</b>\n");
  await assertAccessible(page);
  const shared = new URL(page.url()).hash.slice(1);

  // The controller may have reported the failure more than once.
  await openTab(page, "Events");
  await page
    .getByRole("row", { name: /ApplicationConfiguration shop.*cannot pull/ })
    .first()
    .waitFor();
  await assertAccessible(page);

  const viewer = await team.openAs("viewer", ["oam:developer"], shared);
  await viewer.getByText(`The status does not list pod/${team.namespace}/db-0`).waitFor();
  await viewer.getByText(`The pods and events of ${team.namespace} are hidden from you`).waitFor();
  await node(viewer, "StatefulSet db").click();
  await viewer.getByText("you may not see its pods").waitFor();
  await viewer.getByText("You may not list events").waitFor();
  await assertRefused(viewer, "Suspend", "You may not patch applicationconfigurations");
  await assertRefused(viewer, "Delete", "You may not delete applicationconfigurations");
  // A developer may edit the components, though not the configuration.
  await viewer.getByRole("link", { name: "Edit" }).waitFor();
  await viewer.goto(viewer.url().replace(team.namespace, "default"));
  await viewer.getByRole("heading", { name: "You may not see shop" }).waitFor();
  await assertAccessible(viewer);
  await Promise.all([viewer.close(), page.close()]);
});

test("a configuration is rolled out, suspended, rolled back and deleted", async () => {
  const team = await newTeam("acting");
  const image = async () => (await team.get("deployment/web")).spec.template.spec.containers[0].image;
  const suspension = async () => (await team.get("appconfig/shop")).metadata.annotations["oam.dev/suspend"];
  await team.apply(shop("17", "1"));
  const route = `/applications/${team.namespace}/applicationconfiguration/shop`;
  const page = await team.openAs("operator", ["oam:application-operator", "view"], route);
  await hasHealth(page, "Ready");

  await act(page, "Suspend");
  assert.equal(await suspension(), "true");
  await act(page, "Resume");
  assert.equal(await suspension(), undefined);

  // Someone else ends a suspension while the dialog is open. Resuming must then not approve the batch that waits.
  await team.apply(shop("17", "2"));
  await page.getByRole("region", { name: "Rollout of web" }).getByText("Awaiting approval", { exact: true }).waitFor();
  await team.kubectl("annotate appconfig/shop oam.dev/suspend=true");
  await button(page, "Resume").click();
  await team.kubectl("annotate appconfig/shop oam.dev/suspend-");
  await button(page.getByRole("dialog"), "Resume").click();
  await page.getByText("The status has changed meanwhile").waitFor();
  assert.equal((await team.get("appconfig/shop")).metadata.annotations["oam.dev/approve"], undefined);
  await confirm(page, "Cancel");
  await assertAccessible(page);
  await act(page, "Approve the batch");
  await hasHealth(page, "Ready");

  await openTab(page, "Releases");
  await page.getByRole("region", { name: "Comparison" }).getByText("web:1").waitFor();
  await assertAccessible(page);
  await button(page, "Roll back to release 1").click();
  await page.getByRole("dialog").getByText("web:2").waitFor();
  await assertAccessible(page);
  await confirm(page, "Roll back");
  await eventually(async () => assert.equal(await image(), "web:1"));

  // The first lists are out of date by the time of the click.
  await page.route(/\/removal$/, (read) => read.fulfill({ json: { deleted: [], retained: [], notes: [] } }), {
    times: 1,
  });
  await button(page, "Delete").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Type shop to confirm").fill("shop");
  await button(dialog, "Delete").click();
  await dialog.getByText("What would be deleted has changed").waitFor();
  assert.ok(await button(dialog, "Delete").isDisabled());
  assert.equal((await team.get("appconfig/shop")).metadata.deletionTimestamp, undefined);
  await dialog.getByRole("region", { name: "Deleted" }).getByText("StatefulSet db").waitFor();
  await dialog.getByRole("region", { name: "Retained" }).getByText("PersistentVolumeClaim db-data").waitFor();
  await dialog.getByLabel("Type shop to confirm").fill("sho");
  await page.keyboard.press("Enter");
  assert.ok(await button(dialog, "Delete").isDisabled());
  await dialog.getByLabel("Type shop to confirm").fill("shop");
  await assertAccessible(page);
  await dialog.getByLabel("Type shop to confirm").press("Enter");
  await page.getByRole("heading", { name: "shop has been deleted" }).waitFor();
  assert.equal((await team.get("appconfigs")).items.length, 0);
  assert.equal((await team.get("pvc/db-data")).metadata.deletionTimestamp, undefined);
  await page.close();
});

const gifts = (tag) => `
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata: {name: gifts}
spec:
  components:
    - {name: ledger, type: shop-service, properties: {image: "ledger:1"}, traits: [{type: labelled}]}
    - {name: issuer, type: shop-service, properties: {image: "issuer:${tag}"}, dependsOn: [ledger]}
  workflow:
    steps:
      - {name: ledger, type: apply-component, properties: {component: ledger}}
      - {name: sign-off, type: suspend}
      - {name: issuer, type: apply-component, properties: {component: issuer}}
`;

const LABELLED = `
apiVersion: core.oam.dev/v1beta1
kind: TraitDefinition
metadata: {name: labelled}
spec: {schematic: {cue: {template: 'outputs: card: {apiVersion: "v1", kind: "ConfigMap", metadata: name: "card"}'}}}
`;

const PERMITTED = `
apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: permitted}
spec:
  schematic:
    cue:
      template: |
        import "vela/op"
        found: op.#Read & {value: {apiVersion: "v1", kind: "ConfigMap", metadata: {name: "permit", namespace: context.namespace}}}
        check: {
          if found.err != _|_ {no: op.#Fail & {message: "there is no permit"}}
        }
`;

test("an Application's workflow is approved by one who may do only that, and then retried and rolled back", async () => {
  const team = await newTeam("workflow");
  const stored = () => team.get("application/gifts");
  await team.kubectl("apply --filename=examples/1-platform-v1beta1.yaml");
  await team.apply(`${LABELLED}---${PERMITTED}---${gifts("1")}`);
  const route = `/applications/${team.namespace}/application/gifts`;
  const approver = await team.openAs("approver", ["oam:kubevela-approver"], `${route}?view=workflow`);
  await approver
    .getByRole("listitem")
    .filter({ hasText: /sign-off.*Awaiting approval/ })
    .waitFor();
  await assertRefused(approver, "Delete", "You may not delete applications");
  await assertAccessible(approver);
  await act(approver, "Approve");
  await hasHealth(approver, "Ready");
  assert.equal((await stored()).status.status, "running");
  await approver.close();

  const page = await team.open(route);
  await node(page, "ConfigMap card", 4).waitFor();
  await node(page, "Deployment issuer: 1/1 ready").waitFor();
  await assertRefused(page, "Suspend", "Its workflow has ended");
  await assertAccessible(page);

  // The cause of the failure lies outside the spec, so only a retry runs the workflow again.
  await team.apply(gifts("2").replace("type: suspend", "type: permitted"));
  await hasHealth(page, "Workflow failed");
  await openTab(page, "Workflow");
  await page.getByRole("list", { name: "Steps" }).getByText("there is no permit").waitFor();
  await team.kubectl("create configmap permit");
  assert.equal((await stored()).status.status, "workflowFailed");
  await act(page, "Retry");
  await hasHealth(page, "Ready");
  assert.equal((await stored()).status.workflow.steps[1].phase, "succeeded");

  await openTab(page, "Revisions");
  await button(page, "Roll back to revision 1").click();
  await page.getByRole("dialog").getByText("issuer:2").waitFor();
  await team.apply(gifts("3"));
  await button(page.getByRole("dialog"), "Roll back").click();
  await page.getByText("It was changed by someone else meanwhile").waitFor();
  await confirm(page, "Cancel");
  await button(page, "Compare revision 3 with 2").waitFor();
  await button(page, "Roll back to revision 1").click();
  await page.getByRole("dialog").getByText("issuer:3").waitFor();
  await confirm(page, "Roll back");
  assert.equal((await stored()).spec.components[1].properties.image, "issuer:1");
  await page.close();
});

test("the page says what is missing, unseen, managed elsewhere, replaced or being deleted", async () => {
  const team = await newTeam("states");
  const page = await team.open(`/applications/${team.namespace}/application/idle`);
  await page.getByRole("heading", { name: "There is no Application idle" }).waitFor();
  const idle = (metadata) => `
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata: {name: idle, labels: {controller.core.oam.dev/pause: "true"}, ${metadata}}
spec: {components: [{name: issuer, type: shop-service, properties: {image: "issuer:1"}}]}`;
  await team.kubectl("apply --filename=examples/1-platform-v1beta1.yaml");
  await team.apply(idle("annotations: {meta.helm.sh/release-name: gifts}"));
  await button(page, "Look again").click();
  await page.getByText("No controller has reported on it yet").waitFor();
  await node(page, "Component issuer: Not reported").waitFor();
  await openTab(page, "YAML");
  await page.getByText("Managed by Helm").waitFor();
  await page.getByText("issuer:1").waitFor();
  await assertAccessible(page);

  // The forecast is read again before a deletion, and the user may still cancel while that takes long.
  await button(page, "Delete").click();
  await page.getByLabel("Type idle to confirm").fill("idle");
  await page.getByRole("region", { name: "Retained" }).waitFor();
  const held = [];
  await page.route(/\/removal$/, (read) => held.push(read));
  await button(page.getByRole("dialog"), "Delete").click();
  await eventually(() => assert.equal(held.length, 1));
  await confirm(page, "Cancel");
  await Promise.all([page.waitForEvent("requestfinished", (read) => read === held[0].request()), held[0].continue()]);
  await page.unrouteAll();

  // The page is kept from seeing the gap between the two objects, which would close the dialog.
  await button(page, "Delete").click();
  await page.getByLabel("Type idle to confirm").fill("idle");
  await page.getByRole("region", { name: "Retained" }).waitFor();
  await page.route(/\/applications\/idle$/, (read) => read.abort());
  // The page reads one at a time, so no earlier read is under way once one has failed.
  await page.waitForEvent("requestfailed", (read) => read.url().endsWith("/applications/idle"));
  const { uid, deletionTimestamp } = (await team.get("application/idle")).metadata;
  assert.equal(deletionTimestamp, undefined, "The deletion that was cancelled has begun.");
  await team.kubectl("delete application/idle");
  await team.apply(idle("finalizers: [example.com/hold]"));
  await page.unrouteAll();
  await button(page.getByRole("dialog"), "Delete").click();
  await page.getByText("Another idle has taken its place").waitFor();
  const { metadata } = await team.get("application/idle");
  assert.notEqual(metadata.uid, uid);
  assert.equal(metadata.deletionTimestamp, undefined);
  await confirm(page, "Cancel");

  await team.kubectl("delete application/idle --wait=false");
  await page.getByText("waits for the finalizers example.com/hold").waitFor();
  await assertRefused(page, "Edit", "It is being deleted.");
  await assertAccessible(page);
  await page.close();
});

/** Publishes and installs an operator's package, with the entity Queue and the operation Purge in a group of its own. */
async function installQueues(name) {
  const group = `${name}.example.com`;
  const crd = (kind, plural, fields) => `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
    metadata: {name: ${plural}.${group}}, spec: {group: ${group}, scope: Namespaced, names: {kind: ${kind}, plural: ${plural}},
    versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object,
    properties: {spec: {type: object, properties: {${fields}}}, status: {type: object, properties: {leader: {type: string}}}}}}}]}}`;
  const csd = (
    plural,
    fields,
  ) => `{apiVersion: osc.io/v1beta1, kind: CustomServiceDefinition, metadata: {name: ${plural}},
    spec: {CRDRef: {metadata: {name: ${plural}.${group}}}, ${fields}}}`;
  const sample = (kind, spec) => `defaultConfiguration: '${JSON.stringify({ apiVersion: `${group}/v1`, kind, spec })}'`;
  const leader = `{path: leader, displayName: Leading broker, description: It takes the writes., x-descriptors: ["urn:alm:descriptor:text"]}`;
  const files = {
    "metadata.yaml": `{name: ${name}, version: 1.0.0}`,
    "lifecycle.yaml": `{install: {strategy: deployment, deployments: [{name: manager, spec: {selector: {matchLabels: {app: manager}},
      template: {metadata: {labels: {app: manager}}, spec: {containers: [{name: main, image: "manager:1"}]}}}}]}}`,
    "manifests/queue_crd.yaml": crd("Queue", "queues", "size: {type: integer}"),
    "manifests/queue_csd.yaml": csd(
      "queues",
      `role: serviceEntity, ${sample("Queue", { size: 1 })}, descriptors: {status: [${leader}]}`,
    ),
    "manifests/purge_crd.yaml": crd(
      "Purge",
      "purges",
      "queue: {type: string, pattern: '^[a-z]+$'}, days: {type: integer}",
    ),
    "manifests/purge_csd.yaml": csd(
      "purges",
      `role: operation, description: Drops old messages., ${sample("Purge", { days: 7 })}`,
    ),
  };
  const folder = await mkdtemp(`${tmpdir()}/queues-`);
  await mkdir(`${folder}/manifests`);
  await Promise.all(Object.entries(files).map(([path, text]) => writeFile(`${folder}/${path}`, text)));
  await command("package", "publish", folder, "--namespace=oam-system");
  await command("package", "install", name, "--yes");
  await rm(folder, { recursive: true });
  return group;
}

test("an instance shows its pods, its connection and its entity, and runs an operation after a dry run", async () => {
  const team = await newTeam("queues");
  const group = await installQueues(team.namespace);
  await command("package", "publish", "examples/notes/package", `--namespace=${team.namespace}`);
  const instance = (name, spec) =>
    `{apiVersion: packages.oam.dev/v1alpha1, kind: ServiceInstance, metadata: {name: ${name}}, spec: {version: 1.0.0, ${spec}}}`;
  await team.apply(instance("jobs", `package: ${team.namespace}`));
  await team.apply(instance("db", "package: notes, values: {connections: 50}"));
  const route = `/applications/${team.namespace}/serviceinstance`;

  const page = await team.open(`${route}/db`);
  await node(page, "Pod db-.*: Ready").waitFor();
  await hasHealth(page, "Ready");
  await team.apply(instance("db", "package: notes, values: {connections: 60}"));
  await openTab(page, "Service");
  await page.getByText(new RegExp(`^db\\.${team.namespace}.*:5432$`)).waitFor();
  await openTab(page, "Releases");
  await button(page, "Compare release 2 with 1").waitFor();
  await button(page, "Roll back to release 1").click();
  await page.getByRole("dialog").getByText("connections: 50").waitFor();
  await confirm(page, "Roll back");
  assert.equal((await team.get("serviceinstance/db")).spec.values.connections, 50);

  await eventually(() =>
    team.kubectl(
      `patch queues.${group}/jobs --subresource=status --type=merge --patch={"status":{"leader":"broker-2"}}`,
    ),
  );
  await goTo(page, `${route}/jobs?view=service`);
  await page
    .locator("dl > div")
    .filter({ hasText: /Leading broker.*broker-2/ })
    .waitFor();
  await assertAccessible(page);
  await openTab(page, "Operations");
  await button(page, "Run Purge").click();
  const dialog = page.getByRole("dialog");
  const queue = dialog.getByRole("textbox", { name: /queue/i });
  await dialog.getByRole("textbox", { name: "Name" }).fill("spring");
  await queue.fill("Jobs!");
  await button(dialog, "Dry run").click();
  await dialog.getByText("The dry run has failed").waitFor();
  await eventually(async () => assert.equal(await queue.getAttribute("aria-invalid"), "true"));
  await queue.fill("other");
  await button(dialog, "Dry run").click();
  await dialog.getByText("The cluster accepts this").waitFor();
  await assertAccessible(page);
  await queue.fill("jobs");
  await assertRefused(page, "Run", "Make a dry run first.");
  await button(dialog, "Dry run").click();
  await dialog.getByText("The cluster accepts this").waitFor();
  assert.equal((await team.get(`purges.${group}`)).items.length, 0);
  await confirm(page, "Run");
  await page.getByRole("row", { name: /spring Purge/ }).waitFor();
  assert.deepEqual((await team.get(`purges.${group}/spring`)).spec, { days: 7, queue: "jobs" });
  await assertAccessible(page);
  await goTo(page, `/catalog/service-${team.namespace}`);
  await page.getByText(`oam-apiserver package install ${team.namespace} --version 1.0.0 -n oam-system`).waitFor();
  await page.close();

  const operator = await team.openAs("operator", ["oam:application-operator"], `${route}/db?view=releases`);
  await assertRefused(operator, "Roll back to release 1", "You may not get secrets");
  await operator.getByRole("region", { name: "Comparison" }).getByText("The values are not shown").waitFor();
  await goTo(operator, `${route}/jobs?view=operations`);
  await assertRefused(operator, "Run Purge", "You may not create purges");
  await operator.close();
});
