import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useId, useState } from "react";
import { useSession } from "../api/queries";
import { SUBJECT_RESOURCES, type Subject, type SubjectKind } from "../api/resources";
import { links, useRoute } from "../routes";
import { Badge, Loaded, Page } from "../ui";
import { draftOf, forgetDraft, newDraft, readDraft } from "./draft";
import { Editor } from "./Editor";
import { readForEditing } from "./store";
import "./edit.css";

interface StartProps {
  storageKey: string;
  onDiscard: () => void;
}

function EditStored({ subject, ...props }: StartProps & { subject: Subject }): ReactNode {
  const [restored] = useState(() => readDraft(props.storageKey));
  // Each edit reads the object once for itself, and a new login does not replace what it has read.
  const original = useQuery({
    queryKey: ["edit", useId()],
    queryFn: async () => draftOf(await readForEditing(subject)),
    enabled: (query) => restored === undefined && query.state.data === undefined,
    structuralSharing: false,
    gcTime: 0,
  });
  if (restored) {
    const unedited = { base: restored.base, manifest: restored.base?.manifest ?? {}, components: [] };
    return <Editor {...props} kind={subject.kind} restored={restored} original={unedited} />;
  }
  return (
    <Loaded query={original} what={subject.name}>
      {(draft) => <Editor {...props} kind={subject.kind} original={draft} />}
    </Loaded>
  );
}

function EditNew({ kind, query, ...props }: StartProps & { kind: SubjectKind; query: URLSearchParams }): ReactNode {
  const { namespace } = useSession();
  const [restored] = useState(() => readDraft(props.storageKey));
  const [original] = useState(() => newDraft(kind, query.get("namespace") ?? namespace, query));
  return <Editor {...props} kind={kind} restored={restored} original={original} />;
}

/** Edits the subject or, without one, creates an object of the kind. */
export default function EditPage({ kind, subject }: { kind: SubjectKind; subject?: Subject }): ReactNode {
  const { query } = useRoute();
  const [discarded, setDiscarded] = useState(0);
  const storageKey = subject ? links.edit(subject) : links.create(kind, Object.fromEntries(query));
  const key = `${discarded} ${storageKey}`;
  function onDiscard(): void {
    forgetDraft(storageKey);
    setDiscarded(discarded + 1);
  }
  const kindName = SUBJECT_RESOURCES[kind].kind;
  if (!subject) {
    return (
      <Page title={`New ${kindName}`} above={<a href={links.applications()}>Applications</a>}>
        <EditNew key={key} kind={kind} query={query} storageKey={storageKey} onDiscard={onDiscard} />
      </Page>
    );
  }
  const above = (
    <>
      <a href={links.applications({ namespace: subject.namespace })}>{subject.namespace}</a> /{" "}
      <a href={links.detail(subject)}>{subject.name}</a>
    </>
  );
  return (
    <Page title={`Edit ${subject.name}`} above={above} beside={<Badge>{kindName}</Badge>}>
      <EditStored key={key} subject={subject} storageKey={storageKey} onDiscard={onDiscard} />
    </Page>
  );
}
