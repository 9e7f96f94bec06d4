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
  /** Whether more than that may be deleted, since the plan for the time between the writes is not complete. */
  isHalfwayPartial: boolean;
  plannedAt: number;
}

function keyOf({ apiVersion, kind, namespace, name, cluster }: PlannedObject): string {
  return JSON.stringify([apiVersion, kind, namespace, name, cluster]);
}

type Halfway = Pick<Planned, "endangered" | "isHalfwayPartial">;

const NO_HALFWAY: Halfway = { endangered: [], isHalfwayPartial: false };

/** The components are written first, and the controller may act on them before the configuration follows. */
async function halfwayOf(draft: Draft, components: JsonObject[], plan: Plan): Promise<Halfway> {
  if (!draft.base || components.length === 0 || changesOnlyComponents(draft)) {
    return NO_HALFWAY;
  }
  const halfway = await requestPlan(draft.base.manifest, components);
  const deleted = new Set(deletedIn(plan).map(keyOf));
  const endangered = deletedIn(halfway).filter((object) => !deleted.has(keyOf(object)));
  return { endangered, isHalfwayPartial: !halfway.complete };
}

export async function planOf(draft: Draft): Promise<Planned> {
  const components = componentsOf(draft).map(({ manifest }) => manifest);
  try {
    const plan = await requestPlan(draft.manifest, components);
    return { plan, ...(await halfwayOf(draft, components, plan)), plannedAt: Date.now() };
  } catch (error) {
    if (!(error instanceof ApiError) || [0, 401].includes(error.code)) {
      throw error;
    }
    return { planError: error.message, ...NO_HALFWAY, plannedAt: Date.now() };
  }
}

/** Whether a new plan asks the user to agree to the same as an earlier one. */
export function hasSameEffects(planned: Planned, earlier: Planned): boolean {
  const [now, before] = [planned, earlier].map(({ plan, endangered, isHalfwayPartial }) => ({
    effects: effectsOf(plan),
    endangered: endangered.map(keyOf).sort(),
    isHalfwayPartial,
  }));
  return areEqual(now, before);
}
