// The steps of an Application's workflow.
import type { ReactNode } from "react";
import type { Json } from "../api/resources";
import { Age, Empty } from "../ui";
import type { Current } from "./current";
import { HealthBadge, HealthIcon } from "./HealthIcon";
import { healthOf, inWords } from "./health";
import { at, itemsAt, textAt } from "./json";
import type { ApplicationStatus, Step } from "./status";

/** A step has no status until the workflow reaches it, so those to come are taken from the spec. */
function withComing(reported: Step[], written: Json[]): Step[] {
  const names = new Set(reported.map(({ name }) => name));
  const coming = written.flatMap((step) => {
    const name = textAt(step, "name");
    return name && !names.has(name) ? [{ id: "", name, type: textAt(step, "type") ?? "", phase: "notStarted" }] : [];
  });
  return [...reported, ...coming];
}

function StepItem({ step }: { step: Step }): ReactNode {
  const isApproval = step.phase === "suspending" && step.type === "suspend";
  const health = healthOf(step.phase);
  const reason = step.phase === "failed" && step.reason ? inWords(step.reason) : undefined;
  return (
    <li>
      <HealthIcon tone={health.tone} />
      <div>
        <div className="row">
          <strong>{step.name}</strong>
          <span className="muted">{step.type}</span>
          <span className={`badge ${health.tone}`}>{isApproval ? "Awaiting approval" : health.word}</span>
          {step.firstExecuteTime && (
            <span className="muted detail-end">
              started <Age since={step.firstExecuteTime} /> ago
            </span>
          )}
        </div>
        {(step.message || reason) && <p>{step.message || reason}</p>}
        {step.subSteps && <Steps steps={step.subSteps} label={`Steps of ${step.name}`} />}
      </div>
    </li>
  );
}

function Steps({ steps, label }: { steps: Step[]; label: string }): ReactNode {
  return (
    <ol className="detail-steps" aria-label={label}>
      {steps.map((step) => (
        <StepItem key={step.name} step={step} />
      ))}
    </ol>
  );
}

export function WorkflowView({ current, status }: { current: Current; status: ApplicationStatus }): ReactNode {
  const { spec, status: stored } = current.object;
  const steps = withComing(status.steps, itemsAt(spec, "workflow", "steps"));
  const workflow = at(stored, "workflow");
  const phase = textAt(workflow, "status");
  const succeeded = steps.filter((step) => step.phase === "succeeded").length;
  if (steps.length === 0) {
    return (
      <Empty title="No step has run yet">
        <p>The steps appear here when a controller starts the workflow.</p>
      </Empty>
    );
  }
  return (
    <section className="card stack">
      <div className="row">
        <h2>Workflow</h2>
        {phase && <HealthBadge {...healthOf(phase)} />}
        <span className="muted">
          {succeeded} of {steps.length} steps succeeded
        </span>
      </div>
      <Steps steps={steps} label="Steps" />
    </section>
  );
}
