// Asks the server what a draft would do.
import { ApiError } from "../api/http";
import type { JsonObject, SubjectKind } from "../api/resources";
import { localComponentFaults, localFaults } from "./checks";
import { COMPONENTS, changesOnlyComponents, componentIndexOf, componentsOf, type Part } from "./componentDrafts";
import { areEqual, listAt, type Path, startsWith } from "./document";
import { type Base, baseOf, type Draft, type ObjectDraft } from "./draft";
import { type Planned, planOf } from "./draftPlan";
import { type Fault, faultsOf, faultsOfCause, locate } from "./faults";
import { manifestOf, nameOf } from "./manifest";
import { isObjectOf, type Plan } from "./plan";
import { readStored, type Written, write } from "./store";

/** How often a write is tried when the controller writes the status between the read and the write. */
const MAX_ATTEMPTS = 6;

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
  /** The edit of the component that someone else has changed, unless they have changed the draft's own object. */
  component?: ObjectDraft;
  /** The object as it is now, unless it has been deleted. */
  theirs?: Base;
}

export type Outcome = Review | Refusal | Conflict | { step: "saved" };

function refusal(draft: Draft, faults: Fault[], warnings: string[] = []): Refusal {
  return { step: "refused", draft, faults, warnings };
}

function refusalOfPart(draft: Draft, { index }: Part, faults: Fault[], warnings: string[] = []): Refusal {
  const prefix = index === undefined ? [] : [COMPONENTS, index];
  const placed = faults.map(({ path, message }) => ({ path: [...prefix, ...path], message }));
  return refusal(draft, placed, warnings);
}

/** Whether the server has judged the object, as opposed to being out of reach. */
function isVerdict(error: unknown): error is ApiError {
  return error instanceof ApiError && [400, 403, 404, 413, 422].includes(error.code);
}

/** Returns what stands in the way of a write. The status, finalizers and owners are no part of the comparison. */
export function obstacleTo(draft: Draft, part: Part, stored: JsonObject | undefined): Refusal | Conflict | undefined {
  const { base, manifest, index } = part;
  if (!base) {
    const taken = { path: ["metadata", "name"], message: `The ${manifest.kind} ${nameOf(manifest)} exists already.` };
    return stored && refusalOfPart(draft, part, [taken]);
  }
  const theirs = stored && baseOf(stored);
  const isAsBefore = theirs?.uid === base.uid && areEqual(theirs.manifest, base.manifest);
  const component = index === undefined ? undefined : draft.components[index];
  return isAsBefore ? undefined : { step: "conflict", component, theirs };
}

/** Reads an object and acts on it, and starts again if it has been written in between. */
export async function withStored<T>(
  draft: Draft,
  part: Part,
  act: (stored: JsonObject | undefined) => Promise<T>,
): Promise<T | Refusal> {
  for (let attempt = 1; ; attempt += 1) {
    try {
      return await act(await readStored((part.base ?? part).manifest));
    } catch (error) {
      if (isVerdict(error)) {
        return refusalOfPart(draft, part, faultsOf(error, part.manifest), error.warnings);
      }
      if (!(error instanceof ApiError && error.code === 409) || attempt === MAX_ATTEMPTS) {
        throw error;
      }
    }
  }
}

async function tryComponent(draft: Draft, part: Part): Promise<Written | Refusal | Conflict> {
  const faults = localComponentFaults(part.manifest);
  if (faults.length > 0) {
    return refusalOfPart(draft, part, faults);
  }
  return withStored(
    draft,
    part,
    async (stored) => obstacleTo(draft, part, stored) ?? write(part.manifest, stored, "dryRun"),
  );
}

function tryManifest(draft: Draft): Promise<Written | Refusal | Conflict> {
  return withStored(draft, draft, async (stored) => {
    const unchanged = changesOnlyComponents(draft) ? { object: draft.manifest, warnings: [] } : undefined;
    return obstacleTo(draft, draft, stored) ?? unchanged ?? write(draft.manifest, stored, "dryRun");
  });
}

/** Whether a message of the server is only that a new component does not exist yet. */
function isAboutNewComponent(message: string, draft: Draft): boolean {
  return draft.components.some(({ manifest }) =>
    message.includes(`no Component or ComponentSchematic "${nameOf(manifest)}" exists`),
  );
}

/** Whether a path is in an instance that the dry run has judged by a component that is about to change. */
function isInChangedInstance(path: Path, draft: Draft): boolean {
  return listAt(draft.manifest, "spec", "components").some(
    (instance, index) =>
      draft.components[componentIndexOf(draft, instance)]?.base && startsWith(path, ["spec", "components", index]),
  );
}

/** Only the plan judges a configuration together with its edited components. One that is not written cannot be refused. */
function faultsInPlan(plan: Plan, draft: Draft): Fault[] {
  const diagnostics = draft.components.length > 0 && !changesOnlyComponents(draft) ? plan.diagnostics : [];
  const errors = diagnostics.filter(
    ({ severity, object }) => severity === "error" && isObjectOf(draft.manifest, object),
  );
  return errors.flatMap((error) => faultsOfCause(error, draft.manifest));
}

export async function review(kind: SubjectKind, draft: Draft): Promise<Review | Refusal | Conflict> {
  const faults = localFaults(kind, draft);
  if (faults.length > 0) {
    return refusal(draft, faults);
  }
  const components: Written[] = [];
  for (const part of componentsOf(draft)) {
    const tried = await tryComponent(draft, part);
    if (!("step" in tried)) {
      components.push(tried);
    } else if (tried.step === "conflict") {
      return tried;
    } else {
      faults.push(...tried.faults);
    }
  }
  const tried = await tryManifest(draft);
  if ("step" in tried && tried.step === "conflict") {
    return tried;
  }
  const ownFaults = ("faults" in tried ? tried.faults : []).filter(
    ({ message }) => !isAboutNewComponent(message, draft),
  );
  faults.push(...ownFaults.filter(({ path }) => !isInChangedInstance(path, draft)));
  const ownWarnings = tried.warnings.filter((warning) => {
    const [field = ""] = warning.split(": ");
    return !isAboutNewComponent(warning, draft) && !isInChangedInstance(locate(field, draft.manifest), draft);
  });
  const warnings = [...ownWarnings, ...components.flatMap((written) => written.warnings)];
  if (faults.length > 0) {
    return refusal(draft, faults, warnings);
  }
  const planned = await planOf(draft);
  // Only a complete plan shows that the changed components mend what the dry run has refused.
  const unmended = planned.plan?.complete ? [] : ownFaults;
  const inPlan = planned.plan ? faultsInPlan(planned.plan, draft) : [];
  const planFaults = inPlan.length > 0 ? inPlan : unmended;
  if (planFaults.length > 0) {
    return refusal(draft, planFaults, warnings);
  }
  const results = {
    manifest: manifestOf("object" in tried ? tried.object : draft.manifest),
    components: components.map(({ object }) => manifestOf(object)),
  };
  return { step: "review", draft, results, warnings, ...planned };
}
