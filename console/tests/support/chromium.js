import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

/** Starts the Chromium that CHROMIUM names, or else the one on PATH. */
export function launchChromium() {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
