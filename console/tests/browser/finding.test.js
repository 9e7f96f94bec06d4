import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { test } from "node:test";
import { adminKubeconfig, kubectl, program } from "../support/cluster.js";
import { assertAccessible, goTo, newTeam } from "../support/team.js";

const team = await newTeam("finding");
await team.kubectl("apply --filename=examples");

function rowOf(page, name) {
  return page.getByRole("row").filter({ has: page.getByRole("link", { name }) });
}

test("the list has every generation, follows the cluster, and keeps its search in its link", async () => {
  const page = await team.open(`/applications?namespace=${team.namespace}`);
  for (const name of ["bookshop", "book-reviews", "gift-cards"]) {
    await rowOf(page, name).getByText("Ready", { exact: true }).waitFor();
  }
  await assertAccessible(page);
  await team.kubectl("annotate appconfig bookshop oam.dev/suspend=true");
  await rowOf(page, "bookshop").getByText("Suspended", { exact: true }).waitFor();
  await team.kubectl("delete appconfig book-reviews");
  await rowOf(page, "book-reviews").waitFor({ state: "detached" });

  await page.getByRole("searchbox").pressSequentially("issuer");
  await page.reload();
  await rowOf(page, "gift-cards").waitFor();
  assert.equal(await rowOf(page, "bookshop").count(), 0);

  await page.getByLabel("Theme").selectOption("dark");
  await page.getByRole("link", { name: "Catalog" }).click();
  await page.getByRole("link", { name: "Traits" }).click();
  await page.locator("[aria-current=page]", { hasText: "Traits" }).waitFor();
  await page.getByRole("link", { name: "manual-scaler" }).waitFor();
  await assertAccessible(page);
  await page.getByRole("link", { name: "manual-scaler" }).click();
  await page.getByRole("row", { name: /replicaCount required integer/ }).waitFor();
  await rowOf(page, "bookshop").filter({ hasText: team.namespace }).waitFor();
  await assertAccessible(page);
  await page.close();
});

test("a viewer sees their own namespace, and why they cannot create anything", async () => {
  const page = await team.openAs("viewer", ["view"], "/applications");
  await rowOf(page, "gift-cards").waitFor();
  await page.getByRole("button", { name: "Create" }).press("Enter");
  const description = `You may not create applications in the namespace ${team.namespace}.`;
  await page.getByRole("button", { name: "Application", disabled: true }).focus();
  await page.getByRole("tooltip", { name: description }).waitFor();
  await assertAccessible(page);
  await goTo(page, "/upload");
  await page
    .getByRole("status")
    .getByText(`You may not create servicepackages in the namespace ${team.namespace}.`)
    .waitFor();
  assert.ok(await page.getByLabel("Package").isDisabled());
  await page.close();
});

test("a package is checked and then published, and its description stays text", async () => {
  const folder = mkdtempSync(`${dirname(adminKubeconfig())}/chart-`);
  mkdirSync(`${folder}/chart/templates`, { recursive: true });
  // All test files see the catalog, so the package has a name of its own.
  const name = team.namespace;
  const stored = ["servicepackage", `${name}-1.0.0`, "--namespace=oam-system"];
  const chart = { apiVersion: "v2", name, version: "1.0.0", description: "<img src=x onerror=alert(1)>" };
  writeFileSync(`${folder}/chart/Chart.yaml`, JSON.stringify(chart));
  writeFileSync(`${folder}/chart/values.yaml`, "text: hello\n");
  writeFileSync(`${folder}/chart/templates/memo.yaml`, "{apiVersion: v1, kind: ConfigMap, metadata: {name: memo}}\n");
  execFileSync(program, ["package", "convert", "-i", `${folder}/chart`, "-o", `${folder}/memo.zip`]);

  const page = await team.open("/upload");
  await page
    .getByLabel("Package")
    .setInputFiles({ name: "a.zip", mimeType: "application/zip", buffer: Buffer.from("no") });
  await page.getByText("The package is refused").waitFor();
  await page.getByLabel("Package").setInputFiles(`${folder}/memo.zip`);
  await page.getByText("can be published in oam-system").waitFor();
  assert.equal(await kubectl(["get", ...stored, "--ignore-not-found"]), "");
  await assertAccessible(page);
  await page.getByRole("button", { name: "Publish" }).click();
  await page.getByRole("link", { name: "See it in the catalog" }).waitFor();
  assert.equal(await kubectl(["get", ...stored, "--output=jsonpath={.metadata.name}"]), `${name}-1.0.0`);
  await page.getByRole("link", { name: "See it in the catalog" }).click();
  const card = page.getByRole("listitem").filter({ has: page.getByRole("link", { name }) });
  await card.getByText(chart.description).waitFor();
  await page.close();
  await kubectl(["delete", ...stored]);
});

test("a lost token is asked for again over the page", async () => {
  const page = await team.open("/upload");
  await page.getByRole("heading", { name: "Upload a package" }).waitFor();
  const token = await page.evaluate(() => localStorage.getItem("oam-console-token"));
  await page.evaluate(() => localStorage.clear());
  // A request of the first page may have opened the dialog already, which would block a click.
  await goTo(page, `/applications?namespace=${team.namespace}`);
  await page.getByRole("dialog").getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await rowOf(page, "gift-cards").waitFor();

  await page.evaluate(() => sessionStorage.clear());
  await page.reload();
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await page.getByText("You are not logged in").waitFor();
  await assertAccessible(page);
  await page.close();
});
