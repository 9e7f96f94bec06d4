// Measures what the first screen downloads, and how a list of 5,000 applications responds beside one of 50.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { setTimeout } from "node:timers/promises";
import { launchChromium } from "../support/chromium.js";
import { program, root, start } from "../support/cluster.js";

const folder = mkdtempSync(`${tmpdir()}/oam-console-bench-`);
const kubeconfig = `--kubeconfig=${folder}/kubeconfig`;

async function create(link, namespace, count) {
  const flags = [kubeconfig, `--cache-dir=${folder}/cache`, `--namespace=${namespace}`];
  execFileSync(`${root}.tools/bin/kubectl`, ["create", ...flags, `--filename=${root}examples/1-platform-v1beta1.yaml`]);
  const url = new URL(`/cluster/apis/core.oam.dev/v1beta1/namespaces/${namespace}/applications`, link);
  const headers = { Authorization: `Bearer ${link.split("=")[1]}`, "Content-Type": "application/json" };
  let next = 0;
  const createSome = async () => {
    for (let index = next++; index < count; index = next++) {
      const body = JSON.stringify({
        apiVersion: "core.oam.dev/v1beta1",
        kind: "Application",
        metadata: { name: `shop-${index}` },
        spec: {
          components: [{ name: `web-${index}`, type: "shop-service", properties: { image: "example.com/web:1" } }],
        },
      });
      const reply = await fetch(url, { method: "POST", headers, body });
      assert.equal(reply.status, 201, await reply.text());
    }
  };
  await Promise.all(Array.from({ length: 8 }, createSome));
}

/** Types into the search, and returns the longest time from a key to the next frame. */
function slowestKey(page) {
  return page.getByRole("searchbox").evaluate(async (input) => {
    const setValue = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set;
    const times = [];
    for (const text of ["w", "we", "web", "web-", "web-4", "web-", ""]) {
      const began = performance.now();
      setValue.call(input, text);
      input.dispatchEvent(new Event("input", { bubbles: true }));
      await new Promise((resolve) => requestAnimationFrame(() => window.setTimeout(resolve)));
      times.push(performance.now() - began);
    }
    return Math.max(...times);
  });
}

async function measure(browser, link, namespace, count) {
  const page = await browser.newPage();
  await page.addInitScript((token) => localStorage.setItem("oam-console-token", token), link.split("=")[1]);
  const began = performance.now();
  await page.goto(`${new URL(link).origin}/#/applications?namespace=${namespace}`);
  await page.getByRole("button", { name: `${count} Unknown` }).waitFor();
  const opened = performance.now() - began;
  const bytes = await page.evaluate(() => {
    const files = performance.getEntries().filter((entry) => entry.transferSize && entry.initiatorType !== "fetch");
    return files.reduce((sum, entry) => sum + entry.transferSize, 0);
  });
  const key = await slowestKey(page);
  await page.close();
  console.log(`${count} applications: shown after ${opened.toFixed(0)} ms; a key takes at most ${key.toFixed(0)} ms`);
  return { bytes, key };
}

const stops = [];
try {
  stops.push((await start(program, ["serve", "--standalone", `--data-dir=${folder}`, "--secure-port=0"], /./)).stop);
  for (let tries = 0; tries < 300 && !existsSync(`${folder}/kubeconfig`); tries++) await setTimeout(100);
  const pages = `--pages=${process.env.OAM_CONSOLE_PAGES ?? `${root}console/dist`}`;
  const { match, stop } = await start(program, ["console", "--port=0", pages, kubeconfig], /(http:\/\/\S+)\s/);
  stops.push(stop);
  await create(match[1], "oam-system", 50);
  await create(match[1], "default", 5000);
  const browser = await launchChromium();
  stops.push(() => browser.close());
  const few = await measure(browser, match[1], "oam-system", 50);
  const many = await measure(browser, match[1], "default", 5000);
  console.log(`A key takes ${(many.key / few.key).toFixed(1)} times as long among 100 times as many.`);
  console.log(`The first screen downloads ${(few.bytes / 1000).toFixed(0)} kB (target: under 400).`);
} finally {
  for (const stop of stops.reverse()) await stop();
  rmSync(folder, { recursive: true });
}
