// The plan of a change, as `oam-apiserver plan -o json` gives it.
import { type Cause, request } from "../api/http";
import type { JsonObject } from "../api/resources";
import { isObject, listAt, objectAt, type Path, pathsWhere, textAt, type Value, valueAt, withField } from "./document";
import { manifestOf, namespaceOf } from "./manifest";

export interface PlannedObject {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  cluster?: string;
}

export interface Change {
  action: "create" | "change" | "delete" | "retain" | "unchanged";
  object: PlannedObject;
  /** The application that renders the object. A manifest has none. */
  application: PlannedObject | null;
  restarts: boolean;
  diff: string | null;
  verdict: { result: "accepted" | "refused" | "notChecked"; message?: string } | null;
  warnings: string[];
}

export interface Diagnostic extends Cause {
  severity: "error" | "warning";
  object: PlannedObject | null;
}

export interface Plan {
  valid: boolean;
  complete: boolean;
  changes: Change[];
  diagnostics: Diagnostic[];
}

/** Returns the paths of the fields that `before` has and `after` lacks. A list is replaced as a whole. */
function removedFields(before: Value, after: Value): Path[] {
  return Object.entries(objectAt(before)).flatMap(([name, value]) => {
    const kept = valueAt(after, [name]);
    const inner = isObject(kept) ? removedFields(value, kept) : [];
    return kept === undefined ? [[name]] : inner.map((path) => [name, ...path]);
  });
}

export interface PlanInput {
  manifest: JsonObject;
  /** The fields for which the plan may differ from what is saved. */
  unplanned: Path[];
}

/**
 * A plan takes a manifest as `kubectl apply` would, while the console replaces the object. So the plan keeps removed
 * labels and annotations. It patches an instance, whose removed values therefore go as nulls, unless a server-side
 * apply has written the instance: the plan then applies it, and only that manager's values can be removed.
 */
export function planInputOf(manifest: JsonObject, stored: JsonObject | undefined): PlanInput {
  if (!stored) {
    return { manifest, unplanned: [] };
  }
  const removed = removedFields(manifestOf(stored), manifest);
  const inMetadata = removed.filter(([first]) => first === "metadata");
  if (manifest.kind !== "ServiceInstance") {
    return { manifest, unplanned: inMetadata };
  }
  const isApplied = listAt(stored, "metadata", "managedFields").some(
    (entry) => textAt(entry, "operation") === "Apply" && !textAt(entry, "subresource"),
  );
  if (isApplied) {
    return { manifest, unplanned: removed };
  }
  const inSpec = removed.filter(([first]) => first === "spec");
  return {
    manifest: inSpec.reduce((patch, path) => withField(patch, path, null), manifest),
    unplanned: [...inMetadata, ...pathsWhere(manifest, (value) => value === null)],
  };
}

export function requestPlan(manifest: JsonObject, components: JsonObject[]): Promise<Plan> {
  const query = new URLSearchParams({ namespace: namespaceOf(manifest) });
  return request<Plan>(`plan?${query}`, { method: "POST", body: { objects: [...components, manifest] } });
}

export function refusedIn(plan: Plan | undefined): Change[] {
  return plan?.changes.filter(({ verdict }) => verdict?.result === "refused") ?? [];
}

/** An attempt to save that has failed halfway has created the new components, which is no reason for another review. */
function isNewComponent({ action, application, object }: Change): boolean {
  return action === "create" && !application && ["Component", "ComponentSchematic"].includes(object.kind);
}

/** Returns what a user agrees to in a plan, without the diffs, in which generated values may differ each time. */
export function effectsOf(plan: Plan | undefined): JsonObject | undefined {
  if (!plan) {
    return undefined;
  }
  const changes = plan.changes.filter((change) => change.action !== "unchanged" && !isNewComponent(change));
  return {
    valid: plan.valid,
    complete: plan.complete,
    changes: changes.map(({ action, object, restarts }) => JSON.stringify([action, object, restarts])).sort(),
    refused: refusedIn(plan)
      .map(({ object }) => JSON.stringify(object))
      .sort(),
  };
}
