// The names that a picker suggests. Any other can be typed, so a picker also works without them.
import { useQuery } from "@tanstack/react-query";
import { ApiError } from "../api/http";
import { useSession } from "../api/queries";
import { type KindReference, listNames, MAX_NAMES } from "./kinds";

const LIFETIME_MS = 10_000;

function noteOf(kind: string, names: string[] | undefined, error: Error | null): string {
  if (error) {
    const isRefused = error instanceof ApiError && error.code === 403;
    return `${isRefused ? "You may not list" : "Cannot list"} objects of the kind ${kind}. Type a name.`;
  }
  if (names?.length === 0) {
    return `There is no ${kind} to choose. Type a name.`;
  }
  if (names?.length === MAX_NAMES) {
    return `Choose one of the first ${MAX_NAMES} objects of the kind ${kind}, or type a name.`;
  }
  return names ? `Choose an existing ${kind}, or type a name.` : `Type the name of the ${kind}.`;
}

export function useObjectNames(reference: KindReference, namespace: string): { names: string[]; note: string } {
  const { hasCluster } = useSession();
  const { data, error } = useQuery({
    queryKey: ["names", namespace, reference],
    queryFn: () => listNames(reference, namespace),
    enabled: hasCluster && namespace !== "",
    staleTime: LIFETIME_MS,
  });
  return { names: data ?? [], note: noteOf(reference.kind, data, error) };
}
