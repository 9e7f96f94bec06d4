// A part of a form that can be folded. Its content is rendered only while it is open.
import { type ReactNode, use, useId, useState } from "react";
import { Badge } from "../ui";
import { AllowanceContext } from "./context";
import type { Fault } from "./faults";
import { type Heading, Notes } from "./parts";

/** The allowance of a section that the user has opened. */
const OPENED_ALLOWANCE = 60;
const MAX_PREVIEW_LENGTH = 200;

interface Props {
  heading: Heading;
  summary: string;
  /** The faults of all that is in the section. New ones open it. */
  faults: Fault[];
  /** `ifSmall` opens it if its `size` in fields is within the allowance. */
  startsOpen: boolean | "ifSmall";
  size: number;
  actions?: ReactNode;
  children: ReactNode;
}

export function Section({ heading, summary, faults, startsOpen, size, actions, children }: Props): ReactNode {
  const id = useId();
  const allowance = use(AllowanceContext);
  const [opensItself] = useState(startsOpen === "ifSmall" && size <= allowance);
  const [isOpen, setIsOpen] = useState(opensItself || startsOpen === true);
  const [knownFaults, setKnownFaults] = useState("[]");
  const currentFaults = JSON.stringify(faults);
  if (currentFaults !== knownFaults) {
    setKnownFaults(currentFaults);
    if (faults.length > 0) setIsOpen(true);
  }
  return (
    <fieldset className="form-section" aria-labelledby={id}>
      <div className="form-section-header">
        <button id={id} type="button" className="form-fold" aria-expanded={isOpen} onClick={() => setIsOpen(!isOpen)}>
          {heading.title}
        </button>
        <Notes heading={heading} />
        <span className="form-summary">{summary}</span>
        {faults.length > 0 && <Badge tone="bad">{faults.length === 1 ? "1 fault" : `${faults.length} faults`}</Badge>}
        {isOpen && <span className="form-actions">{actions}</span>}
        {!isOpen && <span className="form-preview">{heading.description?.slice(0, MAX_PREVIEW_LENGTH)}</span>}
      </div>
      {isOpen && (
        <div className="form-section-body">
          <AllowanceContext value={opensItself ? allowance : OPENED_ALLOWANCE}>{children}</AllowanceContext>
        </div>
      )}
    </fieldset>
  );
}
