import assert from "node:assert/strict";
import { test } from "node:test";
import { actionsOf } from "../../src/detail/actions";
import { latestFirst } from "../../src/detail/eventList";
import { serviceSummary, summaryOf } from "../../src/detail/health";
import { operationState } from "../../src/detail/operationList";

const metadata = { name: "shop", generation: 2 };

function ofApplication(status, workflow = { startTime: "1" }) {
  const report = { kind: "application", status: { steps: [], ...status } };
  return actionsOf({ object: { metadata, status: { workflow } }, report });
}

test("the approval of one step is not that of another step or run", () => {
  const waiting = (name) => ({ suspended: true, steps: [{ name, type: "suspend", phase: "suspending" }] });
  const [first] = ofApplication(waiting("staging"));
  assert.equal(first.question, "Approve the step staging?");
  assert.equal(first.subresource, "status");
  assert.notEqual(first.key, ofApplication(waiting("production"))[0].key);
  assert.notEqual(first.key, ofApplication(waiting("staging"), { startTime: "2" })[0].key);
});

test("a workflow is suspended only while it runs, and retried only when it has failed", () => {
  assert.equal(ofApplication({ phase: "runningWorkflow" })[0].obstacle, undefined);
  assert.match(ofApplication({ phase: "running" }, { startTime: "1", finished: true })[0].obstacle, /has ended/);
  assert.match(ofApplication({ phase: "rendering" }, {})[0].obstacle, /not started/);
  const [retry] = ofApplication({ phase: "workflowFailed" });
  assert.deepEqual([retry.label, retry.subresource], ["Retry", undefined]);
});

test("a configuration offers an approval for each batch that waits, and a retry after a rollback", () => {
  const instance = (instanceName, token) => ({ rollout: { instanceName, token, batch: 1, batches: 2 } });
  const status = { suspended: true, release: 3, rolledBackTo: 2, instances: [instance("a", "a/1"), instance("b")] };
  const actions = actionsOf({ object: { metadata }, report: { kind: "applicationconfiguration", status } });
  assert.deepEqual(
    actions.map(({ key, body }) => [key, body]),
    [
      ["resume", undefined],
      ["batch a/1", { instance: "a" }],
      ["retry 3", { retry: true }],
    ],
  );
});

test("an instance that has an owner is not retried by itself", () => {
  const report = { kind: "serviceinstance", status: { conditions: [{ type: "Stalled", status: "True" }] } };
  const obstacle = (spec) => actionsOf({ object: { metadata, spec }, report })[0].obstacle;
  assert.equal(obstacle({}), undefined);
  assert.match(obstacle({ dependencyOf: "blog" }), /retried there/);
});

test("an instance is ready only if its status is about its latest change", () => {
  const ready = [{ type: "Ready", status: "True" }];
  const unsynced = { type: "Synced", status: "False", reason: "Failed", message: "cannot render" };
  assert.equal(serviceSummary({ isCurrent: true, conditions: ready }).word, "Ready");
  assert.equal(serviceSummary({ isCurrent: false, conditions: ready }).word, "Progressing");
  assert.equal(serviceSummary({ isCurrent: true, conditions: [...ready, unsynced] }).cause, "cannot render");
  assert.equal(serviceSummary({ isCurrent: false }).word, "Not reported");
});

test("what is being deleted says so, whatever its status is", () => {
  const report = { kind: "application", status: { ready: true, notes: [] } };
  assert.equal(summaryOf(report, { metadata: { deletionTimestamp: "1" } }).word, "Being deleted");
});

test("an operation succeeds only if its status says so", () => {
  const tone = (status) => operationState({ status }).health.tone;
  assert.equal(tone({ phase: "Completed" }), "good");
  assert.equal(tone({ state: "PartiallyFailed" }), "bad");
  assert.equal(tone({ phase: "Incomplete" }), "neutral");
  assert.equal(tone({ conditions: [{ type: "Complete", status: "False" }] }), "neutral");
  const met = (type) => ({ type, status: "True" });
  assert.equal(tone({ conditions: [met("Failed"), met("Complete")] }), "bad");
  assert.equal(tone(undefined), "neutral");
});

test("Events of both APIs are ordered by when they were last seen", () => {
  const old = { metadata: { uid: "a" }, lastTimestamp: "2027-01-01T10:00:05Z" };
  const series = {
    metadata: { uid: "b" },
    lastTimestamp: null,
    series: { lastObservedTime: "2027-01-01T10:00:05.5Z" },
  };
  assert.deepEqual(latestFirst([old, series, old]), [series, old]);
});
