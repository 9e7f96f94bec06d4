// Pods as the cluster serves them, for what the command `status` does not tell.
import type { Condition, KubeObject } from "../api/resources";
import type { ObjectStatus, PodStatus } from "./status";

export const PODS = { apiVersion: "v1", plural: "pods" };
/** A container that waits for one of these reasons is starting, and has no fault. */
const STARTING = ["ContainerCreating", "PodInitializing"];

interface Container {
  name: string;
  image?: string;
}

interface ContainerStatus {
  name: string;
  restartCount?: number;
  state?: { waiting?: { reason?: string; message?: string } };
}

export type Pod = KubeObject<
  { containers?: Container[]; initContainers?: Container[] },
  {
    phase?: string;
    message?: string;
    conditions?: Condition[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  }
>;

export function podStatusOf({ metadata, spec, status = {} }: Pod): PodStatus {
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  const waiting = containers.map(({ state }) => state?.waiting);
  const fault = waiting.find((each) => each?.reason && !STARTING.includes(each.reason));
  const unscheduled = status.conditions?.find((each) => each.type === "PodScheduled" && each.status === "False");
  const ready = status.conditions?.some((each) => each.type === "Ready" && each.status === "True") ?? false;
  const phase = status.phase === "Running" ? "NotReady" : (status.phase ?? "Pending");
  const state = ready ? "Ready" : (fault?.reason ?? phase);
  return {
    name: metadata.name,
    image: spec?.containers?.[0]?.image ?? "",
    status: metadata.deletionTimestamp ? "Terminating" : state,
    ready,
    restarts: containers.reduce((sum, { restartCount = 0 }) => sum + restartCount, 0),
    message: fault?.message ?? fault?.reason ?? unscheduled?.message ?? status.message,
  };
}

/** The objects between a pod and its Deployment or CronJob are not read, since their names follow from its name. */
export function isPodOf({ metadata }: Pod, { kind, name }: ObjectStatus): boolean {
  return (metadata.ownerReferences ?? []).some((owner) => {
    if (kind === "Deployment" && owner.kind === "ReplicaSet") {
      return owner.name === `${name}-${metadata.labels?.["pod-template-hash"]}`;
    }
    if (kind === "CronJob" && owner.kind === "Job") {
      return owner.name.replace(/-\d+$/, "") === name;
    }
    return owner.kind === kind && owner.name === name;
  });
}

/** Returns the names of a pod's containers, first the one that kubectl would choose. */
export function containersOf({ metadata, spec }: Pod): string[] {
  const names = [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])].map(({ name }) => name);
  const preferred = metadata.annotations?.["kubectl.kubernetes.io/default-container"];
  return [...names.filter((name) => name === preferred), ...names.filter((name) => name !== preferred)];
}
