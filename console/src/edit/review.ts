// Asks the server what a draft would do, and saves exactly what it was asked about.
import { ApiError } from "../api/http";
import type { JsonObject, SubjectKind } from "../api/resources";
import { localFaults, nameFaults } from "./checks";
import { areEqual, type Path, withField } from "./document";
import { type Base, baseOf, type Draft } from "./draft";
import { type Fault, faultsOf, faultsOfCause } from "./faults";
import { manifestOf, nameOf, namespaceOf } from "./manifest";
import { effectsOf, type Plan, planInputOf, requestPlan } from "./plan";
import { readStored, type Written, write } from "./store";

/** How often a write is tried when the controller writes the status between the read and the write. */
const MAX_ATTEMPTS = 6;
/** The faults of a new component have paths that start with this and its index. */
export const NEW_COMPONENTS = "new components";

interface Planned {
  plan?: Plan;
  planError?: string;
  unplanned: Path[];
  plannedAt: number;
}

export interface Review extends Planned {
  step: "review";
  draft: Draft;
  /** The manifests as the dry runs would have stored them. */
  results: { manifest: JsonObject; components: JsonObject[] };
  warnings: string[];
  /** Whether this review takes the place of one whose plan no longer held. */
  isRenewed?: boolean;
}

export interface Refusal {
  step: "refused";
  draft: Draft;
  faults: Fault[];
  warnings: string[];
}

export interface Conflict {
  step: "conflict";
  /** The object as it is now, unless it has been deleted. */
  theirs?: Base;
}

export type Outcome = Review | Refusal | Conflict | { step: "saved" };

function refusal(draft: Draft, faults: Fault[], warnings: string[] = []): Refusal {
  return { step: "refused", draft, faults, warnings };
}

/** Whether the server has judged the object, as opposed to being out of reach. */
function isVerdict(error: unknown): error is ApiError {
  return error instanceof ApiError && [400, 403, 404, 413, 422].includes(error.code);
}

function componentsOf({ manifest, components }: Draft): JsonObject[] {
  return components.map((component) => withField(component, ["metadata", "namespace"], namespaceOf(manifest)));
}

function taken(manifest: JsonObject): Fault {
  return { path: ["metadata", "name"], message: `The ${manifest.kind} ${nameOf(manifest)} exists already.` };
}

/** Returns what stands in the way of a write. The status, finalizers and owners are no part of the comparison. */
function obstacleTo(draft: Draft, stored: JsonObject | undefined): Refusal | Conflict | undefined {
  if (!draft.base) {
    return stored && refusal(draft, [taken(draft.manifest)]);
  }
  const theirs = stored && baseOf(stored);
  const isAsBefore = theirs?.uid === draft.base.uid && areEqual(theirs.manifest, draft.base.manifest);
  return isAsBefore ? undefined : { step: "conflict", theirs };
}

/** Reads the object and acts on it, and starts again if it has been written in between. */
async function withStored<T>(draft: Draft, act: (stored: JsonObject | undefined) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt += 1) {
    const stored = await readStored((draft.base ?? draft).manifest);
    try {
      return await act(stored);
    } catch (error) {
      if (!(error instanceof ApiError && error.code === 409) || attempt === MAX_ATTEMPTS) {
        throw error;
      }
    }
  }
}

async function tryComponent(component: JsonObject): Promise<Written | Fault[]> {
  const misnamed = nameFaults(component);
  if (misnamed.length > 0) {
    return misnamed;
  }
  try {
    return await write(component, undefined, "dryRun");
  } catch (error) {
    if (error instanceof ApiError && error.code === 409) {
      return [taken(component)];
    }
    if (isVerdict(error)) {
      return faultsOf(error, component);
    }
    throw error;
  }
}

/** Whether a message of the server is only that a new component does not exist yet. */
function isAboutNewComponent(message: string, draft: Draft): boolean {
  return draft.components.some((component) =>
    message.includes(`no Component or ComponentSchematic "${nameOf(component)}" exists`),
  );
}

async function tryManifest(draft: Draft): Promise<Written | Refusal | Conflict> {
  try {
    return await withStored(
      draft,
      async (stored) => obstacleTo(draft, stored) ?? write(draft.manifest, stored, "dryRun"),
    );
  } catch (error) {
    if (!isVerdict(error)) {
      throw error;
    }
    const faults = faultsOf(error, draft.manifest).filter(({ message }) => !isAboutNewComponent(message, draft));
    return faults.length > 0
      ? refusal(draft, faults, error.warnings)
      : { object: draft.manifest, warnings: error.warnings };
  }
}

/** Only the plan judges a configuration together with its new components. */
function faultsInPlan(plan: Plan, draft: Draft): Fault[] {
  const errors = plan.diagnostics.filter(
    ({ severity, object }) =>
      severity === "error" && object?.kind === draft.manifest.kind && object?.name === nameOf(draft.manifest),
  );
  return draft.components.length > 0 ? errors.flatMap((error) => faultsOfCause(error, draft.manifest)) : [];
}

async function planOf(draft: Draft): Promise<Planned> {
  const { manifest, unplanned } = planInputOf(draft.manifest, draft.base && (await readStored(draft.manifest)));
  try {
    return { plan: await requestPlan(manifest, componentsOf(draft)), unplanned, plannedAt: Date.now() };
  } catch (error) {
    if (!(error instanceof ApiError) || [0, 401].includes(error.code)) {
      throw error;
    }
    return { planError: error.message, unplanned, plannedAt: Date.now() };
  }
}

export async function review(kind: SubjectKind, draft: Draft): Promise<Review | Refusal | Conflict> {
  const faults = localFaults(kind, draft);
  if (faults.length > 0) {
    return refusal(draft, faults);
  }
  const components: Written[] = [];
  for (const [index, component] of componentsOf(draft).entries()) {
    const tried = await tryComponent(component);
    if (Array.isArray(tried)) {
      faults.push(...tried.map(({ path, message }) => ({ path: [NEW_COMPONENTS, index, ...path], message })));
    } else {
      components.push(tried);
    }
  }
  const tried = await tryManifest(draft);
  if ("step" in tried) {
    return tried.step === "refused" ? { ...tried, faults: [...faults, ...tried.faults] } : tried;
  }
  if (faults.length > 0) {
    return refusal(draft, faults);
  }
  const warnings = [tried, ...components]
    .flatMap((written) => written.warnings)
    .filter((warning) => !isAboutNewComponent(warning, draft));
  const planned = await planOf(draft);
  const planFaults = planned.plan ? faultsInPlan(planned.plan, draft) : [];
  if (planFaults.length > 0) {
    return refusal(draft, planFaults, warnings);
  }
  const results = {
    manifest: manifestOf(tried.object),
    components: components.map(({ object }) => manifestOf(object)),
  };
  return { step: "review", draft, results, warnings, ...planned };
}

/** Whether an earlier attempt has stored this, although its answer was lost. */
function isStoredAs(result: JsonObject | undefined, stored: JsonObject | undefined): boolean {
  return stored !== undefined && areEqual(manifestOf(stored), result);
}

/** Saves a reviewed draft. `onCreated` hears of each new component, which stays even if a later write fails. */
export async function save(reviewed: Review, onCreated: (name: string) => void): Promise<Outcome> {
  const { draft, results } = reviewed;
  const outcomeWithout = (stored: JsonObject | undefined): Outcome | undefined =>
    isStoredAs(results.manifest, stored) && !areEqual(results.manifest, draft.base?.manifest)
      ? { step: "saved" }
      : obstacleTo(draft, stored);
  const early = outcomeWithout(await readStored((draft.base ?? draft).manifest));
  if (early && (early.step !== "saved" || draft.components.length === 0)) {
    return early;
  }
  // Components, definitions and live objects may have changed since the review, however short it was.
  if (!early) {
    const planned = await planOf(draft);
    if (
      !areEqual(effectsOf(planned.plan), effectsOf(reviewed.plan)) ||
      !areEqual(planned.unplanned, reviewed.unplanned)
    ) {
      return { ...reviewed, plan: undefined, planError: undefined, ...planned, isRenewed: true };
    }
  }
  for (const [index, component] of componentsOf(draft).entries()) {
    if (!isStoredAs(results.components[index], await readStored(component))) {
      await write(component, undefined, "store");
    }
    onCreated(nameOf(component));
  }
  try {
    return await withStored(draft, async (stored): Promise<Outcome> => {
      const outcome = outcomeWithout(stored);
      if (outcome) {
        return outcome;
      }
      await write(draft.manifest, stored, "store");
      return { step: "saved" };
    });
  } catch (error) {
    if (isVerdict(error)) {
      return refusal(draft, faultsOf(error, draft.manifest), error.warnings);
    }
    throw error;
  }
}
