// Plans what saving a draft would do, including the time between its writes.
import { ApiError } from "../api/http";
import type { JsonObject } from "../api/resources";
import { changesOnlyComponents, componentsOf } from "./componentDrafts";
import { areEqual } from "./document";
import type { Draft } from "./draft";
import { deletedIn, effectsOf, type Plan, type PlannedObject, requestPlan } from "./plan";

export interface Planned {
  plan?: Plan;
  planError?: string;
  /** What the plan keeps, but the stored configuration would delete once the components are saved. */
  endangered: PlannedObject[];
  plannedAt: number;
}

function keyOf({ apiVersion, kind, namespace, name, cluster }: PlannedObject): string {
  return JSON.stringify([apiVersion, kind, namespace, name, cluster]);
}

/** The components are written first, and the controller may act on them before the configuration follows. */
async function endangeredBy(draft: Draft, components: JsonObject[], plan: Plan): Promise<PlannedObject[]> {
  if (!draft.base || components.length === 0 || changesOnlyComponents(draft)) {
    return [];
  }
  const halfway = await requestPlan(draft.base.manifest, components);
  const deleted = new Set(deletedIn(plan).map(keyOf));
  return deletedIn(halfway).filter((object) => !deleted.has(keyOf(object)));
}

export async function planOf(draft: Draft): Promise<Planned> {
  const components = componentsOf(draft).map(({ manifest }) => manifest);
  try {
    const plan = await requestPlan(draft.manifest, components);
    return { plan, endangered: await endangeredBy(draft, components, plan), plannedAt: Date.now() };
  } catch (error) {
    if (!(error instanceof ApiError) || [0, 401].includes(error.code)) {
      throw error;
    }
    return { planError: error.message, endangered: [], plannedAt: Date.now() };
  }
}

/** Whether a new plan asks the user to agree to the same as an earlier one. */
export function hasSameEffects(planned: Planned, earlier: Planned): boolean {
  const [now, before] = [planned, earlier].map(({ plan, endangered }) => ({
    effects: effectsOf(plan),
    endangered: endangered.map(keyOf).sort(),
  }));
  return areEqual(now, before);
}
