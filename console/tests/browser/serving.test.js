// The consoles other than a local one in front of a cluster: a shared one, and that of a standalone server.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { access, mkdtemp } from "node:fs/promises";
import { dirname } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { adminKubeconfig, kubectl, program, root, start } from "../support/cluster.js";
import { assertAccessible, eventually, goTo, newTeam, openPage, startConsole } from "../support/team.js";

const run = (command, args) => promisify(execFile)(command, args, { cwd: root });
const button = (within, name) => within.getByRole("button", { name });
/** The folder goes with the control plane's. */
const newFolder = (name) => mkdtemp(`${dirname(adminKubeconfig())}/${name}-`);

async function startSharedConsole() {
  const folder = await newFolder("tls");
  const [certificate, key] = [`${folder}/tls.crt`, `${folder}/tls.key`];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=console.test";
  await run("openssl", [...request.split(" "), "-out", certificate, "-keyout", key]);
  const tls = [`--tls-cert-file=${certificate}`, `--tls-private-key-file=${key}`];
  const flags = ["--shared", "--bind-address=127.0.0.1", `--kubeconfig=${adminKubeconfig()}`, ...tls];
  return startConsole(flags, /(https:\/\/127\S+\/)\n/);
}

async function logIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await button(page, "Log in").click();
  await page.getByLabel("Token").waitFor({ state: "detached" });
}

async function review(page) {
  await button(page, "Review").click();
  await page.getByText("The server accepts this").waitFor();
}

const gifts = (tag) => `{apiVersion: core.oam.dev/v1beta1, kind: Application, metadata: {name: gifts},
  spec: {components: [{name: issuer, type: shop-service, properties: {image: "issuer:${tag}"}}]}}`;

const database = (connections) => `{apiVersion: packages.oam.dev/v1alpha1, kind: ServiceInstance, metadata: {name: db},
  spec: {package: notes, version: 1.0.0, values: {connections: ${connections}}}}`;

test("a shared console acts with a pasted token, keeps an edit when that is revoked, and hides old values", async () => {
  const team = await newTeam("shared");
  const { namespace } = team;
  const publication = ["package", "publish", "examples/notes/package", `--namespace=${namespace}`];
  await run(program, [...publication, `--kubeconfig=${adminKubeconfig()}`]);
  await team.kubectl("apply --filename=examples/1-platform-v1beta1.yaml");
  await team.apply(`${gifts("1")}\n---\n${database(50)}`);
  const token = await team.tokenOf("dana", ["oam:kubevela-user", "oam:application-operator"]);
  await team.kubectl("create role secrets --verb=get --resource=secrets");
  await team.kubectl(`create rolebinding secrets --role=secrets --serviceaccount=${namespace}:dana`);
  const image = async () => (await team.get("application/gifts")).spec.components[0].properties.image;

  const link = await startSharedConsole();
  const page = await openPage(link, `/edit/${namespace}/application/gifts`, { ignoreHTTPSErrors: true });
  const served = await page.reload();
  assert.equal((await served.securityDetails()).subjectName, "console.test");
  await logIn(page, token);
  await page.getByText(`Acting as system:serviceaccount:${namespace}:dana`).waitFor();
  assert.ok(!(await page.evaluate(() => JSON.stringify(localStorage))).includes(token));
  await page.getByLabel("image").fill("issuer:2");
  await review(page);

  // The write is held until the cluster, which remembers a token for some seconds, refuses this one.
  const isObject = (url) => url.pathname.endsWith("/applications/gifts") && !url.searchParams.has("dryRun");
  const held = [];
  await page.route(isObject, (route) => (route.request().method() === "PUT" ? held.push(route) : route.continue()));
  await button(page, "Save").click();
  await eventually(() => assert.equal(held.length, 1));
  await team.kubectl("delete serviceaccount dana");
  const headers = { Authorization: `Bearer ${token}` };
  await eventually(async () => assert.equal((await page.request.get(`${link}cluster/api`, { headers })).status(), 401));
  await held[0].continue();
  await page.getByRole("dialog", { name: "Your login has expired" }).waitFor();
  await page.unrouteAll();
  await assertAccessible(page);
  assert.equal(await image(), "issuer:1");
  await logIn(page, await team.tokenOf("dana", []));
  await button(page, "Save").click();
  await page.waitForURL(/#\/applications\//);
  assert.equal(await image(), "issuer:2");

  await eventually(async () => assert.equal((await team.get("serviceinstance/db")).status.releases.length, 1));
  await team.apply(database(60));
  await goTo(page, `/applications/${namespace}/serviceinstance/db?view=releases`);
  const comparison = page.getByRole("region", { name: "Comparison" });
  await comparison.getByText("The values are not shown, and may differ").waitFor();
  await comparison.getByText("which a shared console does not read").waitFor();
  await page.getByRole("button", { name: "Roll back to release 1", disabled: true }).waitFor();
  await assertAccessible(page);

  await button(page, "Log out").click();
  await page.getByRole("heading", { name: "Log in to the OAM console" }).waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  await page.close();
});

test("the console of a standalone server creates and deletes an Application", async (t) => {
  const folder = await newFolder("standalone");
  const flags = ["--standalone", `--data-dir=${folder}`, "--secure-port=0"];
  const server = await start(program, ["serve", ...flags], /"serving"/);
  t.after(server.stop);
  const kubeconfig = `--kubeconfig=${folder}/kubeconfig`;
  await eventually(() => access(`${folder}/kubeconfig`));
  await kubectl([kubeconfig, "apply", "--filename=examples"]);
  const stored = () => kubectl([kubeconfig, "get", "application/mail", "--ignore-not-found", "--output=json"]);

  const page = await openPage(await startConsole([kubeconfig]), "/applications");
  await page.getByText("There is no cluster, so nothing runs.").waitFor();
  await page.getByRole("link", { name: "gift-cards" }).waitFor();
  await goTo(page, "/new/application?namespace=default&type=shop-service");
  await page.getByRole("region", { name: "General" }).getByLabel("Name").fill("mail");
  await page.getByLabel("image").fill("mail:1");
  await review(page);
  await button(page, "Create").click();
  await page.getByRole("treeitem", { name: "Component mail: Not reported" }).waitFor();
  await page.getByText("It is stored, but does not run").waitFor();
  assert.deepEqual(JSON.parse(await stored()).spec.components, [
    { name: "mail", type: "shop-service", properties: { image: "mail:1" } },
  ]);
  await assertAccessible(page);

  await button(page, "Delete").click();
  await page.getByLabel("Type mail to confirm").fill("mail");
  await button(page.getByRole("dialog"), "Delete").click();
  await page.getByRole("heading", { name: "mail has been deleted" }).waitFor();
  assert.equal(await stored(), "");
  await page.close();
});
