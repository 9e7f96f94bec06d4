//! A chart's hooks. Those of one event run one at a time, by their weight and then their name, and each only once.

use std::time::Duration;

use jiff::Timestamp;
use machinery::json::kind_of;
use machinery::metadata::{self, annotation};
use oam::render::{Reference, health, mark, must_retain};
use oam::status::State;
use serde_json::Value;

use super::Reconcile;
use super::objects::Plan;
use crate::applier::ObjectStatus;
use crate::charts::manifest::{annotation_lists, is_hook_for};
use crate::client::RequestError;
use crate::instance_releases::Rendering;

/// The annotation that says which release and event a hook's object was made for.
const RUN_ANNOTATION: &str = "packages.oam.dev/hook-run";
const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
/// A new release waits this long for a hook that is still running, such as a migration. Helm waits as long.
const RUNNING_HOOK_TIMEOUT: Duration = Duration::from_secs(300);

/// Whether a hook is a Job or a Pod that has neither succeeded nor failed.
fn is_running(live: &Value) -> bool {
    match kind_of(live) {
        "Job" => health::result_of_job(live).is_none(),
        "Pod" => !matches!(live.pointer("/status/phase").and_then(Value::as_str), Some("Succeeded" | "Failed")),
        _ => false,
    }
}

fn in_order<'a>(plan: &'a Plan, event: &str) -> Vec<&'a Value> {
    let weight = |hook| annotation(hook, "helm.sh/hook-weight").and_then(|text| text.trim().parse::<i64>().ok());
    let mut hooks: Vec<&Value> = plan.hooks.iter().filter(|hook| is_hook_for(hook, event)).collect();
    hooks.sort_by_key(|hook| (weight(hook).unwrap_or(0), metadata::text(hook, "name")));
    hooks
}

impl Reconcile<'_> {
    /// Runs the hooks of an event such as `pre-install`. Returns what they wait for, or `None` once all have succeeded.
    pub(super) async fn run_hooks(
        &mut self,
        rendering: &Rendering,
        plan: &Plan,
        event: &str,
    ) -> Result<Option<ObjectStatus>, RequestError> {
        let run = format!("{}/{event}", self.status.latest_release().map_or(0, |release| release.number));
        let hooks = in_order(plan, event);
        for hook in &hooks {
            let reference = Reference::to(hook);
            let record = format!("{event} {}/{}", reference.kind, reference.name);
            if self.status.completed_hooks.iter().flatten().any(|done| *done == record) {
                continue;
            }
            if let Some(obstacle) = self.run_hook(rendering, hook, &run).await? {
                return Ok(Some(obstacle.about(format_args!("the {event} hook {reference}"))));
            }
            self.update_status(|status| status.completed_hooks.get_or_insert_default().push(record)).await?;
        }
        // A hook may need an earlier one, such as its service account, so none is deleted before the last has succeeded.
        for hook in hooks.iter().filter(|hook| annotation_lists(hook, DELETE_POLICY, "hook-succeeded")) {
            let live = self.live_hook(hook).await?;
            if let Some(live) = live.filter(|live| annotation(&live.content, RUN_ANNOTATION) == Some(&run)) {
                self.applier.remove(&live, "it is a hook that has succeeded").await?;
            }
        }
        Ok(None)
    }

    /// Reads a hook's object from the cluster, since the cache may not have it yet.
    async fn live_hook(&self, hook: &Value) -> Result<Option<crate::applier::LiveObject>, RequestError> {
        let reference = Reference::to(hook);
        let Ok(kind) = self.context.discovery().kind_of(&reference).await else { return Ok(None) };
        let content = self.context.fetch(&kind, self.namespace(), &reference.name).await?;
        Ok(content.map(|content| crate::applier::LiveObject { kind, reference, content }))
    }

    async fn run_hook(
        &mut self,
        rendering: &Rendering,
        hook: &Value,
        run: &str,
    ) -> Result<Option<ObjectStatus>, RequestError> {
        let mut desired = hook.clone();
        mark(&mut desired, "annotations", RUN_ANNOTATION, run);
        // Only a Job or a Pod does something by being created. Any other object is changed in place, which keeps it
        // available to the pods that use it.
        let runs = ["Job", "Pod"].contains(&kind_of(hook));
        let live = if runs { self.live_hook(hook).await? } else { None };
        if let Some(earlier) = live.filter(|live| annotation(&live.content, RUN_ANNOTATION) != Some(run))
            && self.owner.owns_or_retains(&earlier.content)
        {
            if must_retain(None, Some(&earlier.content)) {
                self.context.retry();
                return Ok(Some(ObjectStatus::stalled("its earlier run is retained; delete that to run it again")));
            }
            self.applier.remove(&earlier, "it is a hook that runs again").await?;
            self.context.retry();
            return Ok(Some(ObjectStatus::waiting("waits for its earlier run to go")));
        }
        let applied = self.apply(rendering, &desired).await;
        let is_unfinished =
            applied.was_changed || self.applier.cached(&Reference::to(hook)).is_some_and(|live| is_running(&live));
        Ok(match applied.status.state {
            State::Waiting | State::Failed => Some(applied.status),
            _ if !runs => None,
            State::Unhealthy => Some(ObjectStatus { state: State::Failed, needs_change: true, ..applied.status }),
            State::Ready if !is_unfinished => None,
            _ => Some(ObjectStatus::waiting("it has not finished")),
        })
    }

    /// Whether a live object is a hook of a release that has got no further than its hooks.
    pub(super) fn is_of_unapplied_release(&self, live: &Value) -> bool {
        let number = annotation(live, RUN_ANNOTATION).and_then(|run| run.split('/').next()?.parse::<i64>().ok());
        number > self.status.applied_release().map(|release| release.number)
    }

    /// Returns the wait for a hook that a new release must not interrupt.
    pub(super) fn running_hook(&self) -> Option<ObjectStatus> {
        self.applier.owned_objects().into_iter().find_map(|live| {
            annotation(&live.content, RUN_ANNOTATION)?;
            let created: Timestamp = metadata::text(&live.content, "creationTimestamp").parse().ok()?;
            let age = Duration::try_from(Timestamp::now().duration_since(created)).unwrap_or_default();
            let left = RUNNING_HOOK_TIMEOUT.checked_sub(age)?;
            // Reading the object by its name subscribes to its status.
            self.applier.cached(&live.reference).filter(|hook| is_running(hook) && !metadata::is_deleting(hook))?;
            self.context.requeue_after(left);
            Some(ObjectStatus::waiting(format_args!(
                "the change waits for the hook {}, for 5 minutes at most",
                live.reference
            )))
        })
    }
}
