// Opens KubeVela's built-in definitions and the packages of a corpus as forms, and checks that their samples survive.
import { subjectText, withStandalonePage } from "../forms/harness.js";
import { exercise } from "./exercise.js";
import { customResources, definitions, packages } from "./subjects.js";

const [corpus, packagesFolder] = process.argv.slice(2);
if (!corpus) {
  console.error("Usage: node tests/corpus/run.js CORPUS [PACKAGES]");
  process.exit(2);
}

/** A schema that names no field has nothing of which a form could be made. */
function isFreeForm(schema) {
  return !/"properties":\{"|"additionalProperties":\{"|"items":\{"/.test(schema);
}

function faultsOf(seen, schema, sample) {
  const given = JSON.stringify(sample);
  const isForm = seen.root === "object" || seen.root === "list";
  return [
    !isForm && !(seen.root === "free" && isFreeForm(schema)) && `the whole form is YAML (${seen.root})`,
    seen.unreadable.length > 0 && `the schema cannot be read at ${seen.unreadable}`,
    seen.opened !== given && "opening it changed the sample",
    seen.wasEdited && seen.edited === given && "an edit changed nothing",
    seen.wasEdited && seen.restored !== given && `restoring a field gave ${seen.restored}`,
  ].filter(Boolean);
}

async function check(page, errors, title, subjects) {
  const counts = { passed: 0, samples: 0, edits: 0, fields: 0, misfits: 0 };
  const freeForm = new Set();
  for (const { name, schema, descriptors, samples } of subjects) {
    const faults = [];
    for (const value of samples.length > 0 ? samples : [undefined]) {
      const seen = await page.evaluate(exercise, subjectText({ schema, descriptors, value }));
      faults.push(...faultsOf(seen, schema, value), ...errors.splice(0));
      if (seen.root === "free") freeForm.add(name);
      counts.edits += seen.wasEdited ? 1 : 0;
      counts.fields += seen.fields;
      counts.misfits += seen.misfits.length;
    }
    counts.samples += samples.length;
    counts.passed += faults.length === 0 ? 1 : 0;
    for (const fault of faults) console.log(`FAILED ${name}: ${fault.slice(0, 500)}`);
  }
  console.log(
    `${title}: ${counts.passed} of ${subjects.length} pass;`,
    `${counts.samples} samples, ${counts.edits} edits restored, ${counts.fields} fields shown,`,
    `${counts.misfits} values of the wrong type shown as YAML`,
  );
  if (freeForm.size > 0) console.log(`  These declare no fields, and are edited as YAML: ${[...freeForm].join(", ")}`);
  if (subjects.length === 0 || counts.passed < subjects.length) process.exitCode = 1;
}

await withStandalonePage(async ({ page, ...server }) => {
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => {
    // A picker's request fails without a cluster, and the page has no icon.
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
      errors.push(message.text());
  });
  const checkDefinitions = async () => check(page, errors, "Forms of definitions", await definitions(server, corpus));
  const checkOthers = async () => {
    await checkDefinitions();
    if (packagesFolder) await check(page, errors, "Forms of bundles' CRDs", await customResources(packagesFolder));
  };
  // Packages are converted and published while the browser is busy with the rest.
  const [published] = await Promise.all([packagesFolder && packages(server, packagesFolder), checkOthers()]);
  if (published) await check(page, errors, "Forms of packages", published);
});
