// The console's addresses. All that a link has to carry is after the `#`, so that any page can be shared.
import { useSyncExternalStore } from "react";
import type { Subject, SubjectKind } from "./api/resources";

export type Query = Record<string, string | undefined>;

export interface Route {
  segments: string[];
  query: URLSearchParams;
}

export function link(segments: string[], query: Query = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  const search = given.length > 0 ? `?${new URLSearchParams(given)}` : "";
  return `#/${segments.map(encodeURIComponent).join("/")}${search}`;
}

export const links = {
  applications: (query?: Query): string => link(["applications"], query),
  detail: ({ kind, namespace, name }: Subject, query?: Query): string =>
    link(["applications", namespace, kind, name], query),
  edit: ({ kind, namespace, name }: Subject): string => link(["edit", namespace, kind, name]),
  /** The query may preselect a `namespace`, a component's `type`, or a `package` and its `version`. */
  create: (kind: SubjectKind, query?: Query): string => link(["new", kind], query),
  catalog: (query?: Query): string => link(["catalog"], query),
  capability: (name: string): string => link(["catalog", name]),
  upload: (query?: Query): string => link(["upload"], query),
};

function subscribe(onChange: () => void): () => void {
  addEventListener("hashchange", onChange);
  return () => removeEventListener("hashchange", onChange);
}

function decode(segment: string): string {
  return new URLSearchParams(`segment=${segment}`).get("segment") ?? "";
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  const [path = "", ...search] = hash.slice(1).split("?");
  return { segments: path.split("/").filter(Boolean).map(decode), query: new URLSearchParams(search.join("?")) };
}

export function navigate(to: string): void {
  location.hash = to;
}

/** Changes the address without a new entry in the history, as for a filter. */
export function replaceRoute(to: string): void {
  history.replaceState(null, "", to);
  dispatchEvent(new HashChangeEvent("hashchange"));
}
