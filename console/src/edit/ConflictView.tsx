import { type ReactNode, useMemo } from "react";
import { Button, Notice } from "../ui";
import { ActionBar } from "./ActionBar";
import { areEqual, formatPath, objectAt } from "./document";
import type { Base, ObjectDraft } from "./draft";
import { Section } from "./fields";
import { ManifestDiff } from "./ManifestDiff";
import { merge } from "./merge";

interface Props<Edit> {
  /** What the object is called, such as `The Component web`. */
  subject: string;
  draft: Edit;
  base: Base;
  theirs: Base | undefined;
  /** Goes on to the review with a draft that is based on what is stored now. */
  onResolve: (draft: Edit) => void;
  onBack: () => void;
  onDiscard: () => void;
}

/** Shows what has happened to an object since its edit began, and lets the user decide what becomes of the edit. */
export function ConflictView<Edit extends ObjectDraft>(props: Props<Edit>): ReactNode {
  const { subject, draft, base, theirs, onResolve, onBack, onDiscard } = props;
  const merged = useMemo(() => merge(base.manifest, draft.manifest, theirs?.manifest), [base, draft, theirs]);
  const isRecreated = theirs !== undefined && theirs.uid !== base.uid;
  // Changes in two API versions are not at the same paths.
  const canMerge = theirs !== undefined && draft.manifest.apiVersion === base.manifest.apiVersion;
  const hasTheirChange = theirs !== undefined && !areEqual(theirs.manifest, base.manifest);
  const event = theirs ? (isRecreated ? "deleted and created again" : "changed") : "deleted";
  return (
    <>
      <Notice tone="warning" title={`${subject} has been ${event} since you began`}>
        <p>Your change to it is not saved yet. Whatever you choose, you review the result first.</p>
        {canMerge && merged.overlaps.length > 0 && (
          <p>
            You have both changed the following, where a merge takes your version:{" "}
            <code>{merged.overlaps.map(formatPath).join(", ")}</code>
          </p>
        )}
      </Notice>
      {hasTheirChange && (
        <Section title="Their change">
          <ManifestDiff before={base.manifest} after={theirs.manifest} label="Their change" />
        </Section>
      )}
      <Section title="Your change">
        <ManifestDiff before={base.manifest} after={draft.manifest} label="Your change" />
      </Section>
      <ActionBar>
        <Button onClick={onBack}>Back to editing</Button>
        <Button onClick={onDiscard}>Discard my edit</Button>
        <Button variant={theirs ? "danger" : "primary"} onClick={() => onResolve({ ...draft, base: theirs })}>
          {theirs ? "Replace theirs with mine" : "Create it again"}
        </Button>
        {canMerge && (
          <Button
            variant="primary"
            onClick={() => onResolve({ ...draft, base: theirs, manifest: objectAt(merged.value), text: undefined })}
          >
            Merge both changes
          </Button>
        )}
      </ActionBar>
    </>
  );
}
