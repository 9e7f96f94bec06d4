// The page of one Application, ApplicationConfiguration or ServiceInstance.
import { type ReactNode, Suspense, useEffect, useMemo, useState } from "react";
import { commandPath, type KubeObject, SUBJECT_RESOURCES, type Subject } from "../api/resources";
import { rowOf } from "../applications/rows";
import { isOverdue } from "../applications/workflowHealth";
import { links } from "../routes";
import { Age, Button, Failure, LinkButton, Loading, Notice, Page, useNow } from "../ui";
import { ActionButton, ActionDialog, ChooseAction } from "./ActionButton";
import { type Action, actionsOf, type Outcome } from "./actions";
import { type Current, subjectPath, useEditRefusal, useSubjectRefusal } from "./current";
import { DeleteDialog } from "./DeleteDialog";
import { HealthBadge } from "./HealthIcon";
import { summaryOf } from "./health";
import { Notices } from "./Notices";
import { ShowOutcome, sentence } from "./outcome";
import { hasCode, refresh, usePolled } from "./polling";
import { Rollouts } from "./Rollouts";
import { type Report, reportOf, rolloutsOf } from "./status";
import { Unreadable } from "./Unreadable";
import { Views, YamlView } from "./Views";
import "./detail.css";

const OUTCOME_LIFETIME_MS = 15_000;

function Trail({ subject: { kind, namespace } }: { subject: Subject }): ReactNode {
  return (
    <>
      <a href={links.applications()}>Applications</a> / <a href={links.applications({ namespace })}>{namespace}</a> /{" "}
      {SUBJECT_RESOURCES[kind].kind}
    </>
  );
}

/** Says what runs. */
function versionOf({ kind, status }: Report): string | undefined {
  if (kind === "application") {
    return status.revision ? `Revision ${status.revision}` : undefined;
  }
  if (kind === "applicationconfiguration") {
    const replacement = status.rolledBackTo && `Release ${status.rolledBackTo}, in place of ${status.release}`;
    return replacement || (status.release ? `Release ${status.release}` : undefined);
  }
  const isChanging = status.appliedVersion && status.appliedVersion !== status.version;
  return `${status.package} ${isChanging ? `${status.appliedVersion}, changing to ` : ""}${status.version}`;
}

function OutcomeNotice({ outcome, onClose }: { outcome: Outcome; onClose: () => void }): ReactNode {
  const { message, warnings = [] } = outcome;
  return (
    <Notice tone={warnings.length > 0 ? "warning" : "good"}>
      <div className="row detail-outcome">
        <strong>{sentence(message)}</strong>
        <Button variant="quiet" onClick={onClose}>
          Dismiss
        </Button>
      </div>
      {warnings.map((warning) => (
        <p key={warning}>Warning: {warning}</p>
      ))}
    </Notice>
  );
}

interface FoundProps {
  subject: Subject;
  object: KubeObject;
  /** Why the object could not be read again. */
  error: Error | null;
}

function Found({ subject, object, error }: FoundProps): ReactNode {
  const status = usePolled<Report["status"]>(commandPath(subject, "status"));
  const hasWaitedLong = isOverdue(rowOf(SUBJECT_RESOURCES[subject.kind], object).wait, useNow());
  const current = useMemo((): Current | undefined => {
    const report = status.data && reportOf(subject.kind, status.data);
    return report && { subject, object, report, summary: summaryOf(report, object, hasWaitedLong) };
  }, [subject, object, status.data, hasWaitedLong]);
  const [action, setAction] = useState<Action>();
  const [outcome, setOutcome] = useState<Outcome>();
  const [isDeleting, setDeleting] = useState(false);
  useEffect(() => {
    // An old success would contradict a later status. Warnings stay until they are dismissed.
    if (!outcome || outcome.warnings?.length) return;
    const timer = setTimeout(() => setOutcome(undefined), OUTCOME_LIFETIME_MS);
    return () => clearTimeout(timer);
  }, [outcome]);
  const mayNotEdit = useEditRefusal({ subject, object });
  const mayNotDelete = useSubjectRefusal({ subject, object }, { verb: "delete" });
  // The status of a deleted object is missed a moment before the object itself.
  const failure = error ?? (current && hasCode(status.error, 404) ? null : status.error);

  const version = current && versionOf(current.report);
  const beside = current && (
    <>
      <span role="status" aria-label="Health">
        <HealthBadge tone={current.summary.tone} word={current.summary.word} />
      </span>
      <span className="muted">
        {version && `${version} · `}
        created <Age since={object.metadata.creationTimestamp} /> ago
      </span>
    </>
  );
  const actions = (
    <>
      {current &&
        actionsOf(current)
          // A batch is approved at its rollout.
          .filter(({ body }) => !body?.instance)
          .map((each) => <ActionButton key={each.label} current={current} action={each} />)}
      <LinkButton href={links.edit(subject)} refusal={mayNotEdit}>
        {subject.kind === "serviceinstance" ? "Edit or upgrade" : "Edit"}
      </LinkButton>
      <Button variant="danger" refusal={mayNotDelete} onClick={() => setDeleting(true)}>
        Delete
      </Button>
    </>
  );
  return (
    <ShowOutcome value={setOutcome}>
      <ChooseAction value={setAction}>
        <Page title={subject.name} above={<Trail subject={subject} />} beside={beside} actions={actions}>
          {failure && (
            <Failure
              title={current ? "What is shown may be out of date" : "Cannot read the status"}
              error={failure}
              onRetry={refresh}
            />
          )}
          {outcome && <OutcomeNotice outcome={outcome} onClose={() => setOutcome(undefined)} />}
          {current && <Notices current={current} />}
          {current?.report.kind === "applicationconfiguration" && (
            <Rollouts current={current} rollouts={rolloutsOf(current.report.status)} />
          )}
          {current && <Views current={current} />}
          {!current && !failure && <Loading what="the status" />}
          {!current && failure && (
            <Suspense>
              <YamlView object={object} />
            </Suspense>
          )}
        </Page>
        {current && action && <ActionDialog current={current} action={action} onClose={() => setAction(undefined)} />}
        {isDeleting && <DeleteDialog subject={subject} object={object} onClose={() => setDeleting(false)} />}
      </ChooseAction>
    </ShowOutcome>
  );
}

export default function DetailPage({ subject: { kind, namespace, name } }: { subject: Subject }): ReactNode {
  // The shell makes a new subject for each change of the address, which would make the graph anew.
  const subject = useMemo(() => ({ kind, namespace, name }), [kind, namespace, name]);
  const { data, error, refetch } = usePolled<KubeObject>(subjectPath(subject));
  if (data && !hasCode(error, 404) && !hasCode(error, 403)) {
    return <Found subject={subject} object={data} error={error} />;
  }
  return (
    <Page title={name} above={<Trail subject={subject} />}>
      {error ? (
        <Unreadable subject={subject} error={error} wasShown={data !== undefined} onRetry={() => refetch()} />
      ) : (
        <Loading what={name} />
      )}
    </Page>
  );
}
