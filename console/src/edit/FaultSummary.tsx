import type { ReactNode } from "react";
import { Notice } from "../ui";
import type { Path } from "./document";
import type { Draft } from "./draft";
import { textOfFault } from "./draftFaults";
import type { Fault } from "./faults";

interface Props {
  draft: Draft;
  faults: Fault[];
  /** Leads to the field of a fault. There is none while the form cannot be shown. */
  onFollow?: (path: Path) => void;
}

export function FaultSummary({ draft, faults, onFollow }: Props): ReactNode {
  const paths = new Map(faults.map((fault) => [textOfFault(fault, draft), fault.path]));
  return (
    paths.size > 0 && (
      <Notice tone="bad" title="This cannot be saved yet">
        <ul className="edit-messages">
          {[...paths].map(([text, path]) => (
            <li key={text}>
              {onFollow && path.length > 0 ? (
                <button type="button" className="edit-fault-link" onClick={() => onFollow(path)}>
                  {text}
                </button>
              ) : (
                text
              )}
            </li>
          ))}
        </ul>
      </Notice>
    )
  );
}
