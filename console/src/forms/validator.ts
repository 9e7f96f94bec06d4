// Decides conditions and tells alternatives apart. Whether a value is valid is for the server to say.
import { type Schema, validate } from "@cfworker/json-schema";
import type { Json, JsonObject } from "../api/resources";
import { childOf, entriesOf, isObject, itemsOf } from "./paths";
import { type Reader, UnreadableSchema } from "./reader";

const STEPS_PER_SCHEMA = 5;
const PLAIN_KEYWORDS = [
  "type",
  "const",
  "enum",
  "required",
  "minimum",
  "maximum",
  "exclusiveMinimum",
  "exclusiveMaximum",
  "multipleOf",
  "minLength",
  "maxLength",
  "minItems",
  "maxItems",
  "minProperties",
  "maxProperties",
];

/** Returns the schemas that one schema has for a field of an object. */
export function schemasOfField(reader: Reader, schema: JsonObject, name: string): Json[] {
  reader.spend(1);
  const matching = entriesOf(schema.patternProperties).filter(([pattern]) => reader.matches(pattern, name));
  const given = [childOf(schema.properties, name), ...matching.map(([, inner]) => inner)];
  const found = given.filter((inner) => inner !== undefined);
  return found.length > 0 || schema.additionalProperties === undefined ? found : [schema.additionalProperties];
}

/**
 * Returns the part of a schema that bears on one value, without references and patterns. The validator has no limits
 * of its own, and takes no more steps for this copy than making it has taken.
 */
function narrowed(reader: Reader, schema: Json | undefined, value: Json, depth: number): Json {
  reader.spend(STEPS_PER_SCHEMA, depth);
  if (!isObject(schema)) {
    return schema !== false;
  }
  if (typeof schema.pattern === "string" && typeof value === "string" && !reader.matches(schema.pattern, value)) {
    return false;
  }
  reader.spend(itemsOf(schema.enum).length + itemsOf(schema.required).length);
  const narrow = (inner: Json | undefined, innerValue = value): Json => narrowed(reader, inner, innerValue, depth + 1);
  const copy: JsonObject = Object.fromEntries(PLAIN_KEYWORDS.map((keyword) => [keyword, schema[keyword]]));
  for (const keyword of ["not", "if", "then", "else"]) {
    if (schema[keyword] !== undefined) copy[keyword] = narrow(schema[keyword]);
  }
  for (const keyword of ["anyOf", "oneOf"]) {
    if (Array.isArray(schema[keyword])) copy[keyword] = schema[keyword].map((inner) => narrow(inner));
  }
  const referenced = typeof schema.$ref === "string" ? [reader.follow(schema.$ref)] : [];
  copy.allOf = [...referenced, ...itemsOf(schema.allOf)].map((inner) => narrow(inner));
  const fields = entriesOf(value).map(([name, field]): [string, Json] => [
    name,
    narrow({ allOf: schemasOfField(reader, schema, name) }, field),
  ]);
  copy.properties = Object.fromEntries(fields);
  const { items, additionalItems, contains } = schema;
  copy.items = itemsOf(value).map((item, index) =>
    narrow(Array.isArray(items) ? (items[index] ?? additionalItems) : items, item),
  );
  if (
    contains !== undefined &&
    Array.isArray(value) &&
    !value.some((item) => fits(reader, contains, item, depth + 1))
  ) {
    return false;
  }
  return copy;
}

/** It throws an `UnreadableSchema` if that cannot be decided within the reader's limit. */
export function fits(reader: Reader, schema: Json, value: Json, depth = 0): boolean {
  const copy = narrowed(reader, schema, value, depth) as Schema | boolean;
  try {
    return validate(value, copy, "7", {}).valid;
  } catch {
    throw new UnreadableSchema("The schema is malformed.");
  }
}
