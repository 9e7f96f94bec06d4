// How a form offers the branches of a `oneOf` or an `anyOf`.
import type { Json, JsonObject } from "../api/resources";
import {
  allows,
  choicesOf,
  declaredFields,
  firstText,
  impliedType,
  partsOf,
  requiredFields,
  type Type,
  typeOf,
  typesOf,
} from "./keywords";
import { childOf, entriesOf } from "./paths";
import { type Reader, unlessUnreadable } from "./reader";
import { fits } from "./validator";

const MAX_NAMES_IN_LABEL = 3;
const MAX_LABEL_LENGTH = 80;
/** Values of these types are typed into one input, so they need no choice between them. */
const TYPED: Type[] = ["string", "number", "integer"];
const TYPE_LABELS: Record<Type, string> = {
  object: "Fields",
  array: "List",
  string: "Text",
  number: "Number",
  integer: "Whole number",
  boolean: "True or false",
};

export interface Branch {
  schema: Json;
  label: string;
  types: Type[] | undefined;
  choices: Json[] | undefined;
  fields: string[];
  /** The fields that have one possible value, such as `kind`. They tell the branches apart. */
  constants: [string, Json][];
}

export interface Alternatives {
  branches: Branch[];
  chosen: number;
}

function labelOf(branch: Omit<Branch, "label">, required: Set<string>): string {
  if (branch.constants.length > 0) {
    return branch.constants.map(([name, value]) => `${name}: ${value}`).join(", ");
  }
  const fields = branch.fields.toSorted((a, b) => Number(required.has(b)) - Number(required.has(a)));
  const names = branch.choices?.map((choice) => JSON.stringify(choice)) ?? fields;
  if (names.length > 0) {
    return names.slice(0, MAX_NAMES_IN_LABEL).join(", ") + (names.length > MAX_NAMES_IN_LABEL ? ", …" : "");
  }
  const types = branch.types?.filter((type) => type !== "integer" || !branch.types?.includes("number"));
  return types?.map((type) => TYPE_LABELS[type]).join(" or ") ?? "Any value";
}

function branchOf(reader: Reader, schema: Json): Branch {
  const parts = partsOf(reader, schema);
  const fields = declaredFields(reader, parts);
  const constants: [string, Json][] = [];
  for (const [name, schemas] of fields) {
    const [only, another] = choicesOf(reader, partsOf(reader, { allOf: schemas })) ?? [];
    if (only !== undefined && typeof only !== "object" && another === undefined) constants.push([name, only]);
  }
  const choices = choicesOf(reader, parts);
  const implied = impliedType(parts);
  const ofChoices = choices && [...new Set(choices.flatMap((choice) => typeOf(choice) ?? []))];
  const types = typesOf(parts) ?? ofChoices ?? (implied && [implied]);
  const branch = { schema, types, choices, fields: [...fields.keys()], constants };
  const label = firstText(parts, "title") ?? labelOf(branch, requiredFields(parts));
  return { ...branch, label: label.slice(0, MAX_LABEL_LENGTH) };
}

/** Returns the branch that is closest to a value, which may be incomplete or wrong. */
function closestBranch(reader: Reader, branches: Branch[], value: Json | undefined): number {
  if (value === undefined || value === null) {
    return 0;
  }
  const names = new Set(entriesOf(value).map(([name]) => name));
  const scores = branches.map((branch) => {
    if (branch.types && !allows(branch.types, value)) return -2;
    if (branch.constants.some(([name, constant]) => (childOf(value, name) ?? constant) !== constant)) return -1;
    const known = branch.fields.filter((name) => names.has(name)).length;
    const isValid = unlessUnreadable(() => fits(reader.share(), branch.schema, value));
    return known + (isValid ? 0.5 : 0);
  });
  return scores.indexOf(Math.max(...scores));
}

/** Whether branches only restrict what the other parts declare, as `oneOf: [{required: [a]}, {required: [b]}]` does. */
function onlyRestrict(reader: Reader, branches: Branch[], parts: JsonObject[]): boolean {
  const declared = declaredFields(reader, parts);
  const addsNothing = (branch: Branch): boolean =>
    branch.types === undefined || (branch.fields.length > 0 && branch.fields.every((name) => declared.has(name)));
  return branches.every(addsNothing);
}

/** Returns one schema in place of branches that fit into one control. */
function merged(branches: Branch[]): JsonObject | undefined {
  const listed = branches.flatMap((branch) => branch.choices ?? []);
  if (branches.every((branch) => branch.choices)) {
    return { enum: listed };
  }
  if (branches.every((branch) => branch.types?.every((type) => TYPED.includes(type)))) {
    return { type: branches.flatMap((branch) => branch.types ?? []), examples: listed };
  }
  return undefined;
}

/** Returns the schema that applies in place of some branches, and the alternatives if the user has to choose. */
export function readAlternatives(
  reader: Reader,
  schemas: Json[],
  parts: JsonObject[],
  value: Json | undefined,
  picked: number | undefined,
): { schema: Json | undefined; alternatives?: Alternatives } {
  const all = schemas.filter((schema) => schema !== false).map((schema) => branchOf(reader, schema));
  const branches = all.filter((branch) => branch.types?.length !== 0);
  if (branches.length <= 1) {
    return { schema: branches[0]?.schema };
  }
  if (onlyRestrict(reader, branches, parts)) {
    return { schema: undefined };
  }
  const single = merged(branches);
  if (single) {
    return { schema: single };
  }
  const chosen = picked !== undefined && picked < branches.length ? picked : closestBranch(reader, branches, value);
  return { schema: branches[chosen]?.schema, alternatives: { branches, chosen } };
}

/** Returns a branch for each control that values of several types need. */
export function branchesOfTypes(types: Type[]): Json[] {
  const typed = types.filter((type) => TYPED.includes(type));
  const others = types.filter((type) => !TYPED.includes(type));
  return [...(typed.length > 0 ? [typed] : []), ...others].map((type) => ({ type }));
}
