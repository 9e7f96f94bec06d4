// The batches of the rollouts that are under way.
import type { ReactNode } from "react";
import { ActionButton } from "./ActionButton";
import { actionsOf } from "./actions";
import type { Current } from "./current";
import { HealthBadge, HealthIcon } from "./HealthIcon";
import { type Health, healthOf } from "./health";
import type { Rollout } from "./status";

const MAX_DRAWN_BATCHES = 20;

function batchHealth(number: number, { batch, phase }: Rollout): Health {
  if (number === batch) {
    return healthOf(phase);
  }
  return number < batch ? { tone: "good", word: "Done" } : { tone: "neutral", word: "To come" };
}

function Batches({ rollout }: { rollout: Rollout }): ReactNode {
  const count = Math.min(rollout.batches, MAX_DRAWN_BATCHES);
  const first = Math.max(1, Math.min(rollout.batch - MAX_DRAWN_BATCHES / 2, rollout.batches - count + 1));
  const numbers = Array.from({ length: count }, (_, index) => first + index);
  return (
    <ol className="detail-batches" aria-label="Batches">
      {numbers.map((number) => {
        const { tone, word } = batchHealth(number, rollout);
        return (
          <li key={number} className={tone} aria-current={number === rollout.batch ? "step" : undefined} title={word}>
            <HealthIcon tone={tone} />
            {number}
            <span className="visually-hidden">: {word}</span>
          </li>
        );
      })}
    </ol>
  );
}

export function Rollouts({ current, rollouts }: { current: Current; rollouts: Rollout[] }): ReactNode {
  const actions = actionsOf(current);
  return rollouts.map((rollout) => {
    const { instanceName, batch, batches, updatedReplicas, replicas } = rollout;
    const approval = actions.find(({ body }) => body?.instance === instanceName);
    return (
      <section key={instanceName} className="card stack" aria-label={`Rollout of ${instanceName}`}>
        <div className="row">
          <h2>Rollout of {instanceName}</h2>
          <HealthBadge {...healthOf(rollout.phase)} />
          <span className="muted">
            Batch {batch} of {batches}, after which {updatedReplicas} of {replicas} pods are new
          </span>
          <span className="detail-end">{approval && <ActionButton current={current} action={approval} />}</span>
        </div>
        <Batches rollout={rollout} />
      </section>
    );
  });
}
