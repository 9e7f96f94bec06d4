// The schemas of the corpus, each with its descriptors and its samples.
import { execFile } from "node:child_process";
import { readdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { parseAllDocuments } from "yaml";
import { program } from "../support/cluster.js";

const NAMESPACE = "oam-system";
const MAX_SAMPLES = 3;
const CATALOG_PATIENCE_MS = 20_000;
const PREFIXES = {
  ComponentDefinition: "workload",
  WorkloadDefinition: "workload",
  TraitDefinition: "trait",
  PolicyDefinition: "policy",
  WorkflowStepDefinition: "step",
};

function documentsIn(text) {
  const documents = parseAllDocuments(text, { logLevel: "silent", uniqueKeys: false });
  return documents.filter(({ errors }) => errors.length === 0).map((document) => document.toJS() ?? {});
}

async function run(args) {
  return (await promisify(execFile)(program, args, { maxBuffer: 64 << 20 })).stdout;
}

async function send({ address, token }, path, options = {}) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": options.type ?? "application/json" };
  const response = await fetch(address + path, { method: options.body ? "POST" : "GET", headers, body: options.body });
  if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
  return response.json();
}

/** Waits for the catalog, which follows the definitions a moment later. */
async function capabilitySchema(server, name) {
  const deadline = Date.now() + CATALOG_PATIENCE_MS;
  for (;;) {
    try {
      return await send(server, `cluster/apis/catalog.oam.dev/v1alpha1/capabilities/${name}/schema`);
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await setTimeout(200);
    }
  }
}

function usesIn({ spec }) {
  const listed = (given) => (Array.isArray(given) ? given.filter(Boolean) : []);
  const components = listed(spec?.components);
  const uses = {
    workload: components,
    trait: components.flatMap(({ traits }) => listed(traits)),
    policy: listed(spec?.policies),
    step: listed(spec?.workflow?.steps),
  };
  return Object.entries(uses).flatMap(([prefix, all]) => all.map((use) => [`${prefix}-${use.type}`, use.properties]));
}

/** KubeVela's built-in definitions. Their samples are the largest properties that Applications in the corpus give them. */
export async function definitions(server, corpus) {
  const files = (await readdir(`${corpus}/v1beta1`, { recursive: true })).filter((file) => file.endsWith(".yaml"));
  const names = [];
  const uses = [];
  for (const file of files.sort()) {
    const text = await readFile(`${corpus}/v1beta1/${file}`, "utf8");
    if (file.includes("vela-core__templates__defwithtemplate__")) {
      for (const definition of documentsIn(text).filter(({ kind }) => kind in PREFIXES)) {
        definition.metadata.namespace = NAMESPACE;
        const path = `cluster/apis/${definition.apiVersion}/namespaces/${NAMESPACE}/${definition.kind.toLowerCase()}s`;
        await send(server, path, { body: JSON.stringify(definition) });
        names.push(`${PREFIXES[definition.kind]}-${definition.metadata.name}`);
      }
    } else if (/^kind: Application$/m.test(text)) {
      uses.push(...documentsIn(text).flatMap(usesIn));
    }
  }
  const subjects = [];
  for (const name of names) {
    const { schema, descriptors } = await capabilitySchema(server, name);
    const given = uses.filter(([used, properties]) => used === name && properties).map(([, properties]) => properties);
    const samples = given.sort((a, b) => JSON.stringify(b).length - JSON.stringify(a).length).slice(0, MAX_SAMPLES);
    subjects.push({ name, schema: schema ?? "{}", descriptors, samples });
  }
  return subjects;
}

async function foldersIn(parent) {
  return (await readdir(parent)).sort().map((name) => ({ name, folder: `${parent}/${name}` }));
}

/** Each package, as the server stores it. Its sample is the default values of an instance. */
export async function packages(server, parent) {
  const archive = `${dirname(server.kubeconfig)}/package.zip`;
  const subjects = [];
  for (const { name, folder } of [
    ...(await foldersIn(`${parent}/charts`)),
    ...(await foldersIn(`${parent}/bundles`)),
  ]) {
    await run(["package", "convert", "-i", folder, "-o", archive]);
    const upload = { body: await readFile(archive), type: "application/zip" };
    const [published, defaults] = await Promise.all([
      send(server, `packages?namespace=${NAMESPACE}`, upload),
      run(["package", "schema", "--defaults", archive]),
    ]);
    const path = `cluster/apis/packages.oam.dev/v1alpha1/namespaces/${NAMESPACE}/servicepackages/${published.name}`;
    const { schema, descriptors } = (await send(server, path)).spec;
    subjects.push({ name, schema: schema ?? "{}", descriptors, samples: [JSON.parse(defaults)] });
  }
  return subjects;
}

/** The `spec` of every CRD in the bundles, since those that are no package's entity are its operations. */
export async function customResources(parent) {
  const subjects = [];
  for (const { name, folder } of await foldersIn(`${parent}/bundles`)) {
    const files = await readdir(`${folder}/manifests`);
    const texts = await Promise.all(files.sort().map((file) => readFile(`${folder}/manifests/${file}`, "utf8")));
    const manifests = texts.flatMap(documentsIn);
    const csv = manifests.find(({ kind }) => kind === "ClusterServiceVersion");
    const examples = JSON.parse(csv.metadata.annotations?.["alm-examples"] || "[]");
    for (const { spec } of manifests.filter(({ kind }) => kind === "CustomResourceDefinition")) {
      const version = spec.versions?.find(({ storage }) => storage) ?? { name: spec.version };
      const schema = (version.schema ?? spec.validation)?.openAPIV3Schema?.properties?.spec ?? {};
      const isOfKind = ({ kind }) => kind === spec.names.kind;
      const owned = csv.spec.customresourcedefinitions.owned.filter(isOfKind);
      const entry = owned.find((candidate) => candidate.version === version.name) ?? owned[0];
      subjects.push({
        name: `${name} ${spec.names.kind}`,
        schema: JSON.stringify(schema),
        descriptors: JSON.stringify({ spec: entry?.specDescriptors }),
        samples: examples
          .filter(isOfKind)
          .flatMap((example) => example.spec ?? [])
          .slice(0, MAX_SAMPLES),
      });
    }
  }
  return subjects;
}
