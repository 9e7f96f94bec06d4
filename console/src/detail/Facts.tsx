import type { ReactNode } from "react";

/** Lists labels with their values. A label without a value is left out. */
export function Facts({ facts }: { facts: [label: string, value: ReactNode][] }): ReactNode {
  const known = facts.filter(([, value]) => Boolean(value));
  if (known.length === 0) {
    return null;
  }
  return (
    <dl className="detail-facts">
      {known.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
