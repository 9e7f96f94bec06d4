// The part of a stored object that a user edits, and the way back from it to a write.
import type { JsonObject } from "../api/resources";
import { listAt, objectAt, only, textAt, unlessEmpty, valueAt, withField, without } from "./document";

export const V1ALPHA1 = "core.oam.dev/v1alpha1";
export const V1ALPHA2 = "core.oam.dev/v1alpha2";
/** A configuration that is read as v1alpha1 has this annotation if that version cannot show all of it. */
export const HIDDEN_FIELDS = "core.oam.dev/v1alpha2-fields";

/** kubectl, the server and KubeVela keep records in these annotations, which are therefore no one's edit. */
const RECORDS = ["kubectl.kubernetes.io/last-applied-configuration", "oam.dev/last-writer", "oam.dev/kubevela-version"];
const SERVER_METADATA = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "selfLink",
];

export function nameOf(object: JsonObject): string {
  return textAt(object, "metadata", "name");
}

export function namespaceOf(object: JsonObject): string {
  return textAt(object, "metadata", "namespace");
}

/** Removes what only the server writes, which comes along when the output of `kubectl get` is pasted. */
export function withoutServerFields(object: JsonObject): JsonObject {
  const metadata = without(objectAt(object, "metadata"), SERVER_METADATA);
  const cleaned = { ...without(object, ["status"]), metadata };
  const annotations = valueAt(metadata, ["annotations"]);
  const hasRecords = RECORDS.some((name) => valueAt(annotations, [name]) !== undefined);
  if (!hasRecords) {
    return cleaned;
  }
  return withField(cleaned, ["metadata", "annotations"], unlessEmpty(without(objectAt(annotations), RECORDS)));
}

/** The annotation of hidden fields also has a part of the status, which the server keeps whatever a write says. */
function withoutHiddenStatus(stored: JsonObject): JsonObject {
  const text = textAt(stored, "metadata", "annotations", HIDDEN_FIELDS);
  if (!text || stored.apiVersion !== V1ALPHA1 || stored.status === undefined) {
    return stored;
  }
  const hidden = unlessEmpty(without(objectAt(JSON.parse(text)), ["status"]));
  const annotations = withField(
    objectAt(stored, "metadata", "annotations"),
    [HIDDEN_FIELDS],
    hidden && JSON.stringify(hidden),
  );
  return withField(stored, ["metadata", "annotations"], unlessEmpty(annotations));
}

/** Returns what a user would have in a file: the identity, the labels, the annotations and the spec. */
export function manifestOf(stored: JsonObject): JsonObject {
  const cleaned = withoutServerFields(withoutHiddenStatus(stored));
  const metadata = objectAt(cleaned, "metadata");
  return {
    ...only(cleaned, ["apiVersion"]),
    ...only(cleaned, ["kind"]),
    metadata: { ...only(metadata, ["name", "namespace"]), ...only(metadata, ["labels", "annotations"]) },
    ...without(cleaned, ["apiVersion", "kind", "metadata"]),
  };
}

/**
 * Returns the body that replaces a stored object with a manifest. It keeps finalizers, owners and kubectl's record of
 * its last apply. Without `managedFields`, the server keeps the owners of all fields that do not change.
 */
export function replacementOf(stored: JsonObject, manifest: JsonObject): JsonObject {
  const kept = without(objectAt(stored, "metadata"), ["labels", "annotations", "managedFields"]);
  let body: JsonObject = { ...manifest, metadata: { ...objectAt(manifest, "metadata"), ...kept } };
  for (const [name, record] of Object.entries(only(objectAt(stored, "metadata", "annotations"), RECORDS))) {
    body = withField(body, ["metadata", "annotations", name], record);
  }
  return body;
}

/** Whether a configuration's instances were written in v1alpha1. */
export function isWrittenInV1alpha1(stored: JsonObject): boolean {
  const writers = listAt(stored, "metadata", "managedFields").filter((entry) => valueAt(entry, ["fieldsV1", "f:spec"]));
  const ofInstances = writers.filter((entry) => valueAt(entry, ["fieldsV1", "f:spec", "f:components"]));
  const deciding = ofInstances.length > 0 ? ofInstances : writers;
  return deciding.length > 0 && deciding.every((entry) => textAt(entry, "apiVersion") === V1ALPHA1);
}

/** Converts a v1alpha1 configuration that has no hidden fields. The versions then differ only in how a trait is nested. */
export function toV1alpha2(configuration: JsonObject): JsonObject {
  const nested = ["name", "properties", "parameterValues"];
  let converted: JsonObject = { ...configuration, apiVersion: V1ALPHA2 };
  for (const [instance, entry] of listAt(configuration, "spec", "components").entries()) {
    for (const [index, item] of listAt(entry, "traits").entries()) {
      const trait = { ...without(objectAt(item), nested), trait: only(objectAt(item), nested) };
      converted = withField(converted, ["spec", "components", instance, "traits", index], trait);
    }
  }
  return converted;
}
