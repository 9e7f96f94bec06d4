import { type ReactNode, useCallback, useMemo } from "react";
import type { SubjectKind } from "../api/resources";
import type { UnparsedTexts } from "../forms/unparsed";
import { NamespaceInput } from "../ui/NamespaceInput";
import { ApplicationForm } from "./ApplicationForm";
import { ConfigurationForm } from "./ConfigurationForm";
import { areEqual, formatPath, type Path, type Value, valueAt, withField } from "./document";
import { type Draft, type EditDraft, withUnparsed, withUnparsedMoved } from "./draft";
import { EditingContext } from "./editing";
import type { Fault } from "./faults";
import { FaultsAt, Section, TextField } from "./fields";
import { namespaceOf } from "./manifest";
import { FoldedFields } from "./Properties";
import { ServiceForm } from "./ServiceForm";
import { METADATA } from "./schemas";

const NAMESPACE = ["metadata", "namespace"];
const WORKFLOW = ["spec", "workflow"];

interface Props {
  kind: SubjectKind;
  draft: Draft;
  faults: Fault[];
  onEdit: EditDraft;
}

function changed(draft: Draft, path: Path, value: Value): Draft {
  const manifest = withField(draft.manifest, path, value);
  // The form has no other way to remove a workflow than to remove all that is in it.
  const hasEmptiedWorkflow = path[1] === "workflow" && areEqual(valueAt(manifest, WORKFLOW), {});
  return { ...draft, manifest: hasEmptiedWorkflow ? withField(manifest, WORKFLOW, undefined) : manifest };
}

export function FormView({ kind, draft, faults, onEdit }: Props): ReactNode {
  const { manifest, base } = draft;
  const namespace = namespaceOf(manifest);
  const change = useCallback((path: Path, value: Value) => onEdit((old) => changed(old, path, value)), [onEdit]);
  const unparsed = useMemo(
    (): UnparsedTexts => ({
      get: (path) => draft.unparsed?.[formatPath(path)],
      set: (path, text) => onEdit((old) => withUnparsed(old, formatPath(path), text)),
      move: (moves) => onEdit((old) => withUnparsedMoved(old, moves)),
    }),
    [draft.unparsed, onEdit],
  );
  return (
    <EditingContext value={{ manifest, namespace, faults, change, unparsed }}>
      <Section title="General">
        {!base && (
          <div className="edit-columns">
            <TextField path={["metadata", "name"]} label="Name" isRequired />
            <div className="edit-field" data-path={JSON.stringify(NAMESPACE)}>
              <NamespaceInput value={namespace} onChange={(typed) => change(NAMESPACE, typed)} />
              <FaultsAt path={NAMESPACE} />
            </div>
          </div>
        )}
        <FoldedFields path={["metadata"]} label="Labels and annotations" schema={METADATA} />
      </Section>
      {kind === "application" && <ApplicationForm />}
      {kind === "applicationconfiguration" && <ConfigurationForm draft={draft} onEdit={onEdit} />}
      {kind === "serviceinstance" && <ServiceForm base={base?.manifest} />}
    </EditingContext>
  );
}
