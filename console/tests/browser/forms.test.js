// The forms, the status fields and the YAML editor, on a page that shows nothing else.
// biome-ignore-all lint/suspicious/noThenProperty: `then` is a keyword of JSON Schema.
import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { after, before, test } from "node:test";
import { buildPage, show } from "../forms/harness.js";
import { assertAccessible, eventually, newTeam } from "../support/team.js";

const TEXT = { type: "string" };
const INTEGER = { type: "integer" };
const BOOLEAN = { type: "boolean" };
const object = (properties, others) => ({ type: "object", properties, ...others });

let pages;
let team;
let page;

before(async () => {
  pages = await mkdtemp(`${tmpdir()}/oam-forms-`);
  process.env.OAM_CONSOLE_PAGES = pages;
  [team] = await Promise.all([newTeam("forms"), buildPage(pages)]);
  page = await team.open("/");
});
after(() => rm(pages, { recursive: true }));

const field = (label) => page.getByLabel(label, { exact: true });
const button = (name) => page.getByRole("button", { name, exact: true });
const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
const labels = () => page.locator(".form-label label, .form-fold").allTextContents();

function assertValue(expected) {
  return eventually(async () => {
    const json = await page.evaluate(() => window.valueAsJson);
    assert.deepEqual(json && JSON.parse(json), expected);
  });
}

/** Takes each path with its widgets. One that starts with a colon is not of `com.tectonic.ui`. */
function described(widgetsByPath) {
  const urn = (name) =>
    name.startsWith(":") ? `urn:alm:descriptor${name}` : `urn:alm:descriptor:com.tectonic.ui:${name}`;
  return Object.entries(widgetsByPath).map(([path, widgets]) => ({ path, "x-descriptors": widgets.map(urn) }));
}

test("scalars are set and unset, and defaults are only shown", async () => {
  const schema = object(
    {
      ratio: { type: "number", default: 0.5, description: "<b>Share</b> of the traffic" },
      image: TEXT,
      policy: { enum: ["Always", "Never"], default: "Never" },
      debug: BOOLEAN,
      port: { "x-kubernetes-int-or-string": true },
      motto: { ...TEXT, default: "hello" },
      probe: object({ path: { ...TEXT, default: "/" } }),
    },
    { required: ["image"] },
  );
  await show(page, { schema, allowsVariables: true });
  assert.deepEqual(await labels(), ["image", "ratio", "policy", "debug", "port", "motto", "probe"]);
  assert.equal(await field("ratio").getAttribute("placeholder"), "0.5");
  await page.getByText("<b>Share</b> of the traffic").waitFor();
  await button("probe").click();
  await assertValue(undefined);

  await field("ratio").pressSequentially("-1.05");
  await field("policy").selectOption("Always");
  await field("debug").selectOption("false");
  await field("port").fill("80");
  await field("path").fill("/ready");
  await button("Set empty").first().click();
  await assertValue({ ratio: -1.05, policy: "Always", debug: false, port: 80, probe: { path: "/ready" }, motto: "" });
  await assertAccessible(page);

  await field("ratio").fill("[fromVariable(share)]");
  await field("debug").selectOption("From a variable…");
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.type("[fromVariable(on)]");
  await field("policy").selectOption("Not set (default: Never)");
  await field("port").fill("http");
  await field("path").fill("");
  await button("Unset").click();
  await assertValue({ ratio: "[fromVariable(share)]", debug: "[fromVariable(on)]", port: "http" });

  await field("image").evaluate((input) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", "one\ntwo\n");
    input.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
  });
  await assertValue({ ratio: "[fromVariable(share)]", debug: "[fromVariable(on)]", port: "http", image: "one\ntwo\n" });
});

test("lists and maps are edited by keyboard, whatever their keys are", async () => {
  const schema = `{"type": "object", "properties": {
    "ports": {"type": "array", "items": {"type": "object", "properties": {"port": {"type": "integer"}}}},
    "labels": {"type": "object", "additionalProperties": {"type": "string"}},
    "__proto__": {"type": "string"}, "constructor": {"type": "string"}, "a.b": {"type": "string"}}}`;
  await show(page, { schema, value: { ports: [{ port: 80, extra: true }], labels: { tier: "web" } } });
  await button("Add to ports").press("Enter");
  await page.keyboard.type("443");
  await button("Move ports 2 up").press("Enter");
  assert.equal(await focused(), "Move ports 1 up");
  await field("New key in labels").fill("__proto__");
  await page.keyboard.press("Enter");
  await page.keyboard.type("x");
  await field("Key of tier").fill("__proto__");
  await page.getByText("This key is in use.").waitFor();
  await field("Key of tier").fill("app.kubernetes.io/name");
  await page.keyboard.press("Tab");
  await page.keyboard.type("shop");
  const edited = { labels: { "app.kubernetes.io/name": "shop", ["__proto__"]: "x" } };
  await assertValue({ ...edited, ports: [{ port: 443 }, { port: 80, extra: true }] });
  await assertAccessible(page);

  await button("Remove ports 1").press("Enter");
  assert.equal(await focused(), "Add to ports");
  await button("Remove __proto__").click();
  assert.equal(await field("constructor").inputValue(), "");
  await field("__proto__").fill("p");
  await field("a.b").fill("c");
  const rest = { ports: [{ port: 80, extra: true }], labels: { "app.kubernetes.io/name": "shop" } };
  await assertValue({ ...rest, ["__proto__"]: "p", "a.b": "c" });
});

test("another branch or condition loses no field, and faults open their sections", async () => {
  const source = (kind, name) => object({ kind: { const: kind }, [name]: TEXT }, { required: ["kind", name] });
  const schema = object(
    {
      type: { enum: ["disk", "pvc"] },
      source: { oneOf: [source("git", "url"), source("oci", "image")] },
      command: { type: ["string", "array"], items: TEXT },
      deep: object({ deeper: object({ size: INTEGER }) }),
    },
    { if: { properties: { type: { const: "pvc" } }, required: ["type"] }, then: object({ claim: TEXT }) },
  );
  await show(page, { schema, value: { source: { kind: "oci", image: "a" } } });
  await field("type").selectOption("pvc");
  await field("claim").fill("data");
  await field("type").selectOption("disk");
  await button("Remove claim").waitFor();
  await page.getByLabel("source given as").selectOption("kind: git");
  await field("url").fill("b");
  await page.getByLabel("command given as").press("ArrowDown");
  await button("Add to command").waitFor();
  assert.match(await focused(), /List/);
  await button("Add to command").click();
  await page.keyboard.type("sh");
  await assertValue({ type: "disk", claim: "data", source: { kind: "git", image: "a", url: "b" }, command: ["sh"] });

  const faults = [
    { path: ["deep", "deeper", "size"], message: "must be given" },
    { path: ["deep", "absent", 0], message: "is unknown" },
  ];
  await page.evaluate((given) => window.showFaults(given), faults);
  await page.locator("[aria-invalid=true]").fill("3");
  await page.getByRole("group", { name: "deeper", exact: true }).getByText("must be given").waitFor();
  await page.getByRole("group", { name: "deep", exact: true }).getByText("absent[0]: is unknown").waitFor();
  await assertAccessible(page);
  await page.evaluate(() => window.showFaults([]));
  assert.equal(await field("size").inputValue(), "3");
});

test("what no form can show is edited as YAML", async () => {
  const loop = object({ next: { $ref: "#/properties/loop" } }, { required: ["next"] });
  const slow = { if: { pattern: "^(a+)+$" }, then: TEXT };
  const value = { count: "3", slow: `${"a".repeat(80)}!`, loop: { next: {} } };
  await show(page, { schema: object({ count: INTEGER, free: { type: "object" }, slow, loop }), value });
  await page.getByText("No form can be made of this part").waitFor();
  await page.getByText("does not have the type").waitFor();
  await field("count as YAML").fill("4");
  await button("free").click();
  await field("free as YAML").fill("a: [yes]");
  await assertValue({ ...value, count: 4, free: { a: [true] } });
  await field("free as YAML").fill("a: 1\na: 2");
  await page.getByText("Line 2: ").waitFor();
  await assertValue({ ...value, count: 4, free: { a: [true] } });
  await field("free as YAML").fill("");
  await button("Edit count as a form").click();
  assert.equal(await field("count").inputValue(), "4");
  await assertValue({ ...value, count: 4 });

  await show(page, { schema: object({ path: {} }), value: { path: "a/b" } });
  await field("path").fill("");
  await field("path").fill("7");
  await assertValue({ path: "7" });
  await button("Edit path as YAML").click();
  await field("path as YAML").fill("[7]");
  await assertValue({ path: [7] });
});

test("a wide, recursive schema is shown in pages, and always with the fields that have faults", async () => {
  const names = Array.from({ length: 250 }, (_, number) => `f${number}`);
  const schema = object(Object.fromEntries(names.map((name) => [name, { $ref: "#" }])), { required: names });
  await show(page, { schema, faults: [{ path: ["f249"], message: "is wrong" }] });
  await page.getByText("is wrong").waitFor();
  // The root and the section with the fault each show their first page.
  assert.equal((await labels()).length, 201);
  await button("Show 100 more of 149").click();
  await eventually(async () => assert.equal((await labels()).length, 301));
  await assertValue(undefined);
});

test("spec descriptors choose the widgets", async () => {
  const spec = described({
    size: ["podCount"],
    tls: ["booleanSwitch"],
    key: ["password", "fieldDependency:tls:true"],
    agree: ["checkbox"],
    plan: ["select:1", "select:3"],
    pull: ["imagePullPolicy"],
    resources: ["resourceRequirements"],
    internal: ["hidden"],
    affinity: ["nodeAffinity", "advanced"],
    "free.name": ["text", "invented"],
    "no.such[0": ["number"],
  });
  spec[0].displayName = "Members";
  const free = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const scalars = { size: INTEGER, tls: BOOLEAN, key: TEXT, agree: BOOLEAN, plan: INTEGER, pull: TEXT, internal: TEXT };
  const schema = object({ ...scalars, resources: free, affinity: free, free });
  await show(page, { schema, descriptors: { spec }, value: { size: 2, internal: "kept" } });
  assert.deepEqual(await labels(), ["Members", "tls", "agree", "plan", "pull", "resources", "free", "Advanced"]);
  await button("Increase Members").click();
  await page.getByRole("switch", { name: "tls" }).check();
  await page.locator("input[type=password]").fill("secret");
  await page.getByRole("checkbox", { name: "agree" }).check();
  await button("Unset").last().click();
  await field("plan").selectOption("3");
  await field("pull").selectOption("IfNotPresent");
  for (const section of ["resources", "limits", "free", "Advanced", "affinity"]) await button(section).click();
  await field("CPU").fill("500m");
  await field("name").fill("n");
  await button("preferredDuringSchedulingIgnoredDuringExecution").waitFor();
  const nested = { resources: { limits: { cpu: "500m" } }, free: { name: "n" } };
  await assertValue({ size: 3, internal: "kept", tls: true, key: "secret", plan: 3, pull: "IfNotPresent", ...nested });
  await assertAccessible(page);
});

test("a picker suggests the objects that the user may list, and takes any name", async () => {
  const secret = (name, use) => ({ apiVersion: "v1", kind: "Secret", metadata: { name, labels: { use } } });
  const account = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role", metadata: { name: "reader" } };
  await team.apply(
    JSON.stringify({ apiVersion: "v1", kind: "List", items: [secret("db", "a"), secret("other", "b"), account] }),
  );
  const spec = described({ secret: [":io.kubernetes:Secret?use=a"], role: [":io.kubernetes:Role"] });
  const subject = { schema: object({ secret: TEXT, role: TEXT }), descriptors: { spec }, namespace: team.namespace };
  await show(page, subject);
  const suggestions = (label) => field(label).evaluate((input) => [...input.list.options].map(({ value }) => value));
  await eventually(async () =>
    assert.deepEqual([await suggestions("secret"), await suggestions("role")], [["db"], ["reader"]]),
  );

  const viewer = await team.openAs("viewer", ["view"], "/");
  await show(viewer, subject);
  await viewer.getByText("You may not list objects of the kind Secret. Type a name.").waitFor();
  await viewer.getByLabel("secret", { exact: true }).fill("db");
  assert.equal(await viewer.evaluate(() => window.valueAsJson), '{"secret":"db"}');
});

test("status descriptors show a status, and only web addresses become links", async () => {
  const shown = {
    conditions: [":io.kubernetes.conditions", [{ type: "Ready", status: "False", message: "<i>waiting</i>" }, null]],
    phase: [":io.kubernetes.phase", "Running"],
    reason: [":io.kubernetes.phase:reason", "All is well"],
    site: [":org.w3:link", "https://shop.example/"],
    huawei: [":com.huawei.ui:link", "https://cloud.example/"],
    script: [":org.w3:link", "javascript:void(0)"],
    pods: ["podStatuses", { ready: ["a", "b"] }],
    size: ["podCount", 3],
    secret: [":io.kubernetes:Secret", "db"],
    wrong: [":io.kubernetes.conditions", "not a list"],
    internal: ["hidden", "unseen"],
    absent: [":text"],
  };
  const entries = Object.entries(shown);
  const status = Object.fromEntries(entries.map(([path, [, value]]) => [path, value]));
  const descriptors = described(Object.fromEntries(entries.map(([path, [widget]]) => [path, [widget]])));
  await show(page, { status, descriptors: { status: descriptors } });
  await page.getByRole("cell", { name: "<i>waiting</i>" }).waitFor();
  const texts = await page.locator("dd").allTextContents();
  assert.deepEqual(texts.slice(1, 3), ["Running", "All is well"]);
  assert.deepEqual(texts.slice(5), [
    "javascript:void(0)",
    "2 readya, b",
    "3 pods",
    "Secretdb",
    "not a list",
    "Not reported",
  ]);
  assert.deepEqual(await page.getByRole("link").allTextContents(), ["https://shop.example/", "https://cloud.example/"]);
  await assertAccessible(page);
});

test("the editor and the diff have their styles in both themes, and let the focus go", async () => {
  await page.emulateMedia({ colorScheme: "dark" });
  await show(page, { editor: { marks: [{ line: 99, message: "wrong" }] }, value: "a: 1\nb: 2" });
  await page.locator(".cm-lintRange-error", { hasText: "b" }).waitFor();
  const background = await page.locator(".cm-editor").evaluate((editor) => getComputedStyle(editor).backgroundColor);
  assert.equal(background, await page.getByRole("main").evaluate((main) => getComputedStyle(main).backgroundColor));
  await field("Manifest").press("ControlOrMeta+End");
  await page.keyboard.type("34");
  await page.keyboard.press("Tab");
  assert.equal(await focused(), "After");
  await assertValue("a: 1\nb: 234");
  await assertAccessible(page);

  const lines = Array.from({ length: 20 }, (_, line) => `key${line}: same\n`).join("");
  await show(page, { diff: { before: `${lines}image: "a"\n`, after: `${lines}image: "b"\n` } });
  await page.locator(".cm-deletedChunk", { hasText: 'image: "a"' }).waitFor();
  assert.equal(await page.getByText("key0").count(), 0);
  await assertAccessible(page);
  await page.emulateMedia({ colorScheme: "light" });
  await field("Show unchanged lines").check();
  await page.getByText("key0").waitFor();
  await assertAccessible(page);
});
