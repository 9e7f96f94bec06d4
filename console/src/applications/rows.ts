// What the list shows of an application of any kind.
import type { Condition, KubeObject, Resource, Subject, SubjectKind } from "../api/resources";

export const HEALTHS = ["Unhealthy", "Progressing", "Suspended", "Unknown", "Ready"] as const;
export type Health = (typeof HEALTHS)[number];

export interface Row extends Subject {
  health: Health;
  message: string;
  /** The components, or the package and its version. */
  contents: string;
  created: string | undefined;
}

interface Spec {
  components?: { name?: string; instanceName?: string; componentName?: string; revisionName?: string }[];
  package?: string;
  version?: string;
}

interface Status {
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
    const cannotStart = condition("Parsed")?.status === "False";
    return [cannotStart ? "Unhealthy" : (HEALTH_OF_PHASE[status.status] ?? "Progressing"), message];
  }
  if (ready?.status === "True") {
    return ["Ready", ""];
  }
  const hasFailed = condition("Stalled")?.status === "True" || ["Failed", "Unhealthy"].includes(ready?.reason ?? "");
  return [hasFailed ? "Unhealthy" : "Progressing", message];
}

export function rowOf(resource: Resource, listed: KubeObject): Row {
  const object = listed as KubeObject<Spec, Status>;
  const { metadata, spec } = object;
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
  };
}

/** Whether each word of the search is in the row's namespace, name or contents. */
export function matches(row: Row, search: string): boolean {
  const text = `${row.namespace}/${row.name} ${row.contents}`.toLowerCase();
  const words = search.toLowerCase().split(/\s+/);
  return words.every((word) => text.includes(word));
}
