// A sign for each kind of health, so that colour is never the only difference.
import type { ReactNode } from "react";
import type { Tone } from "../ui";
import type { Health } from "./health";

const CIRCLE = "M8 1.5a6.5 6.5 0 1 0 0 13a6.5 6.5 0 1 0 0-13";

/** Each is drawn in a square of 16 units. */
export const SIGNS: Record<Tone, string> = {
  good: `${CIRCLE}M5 8.2l2.1 2.1L11 6`,
  busy: `${CIRCLE}M8 4.5V8l2.4 1.6`,
  warning: "M8 1.8L15 14H1ZM8 6.5v3M8 11.8v.1",
  bad: "M5.2 1.5h5.6l3.7 3.7v5.6l-3.7 3.7H5.2l-3.7-3.7V5.2ZM5.7 5.7l4.6 4.6M10.3 5.7l-4.6 4.6",
  neutral: `${CIRCLE}M5.2 8h5.6`,
};

export function HealthIcon({ tone }: { tone: Tone }): ReactNode {
  return (
    <svg className={`health-icon ${tone}`} viewBox="0 0 16 16" aria-hidden="true">
      <path className="health-sign" d={SIGNS[tone]} />
    </svg>
  );
}

export function HealthBadge({ tone, word }: Health): ReactNode {
  return (
    <span className={`badge health-badge ${tone}`}>
      <HealthIcon tone={tone} />
      {word}
    </span>
  );
}
