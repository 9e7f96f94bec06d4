// Reads from the cluster, in one cache that all pages share.
import { QueryClient, type UseQueryResult, useQuery } from "@tanstack/react-query";
import { ApiError, request } from "./http";
import { groupOf, type Resource } from "./resources";

const MAX_RETRIES = 2;
const RIGHTS_LIFETIME_MS = 30_000;

function isTransient(error: Error): boolean {
  return error instanceof ApiError && [0, 429, 502, 503, 504].includes(error.code);
}

export const queryClient = new QueryClient({
  defaultOptions: {
    // A browser that is offline still reaches a console on loopback.
    queries: { networkMode: "always", retry: (count, error) => isTransient(error) && count < MAX_RETRIES },
    mutations: { networkMode: "always" },
  },
});

/** Gets a path, and gets it again at an interval if one is given. Nothing is read while the path is undefined. */
export function useGet<T>(path: string | undefined, intervalMs?: number): UseQueryResult<T> {
  const queryFn = (): Promise<T> => request<T>(path ?? "");
  return useQuery({ queryKey: [path], queryFn, enabled: path !== undefined, refetchInterval: intervalMs });
}

export interface Session {
  /** A local console acts with its kubeconfig, and a shared one with each user's token. */
  mode: "local" | "shared";
  user: string | null;
  /** The namespace of the kubeconfig's context. */
  namespace: string;
  platformNamespaces: string[];
  /** A standalone server has no cluster, and so no live objects, Secrets, Events or pods. */
  hasCluster: boolean;
}

export function useSessionQuery(): UseQueryResult<Session> {
  return useQuery({ queryKey: ["session"], queryFn: () => request<Session>("session"), staleTime: Infinity });
}

/** Returns the session, which the shell has read before it shows any page. */
export function useSession(): Session {
  const { data } = useSessionQuery();
  return data ?? { mode: "local", user: null, namespace: "default", platformNamespaces: [], hasCluster: false };
}

export interface Right {
  verb: string;
  resource: Omit<Resource, "kind">;
  subresource?: string;
  namespace?: string;
  name?: string;
}

export async function isAllowed({ resource, ...others }: Right): Promise<boolean> {
  const resourceAttributes = { ...others, group: groupOf(resource), resource: resource.plural };
  const body = { apiVersion: "authorization.k8s.io/v1", kind: "SelfSubjectAccessReview", spec: { resourceAttributes } };
  const path = "cluster/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
  const review = await request<{ status: { allowed: boolean } }>(path, { method: "POST", body });
  return review.status.allowed;
}

/** Returns why the user may not do something. While that is not known they may try, since the cluster decides anyway. */
export function useRefusal(right: Right): string | undefined {
  const { hasCluster } = useSession();
  const queryFn = (): Promise<boolean> => isAllowed(right);
  const { data } = useQuery({
    queryKey: ["right", right],
    queryFn,
    enabled: hasCluster,
    staleTime: RIGHTS_LIFETIME_MS,
  });
  if (data !== false) {
    return undefined;
  }
  const what = [right.resource.plural, right.subresource].filter(Boolean).join("/");
  return `You may not ${right.verb} ${what}${right.namespace ? ` in the namespace ${right.namespace}` : ""}.`;
}
