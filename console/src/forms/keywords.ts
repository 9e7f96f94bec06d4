// What the parts of a schema say together. The parts are the schemas that all apply to one value.
import type { Json, JsonObject } from "../api/resources";
import { entriesOf, isObject, itemsOf, textOf } from "./paths";
import type { Reader } from "./reader";

const TYPES = ["object", "array", "string", "number", "integer", "boolean"] as const;
export type Type = (typeof TYPES)[number];

/** Adds a schema to the parts, with all that it includes by `$ref` and `allOf`. A part is added only once. */
export function addParts(reader: Reader, parts: Set<JsonObject>, schema: Json | undefined, depth = 0): void {
  reader.spend(1, depth);
  if (!isObject(schema) || parts.has(schema)) return;
  parts.add(schema);
  if (typeof schema.$ref === "string") {
    addParts(reader, parts, reader.follow(schema.$ref), depth + 1);
  }
  for (const inner of itemsOf(schema.allOf)) {
    addParts(reader, parts, inner, depth + 1);
  }
}

export function partsOf(reader: Reader, schema: Json | undefined): JsonObject[] {
  const parts = new Set<JsonObject>();
  addParts(reader, parts, schema);
  return [...parts];
}

export function first(parts: JsonObject[], keyword: string): Json | undefined {
  return parts.find((part) => part[keyword] !== undefined)?.[keyword];
}

export function firstText(parts: JsonObject[], keyword: string): string | undefined {
  return textOf(first(parts, keyword));
}

export function typeOf(value: Json | undefined): Type | undefined {
  if (value === undefined || value === null) return undefined;
  if (Array.isArray(value)) return "array";
  if (Number.isInteger(value)) return "integer";
  return TYPES.find((type) => type === typeof value);
}

export function allows(types: Type[], value: Json | undefined): boolean {
  const type = typeOf(value);
  return type === undefined || types.includes(type);
}

/** Returns the types that a keyword such as `type` names. Null is not among them, since any field can show it. */
export function typesNamed(names: Json | undefined): Type[] {
  const given = [names].flat();
  return TYPES.filter((type) => given.includes(type) || (type === "integer" && given.includes("number")));
}

/** Returns the types that all parts allow, or undefined if none of them names any. */
export function typesOf(parts: JsonObject[]): Type[] | undefined {
  let types: Type[] | undefined;
  for (const part of parts) {
    const isIntOrString = part["x-kubernetes-int-or-string"] === true || part.format === "int-or-string";
    // A quantity such as 0.5 may be written as a number, although OpenAPI calls it a string.
    const quantity = part["x-oam-quantity"] === true ? ["number", "string"] : undefined;
    const names = isIntOrString ? ["integer", "string"] : (quantity ?? part.type);
    if (names !== undefined) {
      types = typesNamed(names).filter((type) => types?.includes(type) ?? true);
    }
  }
  return types;
}

/** Returns the values that all parts allow, or undefined if none of them lists any. */
export function choicesOf(reader: Reader, parts: JsonObject[]): Json[] | undefined {
  let choices: Json[] | undefined;
  for (const part of parts) {
    const listed = part.const === undefined ? part.enum : [part.const];
    if (!Array.isArray(listed)) continue;
    reader.spend(listed.length);
    const allowed = new Set(listed.map((choice) => JSON.stringify(choice)));
    choices = (choices ?? listed).filter((choice) => allowed.has(JSON.stringify(choice)));
  }
  return choices;
}

/** Returns the schemas of each declared field, in the order of their first declaration. */
export function declaredFields(reader: Reader, parts: JsonObject[]): Map<string, Json[]> {
  const fields = new Map<string, Json[]>();
  for (const [name, schema] of parts.flatMap((part) => entriesOf(part.properties))) {
    reader.spend(1);
    fields.set(name, [...(fields.get(name) ?? []), schema]);
  }
  return fields;
}

export function requiredFields(parts: JsonObject[]): Set<string> {
  const names = parts.flatMap((part) => itemsOf(part.required));
  return new Set(names.filter((name) => typeof name === "string"));
}

/** Returns the type for which a schema without `type` has keywords. */
export function impliedType(parts: JsonObject[]): Type | undefined {
  const has = (keyword: string): boolean => isObject(first(parts, keyword));
  if (has("properties") || has("additionalProperties") || has("patternProperties")) return "object";
  return has("items") ? "array" : undefined;
}
