// The page of a subject that cannot be shown.
import type { ReactNode } from "react";
import { SUBJECT_RESOURCES, type Subject } from "../api/resources";
import { links } from "../routes";
import { Button, Empty, Failure, LinkButton } from "../ui";
import { hasCode } from "./polling";

interface Props {
  subject: Subject;
  error: Error;
  /** Whether the page has shown the subject before. */
  wasShown: boolean;
  onRetry: () => void;
}

export function Unreadable({ subject, error, wasShown, onRetry }: Props): ReactNode {
  const { name, namespace } = subject;
  const { kind, plural } = SUBJECT_RESOURCES[subject.kind];
  const ways = (
    <div className="row">
      <LinkButton href={links.applications({ namespace })}>See the applications in {namespace}</LinkButton>
      {!wasShown && <Button onClick={onRetry}>Look again</Button>}
    </div>
  );
  if (hasCode(error, 403)) {
    return (
      <Empty title={`You may not see ${name}`}>
        <p>
          That takes the right to get {plural} in the namespace {namespace}. Ask its administrator for a role that has
          it.
        </p>
        {ways}
      </Empty>
    );
  }
  if (hasCode(error, 404)) {
    return (
      <Empty title={wasShown ? `${name} has been deleted` : `There is no ${kind} ${name}`}>
        <p>
          {wasShown
            ? "Its objects may take a moment longer to go. What it has retained stays until you delete that yourself."
            : `It was looked for in the namespace ${namespace}. It may have been deleted, or not be created yet.`}
        </p>
        {ways}
      </Empty>
    );
  }
  return <Failure title={`Cannot read ${name}`} error={error} onRetry={onRetry} />;
}
