// An object's status, shown as its status descriptors say.
import { type ReactNode, useState } from "react";
import { isSubjectKind, type Json } from "../api/resources";
import { links } from "../routes";
import { Age, Badge, Button, ExternalLink, type Tone } from "../ui";
import { toYaml } from "../yaml/text";
import { type Descriptor, widgetsOf } from "./descriptors";
import { kindReferenceOf } from "./kinds";
import { childOf, entriesOf, isObject, itemsOf, parsePath, textOf, valueAt } from "./paths";
import "./status.css";

const MAX_ROWS = 100;
const MAX_CHARACTERS = 10_000;
const TONES: [RegExp, Tone][] = [
  [/fail|error|unready|not.?ready|unhealthy|unavailable|degraded|invalid|crash/i, "bad"],
  [/pending|creating|starting|progress|initiali[sz]ing|updating|upgrading|installing|provisioning/i, "busy"],
  [/^(running|ready|succeeded|successful|available|active|healthy|completed?|deployed|online|bound)$/i, "good"],
];

function toneOf(state: string): Tone {
  return TONES.find(([pattern]) => pattern.test(state))?.[1] ?? "neutral";
}

function plainText(value: Json | undefined): string {
  const text = typeof value === "object" ? toYaml(value) : String(value ?? "");
  return text.length > MAX_CHARACTERS ? `${text.slice(0, MAX_CHARACTERS)}…` : text;
}

function Conditions({ conditions }: { conditions: Json[] }): ReactNode {
  const rows = conditions.slice(0, MAX_ROWS).map((condition, position) => ({ condition, position }));
  return (
    <table>
      <thead>
        <tr>
          {["Type", "Status", "Reason", "Message", "Changed"].map((heading) => (
            <th key={heading} scope="col">
              {heading}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(({ condition, position }) => {
          const since = textOf(childOf(condition, "lastTransitionTime"));
          return (
            <tr key={position}>
              {["type", "status", "reason", "message"].map((column) => (
                <td key={column}>{plainText(childOf(condition, column))}</td>
              ))}
              <td>{Date.parse(since ?? "") > 0 && <Age since={since} />}</td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

function PodStatuses({ states }: { states: Json }): ReactNode {
  return entriesOf(states)
    .slice(0, MAX_ROWS)
    .map(([state, pods]) => (
      <div key={state} className="row">
        <Badge tone={toneOf(state)}>{Array.isArray(pods) ? `${pods.length} ${state}` : state}</Badge>
        {Array.isArray(pods) ? pods.slice(0, MAX_ROWS).map(plainText).join(", ") : plainText(pods)}
      </div>
    ));
}

function Concealed({ text }: { text: string }): ReactNode {
  const [isShown, setIsShown] = useState(false);
  return (
    <span className="row">
      <code>{isShown ? text : "••••••••"}</code>
      <Button variant="quiet" onClick={() => setIsShown(!isShown)}>
        {isShown ? "Hide" : "Show"}
      </Button>
    </span>
  );
}

function ObjectName({ kind, name, namespace }: { kind: string; name: string; namespace: string }): ReactNode {
  const word = kind.toLowerCase();
  return (
    <span className="row">
      <Badge>{kind}</Badge>
      {isSubjectKind(word) ? <a href={links.detail({ kind: word, namespace, name })}>{name}</a> : name}
    </span>
  );
}

function StatusValue({ value, widgets, namespace }: { value: Json; widgets: string[]; namespace: string }): ReactNode {
  const has = (name: string): boolean => widgets.includes(name);
  const text = plainText(value);
  if (has("password")) {
    return <Concealed text={text} />;
  }
  if (has("io.kubernetes.conditions") && itemsOf(value).some(isObject)) {
    return <Conditions conditions={itemsOf(value)} />;
  }
  if (has("podStatuses") && entriesOf(value).length > 0) {
    return <PodStatuses states={value} />;
  }
  if (typeof value === "object") {
    return <pre>{text}</pre>;
  }
  if (has("io.kubernetes.phase")) {
    return <Badge tone={toneOf(text)}>{text}</Badge>;
  }
  if (has("org.w3:link") || has("link") || has("prometheusEndpoint")) {
    return <ExternalLink href={text} />;
  }
  if (has("podCount") && typeof value === "number") {
    return value === 1 ? "1 pod" : `${value} pods`;
  }
  const reference = kindReferenceOf(widgets);
  return reference ? <ObjectName kind={reference.kind} name={text} namespace={namespace} /> : text;
}

interface Props {
  status: Json | undefined;
  descriptors: Descriptor[];
  namespace: string;
}

export function StatusFields({ status, descriptors, namespace }: Props): ReactNode {
  const fields = descriptors
    .map((descriptor, position) => ({ ...descriptor, widgets: widgetsOf(descriptor), position }))
    .filter(({ widgets }) => !widgets.includes("hidden"))
    .slice(0, MAX_ROWS);
  if (fields.length === 0) {
    return null;
  }
  return (
    <dl className="status-fields">
      {fields.map(({ path, displayName, description, widgets, position }) => {
        const value = valueAt(status, parsePath(path)) ?? "";
        return (
          <div key={position}>
            <dt>
              {displayName ?? path}
              {description && description !== displayName && <small>{description}</small>}
            </dt>
            <dd>
              {value === "" ? (
                <span className="muted">Not reported</span>
              ) : (
                <StatusValue value={value} widgets={widgets} namespace={namespace} />
              )}
            </dd>
          </div>
        );
      })}
    </dl>
  );
}
