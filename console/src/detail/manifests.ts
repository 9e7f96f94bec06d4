// The manifests of a release, and their text.
import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { request } from "../api/http";
import { commandPath, type Json, type KubeObject, type Subject } from "../api/resources";
import { toYaml } from "../yaml/text";
import type { Current } from "./current";
import { groupBy, isObject } from "./json";

/** KubeVela has revisions where the other kinds have releases. */
export function releaseWord({ kind }: Subject): string {
  return kind === "application" ? "revision" : "release";
}

export function useManifests({ subject, object }: Current, number: number): UseQueryResult<KubeObject[]> {
  const path = `${commandPath(subject, "release")}?number=${number}`;
  const queryFn = async (): Promise<KubeObject[]> => (await request<{ objects: KubeObject[] }>(path)).objects;
  return useQuery({ queryKey: [path, object.metadata.uid], queryFn, refetchOnWindowFocus: false });
}

/** Leaves only the package and the version in the specs of instances. */
export function versionsOf(instances: KubeObject[]): KubeObject[] {
  return instances.map((each) => ({ ...each, spec: { package: each.spec?.package, version: each.spec?.version } }));
}

function sorted(value: Json | undefined): Json | undefined {
  if (!isObject(value)) {
    return Array.isArray(value) ? value.map((item) => sorted(item) ?? null) : value;
  }
  const fields = Object.keys(value).sort();
  return Object.fromEntries(fields.map((field) => [field, sorted(value[field])]));
}

/** Writes manifests with their fields in one order, so that only what has changed differs. */
function comparableText(objects: KubeObject[]): string {
  return objects.map((object) => toYaml(sorted(JSON.parse(JSON.stringify(object))) ?? null)).join("---\n");
}

export interface ChangedManifest {
  title: string;
  before: string;
  after: string;
}

/** Pairs the manifests by kind and name, and returns those that differ. */
export function changedManifests(before: KubeObject[], after: KubeObject[]): ChangedManifest[] {
  const titleOf = ({ kind, metadata }: KubeObject): string => `${kind} ${metadata.name}`;
  const old = groupBy(before, titleOf);
  const changed = groupBy(after, titleOf);
  const pairs = [...new Set([...old.keys(), ...changed.keys()])].map((title) => ({
    title,
    before: comparableText(old.get(title) ?? []),
    after: comparableText(changed.get(title) ?? []),
  }));
  return pairs.filter((pair) => pair.before !== pair.after);
}
