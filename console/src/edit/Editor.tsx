// The steps of an edit: the form or the YAML, a conflict if there is one, and the review.
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useCallback, useEffect, useMemo, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { queryClient, useRefusal } from "../api/queries";
import { type JsonObject, SUBJECT_RESOURCES, type SubjectKind } from "../api/resources";
import { links, navigate } from "../routes";
import { Button, Dialog, Failure, Notice } from "../ui";
import { ActionBar } from "./ActionBar";
import { ConflictView } from "./ConflictView";
import {
  changesOnlyComponents,
  componentDraftOf,
  componentLabel,
  leftOutComponents,
  usedComponents,
  withNamesake,
  withWrittenComponents,
} from "./componentDrafts";
import type { Path } from "./document";
import { type Draft, forgetDraft, withUnparsed } from "./draft";
import { faultsLeft } from "./draftFaults";
import { downloadOf } from "./draftFile";
import { FaultSummary } from "./FaultSummary";
import { FormView } from "./FormView";
import { focusFieldAt } from "./focus";
import { Messages } from "./Messages";
import { nameOf, namespaceOf } from "./manifest";
import { Origin } from "./Origin";
import { ReviewView } from "./ReviewView";
import { withRenameCarried } from "./renames";
import { type Outcome, review } from "./review";
import { save } from "./save";
import { withSuggestedName } from "./suggestedName";
import { UnparsedNotices } from "./UnparsedNotices";
import { useDraft } from "./useDraft";
import { YamlView } from "./YamlView";
import { componentTextError, parseManifest } from "./yamlText";

const MEND_YAML = "Mend the YAML first, so that nothing that you have typed is lost.";
const LEFT_OUT = "Your edits to these are neither saved nor downloaded, since no unpinned instance uses them";

interface Props {
  kind: SubjectKind;
  storageKey: string;
  /** The draft that the tab had kept, if any. */
  restored?: Draft;
  original: Draft;
  onDiscard: () => void;
}

export function Editor({ kind, storageKey, restored, original, onDiscard }: Props): ReactNode {
  const { draft, setDraft, hasEdits, isKept } = useDraft(storageKey, restored ?? original, original);
  const [isYaml, setYaml] = useState([draft, ...draft.components].some(({ text }) => text !== undefined));
  // A save that stops halfway leaves these components written.
  const [savedComponents, setSavedComponents] = useState<string[]>([]);
  const [outcome, setOutcome] = useState<Outcome>();
  const [isDiscarding, setDiscarding] = useState(false);
  const top = useRef<HTMLDivElement>(null);
  const yamlError = useMemo(
    () => (draft.text === undefined ? undefined : parseManifest(draft.text).error),
    [draft.text],
  );
  const isReadable = useMemo(() => !yamlError && !usedComponents(draft).some(componentTextError), [draft, yamlError]);
  const faults = useMemo(() => faultsLeft(outcome, draft), [outcome, draft]);
  const download = useMemo(() => downloadOf(draft, isReadable), [draft, isReadable]);
  const subject = {
    kind,
    namespace: namespaceOf((draft.base ?? draft).manifest),
    name: nameOf((draft.base ?? draft).manifest),
  };
  const missingRight = useRefusal({
    verb: draft.base ? "update" : "create",
    resource: SUBJECT_RESOURCES[kind],
    namespace: subject.namespace,
    name: draft.base && subject.name,
  });
  const mayNotWrite = changesOnlyComponents(draft) ? undefined : missingRight;
  const editInForm = useCallback(
    (edit: (old: Draft) => Draft) =>
      setDraft((old) => ({ ...withRenameCarried(old, withSuggestedName(old, edit(old))), text: undefined })),
    [setDraft],
  );

  const asking = useMutation({
    mutationFn: (ask: () => Promise<Outcome>) => ask(),
    onSuccess: (answer) => {
      if (answer.step === "saved") {
        forgetDraft(storageKey);
        queryClient.invalidateQueries();
      }
    },
  });

  function ask(question: () => Promise<Outcome>): void {
    if (!asking.isPending) {
      // This callback is not called if the user has gone to another page in the meantime.
      asking.mutate(question, {
        onSuccess: (answer) => (answer.step === "saved" ? navigate(links.detail(subject)) : setOutcome(answer)),
      });
    }
  }

  function startReview(next: Draft): void {
    const reviewed = withWrittenComponents(next);
    // A component that is not written stays in the draft, after those whose faults are found by their indexes.
    setDraft(() => ({ ...next, components: [...new Set([...reviewed.components, ...next.components])] }));
    setOutcome(undefined);
    ask(() => review(kind, reviewed));
  }

  function noteSaved(component: JsonObject): void {
    setDraft((old) => withNamesake(old, componentDraftOf(component)));
    setSavedComponents((old) => [...new Set([...old, componentLabel(component)])]);
    queryClient.invalidateQueries({ queryKey: ["offers"] });
  }

  function backToEditing(): void {
    asking.reset();
    setOutcome(undefined);
    top.current?.focus();
  }

  function followFault(path: Path): void {
    flushSync(() => setYaml(false));
    const hasField = top.current && focusFieldAt(top.current, path);
    // The YAML view marks the line of a fault for which the form has no field.
    if (!hasField && !draft.unparsed) {
      setYaml(true);
    }
  }

  // Each answer is shown at the top, and is read from there.
  useEffect(() => {
    if (outcome || asking.error) {
      top.current?.focus({ preventScroll: true });
      scrollTo(0, 0);
    }
  }, [outcome, asking.error]);

  const isEditing = outcome === undefined || outcome.step === "refused";
  const conflict = outcome?.step === "conflict" ? outcome : undefined;
  const conflictProps = { theirs: conflict?.theirs, onBack: backToEditing, onDiscard: () => setDiscarding(true) };
  const leftOut = <Messages tone="warning" title={LEFT_OUT} messages={leftOutComponents(draft)} />;
  const keptStatus = hasEdits && isKept ? "Your draft is kept in this tab." : undefined;
  return (
    <div ref={top} tabIndex={-1} className="stack edit">
      {asking.error && (
        <Failure
          title={outcome?.step === "review" ? "It is not known to be saved. Try again." : "The review has failed"}
          error={asking.error}
        />
      )}
      {!isKept && (
        <Notice tone="warning" title="The browser has no room for your draft">
          Save or download it before you leave this page.
        </Notice>
      )}
      {!asking.isPending && <Messages tone="warning" title="These are saved already" messages={savedComponents} />}
      {conflict?.component?.base && (
        <ConflictView
          {...conflictProps}
          subject={`The ${componentLabel(conflict.component.manifest)}`}
          draft={conflict.component}
          base={conflict.component.base}
          onResolve={(component) => startReview(withNamesake(draft, component))}
        />
      )}
      {conflict && !conflict.component && draft.base && (
        <ConflictView
          {...conflictProps}
          subject="This object"
          draft={draft}
          base={draft.base}
          onResolve={startReview}
        />
      )}
      {outcome?.step === "review" && (
        <ReviewView
          key={outcome.plannedAt}
          review={outcome}
          isBusy={asking.isPending}
          onSave={() => ask(() => save(outcome, noteSaved))}
          onBack={backToEditing}
        >
          {leftOut}
        </ReviewView>
      )}
      {isEditing && (
        <>
          <FaultSummary draft={draft} faults={faults} onFollow={isReadable ? followFault : undefined} />
          <Messages tone="warning" title="Warnings" messages={outcome?.step === "refused" ? outcome.warnings : []} />
          {restored && hasEdits && (
            <Notice tone="busy" title="Your draft is restored">
              It has edits from this tab that are not saved.
            </Notice>
          )}
          {mayNotWrite && (
            <Notice tone="warning">
              {mayNotWrite} {!download.refusal && "You can still download the YAML."}
              {kind === "applicationconfiguration" &&
                draft.base &&
                " Changing only its components does not need this right."}
            </Notice>
          )}
          {draft.base && <Origin base={draft.base} download={download} />}
        </>
      )}
      {/* The form stays mounted during the review, so that it is found as it was left. */}
      <div className="stack" hidden={!isEditing}>
        <div className="row edit-views">
          <Button aria-pressed={!isYaml} refusal={isReadable ? undefined : MEND_YAML} onClick={() => setYaml(false)}>
            Form
          </Button>
          {/* An unparsed text could not follow an entry that is moved in the YAML view. */}
          <Button aria-pressed={isYaml} refusal={draft.unparsed && MEND_YAML} onClick={() => setYaml(true)}>
            YAML
          </Button>
        </div>
        {/* An edit during the wait would not be in the review that follows. */}
        <div className="stack" inert={asking.isPending}>
          {isYaml ? (
            <YamlView draft={draft} error={yamlError} faults={faults} onEdit={setDraft} />
          ) : (
            <FormView kind={kind} draft={draft} faults={faults} onEdit={editInForm} />
          )}
        </div>
        {isEditing && leftOut}
        <UnparsedNotices
          texts={draft.unparsed}
          onDiscard={(field) => setDraft((old) => withUnparsed(old, field, undefined))}
        />
        <ActionBar status={asking.isPending ? "Asking the server…" : keptStatus}>
          {hasEdits && <Button onClick={() => setDiscarding(true)}>Discard draft</Button>}
          <Button refusal={download.refusal} onClick={download.start}>
            Download
          </Button>
          <Button
            variant="primary"
            refusal={mayNotWrite ?? (!isReadable || draft.unparsed ? MEND_YAML : undefined)}
            onClick={() => startReview(draft)}
          >
            Review
          </Button>
        </ActionBar>
      </div>
      {isDiscarding && (
        <Dialog
          title="Discard your draft?"
          onClose={() => setDiscarding(false)}
          actions={
            <Button variant="danger" onClick={onDiscard}>
              Discard
            </Button>
          }
        >
          <p>Your edits are lost. Nothing in the cluster changes.</p>
        </Dialog>
      )}
    </div>
  );
}
