// One level of a schema, resolved for the value that it has now. Deeper levels are read only when they are shown.
import type { Json, JsonObject } from "../api/resources";
import { type Alternatives, branchesOfTypes, readAlternatives } from "./alternatives";
import {
  addParts,
  choicesOf,
  declaredFields,
  first,
  firstText,
  impliedType,
  partsOf,
  requiredFields,
  type Type,
  typeOf,
  typesNamed,
  typesOf,
} from "./keywords";
import { childOf, entriesOf, isObject, itemsOf, type Path, type Step } from "./paths";
import { Reader, unlessUnreadable } from "./reader";
import { fits, schemasOfField } from "./validator";

export interface Shape {
  /** All schemas that apply, with those of the chosen branches and of the conditions that hold. */
  parts: JsonObject[];
  /** The schemas of the other branches and conditions. */
  inactiveParts: JsonObject[];
  alternatives: Alternatives[];
  /** The types that are allowed, or else the likely ones. There are none if nothing is known of the value. */
  types: Type[];
  /** The schema allows only `types`. */
  isTyped: boolean;
  choices: Json[] | undefined;
  title: string | undefined;
  description: string | undefined;
  default: Json | undefined;
  fields: string[];
  required: Set<string>;
  /** What the schema says of fields that it does not declare. */
  others: "described" | "accepted" | "refused" | "unmentioned";
}

/** A field that is left out has its default when the server tests a condition. */
function withDefaults(reader: Reader, parts: JsonObject[], value: Json | undefined): Json | undefined {
  const fields = declaredFields(reader, parts);
  if (fields.size === 0 || !isObject(value ?? {})) {
    return value ?? first(parts, "default");
  }
  const defaults = [...fields].flatMap(([name, schemas]): [string, Json][] => {
    const given = schemas.map((schema) => childOf(schema, "default")).find((found) => found !== undefined);
    return given === undefined ? [] : [[name, given]];
  });
  return Object.fromEntries([...defaults, ...entriesOf(value)]);
}

function dependentSchemas(part: JsonObject, value: Json | undefined): Json[] {
  const dependencies = [part.dependencies, part.dependentSchemas, part.dependentRequired].flatMap(entriesOf);
  const active = dependencies.filter(([name]) => childOf(value, name) !== undefined);
  return active.map(([, dependent]) => (Array.isArray(dependent) ? { required: dependent } : dependent));
}

/** Returns the parts of some schemas whichever of their conditions hold, as far as they can be read. */
function partsInAnyCase(reader: Reader, schemas: Json[]): JsonObject[] {
  const parts = new Set<JsonObject>();
  unlessUnreadable(() => {
    for (const schema of schemas) {
      addParts(reader, parts, schema);
    }
    for (const part of parts) {
      addParts(reader, parts, part.then);
      addParts(reader, parts, part.else);
    }
  });
  return [...parts];
}

function resolve(
  reader: Reader,
  schema: Json,
  value: Json | undefined,
  picks: number[],
): Pick<Shape, "parts" | "inactiveParts" | "alternatives"> {
  const parts = new Set<JsonObject>();
  const alternatives: Alternatives[] = [];
  const inactive: Json[] = [];
  let tested: Json | undefined;

  function choose(branches: Json[]): void {
    const likely = value ?? first([...parts], "default");
    const read = readAlternatives(reader, branches, [...parts], likely, picks[alternatives.length]);
    addParts(reader, parts, read.schema);
    if (read.alternatives) {
      alternatives.push(read.alternatives);
      inactive.push({ allOf: branches.filter((branch) => branch !== read.schema) });
    }
  }

  addParts(reader, parts, schema);
  // The loop also reaches the parts that it adds.
  for (const part of parts) {
    for (const branches of [part.oneOf, part.anyOf].filter(Array.isArray)) {
      reader.spend(parts.size);
      choose(branches);
      tested = undefined;
    }
    if (part.if !== undefined) {
      tested ??= withDefaults(reader, [...parts], value) ?? {};
      const holds = fits(reader, part.if, tested);
      addParts(reader, parts, holds ? part.then : part.else);
      inactive.push((holds ? part.else : part.then) ?? true);
    }
    for (const dependent of dependentSchemas(part, value)) {
      addParts(reader, parts, dependent);
    }
  }
  if (!choicesOf(reader, [...parts])) {
    choose(branchesOfTypes(typesOf([...parts]) ?? []));
  }
  return { parts: [...parts], inactiveParts: partsInAnyCase(reader.share(), inactive), alternatives };
}

function likelyTypes(parts: JsonObject[], value: Json | undefined): Type[] {
  const hinted = typesNamed(first(parts, "x-oam-type")).at(0);
  const likely = impliedType(parts) ?? hinted ?? typeOf(first(parts, "default"));
  const type = likely && (typeOf(value) ?? likely);
  const isNumeric = (some: Type | undefined): boolean => some === "number" || some === "integer";
  // A chart takes text where it has a number, so the input has to take both.
  if (isNumeric(type) || (type === "string" && isNumeric(likely))) {
    return ["number", "integer", "string"];
  }
  return type ? [type] : [];
}

function othersOf(parts: JsonObject[]): Shape["others"] {
  const additional = parts.map((part) => part.additionalProperties);
  const hasPatterns = parts.some((part) => entriesOf(part.patternProperties).length > 0);
  if (hasPatterns || additional.some((schema) => entriesOf(schema).length > 0)) return "described";
  if (additional.includes(false)) return "refused";
  const preserves = first(parts, "x-kubernetes-preserve-unknown-fields") === true;
  return preserves || additional.some(Boolean) ? "accepted" : "unmentioned";
}

/**
 * Returns the fields that apply now. A schema from CUE also lists its conditional fields outside their conditions, with
 * an empty schema, so that they do not count as undeclared.
 */
function offeredFields(reader: Reader, parts: JsonObject[], inactiveParts: JsonObject[]): string[] {
  const conditional = declaredFields(reader, inactiveParts);
  const isOnlyListed = (name: string, schemas: Json[]): boolean =>
    conditional.has(name) && schemas.length === 1 && entriesOf(schemas[0]).length === 0;
  return [...declaredFields(reader, parts)]
    .filter(([name, schemas]) => !schemas.some(isForbidden) && !isOnlyListed(name, schemas))
    .map(([name]) => name);
}

function isForbidden(schema: Json): boolean {
  const negated = childOf(schema, "not");
  return schema === false || negated === true || (isObject(negated) && entriesOf(negated).length === 0);
}

/** Returns undefined for a schema that cannot be read. `picks` has the branches that the user has chosen, in order. */
export function shapeOf(
  root: JsonObject,
  schema: Json,
  value: Json | undefined,
  picks: number[] = [],
): Shape | undefined {
  return unlessUnreadable(() => {
    const reader = new Reader(root);
    const { parts, inactiveParts, alternatives } = resolve(reader, schema, value, picks);
    const types = typesOf(parts);
    return {
      parts,
      inactiveParts,
      alternatives,
      types: types ?? likelyTypes(parts, value),
      isTyped: types !== undefined,
      choices: choicesOf(reader, parts),
      title: firstText(parts, "title"),
      description: firstText(parts, "description"),
      default: first(parts, "default"),
      fields: offeredFields(reader, parts, inactiveParts),
      required: requiredFields(parts),
      others: othersOf(parts),
    };
  });
}

/** Returns the schema of a field or an item. It is empty if it cannot be told, and the value is then edited as YAML. */
export function childSchema(root: JsonObject, shape: Shape, step: Step): JsonObject {
  const reader = new Reader(root);
  const isItem = typeof step === "number";
  const found = unlessUnreadable(() =>
    shape.parts.flatMap((part) => (isItem ? [part.items] : schemasOfField(reader, part, step))),
  );
  const schemas: Json[] = (found ?? []).filter(isObject);
  const inherited = isItem ? undefined : childOf(shape.default, step);
  if (inherited !== undefined) {
    schemas.push({ default: inherited });
  }
  // A condition that does not hold here may have fields further down, which are not to be offered there.
  const inactive = unlessUnreadable(() => {
    reader.spend(shape.inactiveParts.length);
    return shape.inactiveParts.map((part) => (isItem ? part.items : childOf(part.properties, step)));
  });
  if (inactive?.some(isObject)) {
    schemas.push({ if: true, else: { allOf: inactive.filter(isObject) } });
  }
  return { allOf: schemas };
}

/** Whether a required field has to be filled in, which one with a default need not be. */
export function needsValue(root: JsonObject, shape: Shape, name: string): boolean {
  if (!shape.required.has(name)) {
    return false;
  }
  const parts = unlessUnreadable(() => partsOf(new Reader(root), childSchema(root, shape, name)));
  return first(parts ?? [], "default") === undefined;
}

/** Returns the value or else the default at a path, or undefined if the schema has no such field. */
export function settingAt(root: JsonObject, value: Json | undefined, path: Path): { value?: Json } | undefined {
  let inner = value;
  let shape = shapeOf(root, root, value);
  for (const step of path) {
    if (!shape) return undefined;
    inner = childOf(inner, step);
    const isClosed = shape.fields.length > 0 && (shape.others === "refused" || shape.others === "unmentioned");
    if (inner === undefined && isClosed && !shape.fields.includes(String(step))) return undefined;
    shape = shapeOf(root, childSchema(root, shape, step), inner);
  }
  return { value: inner ?? shape?.default };
}

/** Returns the value of an item or an entry that the user has just added. */
export function initialValue(root: JsonObject, schema: Json): Json {
  const shape = shapeOf(root, schema, undefined);
  const types = shape?.types ?? [];
  const [choice] = itemsOf(shape?.choices);
  if (choice !== undefined) return choice;
  if (types.includes("object")) return {};
  if (types.includes("array")) return [];
  return types.includes("boolean") ? false : "";
}
