// Joins two people's changes to one manifest.
import type { Json } from "../api/resources";
import { areEqual, fieldNames, isObject, objectAt, type Path, textAt, type Value, valueAt } from "./document";

export interface Merged {
  value: Value;
  /** Where both have made different changes, of which `value` has mine. An item of a list goes by its name. */
  overlaps: Path[];
}

const KEY_FIELDS: Path[] = [["instanceName"], ["name"], ["componentName"], ["type"], ["path"], ["trait", "name"]];

/** Returns a list's items by their names, if each has its own. */
function byName(list: Value): Map<string, Json> | undefined {
  if (!Array.isArray(list)) {
    return undefined;
  }
  const keyOf = (item: Json): string => KEY_FIELDS.map((path) => textAt(item, ...path)).find(Boolean) ?? "";
  const items = new Map(list.map((item) => [keyOf(item), item]));
  return items.size === list.length && !items.has("") ? items : undefined;
}

function mergeEach(names: string[], versionsOf: (name: string) => [Value, Value, Value]): [[string, Json][], Path[]] {
  const entries: [string, Json][] = [];
  const overlaps: Path[] = [];
  for (const name of names) {
    const merged = merge(...versionsOf(name));
    if (merged.value !== undefined) {
      entries.push([name, merged.value]);
    }
    overlaps.push(...merged.overlaps.map((path) => [name, ...path]));
  }
  return [entries, overlaps];
}

function haveSameOrder(left: string[], right: string[]): boolean {
  const inBoth = (names: string[]): string[] => names.filter((name) => left.includes(name) && right.includes(name));
  return areEqual(inBoth(left), inBoth(right));
}

/** Puts each name that only `other` has after the one that it follows there, since the order of steps matters. */
function interleave(leading: string[], other: string[]): string[] {
  const names = [...leading];
  for (const [index, name] of other.entries()) {
    if (!names.includes(name)) {
      names.splice(names.indexOf(other[index - 1] ?? "") + 1, 0, name);
    }
  }
  return names;
}

function mergeLists(base: Map<string, Json>, mine: Map<string, Json>, theirs: Map<string, Json>): Merged {
  const [baseNames = [], myNames = [], theirNames = []] = [base, mine, theirs].map((items) => [...items.keys()]);
  const isMineReordered = !haveSameOrder(baseNames, myNames);
  const names = isMineReordered ? interleave(myNames, theirNames) : interleave(theirNames, myNames);
  const [entries, overlaps] = mergeEach(names, (name) => [base.get(name), mine.get(name), theirs.get(name)]);
  const isTheirOrderLost = !haveSameOrder(baseNames, theirNames) && !haveSameOrder(names, theirNames);
  return { value: entries.map(([, item]) => item), overlaps: isTheirOrderLost ? [[], ...overlaps] : overlaps };
}

export function merge(base: Value, mine: Value, theirs: Value): Merged {
  if (areEqual(base, mine)) {
    return { value: theirs, overlaps: [] };
  }
  if (areEqual(base, theirs) || areEqual(mine, theirs)) {
    return { value: mine, overlaps: [] };
  }
  if (isObject(mine) && isObject(theirs)) {
    const [entries, overlaps] = mergeEach(fieldNames(mine, theirs, objectAt(base)), (name) => [
      valueAt(base, [name]),
      valueAt(mine, [name]),
      valueAt(theirs, [name]),
    ]);
    return { value: Object.fromEntries(entries), overlaps };
  }
  const [baseItems, myItems, theirItems] = [base ?? [], mine, theirs].map(byName);
  if (baseItems && myItems && theirItems) {
    return mergeLists(baseItems, myItems, theirItems);
  }
  return { value: mine, overlaps: [[]] };
}
