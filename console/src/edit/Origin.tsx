import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Notice } from "../ui";
import { areEqual, listAt, textAt, valueAt } from "./document";
import type { Download } from "./download";
import { type Base, baseOf } from "./draft";
import { ManagedNotice } from "./Managed";
import { readStored } from "./store";

const CHECK_INTERVAL_MS = 15_000;

/** Says who else writes the object that is being edited, and whether they have done so in the meantime. */
export function Origin({ base, download }: { base: Base; download?: Download }): ReactNode {
  const { data: stored } = useQuery({
    queryKey: ["edited object", base],
    queryFn: async () => (await readStored(base.manifest)) ?? null,
    refetchInterval: CHECK_INTERVAL_MS,
    gcTime: 0,
  });
  const owner = listAt(stored, "metadata", "ownerReferences").find((each) => valueAt(each, ["controller"]) === true);
  const theirs = stored && baseOf(stored);
  const hasChanged = theirs !== undefined && !(theirs?.uid === base.uid && areEqual(theirs.manifest, base.manifest));
  return (
    <>
      <ManagedNotice object={base.manifest} download={download} />
      {owner && (
        <Notice tone="warning" title={`Part of the ${textAt(owner, "kind")} ${textAt(owner, "name")}`}>
          Its controller may undo a change that is made here. Make lasting changes there, or in its component.
        </Notice>
      )}
      {textAt(stored, "metadata", "deletionTimestamp") && (
        <Notice tone="warning" title="This object is being deleted" />
      )}
      {hasChanged && (
        <Notice
          tone="warning"
          title={stored ? "Someone else has changed this object" : "Someone has deleted this object"}
        >
          The review shows what has happened, and lets you choose what becomes of your edit.
        </Notice>
      )}
    </>
  );
}
