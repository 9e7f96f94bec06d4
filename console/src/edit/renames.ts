// Keeps the references to a component, a step or the like right while its name is typed in the form.
import type { JsonObject } from "../api/resources";
import { instanceNameOf } from "./components";
import { formatPath, listAt, type Path, pathsWhere, textAt, type Value, valueAt, withField } from "./document";
import type { Draft, Renaming } from "./draft";

/** One set of names, such as those of the steps, and the fields that refer to them. */
interface Names {
  of: (manifest: JsonObject) => string[];
  /** Returns the fields that have a text and, by their place, refer to one of these names. */
  references: (manifest: JsonObject, text: string) => Path[];
  /** How a reference writes a name, unless as it is. */
  spell?: (name: string) => string;
}

const COMPONENT = "spec.components.*";
const POLICY = "spec.policies.*";
const STEPS = ["spec.workflow.steps.*", "spec.workflow.steps.*.subSteps.*"];
const INSTANCES_AND_TRAITS = [COMPONENT, `${COMPONENT}.traits.*`];

function below(patterns: string[], rest: string): string[] {
  return patterns.map((pattern) => `${pattern}.${rest}`);
}

/** In a pattern, `*` stands for each index of a list. */
function pathsOf(manifest: JsonObject, pattern: string): Path[] {
  let paths: Path[] = [[]];
  for (const step of pattern.split(".")) {
    paths = paths.flatMap((path): Path[] =>
      step === "*" ? listAt(manifest, ...path).map((_, index) => [...path, index]) : [[...path, step]],
    );
  }
  return paths;
}

function namesAt(patterns: string[]): Names["of"] {
  return (manifest) =>
    patterns.flatMap((pattern) => pathsOf(manifest, pattern)).map((path) => textAt(manifest, ...path));
}

function referencesAt(patterns: string[]): Names["references"] {
  return (manifest, text) =>
    patterns.flatMap((pattern) => pathsOf(manifest, pattern)).filter((path) => valueAt(manifest, path) === text);
}

function inSpec(manifest: JsonObject, text: string): Path[] {
  return pathsWhere(manifest, (value: Value) => value === text).filter(([first]) => first === "spec");
}

/** The properties of other types may have the same fields with another meaning. */
function inProperties(manifest: JsonObject, text: string, entries: string[], type: string, field: string): Path[] {
  const paths = referencesAt(below(entries, `properties.${field}`))(manifest, text);
  return paths.filter((path) => textAt(manifest, ...path.slice(0, path.indexOf("properties")), "type") === type);
}

const stepNames = namesAt(below(STEPS, "name"));
const stepDependencies = referencesAt(below(STEPS, "dependsOn.*"));

function referencesToComponent(manifest: JsonObject, name: string): Path[] {
  const selectors = [`${COMPONENT}.dependsOn.*`, `${POLICY}.properties.rules.*.selector.componentNames.*`];
  return [
    ...referencesAt(selectors)(manifest, name),
    ...inProperties(manifest, name, STEPS, "apply-component", "component"),
    ...inProperties(manifest, name, [POLICY], "override", "components.*.name"),
    ...inProperties(manifest, name, [POLICY], "override", "selector.*"),
    ...inProperties(manifest, name, [POLICY], "replication", "selector.*"),
    // A step may also be referred to by the component that it applies.
    ...(stepNames(manifest).includes(name) ? [] : stepDependencies(manifest, name)),
  ];
}

function referencesToInstance(manifest: JsonObject, name: string): Path[] {
  const sources = inSpec(manifest, name).filter((path) => formatPath(path).endsWith("].from.component"));
  return [...referencesAt([`${COMPONENT}.dependencies.*`])(manifest, name), ...sources];
}

const OF_APPLICATION: Names[] = [
  { of: namesAt([`${COMPONENT}.name`]), references: referencesToComponent },
  { of: stepNames, references: stepDependencies },
  {
    of: namesAt([`${POLICY}.name`]),
    references: (manifest, name) => inProperties(manifest, name, STEPS, "deploy", "policies.*"),
  },
  {
    of: namesAt(below([COMPONENT, ...STEPS], "outputs.*.name")),
    references: referencesAt(below([COMPONENT, ...STEPS], "inputs.*.from")),
  },
];

const OF_CONFIGURATION: Names[] = [
  { of: (manifest) => listAt(manifest, "spec", "components").map(instanceNameOf), references: referencesToInstance },
  { of: namesAt(["spec.scopes.*.name"]), references: referencesAt([`${COMPONENT}.applicationScopes.*`]) },
  { of: namesAt(["spec.variables.*.name"]), references: inSpec, spell: (name) => `[fromVariable(${name})]` },
  {
    of: namesAt(below(INSTANCES_AND_TRAITS, "dataOutputs.*.name")),
    references: referencesAt(below(INSTANCES_AND_TRAITS, "dataInputs.*.valueFrom.dataOutputName")),
  },
];

/** Returns the index of the only name that differs. Adding, removing or moving an entry renames none. */
function renamedIndex(before: string[], after: string[]): number | undefined {
  const differing = [...after.keys()].filter((index) => before[index] !== after[index]);
  return before.length === after.length && differing.length === 1 ? differing[0] : undefined;
}

function withCarried(draft: Draft, names: Names, others: string[], renaming: Renaming): Draft {
  const { typed, referredAs, foreign } = renaming;
  if (typed === "" || others.includes(typed)) {
    return { ...draft, renaming };
  }
  const spell = names.spell ?? String;
  const isOwnName = referredAs !== "" && !others.includes(referredAs);
  const found = isOwnName ? names.references(draft.manifest, spell(referredAs)) : [];
  const own = found.filter((path) => !foreign.includes(formatPath(path)));
  const ownFields = own.map(formatPath);
  const met = names.references(draft.manifest, spell(typed)).map(formatPath);
  return {
    ...draft,
    manifest: own.reduce((manifest, path) => withField(manifest, path, spell(typed)), draft.manifest),
    renaming: { ...renaming, referredAs: typed, foreign: met.filter((field) => !ownFields.includes(field)) },
  };
}

/** If the edit from `old` to `edited` has changed a name, changes the references to it too. */
export function withRenameCarried(old: Draft, edited: Draft): Draft {
  const sets = edited.manifest.kind === "Application" ? OF_APPLICATION : OF_CONFIGURATION;
  for (const [set, names] of sets.entries()) {
    const before = names.of(old.manifest);
    const after = names.of(edited.manifest);
    const index = renamedIndex(before, after);
    if (index !== undefined) {
      const entry = `${set}/${index}`;
      const oldName = before[index] ?? "";
      const ongoing = old.renaming?.entry === entry && old.renaming.typed === oldName ? old.renaming : undefined;
      const renaming = { entry, referredAs: oldName, foreign: [], ...ongoing, typed: after[index] ?? "" };
      return withCarried(edited, names, after.toSpliced(index, 1), renaming);
    }
  }
  return edited;
}
