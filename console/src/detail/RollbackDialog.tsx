// Shows what a rollback changes, and then makes it.
import { type ReactNode, useMemo, useState } from "react";
import { request } from "../api/http";
import { commandPath, type KubeObject, type SubjectKind } from "../api/resources";
import { ManagedNotice } from "../edit/Managed";
import { Button, Dialog, Failure, Loaded, Notice } from "../ui";
import type { Outcome } from "./actions";
import { type Current, subjectPath } from "./current";
import { Difference } from "./Difference";
import { releaseWord, useManifests } from "./manifests";
import { useAction } from "./outcome";
import type { Release } from "./releaseList";

const EFFECTS: Record<SubjectKind, string> = {
  application:
    "Only the spec is restored. It is rendered with the definitions and Policies that are stored now, and its workflow runs from the first step, with your rights.",
  applicationconfiguration:
    "The components themselves are not changed: an instance whose component differs is pinned to the revision that it ran. A Task that differs runs again.",
  serviceinstance: "The version and the values are restored. The service's data is not rolled back.",
};

interface Props {
  current: Current;
  target: Release;
  /** The number of the release that was made of what is written now. */
  written: number;
  onClose: () => void;
}

export function RollbackDialog({ current, target, written, onClose }: Props): ReactNode {
  const { subject } = current;
  const word = releaseWord(subject);
  // The difference stays as the user has seen it, and the rollback is refused if it no longer holds.
  const [seen] = useState({ object: current.object, written });
  const present = useManifests(current, seen.written);
  const wanted = useManifests(current, target.number);
  // The spec may have a change that has made no release, and that the rollback overwrites too.
  const before = useMemo(
    () => present.data?.map((each) => (each.kind === seen.object.kind ? { ...each, spec: seen.object.spec } : each)),
    [present.data, seen],
  );

  const rollBack = async (): Promise<Outcome> => {
    const { uid, generation } = (await request<KubeObject>(subjectPath(subject))).metadata;
    if (
      uid !== seen.object.metadata.uid ||
      generation !== seen.object.metadata.generation ||
      written !== seen.written
    ) {
      throw new Error("It was changed by someone else meanwhile, so nothing was done. Close this and look again.");
    }
    return request(commandPath(subject, "rollback"), { method: "POST", body: { to: target.number } });
  };
  const rollback = useAction(rollBack, onClose);
  const confirm = (
    <Button
      variant="primary"
      disabled={!before || !wanted.data || rollback.isPending}
      onClick={() => rollback.mutate()}
    >
      Roll back
    </Button>
  );
  return (
    <Dialog title={`Roll ${subject.name} back to ${word} ${target.number}?`} onClose={onClose} actions={confirm}>
      <p>{EFFECTS[subject.kind]}</p>
      {target.outcome.tone !== "good" && <Notice tone="warning">This {word} has never been ready.</Notice>}
      <ManagedNotice object={current.object} />
      <Loaded query={present} what={`${word} ${seen.written}`}>
        {() => (
          <Loaded query={wanted} what={`${word} ${target.number}`}>
            {(after) => <Difference before={before ?? []} after={after} label="What the rollback changes" />}
          </Loaded>
        )}
      </Loaded>
      {rollback.error && <Failure title="Cannot roll back" error={rollback.error} />}
    </Dialog>
  );
}
