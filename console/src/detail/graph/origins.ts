// Finds the component and the trait of each of an Application's objects. Only the objects' labels tell.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { request } from "../../api/http";
import { queryClient, useSession } from "../../api/queries";
import { collectionPath, groupOf, type KubeObject, type List, type Subject } from "../../api/resources";
import { groupBy } from "../json";
import type { ObjectStatus } from "../status";
import { type Origins, originKey } from "./application";

const MAX_COLLECTIONS = 30;
const MAX_OBJECTS = 1000;
const DISCOVERY_LIFETIME_MS = 300_000;

interface Discovery {
  resources: { name: string; kind: string }[];
}

async function pluralOf(object: ObjectStatus): Promise<string | undefined> {
  const version = object.apiVersion.split("/").map(encodeURIComponent).join("/");
  const path = `cluster/${groupOf(object) ? "apis" : "api"}/${version}`;
  const queryFn = (): Promise<Discovery> => request(path);
  const { resources } = await queryClient.fetchQuery({ queryKey: [path], queryFn, staleTime: DISCOVERY_LIFETIME_MS });
  return resources.find(({ kind, name }) => kind === object.kind && !name.includes("/"))?.name;
}

/** Lists the Application's objects that have the kind and the namespace of this one. */
async function listAlike(subject: Subject, object: ObjectStatus): Promise<KubeObject[]> {
  const plural = await pluralOf(object);
  if (!plural) {
    return [];
  }
  const labelSelector = `app.oam.dev/name=${subject.name},app.oam.dev/namespace=${subject.namespace}`;
  const query = new URLSearchParams({ labelSelector, limit: String(MAX_OBJECTS) });
  const path = collectionPath({ apiVersion: object.apiVersion, plural }, object.namespace);
  const { items } = await request<List<KubeObject>>(`${path}?${query}`);
  return items.map((item) => ({ ...item, kind: object.kind }));
}

async function readOrigins(subject: Subject, objects: ObjectStatus[]): Promise<Origins> {
  const collections = groupBy(objects, ({ apiVersion, kind, namespace }) => `${apiVersion} ${kind} ${namespace}`);
  const samples = [...collections.values()].flatMap((alike) => alike.slice(0, 1)).slice(0, MAX_COLLECTIONS);
  // The objects of a kind that the user may not list are still shown, only not under their trait.
  const lists = await Promise.all(samples.map((sample) => listAlike(subject, sample).catch(() => [])));
  return Object.fromEntries(
    lists.flat().map(({ kind, metadata }) => {
      const { "app.oam.dev/component": component, "trait.oam.dev/type": trait } = metadata.labels ?? {};
      return [originKey({ ...metadata, kind }), { component, trait }];
    }),
  );
}

/** Reads the origins again only when the set of objects has changed. */
export function useOrigins(subject: Subject, objects: ObjectStatus[]): Origins | undefined {
  const { hasCluster } = useSession();
  return useQuery({
    queryKey: ["origins", subject, objects.map(originKey).sort().join()],
    queryFn: () => readOrigins(subject, objects),
    enabled: hasCluster && objects.length > 0,
    placeholderData: keepPreviousData,
    refetchOnWindowFocus: false,
  }).data;
}
