// The types that an entry may have.
import type { Json, JsonObject } from "../api/resources";
import { objectAt, textAt, textsAt } from "./document";

export type Role = "workload" | "trait" | "scope" | "policy" | "step" | "service";

export interface Type {
  name: string;
  role: Role;
  /** The kind of its definition. It is empty for a type that is built into KubeVela's controller. */
  kind: string;
  description: string;
  /** Its name in the catalog, which has its schema. */
  capability?: string;
  /** The namespace of its definition. */
  namespace?: string;
  /** Its stored definition, if it is not in the catalog. */
  definition?: JsonObject;
  /** What it defines, as GROUP/VERSION.KIND. */
  defines?: string;
  /** What it points at, as PLURAL.GROUP. */
  resource?: string;
  appliesTo: string[];
  conflictsWith: string[];
  labels: JsonObject;
}

/** What a trait's rules are matched against: a workload or another trait. */
export type Target = Partial<Pick<Type, "name" | "defines" | "resource" | "labels">>;

export function typeOfCapability(capability: Json): Type {
  const spec = objectAt(capability, "spec");
  return {
    name: textAt(spec, "definition", "name"),
    role: textAt(spec, "role") as Role,
    kind: textAt(spec, "definition", "kind"),
    description: textAt(spec, "description"),
    capability: textAt(capability, "metadata", "name"),
    namespace: textAt(spec, "definition", "namespace"),
    defines: textAt(spec, "type") || undefined,
    resource: textAt(spec, "resource") || undefined,
    appliesTo: textsAt(spec, "appliesTo"),
    conflictsWith: textsAt(spec, "conflictsWith"),
    labels: objectAt(capability, "metadata", "labels"),
  };
}

export function descriptionOf(object: Json): string {
  const annotations = objectAt(object, "metadata", "annotations");
  return textAt(annotations, "definition.oam.dev/description") || textAt(annotations, "description");
}

/** A WorkloadType gives its type in parts, and an ApplicationScope as one text. */
function definedType(spec: JsonObject): string | undefined {
  const kind = textAt(spec, "names", "kind");
  return kind ? `${textAt(spec, "group")}/${textAt(spec, "version")}.${kind}` : textAt(spec, "type") || undefined;
}

export function typeOfDefinition(definition: JsonObject, role: Role): Type {
  const spec = objectAt(definition, "spec");
  const resource = textAt(spec, "definitionRef", "name") || textAt(spec, "workload", "type");
  return {
    name: textAt(definition, "metadata", "name"),
    role,
    kind: textAt(definition, "kind"),
    description: descriptionOf(definition),
    namespace: textAt(definition, "metadata", "namespace"),
    definition,
    defines: definedType(spec),
    resource: resource && resource !== "autodetects.core.oam.dev" ? resource : undefined,
    appliesTo: [...textsAt(spec, "appliesToWorkloads"), ...textsAt(spec, "appliesTo")],
    conflictsWith: textsAt(spec, "conflictsWith"),
    labels: objectAt(definition, "metadata", "labels"),
  };
}

export function firstOfEach<T>(items: T[], keyOf: (item: T) => string): T[] {
  const seen = new Set<string>();
  return items.filter((item) => !seen.has(keyOf(item)) && seen.add(keyOf(item)));
}

/** Puts the types of an object's namespace first, as the server does, and drops each that an earlier one hides. */
export function visibleTypes(types: Type[], namespace: string): Type[] {
  const own = types.filter((type) => type.namespace === namespace);
  return firstOfEach([...own, ...types], ({ role, name }) => `${role}/${name}`);
}

/** Splits GROUP/VERSION.KIND into its group and its kind. */
function splitType(type: string): { group: string; kind: string } | undefined {
  const [, group = "", kind] = /^(?:(.*)\/)?v\d[^./]*\.(\w+)$/.exec(type) ?? [];
  return kind ? { group, kind } : undefined;
}

/** Guesses the resource of a type by the rules of English, as the server does. */
export function resourceOfType(type: string | undefined): string | undefined {
  const parts = splitType(type ?? "");
  if (!parts) {
    return undefined;
  }
  const stem = parts.kind
    .toLowerCase()
    .replace(/(?<=[^aeiou])y$/, "ie")
    .replace(/(s|x|ch|sh)$/, "$1e");
  return [`${stem}s`, parts.group].filter(Boolean).join(".");
}

export function resourceOf(target: Target): string | undefined {
  return target.resource ?? resourceOfType(target.defines);
}

/** Finds the definition of a type such as `apps/v1.Deployment`. The types are in the order of the server's search. */
export function definitionOfType(defines: string, types: Type[]): Type | undefined {
  const resource = resourceOfType(defines);
  const fitting = types.filter((type) => resource !== undefined && resourceOf(type) === resource);
  return fitting.find((type) => type.name === resource) ?? fitting.find((type) => type.defines !== undefined);
}
