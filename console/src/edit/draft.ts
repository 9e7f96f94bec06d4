// An edit that is not saved yet, and its copy in the tab's storage.
import type { JsonObject, SubjectKind } from "../api/resources";
import { SUBJECT_RESOURCES } from "../api/resources";
import type { Move } from "../forms/unparsed";
import { newComponent } from "./components";
import { areEqual, formatPath, isObject, textAt } from "./document";
import { manifestOf } from "./manifest";

/** The stored object on which an edit is based. */
export interface Base {
  uid: string;
  manifest: JsonObject;
}

/** The edit of one object. */
export interface ObjectDraft {
  /** A draft without a base creates its object. */
  base?: Base;
  manifest: JsonObject;
  /** The YAML as it was typed, if the last edit was made there. While it does not parse, `manifest` is the last that did. */
  text?: string;
}

/** A name that is being typed, and may on its way be empty or another entry's. */
export interface Renaming {
  /** Identifies the entry that has the name. */
  entry: string;
  typed: string;
  /** The last typed name that was the entry's alone, which its references have. */
  referredAs: string;
  /** The fields that had that name before the entry did, and so do not follow it. */
  foreign: string[];
}

export interface Draft extends ObjectDraft {
  /** The texts of the form's YAML fields that do not parse, by their paths. */
  unparsed?: Record<string, string>;
  /** The components that are created or changed together with a configuration, in its namespace. */
  components: ObjectDraft[];
  renaming?: Renaming;
  /** The name of an Application's first component, as long as it is the console's suggestion. */
  suggestedName?: string;
}

export type EditDraft = (edit: (draft: Draft) => Draft) => void;

const DRAFT_PREFIX = "oam-console-draft:";

export function baseOf(stored: JsonObject): Base {
  return { uid: textAt(stored, "metadata", "uid"), manifest: manifestOf(stored) };
}

export function draftOf(stored: JsonObject): Draft {
  const base = baseOf(stored);
  return { base, manifest: base.manifest, components: [] };
}

export function newDraft(kind: SubjectKind, namespace: string, query: URLSearchParams): Draft {
  const type = query.get("type");
  const specs: Record<SubjectKind, JsonObject> = {
    application: { components: type ? [{ name: entryName(type), type }] : [] },
    applicationconfiguration: { components: type ? [{ componentName: entryName(type) }] : [] },
    serviceinstance: { package: query.get("package") ?? "", version: query.get("version") ?? "" },
  };
  const resource = SUBJECT_RESOURCES[kind];
  const metadata = { name: "", namespace };
  const manifest = { apiVersion: resource.apiVersion, kind: resource.kind, metadata, spec: specs[kind] };
  const hasComponent = type && kind === "applicationconfiguration";
  const components = hasComponent ? [{ manifest: newComponent(entryName(type), type) }] : [];
  return type && kind === "application"
    ? { manifest, components, suggestedName: entryName(type) }
    : { manifest, components };
}

/** Suggests a name for something of a type, such as `webservice` for `webservice@v2`. */
export function entryName(type: string): string {
  return /^[a-z0-9-]*/.exec(type.toLowerCase())?.[0] || "main";
}

export function isChanged({ base, manifest }: ObjectDraft): boolean {
  return !areEqual(manifest, base?.manifest);
}

export function withUnparsed(draft: Draft, field: string, text: string | undefined): Draft {
  const others = Object.entries(draft.unparsed ?? {}).filter(([other]) => other !== field);
  const texts = text === undefined ? others : [...others, [field, text]];
  return { ...draft, unparsed: texts.length > 0 ? Object.fromEntries(texts) : undefined };
}

function fieldAfter(moves: Move[], field: string): string | undefined {
  for (const { from, to } of moves) {
    const start = formatPath(from);
    const rest = field.slice(start.length);
    if (field.startsWith(start) && /^($|[.[])/.test(rest)) {
      return to && formatPath(to) + rest;
    }
  }
  return field;
}

/** Keeps each unparsed text with its value, since at its old path it would overwrite another. */
export function withUnparsedMoved(draft: Draft, moves: Move[]): Draft {
  const texts = Object.entries(draft.unparsed ?? {}).flatMap(([field, text]) => {
    const moved = fieldAfter(moves, field);
    return moved === undefined ? [] : [[moved, text]];
  });
  return { ...draft, unparsed: texts.length > 0 ? Object.fromEntries(texts) : undefined };
}

function changedComponents({ components }: Draft): JsonObject[] {
  return components.filter(isChanged).map(({ manifest }) => manifest);
}

export function isEdited(draft: Draft, original: Draft): boolean {
  const hasOtherManifest = !areEqual(draft.manifest, (draft.base ?? original).manifest);
  const hasTexts = draft.unparsed !== undefined || [draft, ...draft.components].some(({ text }) => text !== undefined);
  return hasOtherManifest || hasTexts || !areEqual(changedComponents(draft), changedComponents(original));
}

export function readDraft(key: string): Draft | undefined {
  try {
    const kept: Draft | null = JSON.parse(sessionStorage.getItem(DRAFT_PREFIX + key) ?? "null");
    const isWhole = kept && [kept, ...kept.components].every(({ manifest }) => isObject(manifest));
    return isWhole ? kept : undefined;
  } catch {
    return undefined;
  }
}

export function forgetDraft(key: string): void {
  sessionStorage.removeItem(DRAFT_PREFIX + key);
}

/** Returns whether the browser had room for the draft. */
export function keepDraft(key: string, draft: Draft): boolean {
  try {
    sessionStorage.setItem(DRAFT_PREFIX + key, JSON.stringify(draft));
    return true;
  } catch {
    // An older copy would later be restored as if it were the whole edit.
    forgetDraft(key);
    return false;
  }
}
