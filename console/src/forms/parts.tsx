// The small elements of which fields are made.
import { type ReactNode, useState } from "react";
import { Button } from "../ui";
import type { Fault } from "./faults";
import { formatPath, type Path } from "./paths";

const SHORT_DESCRIPTION = 180;
const MAX_DESCRIPTION = 10_000;
const MAX_FAULTS = 20;
export const PAGE_SIZE = 100;

export interface Heading {
  title: string;
  /** The field's name in YAML, if the title is another. */
  name?: string;
  description?: string;
  isRequired: boolean;
  isImmutable?: boolean;
}

/** The title names the control, so the notes beside it are elements of their own. */
export function Notes({ heading }: { heading: Heading }): ReactNode {
  return (
    <>
      {heading.isRequired && <span className="form-required">required</span>}
      {heading.isImmutable && <span className="form-note">cannot be changed once set</span>}
      {heading.name && <code className="form-note">{heading.name}</code>}
    </>
  );
}

export function Description({ text, id }: { text: string | undefined; id?: string }): ReactNode {
  const [isWhole, setIsWhole] = useState(false);
  if (!text) {
    return null;
  }
  const isLong = text.length > SHORT_DESCRIPTION * 1.25;
  const start = isLong ? `${text.slice(0, SHORT_DESCRIPTION).replace(/\s\S*$/, "")}…` : text;
  return (
    <p className="form-description" data-whole={isWhole || undefined}>
      <span id={id}>{isWhole ? text.slice(0, MAX_DESCRIPTION) : start}</span>
      {isLong && (
        <Button variant="quiet" aria-expanded={isWhole} onClick={() => setIsWhole(!isWhole)}>
          {isWhole ? "Less" : "More"}
        </Button>
      )}
    </p>
  );
}

/** Shows faults at the field that has this path, each with the rest of its own. */
export function Faults({ faults, path, id }: { faults: Fault[]; path: Path; id?: string }): ReactNode {
  const texts = faults.map((fault) => {
    const rest = formatPath(fault.path.slice(path.length));
    return rest ? `${rest}: ${fault.message}` : fault.message;
  });
  const distinct = [...new Set(texts)];
  if (distinct.length === 0) {
    return null;
  }
  return (
    <div id={id} className="form-fault">
      {distinct.slice(0, MAX_FAULTS).map((text) => (
        <p key={text}>{text}</p>
      ))}
      {distinct.length > MAX_FAULTS && <p>And {distinct.length - MAX_FAULTS} more.</p>}
    </div>
  );
}

/** Returns the first pages of a long list with the members that have to be seen, and a button for the next page. */
export function usePages<T>(all: T[], isNeeded: (member: T) => boolean): [T[], ReactNode] {
  const [limit, setLimit] = useState(PAGE_SIZE);
  // A member stays once it was needed, so that it does not vanish while its fault is being mended.
  const [kept] = useState(() => new Set<T>());
  for (const member of all.slice(limit).filter(isNeeded)) {
    kept.add(member);
  }
  const shown = all.filter((member, position) => position < limit || kept.has(member));
  const rest = all.length - shown.length;
  const more = rest > 0 && (
    <div>
      <Button onClick={() => setLimit(limit + PAGE_SIZE)}>
        Show {Math.min(rest, PAGE_SIZE)} more{rest > PAGE_SIZE && ` of ${rest}`}
      </Button>
    </div>
  );
  return [shown, more];
}

const ICONS = { up: "M8 13V3M4 7l4-4 4 4", down: "M8 3v10M4 9l4 4 4-4", remove: "M4 4l8 8M12 4l-8 8" };

interface IconButtonProps {
  icon: keyof typeof ICONS;
  label: string;
  isDisabled?: boolean;
  onClick: () => void;
}

/** A disabled one keeps the focus, as when an item has been moved to the top. */
export function IconButton({ icon, label, isDisabled, onClick }: IconButtonProps): ReactNode {
  return (
    <Button
      variant="quiet"
      aria-label={label}
      title={label}
      aria-disabled={isDisabled || undefined}
      onClick={() => isDisabled || onClick()}
    >
      <svg className="form-icon" viewBox="0 0 16 16" aria-hidden="true">
        <path d={ICONS[icon]} />
      </svg>
    </Button>
  );
}

export function focusFirstControl(container: Element | null | undefined): void {
  const control =
    container?.querySelector<HTMLElement>("input, select, textarea") ?? container?.querySelector("button");
  control?.focus();
}
