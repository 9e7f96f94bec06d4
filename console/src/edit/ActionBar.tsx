import type { ReactNode } from "react";

/** The buttons that stay in view at the foot of the editor. */
export function ActionBar({ status, children }: { status?: string; children: ReactNode }): ReactNode {
  return (
    <div className="edit-actions row">
      <span className="muted" role="status">
        {status}
      </span>
      {children}
    </div>
  );
}
