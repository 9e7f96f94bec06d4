// Turns the words of a status into the health that is shown, and finds a subject's root cause.
import type { Condition, KubeObject } from "../api/resources";
import type { Tone } from "../ui";
import { at, itemsAt, textAt } from "./json";
import {
  type ApplicationStatus,
  allSteps,
  type ConfigurationStatus,
  type PodStatus,
  type Report,
  rolloutsOf,
  type ServiceStatus,
} from "./status";

export interface Health {
  tone: Tone;
  word: string;
}

export interface Summary extends Health {
  /** Why the subject is not ready, with the root cause first. */
  cause?: string;
  notes: string[];
}

export const NOT_REPORTED: Health = { tone: "neutral", word: "Not reported" };
const READY: Health = { tone: "good", word: "Ready" };
const PROGRESSING: Health = { tone: "busy", word: "Progressing" };
const SEVERITY: Tone[] = ["neutral", "good", "busy", "warning", "bad"];

const TONES = new Map<string, Tone>([
  ["Ready", "good"],
  ["Succeeded", "good"],
  ["Progressing", "busy"],
  ["Running", "busy"],
  ["Waiting", "busy"],
  ["Paused", "busy"],
  ["Kept", "warning"],
  ["Suspended", "warning"],
  ["Awaiting approval", "warning"],
  ["Unhealthy", "bad"],
  ["Failed", "bad"],
  ["Stalled", "bad"],
]);

const WORKFLOW_WORDS = new Map([
  ["executing", "running"],
  ["suspending", "suspended"],
]);

/** Writes `workflowFailed` as `Workflow failed`. */
export function inWords(state: string): string {
  const spaced = state.replace(/([a-z])([A-Z])/g, "$1 $2");
  return spaced.charAt(0).toUpperCase() + spaced.slice(1).toLowerCase();
}

export function healthOf(state: string): Health {
  const word = inWords(WORKFLOW_WORDS.get(state) ?? state);
  return word ? { tone: TONES.get(word) ?? "neutral", word } : NOT_REPORTED;
}

export function podHealth(pod: PodStatus): Health {
  if (pod.ready || pod.status === "Succeeded") {
    return { tone: "good", word: pod.status };
  }
  const hasFailed = pod.status === "Failed" || (Boolean(pod.message) && pod.status !== "Terminating");
  return { tone: hasFailed ? "bad" : "busy", word: pod.status };
}

export function worstOf(tones: Tone[]): Tone {
  return SEVERITY.findLast((tone) => tones.includes(tone)) ?? "neutral";
}

export function isNotReady({ tone }: Health): boolean {
  return tone !== "good" && tone !== "neutral";
}

function configurationHealth(status: ConfigurationStatus, object: KubeObject): Health {
  const conditions = itemsAt(object.status, "conditions");
  const condition = (type: string) => conditions.find((each) => textAt(each, "type") === type);
  const reason = textAt(condition("Ready"), "reason") ?? "";
  if (status.ready) {
    return READY;
  }
  if (!condition("Ready")) {
    return NOT_REPORTED;
  }
  if (at(object.status, "observedGeneration") !== object.metadata.generation) {
    return PROGRESSING;
  }
  if (status.rolledBackTo) {
    return { tone: "bad", word: "Rolled back" };
  }
  if (textAt(condition("Stalled"), "status") === "True") {
    return healthOf("Stalled");
  }
  const health = healthOf(reason);
  if (health.tone !== "bad" && rolloutsOf(status).some(({ phase }) => phase === "AwaitingApproval")) {
    return healthOf("AwaitingApproval");
  }
  return isNotReady(health) ? health : { tone: "warning", word: "Not ready" };
}

function applicationHealth(status: ApplicationStatus, object: KubeObject, hasWaitedLong: boolean): Health {
  if (status.ready) {
    return READY;
  }
  if (!status.phase) {
    return NOT_REPORTED;
  }
  if (status.phase === "running") {
    return PROGRESSING;
  }
  if (status.suspended) {
    return { tone: "warning", word: "Workflow suspended" };
  }
  if (["workflowFailed", "workflowTerminated", "unhealthy"].includes(status.phase)) {
    return { tone: "bad", word: inWords(status.phase) };
  }
  if (allSteps(status.steps).some(({ phase }) => phase === "failed")) {
    return { tone: "bad", word: "Step failed" };
  }
  const cannotStart = itemsAt(object.status, "conditions").some(
    (each) => textAt(each, "type") === "Parsed" && textAt(each, "status") === "False",
  );
  const pods = Object.values(status.clusters).flatMap(({ objects }) => objects.flatMap(({ pods }) => pods ?? []));
  const hasFault = cannotStart || hasWaitedLong || pods.some((pod) => podHealth(pod).tone === "bad");
  return hasFault ? healthOf("Unhealthy") : { tone: "busy", word: inWords(status.phase) };
}

export function serviceSummary(status: Pick<ServiceStatus, "conditions" | "isCurrent">): Summary {
  const condition = (type: string, value: string): Condition | undefined =>
    status.conditions?.find((each) => each.type === type && each.status === value);
  const notes = [condition("SettingsInEffect", "False")?.message ?? []].flat();
  if (!status.conditions?.length) {
    const cause = "no controller has reported on it yet; if that lasts, check that the controller runs";
    return { ...NOT_REPORTED, cause, notes };
  }
  if (!status.isCurrent) {
    const cause = "the controller has not reported on its latest change yet; the rest is about an earlier one";
    return { ...PROGRESSING, cause, notes };
  }
  const stalled = condition("Stalled", "True");
  if (stalled) {
    return { ...healthOf("Stalled"), cause: stalled.message, notes };
  }
  const unmet = condition("Synced", "False") ?? condition("Ready", "False");
  if (!unmet && condition("Ready", "True")) {
    return { ...READY, notes };
  }
  const health = healthOf(unmet?.reason ?? "");
  return { ...(isNotReady(health) ? health : { tone: "warning", word: "Not ready" }), cause: unmet?.message, notes };
}

function reportedSummary(report: Report, object: KubeObject, hasWaitedLong: boolean): Summary {
  if (report.kind === "serviceinstance") {
    return serviceSummary(report.status);
  }
  const health =
    report.kind === "application"
      ? applicationHealth(report.status, object, hasWaitedLong)
      : configurationHealth(report.status, object);
  return { ...health, cause: report.status.cause ?? undefined, notes: report.status.notes };
}

/** `hasWaitedLong` is whether the list of applications would flag the wait of an Application's workflow. */
export function summaryOf(report: Report, object: KubeObject, hasWaitedLong: boolean): Summary {
  const summary = reportedSummary(report, object, hasWaitedLong);
  return object.metadata.deletionTimestamp ? { ...summary, tone: "warning", word: "Being deleted" } : summary;
}
