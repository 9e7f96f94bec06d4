import type { ReactNode } from "react";
import type { JsonObject } from "../api/resources";
import { Badge, type Tone } from "../ui";
import { Fold } from "./fields";
import { Messages } from "./Messages";
import { namespaceOf } from "./manifest";
import { type Change, isObjectOf, labelOf, otherApplicationsIn, type Plan } from "./plan";

/** The actions, with the gravest first. */
const ACTIONS: { action: Change["action"]; label: string; tone: Tone }[] = [
  { action: "delete", label: "Delete", tone: "bad" },
  { action: "retain", label: "Retain", tone: "warning" },
  { action: "change", label: "Change", tone: "busy" },
  { action: "create", label: "Create", tone: "good" },
];
const MAX_OPEN_AT_FIRST = 5;
const LINE_TONES: Record<string, string> = { "+": "good", "-": "bad", "@": "neutral" };

function UnifiedDiff({ text }: { text: string }): ReactNode {
  const lines = [...text.trimEnd().split("\n").entries()];
  return (
    <pre className="edit-diff">
      {lines.map(([number, line]) => (
        <span key={number} className={LINE_TONES[line.charAt(0)]}>
          {line}
          {"\n"}
        </span>
      ))}
    </pre>
  );
}

function ChangeRow({ change, manifest, isOpen }: { change: Change; manifest: JsonObject; isOpen: boolean }): ReactNode {
  const { object, application, verdict, diff } = change;
  const namespace = namespaceOf(manifest);
  const action = ACTIONS.find((each) => each.action === change.action);
  const isElsewhere = object.namespace && object.namespace !== namespace;
  const title = (
    <>
      <Badge tone={action?.tone}>{action?.label}</Badge> {object.kind}{" "}
      <strong>{isElsewhere ? `${object.namespace}/${object.name}` : object.name}</strong>{" "}
      {application && !isObjectOf(manifest, application) && (
        <span className="muted">of the {labelOf(application, namespace)}</span>
      )}
      {object.cluster && <span className="muted">in the cluster {object.cluster}</span>}
      {change.restarts && <Badge tone="warning">Its pods restart</Badge>}
      {change.action === "retain" && <span className="muted">is detached and kept</span>}
      {verdict?.result === "refused" && <Badge tone="bad">Refused</Badge>}
      {verdict?.result === "notChecked" && <Badge>Not checked</Badge>}
    </>
  );
  const notes = new Set([verdict?.message ?? "", ...change.warnings].filter(Boolean));
  return (
    <li>
      {diff ? (
        <Fold title={title} isOpenAtFirst={isOpen}>
          <UnifiedDiff text={diff} />
        </Fold>
      ) : (
        <div className="row edit-plain-change">{title}</div>
      )}
      {[...notes].map((note) => (
        <p key={note} className="muted edit-plain-change">
          {note}
        </p>
      ))}
    </li>
  );
}

/** Lists what the controller will do to the objects that it makes. */
export function PlanView({ plan, manifest }: { plan: Plan; manifest: JsonObject }): ReactNode {
  const rendered = plan.changes.filter(({ application }) => application);
  const groups = ACTIONS.map((each) => ({ ...each, changes: rendered.filter(({ action }) => action === each.action) }));
  const changes = groups.flatMap((group) => group.changes);
  const restarts = changes.filter((change) => change.restarts).length;
  const unchanged = rendered.length - changes.length;
  return (
    <>
      <Messages
        tone="warning"
        title="This also changes other applications"
        messages={otherApplicationsIn(plan, manifest)}
      />
      <div className="row">
        {groups
          .filter((group) => group.changes.length > 0)
          .map((group) => (
            <Badge key={group.action} tone={group.tone}>
              {group.changes.length} to {group.action}
            </Badge>
          ))}
        {restarts > 0 && <Badge tone="warning">{restarts} to restart</Badge>}
        {unchanged > 0 && plan.complete && <Badge>{unchanged} unchanged</Badge>}
        {changes.length === 0 && plan.valid && plan.complete && (
          <span className="muted">The plan knows of no object that changes.</span>
        )}
      </div>
      {changes.length > 0 && (
        <ul className="edit-changes">
          {changes.map((change) => (
            <ChangeRow
              key={JSON.stringify([change.object, change.application])}
              change={change}
              manifest={manifest}
              isOpen={changes.length <= MAX_OPEN_AT_FIRST}
            />
          ))}
        </ul>
      )}
    </>
  );
}
