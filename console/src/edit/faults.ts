// Finds the place in a manifest of each thing that the server has refused.
import type { ApiError, Cause } from "../api/http";
import type { JsonObject } from "../api/resources";
import { areEqual, listAt, objectAt, type Path, startsWith, textAt, type Value, valueAt } from "./document";

/** A fault without a place has an empty path. */
export interface Fault {
  path: Path;
  message: string;
}

/** Reads a path such as `spec.a[0].b`. A name may have dots, so the names that the manifest has come first. */
export function locate(field: string, manifest: JsonObject): Path {
  const path: Path = [];
  let value: Value = manifest;
  let rest = field;
  while (rest !== "") {
    const bracketed = /^\[([^\]]*)\]/.exec(rest);
    const known = Object.keys(objectAt(value)).filter(
      (name) => name !== "" && rest.startsWith(name) && /^($|[.[])/.test(rest.slice(name.length)),
    );
    const longest = known.toSorted((left, right) => right.length - left.length)[0];
    const written: string = bracketed?.[0] ?? longest ?? /^.[^.[]*/s.exec(rest)?.[0] ?? rest;
    const name: string = bracketed?.[1] ?? written;
    const isIndex: boolean = bracketed !== null && /^\d+$/.test(name) && !Object.hasOwn(objectAt(value), name);
    const step: string | number = isIndex ? Number(name) : name;
    path.push(step);
    value = valueAt(value, [step]);
    rest = rest.slice(written.length).replace(/^\./, "");
  }
  return path;
}

/** A fault in a variable's value is shown at the variable too. Other inner positions are in objects that are not edited here. */
export function faultsOfCause({ field = "", message, within = [] }: Cause, manifest: JsonObject): Fault[] {
  const faults = [{ path: locate(field, manifest), message }];
  const inner = within.find((position) => position.in === "variable");
  const index = listAt(manifest, "spec", "variables").findIndex((variable) => textAt(variable, "name") === inner?.name);
  if (inner && index >= 0) {
    faults.push({ path: ["spec", "variables", index, "value", ...inner.path], message });
  }
  return faults;
}

export function faultsOf(error: ApiError, manifest: JsonObject): Fault[] {
  if (error.causes.length > 0) {
    return error.causes.flatMap((cause) => faultsOfCause(cause, manifest));
  }
  // A refusal for unknown fields alone has no causes.
  const unknown = [...error.message.matchAll(/unknown field "([^"]+)"/g)];
  if (unknown.length > 0) {
    return unknown.map(([, field = ""]) => ({ path: locate(field, manifest), message: "This field is not known." }));
  }
  return [{ path: [], message: error.message }];
}

/** Returns the faults at or below a path, relative to it. */
export function faultsUnder(faults: Fault[], prefix: Path): Fault[] {
  const inside = faults.filter(({ path }) => startsWith(path, prefix));
  return inside.map(({ path, message }) => ({ path: path.slice(prefix.length), message }));
}

/** Drops each fault whose value has been edited, or may have moved to another index, since it was found. */
export function remainingFaults(faults: Fault[], checked: Value, current: Value): Fault[] {
  return faults.filter(({ path }) => {
    const lists = path.flatMap((step, depth) => (typeof step === "number" ? [path.slice(0, depth)] : []));
    const hasMoved = lists.some((list) => listAt(checked, ...list).length > listAt(current, ...list).length);
    return !hasMoved && areEqual(valueAt(checked, path), valueAt(current, path));
  });
}
