// Names new components after their Application, since objects named after a type would collide with another's.
import type { JsonObject } from "../api/resources";
import { listAt, textAt, unusedName, withField } from "./document";
import { type Draft, entryName } from "./draft";
import { nameOf } from "./manifest";

const COMPONENTS = ["spec", "components"];
const FIRST = [...COMPONENTS, 0];

/** Suggests a name for a component that is to follow the first `index` of an Application's. */
export function componentNameFor(manifest: JsonObject, type: string, index: number): string {
  const application = nameOf(manifest).replaceAll(".", "-");
  const parts = index === 0 && application ? [application] : [application, entryName(type)];
  const others = listAt(manifest, ...COMPONENTS).toSpliced(index, 1);
  const taken = others.map((component) => textAt(component, "name"));
  return unusedName(parts.filter(Boolean).join("-"), taken);
}

/** Has the first component's name follow the Application's, until the user gives it another. */
export function withSuggestedName(old: Draft, edited: Draft): Draft {
  const { manifest } = edited;
  if (manifest.kind !== "Application") {
    return edited;
  }
  const name = textAt(manifest, ...FIRST, "name");
  const isAdded = listAt(old.manifest, ...COMPONENTS).length === 0;
  if (name === "" || (!isAdded && name !== old.suggestedName)) {
    return { ...edited, suggestedName: undefined };
  }
  if (nameOf(manifest) === nameOf(old.manifest)) {
    return { ...edited, suggestedName: name };
  }
  const suggestedName = componentNameFor(manifest, textAt(manifest, ...FIRST, "type"), 0);
  return { ...edited, suggestedName, manifest: withField(manifest, [...FIRST, "name"], suggestedName) };
}
