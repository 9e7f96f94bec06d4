import { useEffect, useState, useSyncExternalStore } from "react";
import { follow, type LiveState } from "../api/liveLists";
import { SUBJECT_RESOURCES } from "../api/resources";
import { type Row, rowOf } from "./rows";

/** Changes are shown in batches, so that a busy cluster leaves time for typing. */
const BATCH_MS = 200;

function subscribeToVisibility(onChange: () => void): () => void {
  document.addEventListener("visibilitychange", onChange);
  return () => document.removeEventListener("visibilitychange", onChange);
}

/** Follows the applications of a namespace, or of all. A hidden tab holds no connection. */
export function useRows(namespace: string | undefined): LiveState<Row> | undefined {
  const [latest, setLatest] = useState<{ namespace: string | undefined; state: LiveState<Row> }>();
  const isHidden = useSyncExternalStore(subscribeToVisibility, () => document.hidden);
  useEffect(() => {
    if (isHidden) {
      return;
    }
    const stop = new AbortController();
    let pending: (() => LiveState<Row>) | undefined;
    const show = (): void => {
      if (pending && !stop.signal.aborted) {
        setLatest({ namespace, state: pending() });
      }
      pending = undefined;
    };
    const onChange = (state: () => LiveState<Row>): void => {
      if (!pending) {
        setTimeout(show, BATCH_MS);
      }
      pending = state;
    };
    follow({ resources: Object.values(SUBJECT_RESOURCES), namespace, summarize: rowOf, onChange, signal: stop.signal });
    return () => stop.abort();
  }, [namespace, isHidden]);
  return latest?.namespace === namespace ? latest?.state : undefined;
}
