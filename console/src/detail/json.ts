// Reads fields of objects that users have written, in which anything may be absent or have another type.
import type { Json } from "../api/resources";
import { isObject, itemsOf, textOf } from "../forms/paths";

export { isObject };

export function at(value: Json | undefined, ...path: string[]): Json | undefined {
  return path.reduce((found, field) => (isObject(found) ? found[field] : undefined), value);
}

export function textAt(value: Json | undefined, ...path: string[]): string | undefined {
  return textOf(at(value, ...path));
}

export function itemsAt(value: Json | undefined, ...path: string[]): Json[] {
  return itemsOf(at(value, ...path));
}

export function textsAt(value: Json | undefined, ...path: string[]): string[] {
  return itemsAt(value, ...path).filter((item) => typeof item === "string");
}

/** Node 20, which runs the unit tests, lacks `Map.groupBy`. */
export function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key) ?? [];
    group.push(item);
    groups.set(key, group);
  }
  return groups;
}
