// What a review has found, and what the user has to agree to because of it.
import { instanceNameOf } from "./components";
import { listAt, type Value } from "./document";
import { type Diagnostic, type Plan, refusedIn } from "./plan";
import type { Review } from "./review";

const MAX_NAMES_IN_CONSENT = 3;
const UNREAD_PLATFORM = /^you may not list the OAM objects of (.+?), so only the built-in definitions/;
const NOT_INSTALLED = [/\bno ([\w ]+ "[^"]*") is installed/, /because ("[^"]*") is not installed/];

function unreadNamespacesOf(plan: Plan | undefined): string | undefined {
  return plan?.diagnostics.map(({ message }) => UNREAD_PLATFORM.exec(message)?.[1]).find(Boolean);
}

function remedyFor(namespaces: string): string {
  return `it needs your right to list the OAM objects (core.oam.dev) of ${namespaces}`;
}

/** The plan may take a definition that it may not read for one that is not installed. The server's own warnings tell. */
function messageOf({ message }: Diagnostic, { plan, warnings }: Review): string {
  const unread = UNREAD_PLATFORM.exec(message)?.[1];
  if (unread) {
    return `the plan cannot read the definitions in ${unread}, and leaves out what they render; ${remedyFor(unread)}`;
  }
  const definition = NOT_INSTALLED.map((pattern) => pattern.exec(message)?.[1]).find(Boolean);
  const namespaces = definition && unreadNamespacesOf(plan);
  if (!namespaces || warnings.some((warning) => warning.includes(`${definition} is installed`))) {
    return message;
  }
  return `the plan cannot read the definition of ${definition}; ${remedyFor(namespaces)}`;
}

export function diagnosticsOf(review: Review, severity: Diagnostic["severity"]): string[] {
  const diagnostics = review.plan?.diagnostics.filter((each) => each.severity === severity) ?? [];
  return diagnostics.map((each) => [each.field, messageOf(each, review)].filter(Boolean).join(": "));
}

export function errorsOf(review: Review): string[] {
  const refusals = refusedIn(review.plan).map(
    ({ object, verdict }) => `${object.kind} ${object.name}: ${verdict?.message}`,
  );
  return [...diagnosticsOf(review, "error"), ...refusals];
}

export function hasErrors(review: Review): boolean {
  return review.plan?.valid === false || errorsOf(review).length > 0;
}

export function hasFullPlan({ plan, unplanned }: Review): boolean {
  return plan?.valid === true && plan.complete && unplanned.every(([first]) => first !== "spec");
}

/** Returns the components or instances that an edit removes or renames, which is known without a plan. */
export function removedNames({ draft }: Review): string[] {
  const namesIn = (manifest: Value): string[] => listAt(manifest, "spec", "components").map(instanceNameOf);
  const kept = new Set(namesIn(draft.manifest));
  return namesIn(draft.base?.manifest).filter((name) => !kept.has(name));
}

/** Returns all that the user has to agree to before saving, if the change may fail or cost them an object. */
export function consentFor(review: Review): string | undefined {
  const deleted = review.plan?.changes.filter(({ action }) => action === "delete").length ?? 0;
  const isPartial = review.draft.base !== undefined && !hasFullPlan(review);
  const removed = isPartial ? removedNames(review) : [];
  const risks = [hasErrors(review) && "despite the plan's errors", isPartial && "without a full plan"].filter(Boolean);
  const parts = [
    deleted > 0 && `delete ${deleted} ${deleted === 1 ? "object" : "objects"}`,
    removed.length > 0 &&
      `remove ${removed.length > MAX_NAMES_IN_CONSENT ? `${removed.length} components` : removed.join(", ")}`,
    risks.length > 0 && `save ${risks.join(" and ")}`,
  ];
  const text = parts.filter(Boolean).join(", and ");
  return text ? text.charAt(0).toUpperCase() + text.slice(1) : undefined;
}
