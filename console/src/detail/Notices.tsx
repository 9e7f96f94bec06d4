// What stands above every view: the root cause, and whatever else holds the subject.
import type { ReactNode } from "react";
import { useRefusal, useSession } from "../api/queries";
import { links } from "../routes";
import { Age, Notice } from "../ui";
import { type Current, ownerOf } from "./current";
import { NOT_REPORTED } from "./health";
import { PODS } from "./pods";

const MAX_FURTHER_CAUSES = 10;
const EVENTS = { apiVersion: "v1", plural: "events" };

function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Without this, a user would take the little that the status says for all that is known. */
function HiddenEvidence({ namespace }: { namespace: string }): ReactNode {
  const mayNotListPods = useRefusal({ verb: "list", resource: PODS, namespace });
  const mayNotListEvents = useRefusal({ verb: "list", resource: EVENTS, namespace });
  const hidden = [mayNotListPods && "pods", mayNotListEvents && "events"].filter(Boolean).join(" and ");
  if (!hidden) {
    return null;
  }
  return (
    <p>
      The {hidden} of {namespace} are hidden from you, and may say more. Ask its administrator for the right to list
      them, which the role <code>view</code> has.
    </p>
  );
}

function Cause({ current: { subject, summary } }: { current: Current }): ReactNode {
  const { hasCluster } = useSession();
  if (!summary.cause) {
    return null;
  }
  if (summary.word === NOT_REPORTED.word && !hasCluster) {
    return (
      <Notice tone="neutral" title="It is stored, but does not run">
        <p>A standalone server has no cluster, and so no controller reports on it.</p>
      </Notice>
    );
  }
  if (summary.word === NOT_REPORTED.word) {
    return (
      <Notice tone="neutral" title="Waiting for a controller">
        <p>{capitalized(summary.cause)}.</p>
      </Notice>
    );
  }
  const [first, ...further] = summary.cause.split("; ");
  return (
    <Notice tone={summary.tone} title={summary.tone === "bad" ? "Root cause" : "Why it is not ready"}>
      <p className="detail-cause">{first}</p>
      {further.length > 0 && (
        <p>
          {further.slice(0, MAX_FURTHER_CAUSES).join("; ")}
          {further.length > MAX_FURTHER_CAUSES && `; and ${further.length - MAX_FURTHER_CAUSES} more`}
        </p>
      )}
      {(summary.tone === "bad" || summary.tone === "busy") && <HiddenEvidence namespace={subject.namespace} />}
    </Notice>
  );
}

function Deletion({ current: { object, summary } }: { current: Current }): ReactNode {
  const { deletionTimestamp, finalizers = [] } = object.metadata;
  const obstacle = summary.cause?.replace(/^it is being deleted(: )?/, "");
  return (
    <Notice tone="warning" title="It is being deleted">
      <p>
        The deletion began <Age since={deletionTimestamp} /> ago
        {finalizers.length > 0 && `, and waits for the finalizers ${finalizers.join(", ")}`}.
      </p>
      {obstacle && <p>{obstacle}</p>}
    </Notice>
  );
}

export function Notices({ current }: { current: Current }): ReactNode {
  const { object, report, summary } = current;
  const owner = ownerOf(current);
  const configuration = report.kind === "applicationconfiguration" ? report.status : undefined;
  return (
    <>
      {object.metadata.deletionTimestamp ? <Deletion current={current} /> : <Cause current={current} />}
      {configuration?.suspended && (
        <Notice tone="warning" title="Suspended">
          <p>Nothing is changed or repaired until it is resumed.</p>
        </Notice>
      )}
      {summary.notes.length > 0 && (
        <Notice tone="neutral">
          {summary.notes.map((note) => (
            <p key={note}>Note: {note}</p>
          ))}
        </Notice>
      )}
      {owner && (
        <Notice tone="neutral">
          <p>
            It belongs to <a href={links.detail(owner)}>{owner.name}</a>. Change it and roll it back there.
          </p>
        </Notice>
      )}
    </>
  );
}
