// Reads and changes a JSON document by path. A user may type any shape, so nothing here assumes one.
import type { Json, JsonObject } from "../api/resources";
import { isObject, itemsOf, type Path, valueAt } from "../forms/paths";

export { areEqual, formatPath, isObject, type Path, startsWith, valueAt } from "../forms/paths";

export type Value = Json | undefined;

export function textAt(root: Value, ...path: Path): string {
  const value = valueAt(root, path);
  return typeof value === "string" ? value : "";
}

export function listAt(root: Value, ...path: Path): Json[] {
  return itemsOf(valueAt(root, path));
}

export function textsAt(root: Value, ...path: Path): string[] {
  return listAt(root, ...path).filter((item) => typeof item === "string");
}

export function objectAt(root: Value, ...path: Path): JsonObject {
  const value = valueAt(root, path);
  return isObject(value) ? value : {};
}

/** Returns a copy that has the value at the path. Undefined removes the field or the item. */
export function withValue(root: Value, [step, ...rest]: Path, value: Value): Value {
  if (step === undefined) {
    return value;
  }
  const old = valueAt(root, [step]);
  if (old === undefined && value === undefined) {
    return root;
  }
  const inner = withValue(old, rest, value);
  if (typeof step === "number") {
    return inner === undefined ? listAt(root).toSpliced(step, 1) : listAt(root).toSpliced(step, 1, inner);
  }
  return inner === undefined ? without(objectAt(root), [step]) : { ...objectAt(root), [step]: inner };
}

export function withField(root: JsonObject, path: Path, value: Value): JsonObject {
  return objectAt(withValue(root, path, value));
}

export function without(object: JsonObject, names: string[]): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([name]) => !names.includes(name)));
}

export function only(object: JsonObject, names: string[]): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([name]) => names.includes(name)));
}

export function unlessEmpty<T extends Json[] | JsonObject>(value: T): T | undefined {
  return Object.keys(value).length > 0 ? value : undefined;
}

export function fieldNames(...objects: JsonObject[]): string[] {
  return [...new Set(objects.flatMap(Object.keys))];
}

/** Returns the path of every value that passes the test. */
export function pathsWhere(value: Value, test: (value: Value) => boolean): Path[] {
  if (test(value)) {
    return [[]];
  }
  const children: [string | number, Value][] = Array.isArray(value)
    ? [...value.entries()]
    : Object.entries(objectAt(value));
  return children.flatMap(([step, child]) => pathsWhere(child, test).map((path) => [step, ...path]));
}

/** Returns the name, with a number if it is taken. */
export function unusedName(name: string, taken: string[]): string {
  let candidate = name;
  for (let number = 2; taken.includes(candidate); number += 1) {
    candidate = `${name}-${number}`;
  }
  return candidate;
}

/** Returns a value with its fields in the order of a model's, so that a diff shows only what has changed. */
export function inOrderOf(model: Value, value: Value): Value {
  if (Array.isArray(value)) {
    return value.map((item, index) => inOrderOf(valueAt(model, [index]), item) ?? null);
  }
  if (!isObject(value)) {
    return value;
  }
  const names = fieldNames(objectAt(model), value).filter((name) => Object.hasOwn(value, name));
  return Object.fromEntries(names.map((name) => [name, inOrderOf(valueAt(model, [name]), value[name])]));
}

/** Returns the paths of the numbers that may have been rounded when they were read. */
export function inexactNumbersIn(root: Value): Path[] {
  return pathsWhere(root, (value) => typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER));
}
