// Reads Kubernetes' Events.
import { request } from "../api/http";
import { collectionPath, type List, type Metadata } from "../api/resources";
import type { ObjectReference } from "./graph/model";

const EVENTS = { apiVersion: "v1", plural: "events" };
export const MAX_READ_EVENTS = 1000;

export interface KubeEvent {
  metadata: Metadata;
  involvedObject: { kind?: string; name?: string; namespace?: string };
  type?: string;
  reason?: string;
  message?: string;
  count?: number;
  lastTimestamp?: string | null;
  eventTime?: string | null;
  series?: { count?: number; lastObservedTime?: string } | null;
}

/** An Event has its time in other fields, depending on the API with which it was written. */
export function lastSeen(event: KubeEvent): string | undefined {
  return event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? event.metadata.creationTimestamp;
}

/** Returns each Event once, the latest first. */
export function latestFirst(events: KubeEvent[]): KubeEvent[] {
  const unique = new Map(events.map((event) => [event.metadata.uid, event]));
  const timeOf = (event: KubeEvent): number => Date.parse(lastSeen(event) ?? "") || 0;
  return [...unique.values()].sort((one, other) => timeOf(other) - timeOf(one));
}

export function readEventsIn(namespace: string, fieldSelector = ""): Promise<List<KubeEvent>> {
  const query = new URLSearchParams({ fieldSelector, limit: String(MAX_READ_EVENTS) });
  return request(`${collectionPath(EVENTS, namespace)}?${query}`);
}

/** The Events of a cluster-scoped object are in the namespace `default`. */
export function readEventsOf({ kind, name, namespace = "default" }: ObjectReference): Promise<List<KubeEvent>> {
  const escaped = name.replace(/[\\,=]/g, "\\$&");
  return readEventsIn(namespace, `involvedObject.kind=${kind},involvedObject.name=${escaped}`);
}
