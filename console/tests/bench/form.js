// Times the form of the largest CRD among the bundles in a folder of packages, and of the one with most descriptors.
import { existsSync } from "node:fs";
import { customResources } from "../corpus/subjects.js";
import { subjectText, withStandalonePage } from "../forms/harness.js";

const ROUNDS = 5;
const folder = process.argv[2];
if (!folder || !existsSync(`${folder}/bundles`)) {
  console.log("Forms are not measured: give a folder of packages, with OLM bundles in bundles/.");
  process.exit(0);
}

/** Runs in the page. Each time lasts until the next frame has been painted. */
async function measure(text) {
  async function time(act) {
    const start = performance.now();
    act();
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - start;
  }
  const opening = await time(() => window.show(text));
  const firstInput = () => document.querySelector(".form-control > input[type=text]");
  while (!firstInput()) {
    await time(() => document.querySelector(".form-fold[aria-expanded=false]").click());
  }
  firstInput().focus();
  const typing = await time(() => document.execCommand("insertText", false, "1"));
  return { opening, typing, fields: document.querySelectorAll(".form-field").length };
}

function summary(times) {
  const sorted = times.map(Math.round).sort((a, b) => a - b);
  return `${sorted[Math.floor(sorted.length / 2)]} ms (at most ${sorted.at(-1)} ms)`;
}

const resources = await customResources(folder);
const largestBy = (part) => resources.toSorted((a, b) => b[part].length - a[part].length)[0];

await withStandalonePage(async ({ page }) => {
  for (const { name, schema, descriptors, samples } of new Set([largestBy("schema"), largestBy("descriptors")])) {
    const rounds = [];
    while (rounds.length < ROUNDS) {
      // A new page has compiled none of the form's code yet.
      await page.reload();
      await page.getByRole("main").waitFor();
      rounds.push(await page.evaluate(measure, subjectText({ schema, descriptors, value: samples[0] })));
    }
    const sizes = `${Math.round(schema.length / 1000)} kB of schema, ${Math.round(descriptors.length / 1000)} kB of descriptors`;
    console.log(`Form of ${name} (${sizes}, ${rounds[0].fields} fields shown), median of ${ROUNDS}:`);
    console.log(`  opens in ${summary(rounds.map(({ opening }) => opening))}`);
    console.log(`  shows a key in ${summary(rounds.map(({ typing }) => typing))}`);
  }
});
