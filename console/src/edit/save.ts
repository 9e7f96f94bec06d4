// Saves exactly what a review has shown.
import type { JsonObject } from "../api/resources";
import { changesOnlyComponents, componentsOf, type Part } from "./componentDrafts";
import { areEqual } from "./document";
import { hasSameEffects, planOf } from "./draftPlan";
import { manifestOf } from "./manifest";
import { type Outcome, obstacleTo, type Review, withStored } from "./review";
import { readStored, write } from "./store";

/** Whether an earlier attempt has stored this, although its answer was lost or a later write has failed. */
function isSaved({ results }: Review, { base, index }: Part, stored: JsonObject | undefined): stored is JsonObject {
  const result = index === undefined ? results.manifest : results.components[index];
  return stored !== undefined && areEqual(manifestOf(stored), result) && !areEqual(result, base?.manifest);
}

/** Returns the outcome if nothing should be written. All objects are checked before the first one is written. */
async function checkAgain(reviewed: Review): Promise<Outcome | undefined> {
  const { draft } = reviewed;
  let isAllSaved = true;
  for (const part of [...componentsOf(draft), draft]) {
    const stored = await readStored((part.base ?? part).manifest);
    if (!isSaved(reviewed, part, stored)) {
      const obstacle = obstacleTo(draft, part, stored);
      if (obstacle) {
        return obstacle;
      }
      isAllSaved &&= part === draft && changesOnlyComponents(draft);
    }
  }
  if (isAllSaved) {
    return { step: "saved" };
  }
  // Components, definitions and live objects may have changed since the review, however short it was.
  const planned = await planOf(draft);
  const isAsReviewed = hasSameEffects(planned, reviewed);
  return isAsReviewed ? undefined : { ...reviewed, plan: undefined, planError: undefined, ...planned, isRenewed: true };
}

function savePart(reviewed: Review, part: Part): Promise<{ object: JsonObject } | Outcome> {
  return withStored(reviewed.draft, part, async (stored) => {
    if (isSaved(reviewed, part, stored)) {
      return { object: stored };
    }
    return obstacleTo(reviewed.draft, part, stored) ?? write(part.manifest, stored, "store");
  });
}

/** Writes the components, and then the draft's own object. `onSaved` hears of each component, which stays in any case. */
export async function save(reviewed: Review, onSaved: (component: JsonObject) => void): Promise<Outcome> {
  const { draft } = reviewed;
  const early = await checkAgain(reviewed);
  if (early) {
    return early;
  }
  for (const part of componentsOf(draft)) {
    const saved = await savePart(reviewed, part);
    if ("step" in saved) {
      return saved;
    }
    onSaved(saved.object);
  }
  if (changesOnlyComponents(draft)) {
    return { step: "saved" };
  }
  const saved = await savePart(reviewed, draft);
  return "step" in saved ? saved : { step: "saved" };
}
