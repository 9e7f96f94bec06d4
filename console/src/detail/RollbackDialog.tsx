// Shows what a rollback changes, and then makes it.
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useMemo, useState } from "react";
import { ApiError, request, send, warningsOf } from "../api/http";
import type { KubeObject, Subject, SubjectKind } from "../api/resources";
import { ManagedNotice } from "../edit/Managed";
import { Button, Dialog, Failure, Loaded, Notice } from "../ui";
import { type Outcome, runCommand } from "./actions";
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
  serviceinstance:
    "The whole spec is restored, with its version and its values. The service's data is not rolled back.",
};

/** The statuses with which the server refuses the content of a write. */
const REFUSALS = [400, 403, 422];

/** Returns the server's warnings about writing an old spec, which name the objects that this deletes. */
async function warningsAbout(subject: Subject, spec: unknown): Promise<string[]> {
  const body = [{ op: "replace", path: "/spec", value: spec }];
  const options = { method: "PATCH", body, contentType: "application/json-patch+json" } as const;
  try {
    return warningsOf(await send(`${subjectPath(subject)}?dryRun=All`, options));
  } catch (error) {
    if (!(error instanceof ApiError && REFUSALS.includes(error.code))) throw error;
    // The rollback itself may pass, by pinning the revisions that it needs.
    return [`it is not known which objects this deletes, since a dry run of the old spec is refused: ${error.message}`];
  }
}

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
  const [seenRelease] = useState(written);
  const seen = useQuery({
    queryKey: ["before rollback", subject],
    queryFn: () => request<KubeObject>(subjectPath(subject)),
    staleTime: "static",
    gcTime: 0,
  });
  const { kind } = current.object;
  const present = useManifests(current, seenRelease);
  const wanted = useManifests(current, target.number);
  // The spec may have a change that has made no release, and that the rollback overwrites too.
  const before = useMemo(
    () => seen.data && present.data?.map((each) => (each.kind === kind ? { ...each, spec: seen.data.spec } : each)),
    [present.data, seen.data, kind],
  );

  const spec = wanted.data?.find((each) => each.kind === kind)?.spec;
  const dryRun = useQuery({
    queryKey: ["rollback", subject, target.number],
    queryFn: () => warningsAbout(subject, spec),
    enabled: spec !== undefined,
    gcTime: 0,
  });

  const rollBack = async (cancellation: AbortSignal): Promise<Outcome> => {
    const { uid, generation } = (await request<KubeObject>(subjectPath(subject))).metadata;
    if (uid !== seen.data?.metadata.uid || generation !== seen.data?.metadata.generation || written !== seenRelease) {
      throw new Error("It was changed by someone else meanwhile, so nothing was done. Close this and look again.");
    }
    cancellation.throwIfAborted();
    return runCommand(subject, "rollback", { to: target.number });
  };
  const rollback = useAction(rollBack, onClose);
  const confirm = (
    <Button
      variant="primary"
      disabled={!before || !wanted.data || dryRun.isLoading || dryRun.isError || rollback.isPending}
      onClick={() => rollback.mutate()}
    >
      Roll back
    </Button>
  );
  return (
    <Dialog title={`Roll ${subject.name} back to ${word} ${target.number}?`} onClose={onClose} actions={confirm}>
      <p>
        {EFFECTS[subject.kind]} Objects that this {word} does not have are deleted, unless they are retained.
      </p>
      {dryRun.data?.map((warning) => (
        <Notice key={warning} tone="warning">
          Warning: {warning}
        </Notice>
      ))}
      {dryRun.error && (
        <Failure title="Cannot tell what this deletes" error={dryRun.error} onRetry={() => dryRun.refetch()} />
      )}
      {target.outcome.tone !== "good" && <Notice tone="warning">This {word} has never been ready.</Notice>}
      <ManagedNotice object={current.object} />
      <Loaded query={present} what={`${word} ${seenRelease}`}>
        {() => (
          <Loaded query={wanted} what={`${word} ${target.number}`}>
            {(after) => before && <Difference before={before} after={after} label="What the rollback changes" />}
          </Loaded>
        )}
      </Loaded>
      {seen.error && (
        <Failure title={`Cannot read ${subject.name}`} error={seen.error} onRetry={() => seen.refetch()} />
      )}
      {rollback.error && <Failure title="Cannot roll back" error={rollback.error} />}
    </Dialog>
  );
}
