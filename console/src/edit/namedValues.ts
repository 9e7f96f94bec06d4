// Shows a list of `{name, value}` entries as the map that a form edits, and writes the map back into the list.
import type { Json, JsonObject } from "../api/resources";
import { YamlError } from "../yaml/text";
import { isObject, objectAt, textAt, unlessEmpty, type Value, valueAt } from "./document";
import type { Fault } from "./faults";

const NOT_A_MAP = "Write a map, with a line such as “name: value” for each value";

/** Whether an entry has its value itself, and not from `from` or `fromParam`. */
function isLiteral(entry: Json): boolean {
  return valueAt(entry, ["value"]) !== undefined;
}

export function namesSetElsewhere(entries: Json[]): string[] {
  return entries.filter((entry) => !isLiteral(entry)).map((entry) => textAt(entry, "name"));
}

export function toMap(entries: Json[]): JsonObject {
  return Object.fromEntries(
    entries.filter(isLiteral).map((entry) => [textAt(entry, "name"), valueAt(entry, ["value"])]),
  );
}

/** Returns the entries with the map's values, in their order and with their other fields. */
export function withMap(entries: Json[], map: JsonObject): Json[] {
  const names = entries.map((entry) => textAt(entry, "name"));
  const kept = entries.flatMap((entry) => {
    const value = valueAt(map, [textAt(entry, "name")]);
    if (!isLiteral(entry)) {
      return [entry];
    }
    return value === undefined ? [] : [{ ...objectAt(entry), value }];
  });
  const added = Object.entries(map).filter(([name, value]) => !names.includes(name) && value !== undefined);
  return [...kept, ...added.map(([name, value]) => ({ name, value }))];
}

/** Returns typed YAML as `toMap` will give it back, and throws if the entries cannot hold all of it. */
export function readAsEntries(entries: Json[], typed: Value): Value {
  if (typed !== undefined && !isObject(typed)) {
    throw new YamlError(1, NOT_A_MAP);
  }
  const taken = namesSetElsewhere(entries).find((name) => valueAt(typed, [name]) !== undefined);
  if (taken !== undefined) {
    throw new YamlError(1, `${taken} is taken from a parameter or another instance`);
  }
  return typed && unlessEmpty(typed);
}

/** Throws for a list that is typed in place of a map, since it would be taken for entries and shown as another text. */
export function readAsMap(typed: Value): Value {
  if (Array.isArray(typed)) {
    throw new YamlError(1, NOT_A_MAP);
  }
  return typed;
}

export function faultsInMap(entries: Json[], faults: Fault[]): Fault[] {
  return faults.map(({ path: [index, field, ...rest], message }) => {
    const entry = typeof index === "number" ? entries[index] : undefined;
    if (entry === undefined) {
      return { path: typeof index === "string" ? [index] : [], message };
    }
    return { path: [textAt(entry, "name"), ...(field === "value" ? rest : [])], message };
  });
}
