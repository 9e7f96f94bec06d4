// Builds the page in page.jsx, and serves it with a console, under the console's Content-Security-Policy.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { build } from "esbuild";
import { launchChromium } from "../support/chromium.js";
import { program, root, start } from "../support/cluster.js";

export async function buildPage(outdir) {
  await build({
    entryPoints: { main: `${root}console/tests/forms/page.jsx`, index: `${root}console/src/index.html` },
    loader: { ".html": "copy" },
    outdir,
    chunkNames: "chunks/[name]-[hash]",
    jsx: "automatic",
    bundle: true,
    splitting: true,
    minify: true,
    format: "esm",
    logLevel: "warning",
  });
}

function asText(given) {
  return typeof given === "string" ? given : JSON.stringify(given);
}

/** Returns the argument of `window.show`. It is text, since Playwright drops a field named `__proto__`. */
export function subjectText({ schema, descriptors, ...others }) {
  return JSON.stringify({ ...others, schema: asText(schema), descriptors: asText(descriptors) });
}

export function show(page, subject) {
  return page.evaluate((text) => window.show(text), subjectText(subject));
}

/** Runs a script's work with the page, a standalone server and its console, and then stops them. */
export async function withStandalonePage(work) {
  const folder = await mkdtemp(`${tmpdir()}/oam-forms-`);
  const cleanUps = [() => rm(folder, { recursive: true })];
  try {
    const flags = ["--standalone", `--data-dir=${folder}/data`, "--secure-port=0"];
    const server = await start(program, ["serve", ...flags], /"serving"/);
    cleanUps.push(server.stop);
    await buildPage(`${folder}/pages`);
    const kubeconfig = `${folder}/data/kubeconfig`;
    const consoleFlags = ["--port=0", `--kubeconfig=${kubeconfig}`, `--pages=${folder}/pages`];
    const { match, stop } = await start(program, ["console", ...consoleFlags], /(http:\S+\/)#token=(\S+)\s/);
    cleanUps.push(stop);
    const browser = await launchChromium();
    cleanUps.push(() => browser.close());
    const page = await browser.newPage({ viewport: { width: 1000, height: 900 } });
    const [link, address, token] = match;
    await page.goto(link.trim());
    await page.getByRole("main").waitFor();
    return await work({ page, kubeconfig, address, token });
  } finally {
    for (const cleanUp of cleanUps.reverse()) {
      await cleanUp();
    }
  }
}
