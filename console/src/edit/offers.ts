// Reads what a namespace may use: types and components.
import { useQueries } from "@tanstack/react-query";
import { ApiError, request } from "../api/http";
import { useSession } from "../api/queries";
import { CAPABILITIES, collectionPath, type JsonObject, type List } from "../api/resources";
import { isNamespace } from "./checks";
import { nameOf, V1ALPHA1, V1ALPHA2 } from "./manifest";
import { firstOfEach, type Role, type Type, typeOfCapability, typeOfDefinition, visibleTypes } from "./types";

const V1BETA1 = "core.oam.dev/v1beta1";
const MAX_ITEMS = 5000;
const LIFETIME_MS = 10_000;

export interface Offers<T> {
  items: T[];
  isPending: boolean;
  /** Why some of the items may be missing. */
  error?: Error;
}

/** Many users may not list a platform namespace, and a cluster need not serve KubeVela's kinds. */
async function listIfAllowed(path: string): Promise<JsonObject[]> {
  try {
    return (await request<List<JsonObject>>(`${path}?limit=${MAX_ITEMS}`)).items;
  } catch (error) {
    if (error instanceof ApiError && [403, 404].includes(error.code)) {
      return [];
    }
    throw error;
  }
}

export function useLists(paths: string[]): Offers<JsonObject[]> {
  const results = useQueries({
    queries: paths.map((path) => ({
      queryKey: ["offers", path],
      queryFn: () => listIfAllowed(path),
      staleTime: LIFETIME_MS,
    })),
  });
  return {
    items: results.map(({ data }) => data ?? []),
    isPending: results.some(({ isPending }) => isPending),
    error: results.find(({ error }) => error)?.error ?? undefined,
  };
}

/** Returns the namespaces in which a name is looked up, in the server's order. */
export function useSearchPath(namespace: string): string[] {
  return [...new Set([namespace, ...useSession().platformNamespaces])].filter(isNamespace);
}

type DefinitionKind = [kind: string, apiVersion: string, role: Role];

/** The kinds of definition that each generation uses. Of two with one name, the first hides the other. */
const DEFINITION_KINDS = {
  application: [
    ["ComponentDefinition", V1BETA1, "workload"],
    ["WorkloadDefinition", V1ALPHA2, "workload"],
    ["TraitDefinition", V1ALPHA2, "trait"],
    ["PolicyDefinition", V1BETA1, "policy"],
    ["WorkflowStepDefinition", V1BETA1, "step"],
  ],
  configuration: [
    ["WorkloadDefinition", V1ALPHA2, "workload"],
    ["WorkloadType", V1ALPHA1, "workload"],
    ["TraitDefinition", V1ALPHA2, "trait"],
    ["Trait", V1ALPHA1, "trait"],
    ["ApplicationScope", V1ALPHA1, "scope"],
  ],
} satisfies Record<string, DefinitionKind[]>;

/** The policies and steps that need no definition. */
const BUILT_IN: [name: string, role: Role, description: string][] = [
  ["apply-once", "policy", "Leaves objects or fields alone once they are applied."],
  ["garbage-collect", "policy", "Decides which objects are deleted when they are no longer rendered."],
  ["override", "policy", "Changes components for a deploy step."],
  ["read-only", "policy", "Uses existing objects without changing them."],
  ["replication", "policy", "Deploys a component once for each key."],
  ["resource-update", "policy", "Decides how objects are updated."],
  ["shared-resource", "policy", "Lets several Applications share objects."],
  ["take-over", "policy", "Takes over objects that exist already."],
  ["topology", "policy", "Names the clusters and the namespace of a deploy step."],
  ["apply-component", "step", "Applies one component."],
  ["step-group", "step", "Runs several steps together."],
  ["suspend", "step", "Waits for an approval, or for a time."],
];

export function useTypes(generation: keyof typeof DEFINITION_KINDS, namespace: string): Offers<Type> {
  const kinds: DefinitionKind[] = DEFINITION_KINDS[generation];
  // The catalog has the definitions of a platform namespace, and their schemas too.
  const isOwn = !useSession().platformNamespaces.includes(namespace) && isNamespace(namespace);
  const ownPaths = kinds.map(([kind, apiVersion]) =>
    collectionPath({ apiVersion, plural: `${kind.toLowerCase()}s` }, namespace),
  );
  const lists = useLists([collectionPath(CAPABILITIES), ...(isOwn ? ownPaths : [])]);
  const [capabilities = [], ...definitions] = lists.items;
  const own = kinds.flatMap(([kind, apiVersion, role], index) =>
    (definitions[index] ?? []).map((definition) => typeOfDefinition({ ...definition, apiVersion, kind }, role)),
  );
  const platform = capabilities
    .map(typeOfCapability)
    .filter((type) => kinds.some(([kind]) => kind === type.kind))
    .filter((type) => generation === "configuration" || type.labels["oam.dev/built-in"] === undefined)
    // Of two namesakes, the one that is hidden has a suffix in the catalog.
    .toSorted((left, right) => (left.capability?.length ?? 0) - (right.capability?.length ?? 0));
  const builtIn = BUILT_IN.map(
    ([name, role, description]): Type => ({
      name,
      role,
      description,
      kind: "",
      appliesTo: [],
      conflictsWith: [],
      labels: {},
    }),
  );
  return { ...lists, items: visibleTypes([...own, ...platform, ...builtIn], namespace) };
}

export function ofRole(types: Offers<Type>, role: Role): Offers<Type> {
  return { ...types, items: types.items.filter((type) => type.role === role) };
}

export function useComponents(namespace: string): Offers<JsonObject> {
  const paths = useSearchPath(namespace).flatMap((each) => [
    collectionPath({ apiVersion: V1ALPHA2, plural: "components" }, each),
    collectionPath({ apiVersion: V1ALPHA1, plural: "componentschematics" }, each),
  ]);
  const lists = useLists(paths);
  return { ...lists, items: firstOfEach(lists.items.flat(), nameOf) };
}
