import type { ReactNode } from "react";
import { useRefusal } from "../api/queries";
import { SUBJECT_RESOURCES, type SubjectKind } from "../api/resources";
import { links } from "../routes";
import { Dialog, LinkButton } from "../ui";

const CHOICES: [SubjectKind, string, string][] = [
  ["application", "Application", "Components with traits, policies and a workflow, as in KubeVela."],
  ["applicationconfiguration", "Configuration", "Instances of reusable components, with traits and scopes."],
  ["serviceinstance", "Service instance", "A database, a queue or another package from the catalog."],
];

function Choice({
  choice: [kind, label, description],
  namespace,
}: {
  choice: (typeof CHOICES)[number];
  namespace: string | undefined;
}): ReactNode {
  const refusal = useRefusal({ verb: "create", resource: SUBJECT_RESOURCES[kind], namespace });
  return (
    <div className="card new-choice">
      <p>{description}</p>
      {/* Without a namespace, the user may still have the right in the one that they choose next. */}
      <LinkButton href={links.create(kind, { namespace })} refusal={namespace ? refusal : undefined}>
        {label}
      </LinkButton>
    </div>
  );
}

export function NewDialog({ namespace, onClose }: { namespace: string | undefined; onClose: () => void }): ReactNode {
  return (
    <Dialog title="What do you want to create?" onClose={onClose}>
      {CHOICES.map((choice) => (
        <Choice key={choice[0]} choice={choice} namespace={namespace} />
      ))}
    </Dialog>
  );
}
