import type { ReactNode } from "react";
import type { SubjectKind } from "../api/resources";
import { links } from "../routes";
import { Age, Badge, Button, type Tone } from "../ui";
import type { Health, Row } from "./rows";

const ROWS_PER_PAGE = 50;

export const TONES: Record<Health, Tone> = {
  Ready: "good",
  Progressing: "busy",
  Suspended: "warning",
  Unhealthy: "bad",
  Unknown: "neutral",
};
export const KIND_LABELS: Record<SubjectKind, string> = {
  application: "Application",
  applicationconfiguration: "Configuration",
  serviceinstance: "Service instance",
};

export function RowTable({
  rows,
  page,
  onPage,
}: {
  rows: Row[];
  page: number;
  onPage: (page: number) => void;
}): ReactNode {
  const pages = Math.ceil(rows.length / ROWS_PER_PAGE);
  const shown = Math.min(Math.max(page, 1), pages);
  return (
    <>
      <div className="card flush">
        <table className="applications stacks">
          <thead>
            <tr>
              <th>Name</th>
              <th>Namespace</th>
              <th>Kind</th>
              <th>Health</th>
              <th>Contents</th>
              <th>Age</th>
            </tr>
          </thead>
          <tbody>
            {rows.slice((shown - 1) * ROWS_PER_PAGE, shown * ROWS_PER_PAGE).map((row) => (
              <tr key={`${row.namespace}/${row.kind}/${row.name}`}>
                <td>
                  <a href={links.detail(row)}>{row.name}</a>
                </td>
                <td>{row.namespace}</td>
                <td>{KIND_LABELS[row.kind]}</td>
                <td>
                  <Badge tone={TONES[row.health]}>{row.health}</Badge>
                </td>
                <td className="whole-line">
                  <div className="one-line" title={row.contents}>
                    {row.contents}
                  </div>
                  <div className="one-line muted" title={row.message}>
                    {row.message}
                  </div>
                </td>
                <td>
                  <Age since={row.created} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {pages > 1 && (
        <nav className="row" aria-label="Pages">
          <Button disabled={shown === 1} onClick={() => onPage(shown - 1)}>
            Previous
          </Button>
          <span role="status">
            Page {shown} of {pages}
          </span>
          <Button disabled={shown === pages} onClick={() => onPage(shown + 1)}>
            Next
          </Button>
        </nav>
      )}
    </>
  );
}
