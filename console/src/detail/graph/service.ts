// The graph of a ServiceInstance.
import type { Current } from "../current";
import { NOT_REPORTED, type Summary } from "../health";
import { isPodOf, type Pod, podStatusOf } from "../pods";
import type { ServiceStatus } from "../status";
import { type GraphNode, type Model, modelOf, objectNode, ROOT_ID } from "./model";

export const WORKLOAD_KINDS = ["CronJob", "DaemonSet", "Deployment", "Job", "ReplicaSet", "StatefulSet"];

/** What an instance's status does not tell. */
export interface Surroundings {
  pods: Pod[];
  /** Why the pods are not all listed. */
  note?: string;
  dependencies: Record<string, Summary | undefined>;
}

export function serviceModel(current: Current, status: ServiceStatus, surroundings: Surroundings): Model {
  const { namespace } = current.subject;
  const objects = (status.objects ?? []).map((object) => {
    const pods = surroundings.pods.filter((pod) => isPodOf(pod, object)).map(podStatusOf);
    const note = WORKLOAD_KINDS.includes(object.kind) ? surroundings.note : undefined;
    return objectNode({ ...object, pods, note }, namespace);
  });
  const clusterObjects = (status.clusterObjects ?? []).map((object) => objectNode(object, ""));
  const needed = (status.dependencies ?? []).map(({ name }): GraphNode => {
    const summary = surroundings.dependencies[name];
    const node = objectNode({ apiVersion: "packages.oam.dev/v1alpha1", kind: "ServiceInstance", name }, namespace);
    return { ...node, health: summary ?? NOT_REPORTED, message: summary?.cause };
  });
  const neededIds = new Set(needed.map(({ id }) => id));
  const children = [...needed, ...objects.filter(({ id }) => !neededIds.has(id)), ...clusterObjects];
  const dependencies = needed.map(({ id }) => ({ from: ROOT_ID, to: id, values: [] }));
  return modelOf(current, children, dependencies);
}
