// Runs an action, and hands its outcome to the page, which still shows it when the dialog has closed.
import { type UseMutationResult, useMutation } from "@tanstack/react-query";
import { createContext, useContext, useEffect, useState } from "react";
import type { Outcome } from "./actions";
import { refresh } from "./polling";

export const ShowOutcome = createContext<(outcome: Outcome) => void>(() => {});

/**
 * Runs the action of a dialog. Its signal is aborted when the dialog closes, and an action that reads before it writes
 * has to heed that: the read may take seconds, in which the user can still cancel.
 */
export function useAction(
  run: (cancellation: AbortSignal) => Promise<Outcome>,
  onDone: () => void,
): UseMutationResult<Outcome, Error, void> {
  const show = useContext(ShowOutcome);
  const [closing] = useState(() => new AbortController());
  useEffect(() => () => closing.abort(), [closing]);
  const { signal } = closing;
  const onSuccess = (outcome: Outcome): void => {
    show(outcome);
    // The user may have opened another dialog since.
    if (!signal.aborted) onDone();
  };
  const onError = (error: Error): void => {
    if (signal.aborted && error !== signal.reason) {
      show({ message: "What you had confirmed has failed", warnings: [error.message] });
    }
  };
  return useMutation({ mutationFn: () => run(signal), onSuccess, onError, onSettled: refresh });
}

/** Makes a sentence of a message that the server has written to follow other words. */
export function sentence(message: string): string {
  return /[.!?]$/.test(message) ? message : `${message}.`;
}
