// The kind that a descriptor `io.kubernetes:[GROUP:VERSION:]KIND[?SELECTOR]` names, and the names of its objects.
import { request } from "../api/http";
import { collectionPath, type KubeObject, type List } from "../api/resources";
import { argumentsOf } from "./descriptors";

export const MAX_NAMES = 500;
const AGGREGATED_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

export interface KindReference {
  kind: string;
  apiVersion?: string;
  labelSelector?: string;
}

interface Collection {
  apiVersion: string;
  plural: string;
  isNamespaced: boolean;
}

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean }[];
}

interface GroupDiscovery {
  metadata: { name: string };
  versions?: { version: string; resources?: { resource: string; scope: string; responseKind?: { kind: string } }[] }[];
}

export function kindReferenceOf(widgets: string[]): KindReference | undefined {
  const [target = "", labelSelector] = argumentsOf(widgets, "io.kubernetes")[0]?.split("?") ?? [];
  const [kind = "", version, group] = target.split(/[:~]/).reverse();
  const isCore = !group || group === "core";
  const apiVersion = isCore ? version : `${group}/${version}`;
  const isValid = /^[A-Z][A-Za-z0-9]*$/.test(kind) && /^([a-z0-9][a-z0-9.-]*\/)?v[a-z0-9]+$/.test(apiVersion ?? "v1");
  return isValid ? { kind, apiVersion, labelSelector } : undefined;
}

async function findInVersion(apiVersion: string, kind: string): Promise<Collection | undefined> {
  const { resources } = await request<ResourceList>(
    `cluster/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}`,
  );
  const found = resources?.find((resource) => resource.kind === kind && !resource.name.includes("/"));
  return found && { apiVersion, plural: found.name, isNamespaced: found.namespaced };
}

async function findInGroups(kind: string): Promise<Collection | undefined> {
  const { items = [] } = await request<{ items?: GroupDiscovery[] }>("cluster/apis", { accept: AGGREGATED_DISCOVERY });
  for (const group of items) {
    for (const { version, resources } of group.versions ?? []) {
      const found = resources?.find((resource) => resource.responseKind?.kind === kind);
      if (found) {
        const apiVersion = `${group.metadata.name}/${version}`;
        return { apiVersion, plural: found.resource, isNamespaced: found.scope === "Namespaced" };
      }
    }
  }
  return undefined;
}

export async function listNames(
  { kind, apiVersion, labelSelector }: KindReference,
  namespace: string,
): Promise<string[]> {
  const collection = (await findInVersion(apiVersion ?? "v1", kind)) ?? (await findInGroups(kind));
  if (!collection) {
    throw new Error(`The cluster has no kind ${kind}.`);
  }
  const query = new URLSearchParams({ limit: String(MAX_NAMES), ...(labelSelector ? { labelSelector } : {}) });
  const path = collectionPath(collection, collection.isNamespaced ? namespace : undefined);
  const { items } = await request<List<KubeObject>>(`${path}?${query}`);
  return (items ?? []).slice(0, MAX_NAMES).map((object) => object.metadata.name);
}
