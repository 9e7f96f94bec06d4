// Spells out what a deletion removes and what it leaves, and then deletes.
import { useQuery } from "@tanstack/react-query";
import { type KeyboardEvent, type ReactNode, useState } from "react";
import { ApiError, request } from "../api/http";
import { queryClient } from "../api/queries";
import { commandPath } from "../api/resources";
import { ManagedNotice } from "../edit/Managed";
import { Button, Dialog, Failure, Loaded, Notice } from "../ui";
import type { Outcome } from "./actions";
import { type Current, ownerOf, subjectPath } from "./current";
import { LOCAL_CLUSTER } from "./graph/model";
import { groupBy } from "./json";
import { sentence, useAction } from "./outcome";
import { isSameRemoval, type Reference, type Removal } from "./removal";

const MAX_NAMES_OF_KIND = 50;
const HAS_CHANGED = "What would be deleted has changed, so nothing was deleted. Read the lists, and confirm again.";

function placed({ name, namespace, cluster }: Reference, ownNamespace: string): string {
  const qualified = namespace && namespace !== ownNamespace ? `${namespace}/${name}` : name;
  return cluster && cluster !== LOCAL_CLUSTER ? `${qualified} (in ${cluster})` : qualified;
}

interface ListProps {
  title: string;
  tone: "bad" | "good";
  references: Reference[];
  namespace: string;
  ifNone: string;
}

function References({ title, tone, references, namespace, ifNone }: ListProps): ReactNode {
  return (
    <section className={`detail-removal ${tone}`} aria-label={title}>
      <h3>
        {title} ({references.length})
      </h3>
      <ul className="detail-list">
        {[...groupBy(references, ({ kind }) => kind)].map(([kind, alike]) => (
          <li key={kind}>
            <strong>{kind}</strong>{" "}
            {alike
              .slice(0, MAX_NAMES_OF_KIND)
              .map((each) => placed(each, namespace))
              .join(", ")}
            {alike.length > MAX_NAMES_OF_KIND && ` and ${alike.length - MAX_NAMES_OF_KIND} more`}
          </li>
        ))}
        {references.length === 0 && <li>{ifNone}</li>}
      </ul>
    </section>
  );
}

type Props = Pick<Current, "subject" | "object"> & { onClose: () => void };

export function DeleteDialog({ subject, object, onClose }: Props): ReactNode {
  const { name, namespace } = subject;
  // An object of the same name that is created while the dialog is open must not be deleted.
  const [uid] = useState(object.metadata.uid);
  const [typed, setTyped] = useState("");
  const owner = ownerOf({ subject, object });
  const path = commandPath(subject, "removal");
  const queryKey = [path, uid];
  const read = (): Promise<Removal> => request<Removal>(path);
  // A list from an earlier opening of the dialog is never shown, since retention may have changed.
  // Nor is it renewed in the background, where a change could go unnoticed.
  const removal = useQuery({ queryKey, queryFn: read, gcTime: 0, staleTime: "static" });

  const remove = async (cancellation: AbortSignal): Promise<Outcome> => {
    const latest = await read();
    cancellation.throwIfAborted();
    if (!removal.data || !isSameRemoval(latest, removal.data)) {
      queryClient.setQueryData(queryKey, latest);
      setTyped("");
      throw new Error(HAS_CHANGED);
    }
    const options = { preconditions: { uid }, propagationPolicy: "Background" };
    const body = { apiVersion: "v1", kind: "DeleteOptions", ...options };
    try {
      await request(subjectPath(subject), { method: "DELETE", body });
    } catch (error) {
      const isReplaced = error instanceof ApiError && error.code === 409;
      throw isReplaced ? new Error(`Another ${name} has taken its place meanwhile, and was not deleted.`) : error;
    }
    return { message: `The deletion of ${name} has begun.` };
  };
  const deletion = useAction(remove, onClose);
  const isConfirmed = typed === name && removal.isSuccess && !deletion.isPending;
  const confirmOnEnter = ({ key, repeat, nativeEvent }: KeyboardEvent): void => {
    // A key that is held down must not confirm lists that have only just appeared.
    if (key === "Enter" && !repeat && !nativeEvent.isComposing && isConfirmed) {
      deletion.mutate();
    }
  };
  const confirm = (
    <Button variant="danger" disabled={!isConfirmed} onClick={() => deletion.mutate()}>
      Delete
    </Button>
  );
  return (
    <Dialog title={`Delete ${name}?`} onClose={onClose} actions={confirm}>
      <p>
        This deletes the {object.kind} {name} in the namespace {namespace}, and cannot be undone.
      </p>
      {owner && <Notice tone="warning">It belongs to {owner.name}, whose controller will create it again.</Notice>}
      <ManagedNotice object={object} />
      <Loaded query={removal} what="what would be deleted">
        {({ deleted, retained, notes }) => (
          <>
            <div className="detail-columns">
              <References
                title="Deleted"
                tone="bad"
                references={deleted}
                namespace={namespace}
                ifNone="No other object."
              />
              <References title="Retained" tone="good" references={retained} namespace={namespace} ifNone="Nothing." />
            </div>
            {notes.map((note) => (
              <p key={note}>{sentence(note)}</p>
            ))}
          </>
        )}
      </Loaded>
      <label className="detail-field">
        <span>
          Type <strong>{name}</strong> to confirm
        </span>
        <input
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
          onKeyDown={confirmOnEnter}
          autoComplete="off"
          spellCheck={false}
        />
      </label>
      {deletion.error && <Failure title="Cannot delete it" error={deletion.error} />}
    </Dialog>
  );
}
