// What the list shows of an application of any kind.
import type { Condition, KubeObject, Resource, Subject, SubjectKind } from "../api/resources";
import { hasFailedStep, isOverdue, type Wait, type WorkflowStatus, waitOf } from "./workflowHealth";

export const HEALTHS = ["Unhealthy", "Progressing", "Suspended", "Unknown", "Ready"] as const;
export type Health = (typeof HEALTHS)[number];

export interface Row extends Subject {
  health: Health;
  message: string;
  /** The components, or the package and its version. */
  contents: string;
  created: string | undefined;
  wait: Wait | undefined;
}

interface Spec {
  components?: { name?: string; instanceName?: string; componentName?: string; revisionName?: string }[];
  package?: string;
  version?: string;
}

interface Status extends WorkflowStatus {
  conditions?: Condition[];
  observedGeneration?: number;
  /** The phase of one of KubeVela's Applications. */
  status?: string;
}

const HEALTH_OF_PHASE: Record<string, Health> = {
  running: "Ready",
  unhealthy: "Unhealthy",
  workflowFailed: "Unhealthy",
  workflowTerminated: "Unhealthy",
  workflowSuspending: "Suspended",
};

function verdictOn({ metadata, status }: KubeObject<Spec, Status>): [Health, string] {
  const condition = (type: string): Condition | undefined => status?.conditions?.find((each) => each.type === type);
  const ready = condition("Ready");
  const message = ready?.status === "True" ? "" : (ready?.message ?? "");
  if (metadata.deletionTimestamp) {
    return ["Progressing", "it is being deleted"];
  }
  if (!ready && !status?.status) {
    return ["Unknown", "no controller has reported on it"];
  }
  if (condition("Suspended")?.status === "True" || metadata.labels?.["controller.core.oam.dev/pause"] === "true") {
    return ["Suspended", message];
  }
  if (status?.observedGeneration !== metadata.generation) {
    return ["Progressing", "the controller has not reported on its latest change yet"];
  }
  if (status?.status) {
    const hasFault = condition("Parsed")?.status === "False" || hasFailedStep(status);
    return [hasFault ? "Unhealthy" : (HEALTH_OF_PHASE[status.status] ?? "Progressing"), message];
  }
  if (ready?.status === "True") {
    return ["Ready", ""];
  }
  const hasFailed = condition("Stalled")?.status === "True" || ["Failed", "Unhealthy"].includes(ready?.reason ?? "");
  return [hasFailed ? "Unhealthy" : "Progressing", message];
}

export function rowOf(resource: Resource, listed: KubeObject): Row {
  const object = listed as KubeObject<Spec, Status>;
  const { metadata, spec, status } = object;
  const isCurrent = status?.observedGeneration === metadata.generation && !metadata.deletionTimestamp;
  const [health, message] = verdictOn(object);
  const names = spec?.components?.map(
    (each) => each.name ?? each.instanceName ?? each.componentName ?? each.revisionName,
  );
  return {
    kind: resource.kind.toLowerCase() as SubjectKind,
    namespace: metadata.namespace ?? "",
    name: metadata.name,
    health,
    message,
    contents: spec?.package ? `${spec.package} ${spec.version}` : (names?.join(", ") ?? ""),
    created: metadata.creationTimestamp,
    wait: health === "Progressing" && isCurrent ? waitOf(status) : undefined,
  };
}

/** Returns the row as it is at a time. No change of the object marks the moment at which a wait becomes too long. */
export function rowAt(row: Row, now: number): Row {
  return isOverdue(row.wait, now) ? { ...row, health: "Unhealthy", message: row.wait.message } : row;
}

/** Whether each word of the search is in the row's namespace, name or contents. */
export function matches(row: Row, search: string): boolean {
  const text = `${row.namespace}/${row.name} ${row.contents}`.toLowerCase();
  const words = search.toLowerCase().split(/\s+/);
  return words.every((word) => text.includes(word));
}
