// The form of an operation. It runs only what the cluster has accepted in a dry run.
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useMemo, useState } from "react";
import { ApiError, request } from "../api/http";
import { commandPath, type Json, type JsonObject, type Subject } from "../api/resources";
import { faultsOf, faultsUnder } from "../edit/faults";
import { parseFormSchema } from "../forms/capabilities";
import { SchemaForm } from "../forms/SchemaForm";
import { Button, Dialog, Failure, Notice } from "../ui";
import { toYaml } from "../yaml/text";
import type { Outcome } from "./actions";
import { type OperationKind, sampleSpecOf } from "./operationList";
import { useAction } from "./outcome";

interface Props {
  subject: Subject;
  kind: OperationKind;
  onClose: () => void;
}

interface Started {
  spec?: Json;
  warnings: string[];
}

function suggestedName(subject: Subject, kind: OperationKind): string {
  const time = new Date().toISOString().replace(/\D/g, "").slice(2, 14);
  return `${subject.name}-${kind.kind.toLowerCase()}`.slice(0, 50).concat(`-${time}`);
}

export function OperationDialog({ subject, kind, onClose }: Props): ReactNode {
  const { schema, descriptors } = useMemo(() => parseFormSchema(kind), [kind]);
  const [name, setName] = useState(() => suggestedName(subject, kind));
  const [spec, setSpec] = useState<Json | undefined>(() => sampleSpecOf(kind));
  const manifest: JsonObject = {
    apiVersion: kind.apiVersion,
    kind: kind.kind,
    metadata: { name, namespace: subject.namespace },
    spec: spec ?? {},
  };
  const path = commandPath(subject, "operations");

  const check = useMutation({
    mutationFn: (body: JsonObject) => request<Started>(`${path}?dryRun=All`, { method: "POST", body }),
  });
  const create = async (): Promise<Outcome> => {
    const { warnings } = await request<Started>(path, { method: "POST", body: manifest });
    return { message: `The ${kind.kind} ${name} is created.`, warnings };
  };
  const run = useAction(create, onClose);
  // A verdict counts only for the values that it was given for.
  const isChecked = JSON.stringify(check.variables) === JSON.stringify(manifest);
  const accepted = isChecked ? check.data : undefined;
  const refusal = isChecked ? check.error : null;
  const faults = refusal instanceof ApiError ? faultsUnder(faultsOf(refusal, manifest), ["spec"]) : [];

  const actions = (
    <>
      <Button disabled={check.isPending} onClick={() => check.mutate(manifest)}>
        Dry run
      </Button>
      <Button
        variant="primary"
        refusal={accepted ? undefined : "Make a dry run first."}
        disabled={run.isPending}
        onClick={() => run.mutate()}
      >
        Run
      </Button>
    </>
  );
  return (
    <Dialog title={`Run ${kind.kind}`} onClose={onClose} actions={actions}>
      {kind.description && <p>{kind.description}</p>}
      <p className="muted">
        {kind.sample ? "The values start as the package's sample. " : ""}
        The operator decides by the values which service this acts on, so check that they name {subject.name}.
      </p>
      <label className="detail-field">
        Name
        <input value={name} onChange={({ target }) => setName(target.value)} spellCheck={false} required />
      </label>
      <SchemaForm
        schema={schema}
        descriptors={descriptors.spec}
        value={spec}
        onChange={setSpec}
        namespace={subject.namespace}
        faults={faults}
        label={kind.kind}
      />
      {refusal && <Failure title="The dry run has failed" error={refusal} />}
      {accepted && (
        <Notice tone={accepted.warnings.length > 0 ? "warning" : "good"} title="The cluster accepts this">
          {accepted.warnings.map((warning) => (
            <p key={warning}>{warning}</p>
          ))}
          <pre>{toYaml({ spec: accepted.spec })}</pre>
        </Notice>
      )}
      {run.error && <Failure title="Cannot run it" error={run.error} />}
    </Dialog>
  );
}
