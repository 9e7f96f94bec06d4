// What can be done to hold a subject or to let it go on, given its status.
import { ApiError, request } from "../api/http";
import { commandPath, type KubeObject, type Subject } from "../api/resources";
import { type Current, subjectPath } from "./current";
import { at, textAt } from "./json";
import {
  type ApplicationStatus,
  allSteps,
  type ConfigurationStatus,
  type Report,
  reportOf,
  rolloutsOf,
} from "./status";

export interface Outcome {
  message: string;
  warnings?: string[];
}

export interface Action {
  /** Names exactly what the action acts on, so that a confirmation never counts for a later step or batch. */
  key: string;
  label: string;
  question: string;
  effect: string;
  command: "suspend" | "resume" | "restart";
  body?: { instance?: string; retry?: boolean };
  /** The subresource that the user must be allowed to patch, if it is not the object itself. */
  subresource?: "status";
  /** Why the status rules the action out. */
  obstacle?: string;
}

const MAX_TRIES = 4;

export const NO_LONGER_APPLIES = "The status has changed meanwhile, so nothing was done. Close this and look again.";

function configurationActions(name: string, status: ConfigurationStatus): Action[] {
  const suspension: Action = status.suspended
    ? {
        key: "resume",
        label: "Resume",
        question: `Resume ${name}?`,
        effect: "The controller applies the changes that have waited, and reverts those that were made by hand.",
        command: "resume",
      }
    : {
        key: "suspend",
        label: "Suspend",
        question: `Suspend ${name}?`,
        effect:
          "Its objects keep running. The controller creates, changes, repairs and deletes none of them until you resume it.",
        command: "suspend",
      };
  const approvals = rolloutsOf(status)
    .filter(({ token }) => token)
    .map(
      ({ instanceName, batch, batches, token, phase }): Action => ({
        key: `batch ${token}`,
        label: phase === "Paused" ? "End the pause" : "Approve the batch",
        question: `Go on after batch ${batch} of ${instanceName}?`,
        effect: `Batch ${batch + 1} of ${batches} begins ${status.suspended ? "once the configuration is resumed" : "at once"}, and replaces more pods.`,
        command: "resume",
        body: { instance: instanceName },
      }),
    );
  const retry: Action = {
    key: `retry ${status.release}`,
    label: "Retry",
    question: `Try release ${status.release} again?`,
    effect: `A new release with the same content is rolled out in place of release ${status.rolledBackTo}. That helps if the cause lay elsewhere, such as in a quota or a registry.`,
    command: "resume",
    body: { retry: true },
  };
  return [suspension, ...approvals, ...(status.rolledBackTo ? [retry] : [])];
}

function applicationActions(application: KubeObject, status: ApplicationStatus): Action[] {
  const { name, generation } = application.metadata;
  const workflow = at(application.status, "workflow");
  const run = `${status.revision} ${textAt(workflow, "startTime")}`;
  const waiting = allSteps(status.steps).filter(({ phase }) => phase === "suspending");
  if (status.suspended || (waiting.length > 0 && at(workflow, "finished") !== true)) {
    const approved = waiting.filter(({ type, subSteps }) => type === "suspend" && !subSteps).map((step) => step.name);
    const steps = `${approved.length > 1 ? "steps" : "step"} ${approved.join(", ")}`;
    return [
      {
        key: `resume ${run} ${waiting.map((step) => step.name)}`,
        label: approved.length > 0 ? "Approve" : "Resume",
        question: approved.length > 0 ? `Approve the ${steps}?` : `Resume the workflow of ${name}?`,
        effect: "The workflow goes on with its next steps at once.",
        command: "resume",
        subresource: "status",
      },
    ];
  }
  if (["workflowFailed", "workflowTerminated"].includes(status.phase)) {
    return [
      {
        key: `restart ${run} ${generation}`,
        label: "Retry",
        question: `Run the workflow of ${name} again?`,
        effect: "It starts from its first step, so the steps that have succeeded run again too. You become its writer.",
        command: "restart",
      },
    ];
  }
  const hasEnded = at(workflow, "finished") === true || at(workflow, "terminated") === true;
  const notStarted = textAt(workflow, "startTime") ? undefined : "Its workflow has not started.";
  return [
    {
      key: "suspend",
      label: "Suspend",
      question: `Suspend the workflow of ${name}?`,
      effect: "No further step runs until you resume it. The objects that it has applied are still repaired.",
      command: "suspend",
      subresource: "status",
      obstacle: hasEnded ? "Its workflow has ended, so there is nothing to suspend." : notStarted,
    },
  ];
}

function serviceActions(instance: KubeObject, isStalled: boolean): Action[] {
  const isOwned = Boolean(at(instance.spec, "writtenFor") ?? at(instance.spec, "dependencyOf"));
  const retry: Action = {
    key: `rerun ${instance.metadata.generation}`,
    label: "Retry",
    question: `Make a new release of ${instance.metadata.name}?`,
    effect: "The same spec is rendered and applied again, and its hooks run. You become the instance's writer.",
    command: "restart",
    obstacle: isOwned
      ? "It belongs to a configuration or to another instance, so it has to be retried there."
      : undefined,
  };
  return isStalled ? [retry] : [];
}

export function actionsOf({ object, report }: Pick<Current, "object" | "report">): Action[] {
  switch (report.kind) {
    case "application":
      return applicationActions(object, report.status);
    case "applicationconfiguration":
      return configurationActions(object.metadata.name, report.status);
    case "serviceinstance": {
      const isStalled = report.status.conditions?.some(({ type, status }) => type === "Stalled" && status === "True");
      return serviceActions(object, isStalled ?? false);
    }
  }
}

export async function runCommand(subject: Subject, command: string, body: object): Promise<Outcome> {
  const { message, warnings } = await request<Outcome>(commandPath(subject, command), { method: "POST", body });
  // The server words it as the command line does, with the name in front.
  return { message: message.replace(`${subject.name} `, `${subject.name}: `), warnings };
}

async function restart(subject: Subject, { metadata: { uid, resourceVersion } }: KubeObject): Promise<Outcome> {
  const annotations =
    subject.kind === "application"
      ? { "app.oam.dev/restart-workflow": "true" }
      : { "packages.oam.dev/rerun": new Date().toISOString() };
  const body = { metadata: { uid, resourceVersion, annotations } };
  const path = `${subjectPath(subject)}?fieldManager=oam-retry`;
  await request(path, { method: "PATCH", body, contentType: "application/merge-patch+json" });
  return { message: `${subject.name} is tried again.` };
}

/**
 * Does an action, unless the subject has moved on since the user chose it. The command `resume` acts on whatever waits,
 * so a second user's click could otherwise approve a step or a batch that nobody has looked at.
 */
export async function perform(
  subject: Subject,
  uid: string | undefined,
  action: Action,
  cancellation: AbortSignal,
  triesLeft = MAX_TRIES,
): Promise<Outcome> {
  // The object is read first, so that the status is not older than the version that the server is given.
  const object = await request<KubeObject>(subjectPath(subject));
  const status = await request<Report["status"]>(commandPath(subject, "status"));
  const possible = actionsOf({ object, report: reportOf(subject.kind, status) });
  if (object.metadata.uid !== uid || !possible.some(({ key, obstacle }) => key === action.key && !obstacle)) {
    throw new Error(NO_LONGER_APPLIES);
  }
  cancellation.throwIfAborted();
  const seen = action.command === "resume" ? { resourceVersion: object.metadata.resourceVersion } : {};
  const writing =
    action.command === "restart"
      ? restart(subject, object)
      : runCommand(subject, action.command, { ...action.body, ...seen });
  return writing.catch((error) => {
    // The change may be only one of the controller's to the status.
    if (error instanceof ApiError && error.code === 409 && triesLeft > 1) {
      return perform(subject, uid, action, cancellation, triesLeft - 1);
    }
    throw error;
  });
}
