// The control plane of `make cluster`, and kubectl for it.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const root = fileURLToPath(new URL("../../../", import.meta.url));
export const program = process.env.OAM_APISERVER ?? `${root}target/debug/oam-apiserver`;

/** Starts a program, and waits until its output matches the pattern. */
export async function start(command, args, pattern, env = {}) {
  const child = spawn(command, args, { cwd: root, env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  const exited = once(child, "exit");
  let output = "";
  const match = await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (text) => {
        output = (output + text).slice(-65536);
        const found = pattern.exec(output);
        if (found) resolve(found);
      });
    }
    exited.then(() => reject(new Error(`${command} has stopped:\n${output}`)), reject);
  });
  const stop = async () => {
    child.kill();
    await exited;
  };
  return { match, stop };
}

/** Starts a control plane, unless OAM_TEST_KUBECONFIG names one from `make cluster` that is running. */
export async function startCluster() {
  if (process.env.OAM_TEST_KUBECONFIG) {
    return { kubeconfig: process.env.OAM_TEST_KUBECONFIG, stop: async () => {} };
  }
  const { match, stop } = await start(`${root}.tools/bin/cluster`, [], /export KUBECONFIG='(.+)'/, {
    OAM_APISERVER: program,
  });
  return { kubeconfig: match[1], stop };
}

export function adminKubeconfig() {
  const path = process.env.OAM_TEST_KUBECONFIG;
  if (!path) throw new Error("Run the browser tests with `npm test`, which starts their control plane.");
  return path;
}

/** Runs kubectl as the administrator, and returns what it prints. */
export async function kubectl(args, input = "") {
  const kubeconfig = adminKubeconfig();
  const flags = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${dirname(kubeconfig)}/console-cache`];
  const running = promisify(execFile)(`${root}.tools/bin/kubectl`, [...flags, ...args], {
    cwd: root,
    maxBuffer: 256 << 20,
  });
  running.child.stdin.on("error", () => {}).end(input);
  return (await running).stdout;
}
