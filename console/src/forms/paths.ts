// Paths into JSON values. Only own fields count, so that `__proto__` and `constructor` are names like any other.
import type { Json, JsonObject } from "../api/resources";

export type Step = string | number;
export type Path = Step[];

const MAX_STEPS = 100;

/** Returns the steps of a path such as `a[0].b` or `labels[app.kubernetes.io/name]`. */
export function parsePath(text: string): Path {
  const steps: Path = [];
  for (const [name, bracketed] of text.matchAll(/\[([^[\]]*)\]|[^.[\]]+/g)) {
    const isIndex = /^\d+$/.test(bracketed ?? "");
    steps.push(isIndex ? Number(bracketed) : (bracketed ?? name));
    if (steps.length === MAX_STEPS) break;
  }
  return steps;
}

export function formatPath(path: Path): string {
  const steps = path.map((step) => (typeof step === "number" || step.includes(".") ? `[${step}]` : `.${step}`));
  return steps.join("").replace(/^\./, "");
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function childOf(value: Json | undefined, step: Step): Json | undefined {
  if (Array.isArray(value)) {
    return /^\d+$/.test(String(step)) ? value[Number(step)] : undefined;
  }
  return isObject(value) && Object.hasOwn(value, step) ? value[step] : undefined;
}

export function valueAt(value: Json | undefined, path: Path): Json | undefined {
  return path.reduce(childOf, value);
}

/** Returns the fields of an object, and none for any other value. */
export function entriesOf(value: Json | undefined): [string, Json][] {
  const entries = isObject(value) ? Object.entries(value) : [];
  return entries.filter((entry): entry is [string, Json] => entry[1] !== undefined);
}

/** Returns the items of a list, and none for any other value. */
export function itemsOf(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

export function textOf(value: Json | undefined): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined;
}

export function startsWith(path: Path, start: Path): boolean {
  return start.length <= path.length && start.every((step, depth) => String(step) === String(path[depth]));
}

/** Compares two values, whatever the order of their fields. */
export function areEqual(left: Json | undefined, right: Json | undefined): boolean {
  if (left === right) {
    return true;
  }
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, index) => areEqual(item, right[index]));
  }
  if (isObject(left) && isObject(right)) {
    const names = new Set([...Object.keys(left), ...Object.keys(right)]);
    return [...names].every((name) => areEqual(childOf(left, name), childOf(right, name)));
  }
  return false;
}
