// The JSON of the command `status`, for each kind of subject.
import type { Condition, SubjectKind } from "../api/resources";

export interface PodStatus {
  name: string;
  image: string;
  status: string;
  ready: boolean;
  restarts: number;
  message?: string | null;
}

export interface ObjectStatus {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string;
  /** An Application does not judge its objects one by one, so they have none. */
  status?: string;
  message?: string | null;
  retained?: boolean | null;
  pods?: PodStatus[];
  /** Why the pods are not all listed. */
  note?: string | null;
}

export interface Rollout {
  instanceName: string;
  batch: number;
  batches: number;
  updatedReplicas: number;
  replicas: number;
  phase: string;
  /** Only a batch that waits has a token. */
  token?: string | null;
}

export interface PartStatus {
  name: string;
  status: string;
  message?: string | null;
  objects?: ObjectStatus[];
}

export interface InstanceStatus extends PartStatus {
  revision?: string | null;
  rollout?: Rollout | null;
  traits?: PartStatus[];
}

export interface ConfigurationStatus {
  ready: boolean;
  cause?: string | null;
  suspended: boolean;
  release?: number | null;
  rolledBackTo?: number | null;
  instances: InstanceStatus[];
  otherObjects: ObjectStatus[];
  notes: string[];
}

export interface Step {
  id: string;
  name: string;
  type: string;
  phase: string;
  reason?: string;
  message?: string;
  firstExecuteTime?: string;
  lastExecuteTime?: string;
  subSteps?: Step[];
}

export interface Judgement {
  healthy: boolean;
  pending?: boolean;
  message?: string;
  details?: Record<string, string>;
}

export interface ComponentStatus extends Judgement {
  name: string;
  namespace?: string;
  traits?: (Judgement & { type: string })[];
}

export interface ClusterStatus {
  components: ComponentStatus[];
  objects: ObjectStatus[];
}

export interface ApplicationStatus {
  phase: string;
  ready: boolean;
  cause?: string | null;
  suspended: boolean;
  revision?: string | null;
  publishVersion?: string | null;
  steps: Step[];
  clusters: Record<string, ClusterStatus>;
  notes: string[];
}

export interface ServiceStatus {
  package: string;
  version: string;
  isCurrent: boolean;
  conditions?: Condition[] | null;
  appliedVersion?: string | null;
  connection?: { host?: string; port?: number; address?: string; secretName?: string } | null;
  releases?: { number: number }[] | null;
  objects?: ObjectStatus[] | null;
  clusterObjects?: ObjectStatus[] | null;
  dependencies?: { name: string }[] | null;
  operations?: string[] | null;
}

export type Report =
  | { kind: "application"; status: ApplicationStatus }
  | { kind: "applicationconfiguration"; status: ConfigurationStatus }
  | { kind: "serviceinstance"; status: ServiceStatus };

/** Pairs a reply with the kind that it was requested for, which decides its form. */
export function reportOf(kind: SubjectKind, status: Report["status"]): Report {
  return { kind, status } as Report;
}

export function allSteps(steps: Step[]): Step[] {
  return steps.flatMap((step) => [step, ...(step.subSteps ?? [])]);
}

export function rolloutsOf(status: ConfigurationStatus): Rollout[] {
  return status.instances.flatMap((instance) => instance.rollout ?? []);
}
