// Runs the unit tests, and then the browser tests on one control plane. Arguments name test files to run instead.
import { spawnSync } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { build } from "esbuild";
import { startCluster } from "../tests/support/cluster.js";

/** Node 20 applies this to a whole file, which may run on a busy machine. Each wait in a test has its own bound. */
const FILE_TIMEOUT_MS = 900_000;

function testsIn(folder) {
  return readdirSync(folder)
    .filter((name) => name.endsWith(".test.js"))
    .map((name) => `${folder}/${name}`);
}

function run(files, env) {
  const flags = ["--test", "--test-concurrency=2", `--test-timeout=${FILE_TIMEOUT_MS}`, "--test-reporter=spec"];
  const { status } = spawnSync(process.execPath, [...flags, ...files], {
    stdio: "inherit",
    env: { ...process.env, ...env },
  });
  process.exitCode ||= status ?? 1;
}

const named = process.argv.slice(2);
const files = named.length > 0 ? named : [...testsIn("tests/unit"), ...testsIn("tests/browser")];
const unitTests = files.filter((file) => file.startsWith("tests/unit/"));
const browserTests = files.filter((file) => !unitTests.includes(file));

if (unitTests.length > 0) {
  // Node 20 does not read TypeScript.
  const outdir = `.build/${process.pid}`;
  await build({ entryPoints: unitTests, outdir, bundle: true, platform: "node", format: "esm", packages: "external" });
  run(testsIn(outdir));
  rmSync(outdir, { recursive: true });
}
if (browserTests.length > 0) {
  const cluster = await startCluster();
  try {
    run(browserTests, { OAM_TEST_KUBECONFIG: cluster.kubeconfig });
  } finally {
    await cluster.stop();
  }
}
