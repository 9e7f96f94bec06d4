// The components in the draft of a configuration.
import type { JsonObject } from "../api/resources";
import { movesInList } from "../forms/unparsed";
import { componentNameOf } from "./components";
import { listAt, textAt, type Value, withField } from "./document";
import { baseOf, type Draft, isChanged, type ObjectDraft, withUnparsedMoved } from "./draft";
import { nameOf, namespaceOf } from "./manifest";
import { componentTextError } from "./yamlText";

/** The faults and the unparsed texts of a component have paths that start with this and its index. */
export const COMPONENTS = "edited components";

/** One of the objects that a draft writes. */
export interface Part extends ObjectDraft {
  /** Its index among the draft's components, unless it is the draft's own object. */
  index?: number;
}

export function componentsOf({ manifest, components }: Draft): Part[] {
  return components.map((component, index) => ({
    ...component,
    manifest: withField(component.manifest, ["metadata", "namespace"], namespaceOf(manifest)),
    index,
  }));
}

export function componentDraftOf(stored: JsonObject): ObjectDraft {
  const base = baseOf(stored);
  return { base, manifest: base.manifest };
}

export function componentLabel(manifest: JsonObject): string {
  return `${textAt(manifest, "kind")} ${nameOf(manifest)}`;
}

/** Returns the index of the component that an instance runs, or -1 if the draft does not have it. */
export function componentIndexOf({ manifest, components }: Draft, instance: Value): number {
  if (textAt(instance, "revisionName")) {
    return -1;
  }
  // A new configuration can be moved to another namespace, where the name means another component.
  const isInReach = ({ base }: ObjectDraft): boolean => !base || namespaceOf(base.manifest) === namespaceOf(manifest);
  return components.findIndex((each) => isInReach(each) && nameOf(each.manifest) === componentNameOf(instance));
}

/** Returns the components that an instance uses, since the editor shows no others. */
export function usedComponents(draft: Draft): ObjectDraft[] {
  const used = listAt(draft.manifest, "spec", "components").map((instance) => componentIndexOf(draft, instance));
  return draft.components.filter((_, index) => used.includes(index));
}

/** Keeps only the components that saving would write. */
export function withWrittenComponents(draft: Draft): Draft {
  return { ...draft, components: usedComponents(draft).filter(isChanged) };
}

/** Names the components whose edits saving leaves out, since no instance runs them. */
export function leftOutComponents(draft: Draft): string[] {
  const used = usedComponents(draft);
  const edited = draft.components.filter((component) => isChanged(component) || componentTextError(component));
  return edited.filter((component) => !used.includes(component)).map(({ manifest }) => componentLabel(manifest));
}

/** Whether saving leaves the configuration as it is, which therefore needs no right to update it. */
export function changesOnlyComponents(draft: Draft): boolean {
  return !isChanged(draft) && withWrittenComponents(draft).components.length > 0;
}

export function withComponent(draft: Draft, index: number, edit: (component: ObjectDraft) => ObjectDraft): Draft {
  return { ...draft, components: draft.components.map((each, at) => (at === index ? edit(each) : each)) };
}

export function withoutComponent(draft: Draft, index: number): Draft {
  const positions = [...draft.components.keys()].toSpliced(index, 1);
  const moved = withUnparsedMoved(draft, movesInList([COMPONENTS], draft.components.length, positions));
  return { ...moved, components: draft.components.toSpliced(index, 1) };
}

/** Replaces the component that the instances know by the same name. */
export function withNamesake(draft: Draft, component: ObjectDraft): Draft {
  const index = componentIndexOf(draft, { componentName: nameOf(component.manifest) });
  return withComponent(draft, index, () => component);
}
