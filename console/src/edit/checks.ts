// What has to be right before a draft can be sent to the server at all.
import { type JsonObject, SUBJECT_RESOURCES, type SubjectKind } from "../api/resources";
import { areEqual, inexactNumbersIn, objectAt, type Path, textAt, valueAt, without } from "./document";
import type { Draft } from "./draft";
import type { Fault } from "./faults";
import { nameOf, namespaceOf, V1ALPHA1 } from "./manifest";

const NAMESPACE = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const NAME = /^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/;
const NAME_RULE =
  "Give a name of lower-case letters, digits and hyphens, which starts and ends with a letter or a digit.";

export function isNamespace(name: string): boolean {
  return NAMESPACE.test(name);
}

function nameFaults(manifest: JsonObject): Fault[] {
  return NAME.test(nameOf(manifest)) ? [] : [{ path: ["metadata", "name"], message: NAME_RULE }];
}

function identityFaults(kind: SubjectKind, { manifest, base }: Draft): Fault[] {
  const resource = SUBJECT_RESOURCES[kind];
  const versions = kind === "applicationconfiguration" ? [resource.apiVersion, V1ALPHA1] : [resource.apiVersion];
  const faults = nameFaults(manifest);
  if (!versions.includes(textAt(manifest, "apiVersion"))) {
    faults.push({ path: ["apiVersion"], message: `It must be ${versions.join(" or ")}.` });
  }
  if (manifest.kind !== resource.kind) {
    faults.push({ path: ["kind"], message: `It must be ${resource.kind}.` });
  }
  if (!isNamespace(namespaceOf(manifest))) {
    faults.push({ path: ["metadata", "namespace"], message: "Give the name of a namespace." });
  }
  for (const field of ["name", "namespace"]) {
    const path: Path = ["metadata", field];
    if (base && !areEqual(valueAt(manifest, path), valueAt(base.manifest, path))) {
      faults.push({ path, message: `It cannot be changed from ${textAt(base.manifest, ...path)}.` });
    }
  }
  return faults;
}

function contentFaults(manifest: JsonObject): Fault[] {
  const others = without(objectAt(manifest, "metadata"), ["name", "namespace", "labels", "annotations"]);
  const uneditable = Object.keys(others).map((name) => ({
    path: ["metadata", name],
    message: "The console sets only names, labels and annotations. Remove this field, and it stays as it is stored.",
  }));
  const inexact = inexactNumbersIn(manifest).map((path) => ({
    path,
    message: "A browser cannot hold this number exactly. Write this object with kubectl.",
  }));
  return [...uneditable, ...inexact];
}

export function localFaults(kind: SubjectKind, draft: Draft): Fault[] {
  return [...identityFaults(kind, draft), ...contentFaults(draft.manifest)];
}

export function localComponentFaults(component: JsonObject): Fault[] {
  return [...nameFaults(component), ...contentFaults(component)];
}
