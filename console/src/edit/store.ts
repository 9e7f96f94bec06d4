// Reads and writes the objects that the editor handles.
import { ApiError, request, send, warningsOf } from "../api/http";
import { collectionPath, type JsonObject, objectPath, SUBJECT_RESOURCES, type Subject } from "../api/resources";
import { textAt, withField } from "./document";
import {
  HIDDEN_FIELDS,
  isWrittenInV1alpha1,
  manifestOf,
  nameOf,
  namespaceOf,
  replacementOf,
  V1ALPHA1,
} from "./manifest";

/**
 * The console writes as `kubectl edit` does: an update under a manager of its own, which owns only what it changes.
 * A later `kubectl apply` restores what its file says, and a server-side apply reports a conflict with this name.
 */
const WRITE_OPTIONS = "fieldManager=oam-console&fieldValidation=Strict";

export interface Written {
  object: JsonObject;
  warnings: string[];
}

export function resourceOf(manifest: JsonObject): { apiVersion: string; plural: string } {
  // The plural of every kind that is written here is regular.
  return { apiVersion: textAt(manifest, "apiVersion"), plural: `${textAt(manifest, "kind").toLowerCase()}s` };
}

function pathOf(manifest: JsonObject): string {
  return objectPath(resourceOf(manifest), namespaceOf(manifest), nameOf(manifest));
}

/** Returns the stored object that has a manifest's name, in the manifest's API version. */
export async function readStored(manifest: JsonObject): Promise<JsonObject | undefined> {
  try {
    return await request<JsonObject>(pathOf(manifest));
  } catch (error) {
    if (error instanceof ApiError && error.code === 404) {
      return undefined;
    }
    throw error;
  }
}

/** Reads an object in the API version in which it was written, unless that version cannot show all of it. */
export async function readForEditing({ kind, namespace, name }: Subject): Promise<JsonObject> {
  const stored = await request<JsonObject>(objectPath(SUBJECT_RESOURCES[kind], namespace, name));
  if (kind !== "applicationconfiguration" || !isWrittenInV1alpha1(stored)) {
    return stored;
  }
  const older = await request<JsonObject>(pathOf(withField(stored, ["apiVersion"], V1ALPHA1)));
  return textAt(manifestOf(older), "metadata", "annotations", HIDDEN_FIELDS) ? stored : older;
}

/** Replaces a stored object at its resourceVersion, or else creates the manifest's. */
export async function write(
  manifest: JsonObject,
  stored: JsonObject | undefined,
  mode: "dryRun" | "store",
): Promise<Written> {
  const options = mode === "dryRun" ? `${WRITE_OPTIONS}&dryRun=All` : WRITE_OPTIONS;
  const path = stored ? pathOf(manifest) : collectionPath(resourceOf(manifest), namespaceOf(manifest));
  const body = stored ? replacementOf(stored, manifest) : manifest;
  const response = await send(`${path}?${options}`, { method: stored ? "PUT" : "POST", body });
  return { object: await response.json(), warnings: warningsOf(response) };
}
