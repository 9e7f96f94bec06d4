import { type ReactNode, useState } from "react";
import { Button, Notice } from "../ui";
import { ActionBar } from "./ActionBar";
import { ChartRights } from "./ChartRights";
import { changesOnlyComponents, componentLabel } from "./componentDrafts";
import { areEqual } from "./document";
import { Section } from "./fields";
import { consentFor, diagnosticsOf, errorsOf, hasErrors, hasFullPlan, removedNames } from "./findings";
import { ManifestDiff } from "./ManifestDiff";
import { Messages } from "./Messages";
import { namespaceOf } from "./manifest";
import { PlanView } from "./PlanView";
import { labelOf } from "./plan";
import type { Review } from "./review";

interface Props {
  review: Review;
  isBusy: boolean;
  onSave: () => void;
  onBack: () => void;
  /** Further warnings. */
  children: ReactNode;
}

function Verdict({ review }: { review: Review }): ReactNode {
  if (review.isRenewed) {
    return (
      <Notice tone="warning" title="The plan has changed since you reviewed it">
        What it shows is not saved yet. Read it again.
      </Notice>
    );
  }
  if (hasErrors(review)) {
    return (
      <Notice tone="bad" title="This can be saved, but is not expected to work">
        The changes below are not saved yet.
      </Notice>
    );
  }
  if (!hasFullPlan(review)) {
    return (
      <Notice tone="warning" title="The server accepts this, but cannot plan all that it does">
        The changes below are not saved yet.
      </Notice>
    );
  }
  return (
    <Notice tone="good" title="The server accepts this">
      The changes below are not saved yet.
    </Notice>
  );
}

export function ReviewView({ review, isBusy, onSave, onBack, children }: Props): ReactNode {
  const { draft, results, plan } = review;
  const [isAgreed, setAgreed] = useState(false);
  const consent = consentFor(review);
  const isUnchanged = draft.components.length === 0 && areEqual(results.manifest, draft.base?.manifest);
  const unagreed = consent && !isAgreed ? `Tick “${consent}” first.` : undefined;
  return (
    <>
      <Verdict review={review} />
      {children}
      {draft.manifest.kind === "ServiceInstance" && <ChartRights instance={draft.manifest} />}
      <Messages tone="bad" title="The plan has errors" messages={errorsOf(review)} />
      <Messages tone="warning" title="Warnings" messages={[...review.warnings, ...diagnosticsOf(review, "warning")]} />
      <Section title="Plan" hint="What happens in the cluster when you save.">
        {plan ? (
          <PlanView plan={plan} manifest={draft.manifest} />
        ) : (
          <Notice tone="warning" title="There is no plan">
            {review.planError}
          </Notice>
        )}
        {plan && !(plan.complete && plan.valid) && (
          <Notice tone="warning" title="The plan is not complete">
            Saving may {draft.base ? "create, change or delete" : "create or change"} objects that are not listed here.
          </Notice>
        )}
        {review.isHalfwayPartial && (
          <Notice tone="warning" title="The time between the writes is not fully planned">
            The components are saved before the configuration. Objects that are not listed here may change or be deleted
            in between.
          </Notice>
        )}
        <Messages
          tone="bad"
          title="These may be deleted while saving, since the components are saved before the configuration. To avoid that, save the changes in separate steps."
          messages={review.endangered.map((object) => labelOf(object, namespaceOf(draft.manifest)))}
        />
        {!hasFullPlan(review) && (
          <Messages
            tone="bad"
            title="You remove or rename these, so their objects are deleted unless they are retained"
            messages={removedNames(review)}
          />
        )}
      </Section>
      {results.components.map((component, index) => {
        const before = draft.components[index]?.base?.manifest;
        const label = componentLabel(component);
        return (
          <Section key={label} title={before ? label : `New ${label}`}>
            <ManifestDiff before={before} after={component} label={`Changes to the ${label}`} />
          </Section>
        );
      })}
      {!changesOnlyComponents(draft) && (
        <Section title="Manifest" hint="As it will be stored, with the server's defaults.">
          <ManifestDiff before={draft.base?.manifest} after={results.manifest} label="Changes to the manifest" />
        </Section>
      )}
      <ActionBar status={isBusy ? "Saving…" : undefined}>
        {consent && (
          <label className="row">
            <input type="checkbox" checked={isAgreed} onChange={({ target }) => setAgreed(target.checked)} />
            {consent}
          </label>
        )}
        <Button onClick={onBack} disabled={isBusy}>
          Back to editing
        </Button>
        <Button
          variant="primary"
          // This button takes the place of Review, whose double click must not save.
          onClick={({ detail }) => detail < 2 && onSave()}
          refusal={isUnchanged ? "This is what is stored already." : unagreed}
        >
          {draft.base ? "Save" : "Create"}
        </Button>
      </ActionBar>
    </>
  );
}
