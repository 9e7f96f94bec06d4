// Keeps what the page shows up to date. A hidden tab reads nothing.
import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { useRef } from "react";
import { ApiError, request } from "../api/http";
import { queryClient } from "../api/queries";

const KEY = "detail";
const FAST_MS = 2000;
export const SLOW_MS = 10_000;
const MAX_INTERVAL_MS = 60_000;
/** The pause is this many times as long as a read took, so that a large application does not keep the cluster busy. */
const IDLE_FACTOR = 4;

export function hasCode(error: Error | null, code: number): boolean {
  return error instanceof ApiError && error.code === code;
}

/** Repeats a read. Nothing is read while the key is undefined, and nothing is kept for the next visit. */
export function usePolledRead<T>(key: unknown, read: () => Promise<T>, intervalMs = FAST_MS): UseQueryResult<T> {
  const lastDuration = useRef(0);
  const queryFn = async (): Promise<T> => {
    const start = performance.now();
    const data = await read();
    lastDuration.current = performance.now() - start;
    return data;
  };
  return useQuery({
    queryKey: [KEY, key],
    queryFn,
    enabled: key !== undefined,
    gcTime: 0,
    refetchInterval: ({ state }) => {
      // A query without data forgets its error while it is read again, which would make the page flicker.
      if (state.data === undefined && (hasCode(state.error, 403) || hasCode(state.error, 404))) {
        return false;
      }
      return Math.min(MAX_INTERVAL_MS, Math.max(intervalMs, lastDuration.current * IDLE_FACTOR));
    },
  });
}

export function usePolled<T>(path: string | undefined, intervalMs?: number): UseQueryResult<T> {
  return usePolledRead(path, () => request<T>(path ?? ""), intervalMs);
}

/** Reads everything again at once, as after an action. */
export function refresh(): void {
  void queryClient.invalidateQueries({ queryKey: [KEY] });
}
