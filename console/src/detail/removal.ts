// What the deletion of a subject removes and what it leaves.
import type { ObjectReference } from "./graph/model";

export type Reference = ObjectReference & { cluster?: string };

export interface Removal {
  deleted: Reference[];
  retained: Reference[];
  notes: string[];
}

function keyOf({ apiVersion, kind, name, namespace, cluster }: Reference): string {
  return JSON.stringify([apiVersion, kind, name, namespace, cluster]);
}

function summaryOf({ deleted, retained, notes }: Removal): string {
  return JSON.stringify([deleted.map(keyOf).sort(), retained.map(keyOf).sort(), notes.toSorted()]);
}

/** Compares two removals, whatever the order of their lists. */
export function isSameRemoval(left: Removal, right: Removal): boolean {
  return summaryOf(left) === summaryOf(right);
}
