// Changes of a form's value. Each copies the containers on one path, and shares all else with the old value.
import type { Json, JsonObject } from "../api/resources";
import { childOf, entriesOf, isObject, type Path, type Step } from "./paths";

/**
 * The objects that exist only because a field was set in them, by path, each with what stood there before. Such an
 * object goes again with its last field. Any other stays, since an empty object such as `emptyDir: {}` has a meaning.
 */
export type ImpliedObjects = Map<string, null | undefined>;

function keyOf(path: Path): string {
  return path.map((step) => `${JSON.stringify(step)}/`).join("");
}

function withChild(parent: Json | undefined, step: Step, child: Json | undefined): Json {
  if (Array.isArray(parent) && typeof step === "number") {
    return parent.with(step, child ?? null);
  }
  const fields = new Map(entriesOf(parent));
  if (child === undefined) {
    fields.delete(String(step));
  } else {
    fields.set(String(step), child);
  }
  return Object.fromEntries(fields);
}

/** Returns the root with a value at a path, or without the field there if the value is undefined. */
export function withValue(
  root: Json | undefined,
  path: Path,
  value: Json | undefined,
  implied: ImpliedObjects,
): Json | undefined {
  const replaced = keyOf(path);
  for (const key of implied.keys()) {
    if (key.startsWith(replaced)) implied.delete(key);
  }

  function rebuild(old: Json | undefined, depth: number): Json | undefined {
    const step = path[depth];
    if (step === undefined) {
      return value;
    }
    const key = keyOf(path.slice(0, depth));
    if (old === undefined || old === null) {
      implied.set(key, old);
    }
    const rebuilt = withChild(old, step, rebuild(childOf(old, step), depth + 1));
    if (!implied.has(key) || !isObject(rebuilt) || entriesOf(rebuilt).length > 0) {
      return rebuilt;
    }
    const before = implied.get(key);
    implied.delete(key);
    return before;
  }

  return rebuild(root, 0);
}

export function withFieldRenamed(object: Json | undefined, oldName: string, newName: string): JsonObject {
  return Object.fromEntries(entriesOf(object).map(([name, value]) => [name === oldName ? newName : name, value]));
}
