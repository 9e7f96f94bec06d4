// The button of an action, and the dialog that confirms it.
import { createContext, type ReactNode, useContext, useState } from "react";
import { Button, Dialog, Failure } from "../ui";
import { type Action, perform } from "./actions";
import { type Current, useSubjectRefusal } from "./current";
import { useAction } from "./outcome";

/** The page holds the chosen action, since its button goes when the status changes. */
export const ChooseAction = createContext<(action: Action) => void>(() => {});

export function ActionButton({ current, action }: { current: Current; action: Action }): ReactNode {
  const choose = useContext(ChooseAction);
  const refusal = useSubjectRefusal(current, { verb: "patch", subresource: action.subresource });
  return (
    <Button
      variant={action.command === "suspend" ? undefined : "primary"}
      refusal={refusal ?? action.obstacle}
      onClick={() => choose(action)}
    >
      {action.label}
    </Button>
  );
}

interface DialogProps {
  current: Current;
  action: Action;
  onClose: () => void;
}

export function ActionDialog({ current, action, onClose }: DialogProps): ReactNode {
  const [uid] = useState(current.object.metadata.uid);
  const doing = useAction((cancellation) => perform(current.subject, uid, action, cancellation), onClose);
  const confirm = (
    <Button variant="primary" disabled={doing.isPending} onClick={() => doing.mutate()}>
      {action.label}
    </Button>
  );
  return (
    <Dialog title={action.question} onClose={onClose} actions={confirm}>
      <p>{action.effect}</p>
      {doing.error && <Failure title="That has failed" error={doing.error} />}
    </Dialog>
  );
}
