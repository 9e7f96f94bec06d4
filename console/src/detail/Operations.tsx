// The operations that an instance's package offers, and those that have been run.
import { type ReactNode, useState } from "react";
import { useRefusal } from "../api/queries";
import { commandPath, type KubeObject } from "../api/resources";
import { Age, Button, Empty, Loaded, Notice } from "../ui";
import { BEING_DELETED, type Current } from "./current";
import { HealthBadge } from "./HealthIcon";
import { OperationDialog } from "./OperationDialog";
import { type OperationKind, type Operations, operationState } from "./operationList";
import { usePolled } from "./polling";

const MAX_SHOWN = 100;
const INTERVAL_MS = 5000;

function Offer({
  current,
  kind,
  onChoose,
}: {
  current: Current;
  kind: OperationKind;
  onChoose: () => void;
}): ReactNode {
  const resource = { apiVersion: kind.apiVersion, plural: kind.plural };
  const refusal = useRefusal({ verb: "create", resource, namespace: current.subject.namespace });
  return (
    <li className="card stack">
      <h2>{kind.kind}</h2>
      {kind.description && <p className="muted">{kind.description}</p>}
      <div>
        <Button refusal={current.object.metadata.deletionTimestamp ? BEING_DELETED : refusal} onClick={onChoose}>
          Run {kind.kind}
        </Button>
      </div>
    </li>
  );
}

function Runs({ objects }: { objects: KubeObject[] }): ReactNode {
  const created = ({ metadata }: KubeObject): string => metadata.creationTimestamp ?? "";
  const latest = objects.toSorted((one, other) => created(other).localeCompare(created(one))).slice(0, MAX_SHOWN);
  return (
    <>
      <div className="card flush">
        <table aria-label="Operations" className="stacks">
          <thead>
            <tr>
              <th>Name</th>
              <th>Kind</th>
              <th>State</th>
              <th>Message</th>
              <th>Age</th>
            </tr>
          </thead>
          <tbody>
            {latest.map((object) => {
              const { health, message } = operationState(object);
              return (
                <tr key={`${object.kind}/${object.metadata.name}`}>
                  <td>{object.metadata.name}</td>
                  <td>{object.kind}</td>
                  <td>
                    <HealthBadge {...health} />
                  </td>
                  <td className="detail-wrap whole-line">{message}</td>
                  <td>
                    <Age since={created(object)} />
                  </td>
                </tr>
              );
            })}
          </tbody>
        </table>
      </div>
      <p className="muted">
        {objects.length > MAX_SHOWN && `These are the latest ${MAX_SHOWN}. `}
        One that was not started here may be for another instance in this namespace.
      </p>
    </>
  );
}

export default function OperationsView({ current }: { current: Current }): ReactNode {
  const { subject } = current;
  const query = usePolled<Operations>(commandPath(subject, "operations"), INTERVAL_MS);
  const [chosen, setChosen] = useState<OperationKind>();
  return (
    <Loaded query={query} what="the operations">
      {({ kinds, objects, notes }) => (
        <>
          <ul className="detail-offers">
            {kinds.map((kind) => (
              <Offer key={kind.plural} current={current} kind={kind} onChoose={() => setChosen(kind)} />
            ))}
          </ul>
          {notes.map((note) => (
            <Notice key={note} tone="neutral">
              Note: {note}
            </Notice>
          ))}
          {objects.length > 0 && <Runs objects={objects} />}
          {objects.length === 0 && notes.length === 0 && <Empty title="No operation has been run" />}
          {chosen && <OperationDialog subject={subject} kind={chosen} onClose={() => setChosen(undefined)} />}
        </>
      )}
    </Loaded>
  );
}
