// What the stored status of a KubeVela Application tells about a workflow that is still running.
import type { Step } from "../detail/status";

/** A workflow waits for a component without end, and the status does not tell a slow start from a crash. */
const PATIENCE_MINUTES = 2;

export interface WorkflowStatus {
  status?: string;
  workflow?: { steps?: Step[] };
  services?: { name: string; healthy?: boolean; traits?: { healthy?: boolean; pending?: boolean }[] }[];
}

export interface Wait {
  /** From this time on, in milliseconds since 1970, the Application counts as unhealthy. */
  deadline: number;
  /** What is said of it from then on. */
  message: string;
}

/** A group's steps stand in its place, since the group has started before those that still run. */
function stepsOf(status: WorkflowStatus | undefined): Step[] {
  const steps = status?.status === "runningWorkflow" ? (status.workflow?.steps ?? []) : [];
  return steps.flatMap((step) => (step.subSteps?.length ? step.subSteps : [step]));
}

export function hasFailedStep(status: WorkflowStatus | undefined): boolean {
  return stepsOf(status).some(({ phase }) => phase === "failed");
}

/** Returns the workflow's wait for unhealthy components, if it has one. */
export function waitOf(status: WorkflowStatus | undefined): Wait | undefined {
  const starts = stepsOf(status)
    .filter(({ phase }) => phase === "running")
    .map(({ firstExecuteTime }) => Date.parse(firstExecuteTime ?? ""))
    .filter(Number.isFinite);
  const unhealthy = (status?.services ?? []).filter(
    ({ healthy, traits }) => !healthy || traits?.some((trait) => !trait.healthy && !trait.pending),
  );
  if (starts.length === 0 || unhealthy.length === 0) {
    return undefined;
  }
  const names = [...new Set(unhealthy.map(({ name }) => name))].join(", ");
  return {
    deadline: Math.min(...starts) + PATIENCE_MINUTES * 60_000,
    message: `the workflow has waited more than ${PATIENCE_MINUTES} minutes for ${names} to be healthy`,
  };
}

export function isOverdue(wait: Wait | undefined, now: number): wait is Wait {
  return wait !== undefined && wait.deadline <= now;
}
