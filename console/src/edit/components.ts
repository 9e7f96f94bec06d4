// What a configuration's form needs to know of a Component or a ComponentSchematic.
import type { Json, JsonObject } from "../api/resources";
import { listAt, objectAt, textAt, textsAt, type Value, valueAt } from "./document";
import { locate } from "./faults";
import { V1ALPHA2 } from "./manifest";
import { definitionOfType, type Target, type Type } from "./types";

const JSON_TYPES: Record<string, string> = { int: "integer", double: "number", "[]string": "array" };

function typeOfValue(value: Value): string {
  if (value === undefined || value === null) {
    return "string";
  }
  return Array.isArray(value) ? "array" : typeof value;
}

function schemaOfParameter(parameter: Json, component: JsonObject, given: JsonObject): JsonObject {
  const description = textAt(parameter, "description") || undefined;
  if (component.kind === "ComponentSchematic") {
    const type = textAt(parameter, "type").toLowerCase() || "string";
    const preset = valueAt(parameter, ["default"]) ?? valueAt(parameter, ["value"]);
    return { type: JSON_TYPES[type] ?? type, description, default: preset };
  }
  // A Component's parameter has no type, and its default is what the workload has at its field.
  const workload = objectAt(component, "spec", "workload");
  const [field] = textsAt(parameter, "fieldPaths");
  const preset = field ? valueAt(workload, locate(field, workload)) : undefined;
  const type = typeOfValue(preset ?? valueAt(given, [textAt(parameter, "name")]));
  return { type, description, default: valueAt(parameter, ["required"]) ? undefined : preset };
}

export function parameterSchema(component: JsonObject, given: JsonObject): JsonObject {
  const properties: JsonObject = {};
  const required: string[] = [];
  for (const parameter of listAt(component, "spec", "parameters")) {
    const name = textAt(parameter, "name");
    const schema = schemaOfParameter(parameter, component, given);
    properties[name] = Object.fromEntries(Object.entries(schema).filter(([, value]) => value !== undefined));
    if (valueAt(parameter, ["required"]) === true && schema.default === undefined) {
      required.push(name);
    }
  }
  return { type: "object", properties, required };
}

/** Returns the type that a component gives as GROUP/VERSION.KIND, in either of its kinds. */
function definedTypeOf(component: JsonObject | undefined): string {
  const workload = objectAt(component, "spec", "workload");
  const embedded = workload.kind ? `${textAt(workload, "apiVersion")}.${textAt(workload, "kind")}` : "";
  return textAt(component, "spec", "workloadType") || embedded;
}

export function workloadTypeOf(component: JsonObject | undefined, workloads: Type[]): Type | undefined {
  const name = textAt(component, "spec", "workload", "type");
  return name ? workloads.find((type) => type.name === name) : definitionOfType(definedTypeOf(component), workloads);
}

export function workloadOf(component: JsonObject | undefined, workloads: Type[]): Target {
  const workload = objectAt(component, "spec", "workload");
  const type = workloadTypeOf(component, workloads);
  const name = textAt(workload, "type");
  if (name) {
    return type ?? { name };
  }
  const defines = definedTypeOf(component);
  return defines ? { defines, resource: type?.resource, name: workload.kind ? undefined : type?.name } : {};
}

export function newComponent(name: string, type: string): JsonObject {
  return { apiVersion: V1ALPHA2, kind: "Component", metadata: { name }, spec: { workload: { type } } };
}

/** Returns the component that an instance names, directly or by one of its revisions. */
export function componentNameOf(instance: Value): string {
  const pinned = textAt(instance, "revisionName").replace(/-v\d+$/, "");
  return textAt(instance, "componentName") || textAt(instance, "name") || pinned;
}

export function instanceNameOf(instance: Value): string {
  return textAt(instance, "instanceName") || componentNameOf(instance);
}
