// A namespace with its users, their consoles and their pages in Chromium.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import axe from "axe-core";
import { parse, stringify } from "yaml";
import { launchChromium } from "./chromium.js";
import { adminKubeconfig, kubectl, program, root, start } from "./cluster.js";
import { makeLocatorsStrict } from "./locators.js";

const PATIENCE = Number(process.env.OAM_TEST_PATIENCE ?? 60) * 1000;
const cleanUps = [];
const policyViolations = [];
let browser;
let adminLink;

after(async () => {
  await Promise.all(cleanUps.map((cleanUp) => cleanUp()));
  assert.deepEqual(policyViolations, [], "The pages had uncaught errors, or broke their Content-Security-Policy.");
});

async function launch() {
  const launched = await launchChromium();
  cleanUps.push(() => launched.close());
  return launched;
}

/** Starts a console with these flags, and returns the link that it prints. */
export async function startConsole(flags, pattern = /(http:\/\/\S+)\s/) {
  const pages = process.env.OAM_CONSOLE_PAGES ?? `${root}console/dist`;
  const { match, stop } = await start(program, ["console", "--port=0", `--pages=${pages}`, ...flags], pattern);
  cleanUps.push(stop);
  return match[1];
}

/** Goes to a route such as `/catalog`. Unlike `page.goto`, it waits until the page before it can no longer be matched. */
export function goTo(page, route) {
  return page.evaluate(async (hash) => {
    if (location.hash === hash) return;
    const changed = new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
    location.hash = hash;
    await changed;
    await new Promise((resolve) => window.setTimeout(resolve));
  }, `#${route}`);
}

/** Opens a console's link in a new browser profile, and goes to a route. */
export async function openPage(link, route, options = {}) {
  browser ??= launch();
  const context = await (await browser).newContext({ viewport: { width: 1360, height: 900 }, ...options });
  const page = await context.newPage();
  makeLocatorsStrict(page);
  page.setDefaultTimeout(PATIENCE);
  page.on("pageerror", (error) => policyViolations.push(error.stack));
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) policyViolations.push(message.text());
  });
  await page.goto(link);
  await page.getByRole("main").waitFor();
  await goTo(page, route);
  return page;
}

/** Repeats a check until it no longer throws. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await setTimeout(250);
    }
  }
}

/** Fails if axe has a serious finding on the page as it is now. */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run({resultTypes: ['violations']})");
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  assert.deepEqual(
    serious.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
    [],
  );
}

export async function newTeam(name) {
  const namespace = `${name}-${randomUUID().slice(0, 5)}`;
  await kubectl(["create", "namespace", namespace]);
  const run = (command, input) => kubectl([...command.split(" "), `--namespace=${namespace}`], input);

  /** Returns the token of a new user who has these ClusterRoles in the namespace. */
  async function tokenOf(user, roles) {
    await run(`create serviceaccount ${user}`);
    for (const role of roles) {
      await run(`create rolebinding ${user}-${role} --clusterrole=${role} --serviceaccount=${namespace}:${user}`);
    }
    return (await run(`create token ${user}`)).trim();
  }

  return {
    namespace,
    kubectl: run,
    tokenOf,
    apply: (manifests) => run("apply --filename=-", manifests),
    get: async (object) => JSON.parse(await run(`get ${object} --output=json`)),

    /** Opens a route as the administrator. */
    async open(route, options) {
      adminLink ??= startConsole([`--kubeconfig=${adminKubeconfig()}`]);
      return openPage(await adminLink, route, options);
    },

    /** Opens a route as a new user who has only these ClusterRoles in the namespace. */
    async openAs(user, roles, route) {
      const kubeconfig = parse(await readFile(adminKubeconfig(), "utf8"));
      kubeconfig.users[0].user = { token: await tokenOf(user, roles) };
      kubeconfig.contexts[0].context.namespace = namespace;
      const path = `${dirname(adminKubeconfig())}/${namespace}-${user}.kubeconfig`;
      await writeFile(path, stringify(kubeconfig), { mode: 0o600 });
      return openPage(await startConsole([`--kubeconfig=${path}`]), route);
    },
  };
}
