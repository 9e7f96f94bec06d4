// Creating and editing each of the three kinds, through the page to the stored object.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { test } from "node:test";
import { promisify } from "node:util";
import { parse, stringify } from "yaml";
import { adminKubeconfig, kubectl, program, root } from "../support/cluster.js";
import { assertAccessible, eventually, goTo, newTeam, openPage, startConsole } from "../support/team.js";

const team = await newTeam("edit");
const { namespace } = team;

const button = (within, name) => within.getByRole("button", { name, exact: true });
const group = (within, name) => within.getByRole("group", { name, exact: true });
const field = (within, name) => within.getByLabel(name, { exact: true });
const mergePatch = (owner, object, patch) =>
  owner.kubectl(`patch ${object} --type=merge --patch=${JSON.stringify(patch)}`);

async function pick(within, action, name) {
  await button(within, action).click();
  const dialog = (within.page?.() ?? within).getByRole("dialog");
  await dialog
    .getByRole("button")
    .filter({ has: (within.page?.() ?? within).getByText(name, { exact: true }) })
    .click();
}

async function type(editor, text) {
  await editor.press("ControlOrMeta+a");
  await editor.press("Backspace");
  await editor.page().keyboard.insertText(text);
}

function assertFocused(control) {
  return control.and(control.page().locator(":focus")).waitFor();
}

async function review(page) {
  await button(page, "Review").click();
  await page.getByText("The server accepts this").waitFor();
}

async function save(page, action = "Save") {
  await button(page, action).click();
  await page.waitForURL(/#\/applications\//);
}

async function download(page, action) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, action).click()]);
  return readFile(await file.path(), "utf8");
}

test("an Application is made from forms, and later edits meet a lost connection and another writer", async (t) => {
  // The component's type is in the catalog. The other types are in the namespace, and one hides its namesake.
  const [service, ...others] = (await readFile(`${root}examples/1-platform-v1beta1.yaml`, "utf8")).split("---\n");
  const notes = `notes-${namespace}`;
  const notesFor = (workloads) =>
    stringify({
      apiVersion: "core.oam.dev/v1beta1",
      kind: "TraitDefinition",
      metadata: { name: notes },
      spec: {
        appliesToWorkloads: [workloads],
        schematic: { cue: { template: "patch: metadata: annotations: parameter\nparameter: {...}\n" } },
      },
    });
  const platform = `${service.replace("name: shop-service", `name: ${namespace}`)}---\n${notesFor("jobs.batch")}`;
  await kubectl(["apply", "--namespace=oam-system", "--filename=-"], platform);
  t.after(() => kubectl(["delete", "--namespace=oam-system", "--filename=-"], platform));
  await team.apply([...others, notesFor("deployments.apps")].join("---\n"));

  const page = await team.open(`/new/application?namespace=${namespace}&type=${namespace}`);
  await field(page.getByRole("region", { name: "General" }), "Name").fill("shop");
  await field(group(page, "component shop"), "Name").fill("web");
  const web = group(page, "component web");
  await field(web, "image").fill("example.com/web:1");
  await field(web, "memory").fill("512MB");
  await button(page, "Review").click();
  await web.getByText(/is not a quantity/).waitFor();
  assert.equal(await field(web, "memory").getAttribute("aria-invalid"), "true");
  await web.getByRole("button", { name: /^web / }).click();
  await button(page, /properties\.memory/).click();
  await assertFocused(field(web, "memory"));
  await assertAccessible(page);
  await field(web, "memory").fill("512Mi");

  const freeForm = field(web, `Properties of ${notes} as YAML`);
  await pick(web, "Add trait", notes);
  await type(freeForm, "team: [a");
  await web.getByText(/^Line \d/).waitFor();
  await pick(web, "Add trait", notes);
  await button(web, `Move the trait ${notes} down`).first().click();
  await page.getByText("typed at spec.components[0].traits[1].properties").waitFor();
  await button(web, `Remove the trait ${notes}`).first().click();
  await page.reload();
  await page.getByText("Your draft is restored").waitFor();
  assert.equal(await freeForm.innerText(), "team: [a");
  assert.equal(await button(page, "Review").isDisabled(), true);
  await type(freeForm, "team: a");
  await pick(web, "Add trait", "copies");
  await assertFocused(field(web, "count"));
  await field(web, "count").fill("3");
  await pick(page, "Add component", namespace);
  const added = group(page, `component shop-${namespace}`);
  await assertFocused(field(added, "Name"));
  await field(added, "image").fill("example.com/jobs:1");
  await field(added, "web").check();
  await field(added, "Name").fill("jobs");
  await review(page);
  await page.getByText("2 to create").waitFor();
  await assertAccessible(page);
  await save(page, "Create");
  assert.deepEqual((await team.get("application/shop")).spec.components, [
    {
      name: "web",
      type: namespace,
      properties: { image: "example.com/web:1", memory: "512Mi" },
      traits: [
        { type: notes, properties: { team: "a" } },
        { type: "copies", properties: { count: 3 } },
      ],
    },
    { name: "jobs", type: namespace, properties: { image: "example.com/jobs:1" }, dependsOn: ["web"] },
  ]);
  await team.kubectl("wait application/shop --for=jsonpath={.status.status}=running");

  await goTo(page, `/edit/${namespace}/application/shop`);
  await field(web, "image").fill("example.com/web:2");
  await button(page, "Remove the component jobs").click();
  await page.context().setOffline(true);
  await button(page, "Review").click();
  await page.getByText("The console does not answer").first().waitFor();
  await page.context().setOffline(false);
  const token = await page.evaluate('localStorage.getItem("oam-console-token")');
  await page.evaluate('localStorage.setItem("oam-console-token", "expired")');
  await button(page, "Review").click();
  await field(page, "Token").fill(token);
  await button(page, "Log in").click();
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  await review(page);
  await page.getByText("Its pods restart").waitFor();
  assert.equal(await button(page, "Save").isDisabled(), true);
  await field(page, "Delete 1 object").check();

  // The other writer comes after the review.
  await team.kubectl(
    'patch application/shop --type=json --patch=[{"op":"replace","path":"/spec/components/0/properties/memory","value":"1Gi"}]',
  );
  await button(page, "Save").click();
  await page.getByRole("region", { name: "Their change" }).getByText("1Gi").waitFor();
  await assertAccessible(page);
  assert.equal((await team.get("application/shop")).spec.components.length, 2);
  await button(page, "Merge both changes").click();
  await field(page, "Delete 1 object").check();
  await mergePatch(team, "application/shop --subresource=status", { status: { observedGeneration: 1 } });
  await save(page);
  const { components } = (await team.get("application/shop")).spec;
  assert.deepEqual(
    components.map(({ properties }) => properties),
    [{ image: "example.com/web:2", memory: "1Gi" }],
  );

  // A tenant may not read the platform's definitions, and gets the whole plan nevertheless.
  await team.kubectl("wait deployment/jobs --for=delete");
  const tenant = await team.openAs("tenant", ["oam:kubevela-user"], `/edit/${namespace}/application/shop`);
  await field(group(tenant, "component web"), "Name").first().fill("site");
  await review(tenant);
  const changes = tenant.getByRole("region", { name: "Plan" }).getByRole("listitem");
  await changes.filter({ hasText: /Delete Deployment web/ }).waitFor();
  await changes.filter({ hasText: /Create Deployment site/ }).waitFor();
  assert.equal(await changes.count(), 2);
  assert.equal(await tenant.getByText(/not complete|installed/).count(), 0);
  assert.equal(await button(tenant, "Save").isDisabled(), true);
  await field(tenant, "Delete 1 object").check();

  // The plan is made again at once, and the tick does not count for another.
  await tenant.route(/\/plan\?/, (route) =>
    route.fulfill({ json: { valid: false, complete: false, changes: [], diagnostics: [] } }),
  );
  await button(tenant, "Save").click();
  await tenant.getByText("The plan has changed since you reviewed it").waitFor();
  await tenant.getByRole("alert").filter({ hasText: "You remove or rename these" }).getByText("web").waitFor();
  assert.equal(await tenant.getByLabel(/^Remove web, and save despite the plan's errors/).isChecked(), false);
  assert.equal((await team.get("application/shop")).spec.components[0].name, "web");
  await tenant.context().close();

  await goTo(page, `/edit/${namespace}/application/shop`);
  await pick(page, "Add policy", "on-call");
  await field(group(page, "policy on-call"), "team").fill("payments");
  await pick(page, "Add step", "step-group");
  await pick(page, "Add sub-step", "announce");
  await field(group(page, "sub-step announce"), "text").fill("Open");
  await pick(page, "Add step", "suspend");
  await button(page, "Move the step suspend up").click();
  await assertAccessible(page);
  await review(page);
  await save(page);
  const { policies, workflow } = (await team.get("application/shop")).spec;
  assert.deepEqual(policies, [{ name: "on-call", type: "on-call", properties: { team: "payments" } }]);
  assert.deepEqual(workflow.steps, [
    { name: "suspend", type: "suspend" },
    {
      name: "step-group",
      type: "step-group",
      subSteps: [{ name: "announce", type: "announce", properties: { text: "Open" } }],
    },
  ]);
  await page.context().close();
});

test("an operator edits a v1alpha1 configuration as it was written, and a viewer may only download", async () => {
  const books = await newTeam("edit-books");
  await books.kubectl(
    "apply --filename=examples/1-platform-v1alpha1.yaml --filename=examples/2-components-v1alpha1.yaml --filename=examples/3-configuration-v1alpha1.yaml",
  );
  await books.kubectl("annotate appconfig/bookshop meta.helm.sh/release-name=books");
  const read = () => books.get("applicationconfigurations.v1alpha1.core.oam.dev/bookshop");
  const expected = (await read()).spec;
  const route = `/edit/${books.namespace}/applicationconfiguration/bookshop`;
  const page = await books.openAs("operator", ["oam:application-operator", "oam:developer"], route);
  await page.getByText("Managed by Helm").waitFor();
  const baskets = group(page, "instance shop-baskets");
  await field(baskets, "megabytes").fill("128");
  await button(baskets, "Add trait").click();
  await page.getByText(/do not apply to the workload.*manual-scaler.*rate-limit/).waitFor();
  await assertAccessible(page);
  await page.keyboard.press("Escape");
  await field(group(page, "variable 1"), "Value").fill("Hello\nreader");

  await button(page, "YAML").click();
  const yaml = await download(page, "Download YAML");
  assert.equal(parse(yaml).apiVersion, "core.oam.dev/v1alpha1");
  await type(field(page, "Manifest"), `${yaml}  broken: [`);
  await page.reload();
  await page.getByText("This YAML cannot be read").waitFor();
  assert.equal(await button(page, "Form").isDisabled(), true);
  assert.equal(await download(page, "Download"), `${yaml}  broken: [`);
  await type(field(page, "Manifest"), `${yaml}  surprise: 1\n`);
  await button(page, "Form").click();
  await field(group(page, "trait manual-scaler"), "replicaCount").fill("3");
  await pick(group(page, "instance shop"), "Add trait", "rate-limit");
  await field(group(page, "trait rate-limit"), "perSecond").fill("5");
  await button(page, "Remove the trait rate-limit").click();
  await button(page, "Review").click();
  await page
    .getByRole("alert")
    .getByText(/spec\.surprise/)
    .waitFor();
  await button(page, "YAML").click();
  await type(field(page, "Manifest"), (await download(page, "Download")).replace("  surprise: 1\n", ""));
  await button(page, "Edit the ComponentSchematic baskets").click();
  await field(page, "Manifest of the ComponentSchematic baskets").waitFor();
  await button(page, "Form").click();
  const schematic = group(page, "ComponentSchematic baskets");
  await field(schematic, "arch").fill("arm64");
  await review(page);
  // In v1alpha1, a part of the status is in an annotation.
  await mergePatch(books, "appconfig/bookshop --subresource=status", { status: { workloads: [] } });
  await save(page);
  expected.variables[0].value = "Hello\nreader";
  expected.components[0].traits[0].properties.replicaCount = 3;
  expected.components[1].parameterValues[0].value = 128;
  assert.deepEqual((await read()).spec, expected);
  assert.equal((await books.get("componentschematic/baskets")).spec.arch, "arm64");
  await page.context().close();

  await books.kubectl("apply --filename=examples/3-configuration-v1alpha1.yaml");
  assert.equal((await read()).spec.variables[0].value, "Books for every shelf");

  const viewer = await books.openAs("viewer", ["view"], route);
  await viewer.getByText(/You may not update.*You can still download/).waitFor();
  assert.equal(await button(viewer, "Review").isDisabled(), true);
  await viewer
    .getByRole("button", { name: "Edit the ComponentSchematic baskets", description: /You may not update/ })
    .waitFor();
  await field(group(viewer, "variable 1"), "Value").fill("Mine");
  await button(viewer, "Discard draft").click();
  await button(viewer, "Discard").click();
  await eventually(async () =>
    assert.equal(await field(group(viewer, "variable 1"), "Value").inputValue(), "Books for every shelf"),
  );

  await button(viewer, "YAML").click();
  const odd = parse(yaml);
  odd.spec.variables[0].value = [2 ** 53];
  odd.spec.components[0].traits = [{ name: "unknown", properties: [{ name: "a", value: 1 }] }];
  await type(field(viewer, "Manifest"), stringify(odd));
  await button(viewer, "Form").click();
  assert.equal(await button(viewer, "Download").isDisabled(), true);
  await type(field(viewer, "Value as YAML"), "a");
  await viewer.keyboard.insertText(": 1");
  assert.equal(parse(await download(viewer, "Download")).spec.variables[0].value.a, 1);
  const properties = field(viewer, "Properties of unknown as YAML");
  await properties.press("ControlOrMeta+a");
  await viewer.keyboard.insertText("b");
  await viewer.getByText(/Write a map/).waitFor();
  await viewer.keyboard.insertText(": 2\na: 1");
  await viewer.getByText(/Write a map/).waitFor({ state: "hidden" });
  assert.equal(await properties.innerText(), "b: 2\na: 1");
  await viewer.context().close();
});

test("a configuration is created with a new component, again after its deletion, and changed with it", async (t) => {
  const strict = await newTeam("edit-strict");
  await kubectl(["label", "namespace", strict.namespace, "oam.dev/references=strict"]);
  const page = await strict.open(`/new/applicationconfiguration?namespace=${strict.namespace}`);
  await field(page.getByRole("region", { name: "General" }), "Name").fill("mail");
  await pick(page, "Add new component", "worker");
  await field(page, "Component name").fill("sender");
  const sender = group(page, "instance sender");
  await button(sender, "containers").click();
  await sender.getByRole("button", { name: /^Add.* to containers$/ }).click();
  await field(group(sender, "image"), "name").fill("example.com/sender:1");
  await sender.getByRole("textbox", { name: "name", exact: true, description: /Tells this container/ }).fill("main");
  await pick(sender, "Add trait", "manual-scaler");
  await field(sender, "replicaCount").fill("[fromVariable(copies)]");
  await button(page, "Add variable").click();
  await assertFocused(field(group(page, "variable 1"), "Name"));
  await field(group(page, "variable 1"), "Name").fill("copies");
  await field(group(page, "variable 1"), "Value").fill("2");
  await pick(page, "Add scope", "core.oam.dev/v1alpha1.Health");
  await field(sender, "health").check();
  await assertAccessible(page);
  await review(page);

  // The write arrives, but its answer does not.
  await page.route(/applicationconfigurations\?/, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button(page, "Create").click();
  await page.getByText("It is not known to be saved").waitFor();
  await save(page, "Create");
  await eventually(async () => assert.equal((await strict.get("deployment/sender")).spec.replicas, 2));
  assert.deepEqual((await strict.get("appconfig/mail")).spec.components[0].applicationScopes, ["health"]);

  await goTo(page, `/edit/${strict.namespace}/applicationconfiguration/mail`);
  await field(group(page, "variable 1"), "Value").fill("4");
  await strict.kubectl("delete appconfig/mail");
  await button(page, "Review").click();
  await button(page, "Create it again").click();
  await save(page, "Create");
  assert.equal((await strict.get("appconfig/mail")).spec.variables[0].value, "4");

  // Another configuration shares the component, and has one of the platform's too.
  const apiVersion = "core.oam.dev/v1alpha2";
  const { spec } = await strict.get("component/sender");
  const shared = stringify({ apiVersion, kind: "Component", metadata: { name: strict.namespace }, spec });
  await kubectl(["apply", "--namespace=oam-system", "--filename=-"], shared);
  t.after(() => kubectl(["delete", "--namespace=oam-system", "--filename=-"], shared));
  const components = [{ componentName: "sender", instanceName: "digest" }, { componentName: strict.namespace }];
  await strict.apply(
    stringify({ apiVersion, kind: "ApplicationConfiguration", metadata: { name: "news" }, spec: { components } }),
  );
  await strict.kubectl("wait deployment/digest --for=create");
  await goTo(page, `/edit/${strict.namespace}/applicationconfiguration/news`);
  await page.reload();
  await page
    .getByRole("button", { name: `Edit the Component ${strict.namespace}`, description: /platform namespace/ })
    .waitFor();
  await button(page, "YAML").click();
  await button(page, "Edit the Component sender").click();
  const parameters = [{ name: "container", fieldPaths: ["spec.containers[0].name"] }];
  const metadata = { name: "sender", namespace: strict.namespace };
  const edited = { apiVersion, kind: "Component", metadata, spec: { ...spec, parameters } };
  await type(field(page, "Manifest of the Component sender"), stringify(edited));
  await button(page, "Form").click();
  await field(group(page, "image"), "name").fill("example.com/sender:2");
  // The stored component lacks this parameter, so the configuration's own dry run refuses it.
  await field(group(page, "instance digest"), "container").fill("digest");
  await assertAccessible(page);
  await review(page);
  await page
    .getByRole("status")
    .filter({ hasText: "also changes other" })
    .getByText("ApplicationConfiguration mail")
    .waitFor();

  await strict.kubectl("label component/sender team=post");
  await button(page, "Save").click();
  await page.getByText("The Component sender has been changed since you began").waitFor();
  assert.deepEqual((await strict.get("component/sender")).spec, spec);
  await button(page, "Merge both changes").click();
  await save(page);
  const saved = await strict.get("component/sender");
  assert.equal(saved.metadata.labels.team, "post");
  assert.equal(saved.spec.workload.spec.containers[0].image.name, "example.com/sender:2");
  assert.deepEqual((await strict.get("appconfig/news")).spec.components[0].parameterValues, [
    { name: "container", value: "digest" },
  ]);

  await mergePatch(strict, "appconfig/mail", { spec: { components: [{ componentName: "sender" }] } });

  // A new component gives way to its stored namesake.
  await goTo(page, `/edit/${strict.namespace}/applicationconfiguration/mail`);
  await pick(page, "Add new component", "worker");
  await field(page, "Component name").fill(strict.namespace);
  await button(page, "Use the stored component instead").click();
  await button(page, `Edit the Component ${strict.namespace}`).waitFor();
  await button(page, `Remove the instance ${strict.namespace}`).click();

  // The pin keeps the Deployment, but is saved only after the component that no longer renders it.
  await button(page, "YAML").click();
  await button(page, "Edit the Component sender").click();
  const task = { ...edited, spec: { ...saved.spec, workload: { ...saved.spec.workload, type: "task" } } };
  await type(field(page, "Manifest of the Component sender"), `---\n${stringify(task)}---\n`);
  const { latestRevision } = (await strict.get("component/sender")).status;
  const pinned = [{ revisionName: latestRevision.name }, { componentName: "sender", instanceName: "once" }];
  const mail = { apiVersion, kind: "ApplicationConfiguration", metadata: { name: "mail" } };
  await type(field(page, "Manifest"), stringify({ ...mail, spec: { components: pinned } }));
  await review(page);
  await page.getByRole("alert").filter({ hasText: "deleted while saving" }).getByText("Deployment sender").waitFor();
  assert.equal(await page.getByLabel(/risk deleting 1 object while saving/i).isChecked(), false);
  assert.equal(await button(page, "Save").isDisabled(), true);

  await button(page, "Back to editing").click();
  await type(field(page, "Manifest"), stringify({ ...mail, spec: { components: pinned.slice(0, 1) } }));
  await review(page);
  await page.getByRole("status").filter({ hasText: "neither saved" }).getByText("Component sender").waitFor();
  await page.context().close();
});

async function publishNotes(name, version) {
  const folder = await mkdtemp(`${tmpdir()}/package-`);
  await cp(`${root}examples/notes/package`, folder, { recursive: true });
  for (const file of [`${folder}/metadata.yaml`, `${folder}/raw/Chart.yaml`]) {
    await writeFile(file, stringify({ ...parse(await readFile(file, "utf8")), name, version }));
  }
  await promisify(execFile)(program, [
    "package",
    "publish",
    folder,
    "--namespace=oam-system",
    `--kubeconfig=${adminKubeconfig()}`,
  ]);
  await rm(folder, { recursive: true });
}

test("a service instance is created, and upgraded with its values kept", async () => {
  const memos = `memos-${namespace}`;
  await publishNotes(memos, "1.9.0");
  await team.kubectl("create secret generic login --from-literal=password=sesame");
  const link = await startConsole([`--kubeconfig=${adminKubeconfig()}`, `--helm=${root}.tools/bin/helm4`]);
  const page = await openPage(link, `/new/serviceinstance?namespace=${namespace}`);
  await field(page.getByRole("region", { name: "General" }), "Name").fill("db");
  await pick(page, "Choose a package", memos);
  await field(page, "connections").fill("50");
  await field(page, "image").fill("postgres:16");
  await button(page, "Add value from a Secret").click();
  await field(page, "Path of the value").fill("password");
  await page.locator("datalist option[value=login]").waitFor({ state: "attached" });
  await field(page, "Secret").fill("login");
  await field(page, "Key").fill("password");
  await assertAccessible(page);
  await review(page);
  await save(page, "Create");
  const valuesFrom = [{ path: "password", secretKeyRef: { name: "login", key: "password" } }];
  const created = { package: memos, version: "1.9.0", values: { connections: 50, image: "postgres:16" }, valuesFrom };
  assert.deepEqual((await team.get("serviceinstance/db")).spec, created);
  await team.kubectl("wait serviceinstance/db --for=condition=Ready");

  // The plan has to see a value that is removed.
  await goTo(page, `/edit/${namespace}/serviceinstance/db`);
  await field(page, "image").fill("");
  await review(page);
  await page.getByText("Its pods restart").waitFor();

  await page.context().close();

  // An operator may not read the platform's packages.
  await publishNotes(memos, "1.10.0");
  const operator = await team.openAs("upgrader", ["oam:application-operator"], `/catalog/service-${memos}`);
  await team.kubectl("create role login --verb=get --resource=secrets");
  await team.kubectl(`create rolebinding login --role=login --serviceaccount=${namespace}:upgrader`);
  await eventually(async () => {
    await operator.reload();
    await operator.getByRole("cell", { name: "1.9.0" }).waitFor();
    assert.equal(await operator.getByRole("cell", { name: "1.10.0" }).count(), 1);
  });
  await goTo(operator, `/edit/${namespace}/serviceinstance/db`);
  await operator.getByRole("option", { name: "1.10.0 (newer)" }).waitFor({ state: "attached" });
  assert.equal(await field(operator, "Version").inputValue(), "1.9.0");
  await field(operator, "Version").selectOption("1.10.0");
  await field(operator, "image").fill("");
  await review(operator);
  await operator.getByText("The plan is not complete").waitFor();
  await operator.getByText(/You may not create deployments/).waitFor();
  assert.equal(await operator.getByText("no object that changes").count(), 0);
  await field(operator, "Save without a full plan").check();
  await save(operator);
  assert.deepEqual((await team.get("serviceinstance/db")).spec, {
    ...created,
    version: "1.10.0",
    values: { connections: 50 },
  });

  // A new instance deletes nothing, so its partial plan needs no consent.
  await goTo(operator, `/new/serviceinstance?namespace=${namespace}&package=${memos}&version=1.10.0`);
  await field(operator.getByRole("region", { name: "General" }), "Name").fill("second");
  await review(operator);
  await operator.getByText("cannot plan all that it does").waitFor();
  assert.equal(await button(operator, "Create").isDisabled(), false);
  await operator.context().close();
});
