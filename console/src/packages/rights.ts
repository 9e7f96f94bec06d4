// Where the user may publish packages.
import { useQuery } from "@tanstack/react-query";
import { isAllowed, type Right, useRefusal, useSession } from "../api/queries";
import { PACKAGES } from "../api/resources";
import { LAST_NAMESPACE } from "../ui/NamespaceInput";

/** Publishing stores the archive, and then creates the object. */
function rightsIn(namespace: string): [Right, Right] {
  return [
    { verb: "create", resource: PACKAGES, namespace },
    { verb: "update", resource: PACKAGES, subresource: "archive", namespace },
  ];
}

export function usePublishRefusal(namespace: string): string | undefined {
  const [create, store] = rightsIn(namespace);
  const mayNotCreate = useRefusal(create);
  const mayNotStore = useRefusal(store);
  return namespace ? (mayNotCreate ?? mayNotStore) : "Choose a namespace.";
}

async function firstPermitted(namespaces: string[]): Promise<string | null> {
  for (const namespace of new Set(namespaces)) {
    const verdicts = await Promise.all(rightsIn(namespace).map(isAllowed));
    if (verdicts.every(Boolean)) {
      return namespace;
    }
  }
  return null;
}

/** Returns a namespace in which the user may publish, or else their own. It is undefined while the cluster is asked. */
export function useDefaultNamespace(): string | undefined {
  const session = useSession();
  const own = localStorage.getItem(LAST_NAMESPACE) ?? session.namespace;
  const candidates = [...session.platformNamespaces, own, session.namespace];
  const permitted = useQuery({
    queryKey: ["namespace to publish in", candidates],
    queryFn: () => firstPermitted(candidates),
    enabled: session.hasCluster,
  });
  if (!session.hasCluster) {
    return candidates[0];
  }
  return permitted.isPending ? undefined : (permitted.data ?? own);
}
