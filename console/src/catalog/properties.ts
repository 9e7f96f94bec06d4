// Turns a schema into the rows of its documentation.
import type { Json, JsonObject } from "../api/resources";
import { isObject, itemsOf } from "../forms/paths";

export const MAX_PROPERTIES = 400;
const MAX_DEPTH = 5;
const MAX_VISITS = 20_000;

export interface Property {
  path: string;
  type: string;
  isRequired: boolean;
  defaultValue: string | undefined;
  description: string;
}

function asObject(value: Json | undefined): JsonObject {
  return isObject(value) ? value : {};
}

function resolved(schema: JsonObject, root: JsonObject): JsonObject {
  if (typeof schema.$ref !== "string" || !schema.$ref.startsWith("#/")) {
    return schema;
  }
  const names = schema.$ref.split("/").slice(1);
  return { ...names.reduce((outer, name) => asObject(outer[name]), root), ...schema };
}

function typeOf(schema: JsonObject): string {
  if (Array.isArray(schema.enum)) {
    return schema.enum.map((each) => JSON.stringify(each)).join(" | ");
  }
  if (schema["x-kubernetes-int-or-string"] === true) {
    return "integer | string";
  }
  const alternatives = [...itemsOf(schema.oneOf), ...itemsOf(schema.anyOf)].map((each) => asObject(each).type);
  // `x-oam-type` is the type of a chart's default, which the chart's own schema does not enforce.
  const types = [schema.type ?? schema["x-oam-type"] ?? alternatives]
    .flat(2)
    .filter((each) => typeof each === "string");
  return [...new Set(types)].join(" | ") || "any";
}

/** Lists the fields depth first, with the required ones first on each level. Those of alternatives are listed together. */
export function propertiesOf(root: JsonObject): Property[] {
  const found = new Map<string, Property>();
  let visits = 0;
  const visit = (written: JsonObject, path: string, depth: number, isCertain: boolean): void => {
    visits += 1;
    if (depth > MAX_DEPTH || visits > MAX_VISITS) {
      return;
    }
    const schema = resolved(written, root);
    const required = itemsOf(schema.required);
    const fields = Object.entries(asObject(schema.properties));
    fields.sort(([one], [other]) => Number(required.includes(other)) - Number(required.includes(one)));
    for (const [name, value] of fields) {
      const field = resolved(asObject(value), root);
      const own = path ? `${path}.${name}` : name;
      if (!found.has(own) && found.size < MAX_PROPERTIES) {
        found.set(own, {
          path: own,
          type: typeOf(field),
          isRequired: isCertain && required.includes(name),
          defaultValue: JSON.stringify(field.default),
          description: typeof field.description === "string" ? field.description : "",
        });
        visit(field, own, depth + 1, true);
      }
    }
    if (schema.items) {
      visit(asObject(schema.items), `${path}[]`, depth + 1, true);
    }
    for (const part of [schema.allOf, schema.oneOf, schema.anyOf, schema.then, schema.else].flat().filter(Boolean)) {
      visit(asObject(part), path, depth + 1, false);
    }
  };
  visit(root, "", 0, true);
  return [...found.values()];
}
