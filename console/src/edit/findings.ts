// What a review has found, and what the user has to agree to because of it.
import { instanceNameOf } from "./components";
import { listAt, type Value } from "./document";
import { namespaceOf } from "./manifest";
import { type Diagnostic, deletedIn, isObjectOf, labelOf, refusedIn } from "./plan";
import type { Review } from "./review";

const MAX_NAMES_IN_CONSENT = 3;

/** A diagnostic names its object, unless that is the one being edited. */
export function diagnosticsOf({ plan, draft }: Review, severity: Diagnostic["severity"]): string[] {
  const diagnostics = plan?.diagnostics.filter((each) => each.severity === severity) ?? [];
  return diagnostics.map(({ object, field, message }) => {
    const subject = object && !isObjectOf(draft.manifest, object) && labelOf(object, namespaceOf(draft.manifest));
    return [subject, field, message].filter(Boolean).join(": ");
  });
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

export function hasFullPlan({ plan, isHalfwayPartial }: Review): boolean {
  return plan?.valid === true && plan.complete && !isHalfwayPartial;
}

/** Returns the components or instances that an edit removes or renames, which is known without a plan. */
export function removedNames({ draft }: Review): string[] {
  const namesIn = (manifest: Value): string[] => listAt(manifest, "spec", "components").map(instanceNameOf);
  const kept = new Set(namesIn(draft.manifest));
  return namesIn(draft.base?.manifest).filter((name) => !kept.has(name));
}

function countOfObjects(count: number): string {
  return `${count} ${count === 1 ? "object" : "objects"}`;
}

/** Returns all that the user has to agree to before saving, if the change may fail or cost them an object. */
export function consentFor(review: Review): string | undefined {
  const deleted = deletedIn(review.plan).length;
  const changesStored = [review.draft, ...review.draft.components].some(({ base }) => base !== undefined);
  const isPartial = changesStored && !hasFullPlan(review);
  const removed = isPartial ? removedNames(review) : [];
  const risks = [hasErrors(review) && "despite the plan's errors", isPartial && "without a full plan"].filter(Boolean);
  const parts = [
    deleted > 0 && `delete ${countOfObjects(deleted)}`,
    review.endangered.length > 0 && `risk deleting ${countOfObjects(review.endangered.length)} while saving`,
    removed.length > 0 &&
      `remove ${removed.length > MAX_NAMES_IN_CONSENT ? `${removed.length} components` : removed.join(", ")}`,
    risks.length > 0 && `save ${risks.join(" and ")}`,
  ];
  const text = parts.filter(Boolean).join(", and ");
  return text ? text.charAt(0).toUpperCase() + text.slice(1) : undefined;
}
