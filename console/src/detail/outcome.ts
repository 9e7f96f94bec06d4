// Runs an action, and hands its outcome to the page, which still shows it when the dialog has closed.
import { type UseMutationResult, useMutation } from "@tanstack/react-query";
import { createContext, useContext } from "react";
import type { Outcome } from "./actions";
import { refresh } from "./polling";

export const ShowOutcome = createContext<(outcome: Outcome) => void>(() => {});

export function useAction(run: () => Promise<Outcome>, onDone: () => void): UseMutationResult<Outcome, Error, void> {
  const show = useContext(ShowOutcome);
  const onSuccess = (outcome: Outcome): void => {
    show(outcome);
    onDone();
  };
  return useMutation({ mutationFn: run, onSuccess, onSettled: refresh });
}

/** Makes a sentence of a message that the server has written to follow other words. */
export function sentence(message: string): string {
  return /[.!?]$/.test(message) ? message : `${message}.`;
}
