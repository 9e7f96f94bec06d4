// The Events of one object, and those of a subject with all its parts.
import { type ReactNode, useState } from "react";
import { links } from "../routes";
import { Age, Empty, Loaded } from "../ui";
import type { Current } from "./current";
import { type KubeEvent, lastSeen, latestFirst, MAX_READ_EVENTS, readEventsIn, readEventsOf } from "./eventList";
import { descendants, type ObjectReference } from "./graph/model";
import { useModel } from "./graph/useModel";
import { HealthBadge } from "./HealthIcon";
import { hasCode, SLOW_MS, usePolledRead } from "./polling";

const MAX_OF_OBJECT = 20;
const MAX_OF_SUBJECT = 200;
const INTERVAL_MS = 5000;

function Reason({ event }: { event: KubeEvent }): ReactNode {
  const isWarning = event.type === "Warning";
  return (
    <>
      {isWarning && <span className="visually-hidden">Warning:</span>}
      <HealthBadge tone={isWarning ? "warning" : "neutral"} word={event.reason ?? "Event"} />
    </>
  );
}

function When({ event }: { event: KubeEvent }): ReactNode {
  const count = event.series?.count ?? event.count ?? 1;
  return (
    <span className="muted detail-nowrap">
      <Age since={lastSeen(event)} /> ago{count > 1 && `, ${count} times`}
    </span>
  );
}

export function ObjectEvents({ object }: { object: ObjectReference }): ReactNode {
  const query = usePolledRead(["events", object], () => readEventsOf(object), INTERVAL_MS);
  return (
    <section aria-label="Events">
      <h3>Events</h3>
      {hasCode(query.error, 403) ? (
        <p className="muted">You may not list events in the namespace {object.namespace ?? "default"}.</p>
      ) : (
        <Loaded query={query} what="the events">
          {({ items }) => (
            <ul className="detail-list">
              {latestFirst(items)
                .slice(0, MAX_OF_OBJECT)
                .map((event) => (
                  <li key={event.metadata.uid}>
                    <Reason event={event} /> <When event={event} />
                    <p>{event.message}</p>
                  </li>
                ))}
              {items.length === 0 && <li className="muted">It has no recent events.</li>}
              {items.length > MAX_OF_OBJECT && <li className="muted">and {items.length - MAX_OF_OBJECT} older ones</li>}
            </ul>
          )}
        </Loaded>
      )}
    </section>
  );
}

const keyOf = ({ kind, name }: KubeEvent["involvedObject"]): string => `${kind}/${name}`;

export function EventsView({ current }: { current: Current }): ReactNode {
  const { subject, object } = current;
  const { root } = useModel(current);
  const [isOnlyWarnings, setOnlyWarnings] = useState(false);
  const read = async (): Promise<{ events: KubeEvent[]; isComplete: boolean }> => {
    const all = await readEventsIn(subject.namespace);
    const isComplete = !all.metadata.continue;
    // The subject's own Events are shown even if the namespace has too many to read.
    const own = isComplete ? undefined : await readEventsOf({ ...object, ...subject, kind: object.kind });
    return { events: latestFirst([...all.items, ...(own?.items ?? [])]), isComplete };
  };
  const query = usePolledRead(["all events", subject], read, SLOW_MS);
  const parts = [root, ...descendants(root)].filter((node) => node.object?.namespace === subject.namespace);
  const ids = new Map(parts.map((node) => [keyOf(node.object ?? {}), node.id]));

  if (hasCode(query.error, 403)) {
    return (
      <Empty title="You may not see the events">
        <p>That takes the right to list events in the namespace {subject.namespace}.</p>
      </Empty>
    );
  }
  return (
    <Loaded query={query} what="the events">
      {({ events, isComplete }) => {
        const related = events.filter((event) => ids.has(keyOf(event.involvedObject)));
        const shown = related.filter(({ type }) => !isOnlyWarnings || type === "Warning");
        return (
          <>
            <label className="row">
              <input type="checkbox" checked={isOnlyWarnings} onChange={() => setOnlyWarnings(!isOnlyWarnings)} />
              Only warnings
            </label>
            {shown.length === 0 ? (
              <Empty title={isOnlyWarnings ? "No recent warnings" : "No recent events"}>
                <p>A cluster usually keeps an event for an hour.</p>
              </Empty>
            ) : (
              <div className="card flush">
                <table aria-label="Events" className="stacks">
                  <thead>
                    <tr>
                      <th className="detail-nowrap">Last seen</th>
                      <th>Reason</th>
                      <th>Object</th>
                      <th>Message</th>
                    </tr>
                  </thead>
                  <tbody>
                    {shown.slice(0, MAX_OF_SUBJECT).map((event) => (
                      <tr key={event.metadata.uid}>
                        <td>
                          <When event={event} />
                        </td>
                        <td>
                          <Reason event={event} />
                        </td>
                        <td>
                          <a href={links.detail(subject, { node: ids.get(keyOf(event.involvedObject)) })}>
                            {event.involvedObject.kind} {event.involvedObject.name}
                          </a>
                        </td>
                        <td className="detail-wrap whole-line">{event.message}</td>
                      </tr>
                    ))}
                  </tbody>
                </table>
              </div>
            )}
            {shown.length > MAX_OF_SUBJECT && <p className="muted">These are the latest {MAX_OF_SUBJECT}.</p>}
            {!isComplete && (
              <p className="muted">
                The namespace has more than {MAX_READ_EVENTS} events, so some may be missing here. Select an object in
                the graph to see its own.
              </p>
            )}
          </>
        );
      }}
    </Loaded>
  );
}
