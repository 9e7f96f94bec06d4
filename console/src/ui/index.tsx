// The elements that all pages share.
import type { UseQueryResult } from "@tanstack/react-query";
import { type ComponentProps, type ReactNode, useEffect, useId, useRef, useSyncExternalStore } from "react";

export type Tone = "good" | "busy" | "warning" | "bad" | "neutral";

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function Notice({ tone, title, children }: { tone: Tone; title?: string; children?: ReactNode }): ReactNode {
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {title && <strong>{title}</strong>}
      {children}
    </div>
  );
}

interface ButtonProps extends ComponentProps<"button"> {
  variant?: "primary" | "danger" | "quiet";
  /** Disables the button and says why. It can still be reached by keyboard, which shows the reason too. */
  refusal?: string;
}

export function Button({ variant, refusal, onClick, type = "button", ...others }: ButtonProps): ReactNode {
  const id = useId();
  const className = `button ${variant ?? ""}`;
  if (!refusal) {
    return <button {...others} type={type} className={className} onClick={onClick} />;
  }
  return (
    <span className="refused">
      <button {...others} type="button" className={className} aria-disabled aria-describedby={id} />
      <span id={id} role="tooltip">
        {refusal}
      </span>
    </span>
  );
}

export function LinkButton({
  href,
  children,
  ...props
}: { href: string } & Pick<ButtonProps, "variant" | "refusal" | "children">): ReactNode {
  if (props.refusal) {
    return <Button {...props}>{children}</Button>;
  }
  return (
    <a className={`button ${props.variant ?? ""}`} href={href}>
      {children}
    </a>
  );
}

interface PageProps {
  title: string;
  /** What stands above the title, such as a link back. */
  above?: ReactNode;
  /** What stands beside the title, such as a badge. */
  beside?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, above, beside, actions, children }: PageProps): ReactNode {
  return (
    <div className="page">
      <title>{`${title} · OAM console`}</title>
      <header className="page-header">
        <div>
          {above && <div className="muted">{above}</div>}
          <div className="row">
            <h1>{title}</h1>
            {beside}
          </div>
        </div>
        <div className="row">{actions}</div>
      </header>
      {children}
    </div>
  );
}

/** Links to the views of one page. */
export function Tabs({ tabs }: { tabs: { label: string; href: string; isCurrent: boolean }[] }): ReactNode {
  return (
    <nav className="tabs" aria-label="Views">
      {tabs.map(({ label, href, isCurrent }) => (
        <a key={label} href={href} aria-current={isCurrent ? "page" : undefined}>
          {label}
        </a>
      ))}
    </nav>
  );
}

/** A modal dialog, which is open for as long as it is rendered. */
export function Dialog({
  title,
  onClose,
  actions,
  children,
}: {
  title: string;
  onClose: () => void;
  actions?: ReactNode;
  children: ReactNode;
}): ReactNode {
  const element = useRef<HTMLDialogElement>(null);
  const id = useId();
  useEffect(() => {
    const opener = document.activeElement;
    element.current?.showModal();
    return () => {
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  return (
    <dialog ref={element} aria-labelledby={id} onClose={onClose}>
      <h2 id={id}>{title}</h2>
      <div className="stack">{children}</div>
      <footer className="row">
        <Button onClick={onClose}>{actions ? "Cancel" : "Close"}</Button>
        {actions}
      </footer>
    </dialog>
  );
}

export function Loading({ what }: { what: string }): ReactNode {
  return (
    <p className="loading" role="status">
      Loading {what}…
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Failure({ title, error, onRetry }: { title: string; error: Error; onRetry?: () => void }): ReactNode {
  return (
    <Notice tone="bad" title={title}>
      <p>{error.message}</p>
      {onRetry && <Button onClick={onRetry}>Try again</Button>}
    </Notice>
  );
}

/** Shows a query's data once there is any. Data that could not be refreshed stays, below the error. */
export function Loaded<T>({
  query,
  what,
  children,
}: {
  query: UseQueryResult<T>;
  what: string;
  children: (data: T) => ReactNode;
}): ReactNode {
  return (
    <>
      {query.error && <Failure title={`Cannot read ${what}`} error={query.error} onRetry={() => query.refetch()} />}
      {query.data === undefined ? !query.error && <Loading what={what} /> : children(query.data)}
    </>
  );
}

const UNITS: [string, number][] = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
];

const AGE_INTERVAL_MS = 5000;

function ageOf(since: string): string {
  const seconds = Math.max(0, (Date.now() - Date.parse(since)) / 1000);
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? ["s", 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

function subscribeToClock(onChange: () => void): () => void {
  const timer = setInterval(onChange, AGE_INTERVAL_MS);
  return () => clearInterval(timer);
}

/** Returns the time in milliseconds, which advances every few seconds. */
export function useNow(): number {
  return useSyncExternalStore(subscribeToClock, () => Math.floor(Date.now() / AGE_INTERVAL_MS) * AGE_INTERVAL_MS);
}

/** Shows how long ago something was, as kubectl does, and keeps that up to date. */
export function Age({ since }: { since: string | undefined }): ReactNode {
  const age = useSyncExternalStore(subscribeToClock, () => since && ageOf(since));
  if (!since) {
    return null;
  }
  return (
    <time dateTime={since} title={since}>
      {age}
    </time>
  );
}

/** Links to an address that a user has written, if that is on the web. Any other stays text. */
export function ExternalLink({ href, children = href }: { href: string; children?: ReactNode }): ReactNode {
  if (!/^https?:\/\//i.test(href)) {
    return children;
  }
  return (
    <a href={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
