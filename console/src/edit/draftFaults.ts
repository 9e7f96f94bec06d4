// The faults of a review, as they are shown while the draft is edited further.
import { COMPONENTS, componentLabel } from "./componentDrafts";
import { formatPath } from "./document";
import type { Draft } from "./draft";
import { type Fault, remainingFaults } from "./faults";
import type { Outcome } from "./review";

export function textOfFault({ path, message }: Fault, draft: Draft): string {
  const component = path[0] === COMPONENTS ? draft.components[Number(path[1])] : undefined;
  const place = component ? [componentLabel(component.manifest), formatPath(path.slice(2))] : [formatPath(path)];
  return [...place, message].filter(Boolean).join(": ");
}

export function faultsLeft(outcome: Outcome | undefined, draft: Draft): Fault[] {
  if (outcome?.step !== "refused") {
    return [];
  }
  const [checked, current] = [outcome.draft, draft].map((each) => ({
    ...each.manifest,
    [COMPONENTS]: each.components.map(({ manifest }) => manifest),
  }));
  const faults = remainingFaults(outcome.faults, checked, current);
  // A fault without a place stays until the next review, since no edit is known to mend it.
  return [...outcome.faults.filter(({ path }) => path.length === 0), ...faults.filter(({ path }) => path.length > 0)];
}
