// The plan of a change, as `oam-apiserver plan -o json` gives it.
import { type Cause, request } from "../api/http";
import type { JsonObject } from "../api/resources";
import { nameOf, namespaceOf } from "./manifest";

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

export function requestPlan(manifest: JsonObject, components: JsonObject[]): Promise<Plan> {
  const query = new URLSearchParams({ namespace: namespaceOf(manifest) });
  return request<Plan>(`plan?${query}`, { method: "POST", body: { objects: [...components, manifest] } });
}

export function refusedIn(plan: Plan | undefined): Change[] {
  return plan?.changes.filter(({ verdict }) => verdict?.result === "refused") ?? [];
}

export function deletedIn(plan: Plan | undefined): PlannedObject[] {
  return plan?.changes.filter(({ action }) => action === "delete").map(({ object }) => object) ?? [];
}

/** Whether the plan means the object of a manifest. */
export function isObjectOf(manifest: JsonObject, object: PlannedObject | null): boolean {
  const isInNamespace = !object?.namespace || object.namespace === namespaceOf(manifest);
  return object !== null && isInNamespace && object.kind === manifest.kind && object.name === nameOf(manifest);
}

/** Names an object, with its namespace unless that is the given one. */
export function labelOf({ kind, namespace, name }: PlannedObject, usual: string): string {
  return namespace && namespace !== usual ? `${kind} ${namespace}/${name}` : `${kind} ${name}`;
}

/** Names the applications, other than the manifest's own, whose objects change. */
export function otherApplicationsIn(plan: Plan, manifest: JsonObject): string[] {
  const changed = plan.changes.flatMap(({ action, application }) =>
    application && action !== "unchanged" && !isObjectOf(manifest, application) ? [application] : [],
  );
  return [...new Set(changed.map((application) => labelOf(application, namespaceOf(manifest))))];
}

/** An attempt to save that has failed halfway has written the components, which is no reason for another review. */
function isComponentManifest({ application, object }: Change): boolean {
  return !application && ["Component", "ComponentSchematic"].includes(object.kind);
}

/** Returns what a user agrees to in a plan, without the diffs, in which generated values may differ each time. */
export function effectsOf(plan: Plan | undefined): JsonObject | undefined {
  if (!plan) {
    return undefined;
  }
  const changes = plan.changes.filter((change) => change.action !== "unchanged" && !isComponentManifest(change));
  return {
    valid: plan.valid,
    complete: plan.complete,
    changes: changes
      .map(({ action, object, application, restarts }) => JSON.stringify([action, object, application, restarts]))
      .sort(),
    refused: refusedIn(plan)
      .map(({ object }) => JSON.stringify(object))
      .sort(),
  };
}
