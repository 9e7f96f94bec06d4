// What the graph shows of any subject: a tree of its parts, and the dependencies among them.
import { groupOf, SUBJECT_RESOURCES, type Subject } from "../../api/resources";
import type { Current } from "../current";
import { type Health, healthOf, podHealth, worstOf } from "../health";
import type { ObjectStatus, PodStatus } from "../status";

export const LOCAL_CLUSTER = "local";
export const ROOT_ID = "root";

export interface ObjectReference {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string;
}

export type Fact = [label: string, value: string | null | undefined];

export interface GraphNode {
  /** The same part has the same id in every status, since it is part of the page's address. */
  id: string;
  kind: string;
  name: string;
  health: Health;
  message?: string | null;
  facts: Fact[];
  /** An object in the user's own cluster, whose events can therefore be read. */
  object?: ObjectReference;
  /** The part has a page of its own. */
  page?: Subject;
  /** The node stands for its children, which are too many to show at first. */
  isGroup?: boolean;
  children: GraphNode[];
}

export interface Dependency {
  /** The id of the node that waits. */
  from: string;
  to: string;
  /** The names of the values that are passed on. */
  values: string[];
}

export interface Model {
  root: GraphNode;
  dependencies: Dependency[];
}

export function descendants(node: GraphNode): GraphNode[] {
  return node.children.flatMap((child) => [child, ...descendants(child)]);
}

function podNode(pod: PodStatus, namespace: string): GraphNode {
  return {
    id: `pod/${namespace}/${pod.name}`,
    kind: "Pod",
    name: pod.name,
    health: podHealth(pod),
    message: pod.message,
    facts: [
      ["Image", pod.image],
      ["Restarts", String(pod.restarts)],
    ],
    object: { apiVersion: "v1", kind: "Pod", namespace, name: pod.name },
    children: [],
  };
}

function healthByPods(pods: PodStatus[]): Health {
  if (pods.length === 0) {
    return { tone: "neutral", word: "Applied" };
  }
  const tones = pods.map((pod) => podHealth(pod).tone);
  return { tone: worstOf(tones), word: `${tones.filter((tone) => tone === "good").length}/${pods.length} ready` };
}

/** Makes the node of an object and those of its pods. The namespace is empty for a cluster-scoped object. */
export function objectNode(object: ObjectStatus, namespace: string, cluster = LOCAL_CLUSTER): GraphNode {
  const { apiVersion, kind, name } = object;
  const isLocal = cluster === LOCAL_CLUSTER;
  const instances = SUBJECT_RESOURCES.serviceinstance;
  const isInstance = apiVersion === instances.apiVersion && kind === instances.kind;
  // The status sorts pods by health, which must not move them in the graph.
  const pods = (object.pods ?? []).toSorted((one, other) =>
    one.name.localeCompare(other.name, "en", { numeric: true }),
  );
  return {
    id: ["object", isLocal ? "" : `@${cluster}`, namespace, groupOf(object), kind, name].filter(Boolean).join("/"),
    kind,
    name,
    health: object.status === undefined ? healthByPods(pods) : healthOf(object.status),
    message: object.message,
    facts: [
      ["API version", apiVersion],
      ["Namespace", namespace],
      ["Cluster", isLocal ? undefined : `${cluster}, whose pods and events are not shown`],
      ["Retention", object.retained ? "It outlives the instance." : undefined],
      ["Pods", object.note],
    ],
    object: isLocal ? { apiVersion, kind, name, namespace: namespace || undefined } : undefined,
    page: isLocal && isInstance ? { kind: "serviceinstance", namespace, name } : undefined,
    children: pods.map((pod) => podNode(pod, namespace)),
  };
}

/** Puts the subject above its parts. It numbers the ids that repeat, and merges and checks the dependencies. */
export function modelOf({ subject, summary }: Current, children: GraphNode[], dependencies: Dependency[]): Model {
  const { apiVersion, kind } = SUBJECT_RESOURCES[subject.kind];
  const root: GraphNode = {
    id: ROOT_ID,
    kind: subject.kind === "applicationconfiguration" ? "Configuration" : kind,
    name: subject.name,
    health: { tone: summary.tone, word: summary.word },
    message: summary.cause,
    facts: [["Namespace", subject.namespace]],
    object: { apiVersion, kind, name: subject.name, namespace: subject.namespace },
    children,
  };
  const counts = new Map([[ROOT_ID, 1]]);
  for (const node of descendants(root)) {
    const count = (counts.get(node.id) ?? 0) + 1;
    counts.set(node.id, count);
    node.id = count > 1 ? `${node.id}~${count}` : node.id;
  }
  const merged = new Map<string, Dependency>();
  for (const { from, to, values } of dependencies) {
    if (from !== to && counts.has(from) && counts.has(to)) {
      const key = `${from} ${to}`;
      merged.set(key, { from, to, values: [...new Set([...(merged.get(key)?.values ?? []), ...values])] });
    }
  }
  return { root, dependencies: [...merged.values()] };
}
