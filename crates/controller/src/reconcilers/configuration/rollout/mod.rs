//! Moving a workload to a new pod template in batches. `docs/rollouts.md` is the manual.

mod progress;
mod strategy;

use std::time::Duration;

use jiff::Timestamp;
use machinery::json::kind_of;
use machinery::metadata;
use oam::annotations;
use oam::configuration_status::{Rollout, RolloutPhase};
use oam::render::health::{self, Health};
use oam::render::{Instance, RolloutPlan, digest, mark, names, pod_faults};
use oam::status::{State, encode};
use serde_json::{Value, json};

use self::progress::{Batch, Facts, Progress, Stage, time_left};
use super::Reconcile;
use crate::applier::{ObjectStatus, digest_of};
use crate::client::{Kind, RequestError};
use crate::indexes::controller_uid;

const REVISION_ANNOTATION: &str = "deployment.kubernetes.io/revision";

/// What one reconcile does about the rollout of one workload.
pub struct Step {
    /// The merge patch that records the progress on the workload, and holds it at its batch.
    pub overlay: Value,
    /// There is no batch unless a rollout is under way.
    batch: Option<BatchReport>,
}

struct BatchReport {
    entry: Rollout,
    /// What the batch waits for, if it is healthy.
    wait: Option<String>,
    deadline: Duration,
    /// Why the batch's health is not known.
    error: Option<RequestError>,
}

impl Step {
    /// Makes the status of the applied workload tell of its batch, and returns the entry for `status.rollouts`.
    pub fn report(self, status: &mut ObjectStatus) -> Option<Rollout> {
        let BatchReport { entry, wait, deadline, error } = self.batch.filter(|_| status.is_applied())?;
        let batch = format!("batch {} of {}", entry.batch, entry.batches);
        let cause = status.message.as_deref().filter(|_| status.state == State::Unhealthy);
        let pods = format!("waits for {} of {} pods to be new and ready", entry.updated_replicas, entry.replicas);
        *status = match (error, cause, wait) {
            (Some(error), ..) => {
                ObjectStatus::unhealthy(format!("{batch}: cannot tell whether it is healthy: {error}"))
            }
            _ if entry.phase == RolloutPhase::Stalled => {
                let cause = cause.unwrap_or("not all of its pods are ready");
                ObjectStatus::unhealthy(format!("{batch} was not healthy within {deadline:?}: {cause}"))
            }
            (_, _, Some(wait)) => ObjectStatus::new(State::Progressing, format!("{batch} is healthy, and {wait}")),
            (_, Some(cause), None) => ObjectStatus::unhealthy(format!("{batch}: {cause}")),
            (_, None, None) => ObjectStatus::new(State::Progressing, format!("{batch} {pods}")),
        };
        Some(entry)
    }
}

fn count(object: &Value, pointer: &str) -> u64 {
    object.pointer(pointer).and_then(Value::as_u64).unwrap_or(0)
}

fn revision_of(replica_set: &Value) -> Option<u64> {
    metadata::get(replica_set, "annotations")?.get(REVISION_ANNOTATION)?.as_str()?.parse().ok()
}

/// A Deployment's own `minReadySeconds` is replaced during a batch, so the pause stands in for it.
fn with_min_ready_seconds(plan: &RolloutPlan, workload: &Value) -> RolloutPlan {
    let pause = plan.pause.max(Duration::from_secs(count(workload, "/spec/minReadySeconds")));
    RolloutPlan { pause, ..plan.clone() }
}

impl Reconcile<'_> {
    /// Decides the next step of an instance's rollout. Returns `None` if the instance has no such trait.
    pub(super) async fn rollout_step(&self, instance: &Instance) -> Option<Step> {
        let workload = &instance.workload;
        let main = workload.objects.first()?;
        let plan = &with_min_ready_seconds(workload.rollout.as_ref()?, main);
        let template = names::hash(&main.pointer("/spec/template")?.to_string());
        let live = self.own_live_object(&workload.reference()?);
        let replicas =
            [Some(main), live.as_deref()].into_iter().find_map(|each| each?.pointer("/spec/replicas")?.as_u64());
        let replicas = replicas.unwrap_or(1);

        let now = Timestamp::now();
        let mut health = Ok(None);
        let recorded = live.as_deref().and_then(Progress::recorded_on);
        let progress = match (live.as_deref(), recorded) {
            (None, _) => Progress::finished(template),
            _ if self.is_rolled_back => Progress::finished(template),
            // Only the trait is new.
            (Some(live), None) if digest_of(live) == Some(&digest(main)) => Progress::finished(template),
            (Some(_), Some(recorded)) if recorded.template == template && self.is_suspended() => recorded,
            (Some(live), Some(recorded)) if recorded.template == template => {
                let Some(batch) = &recorded.batch else {
                    return Some(self.step(instance, recorded, plan, replicas, health));
                };
                health = self.is_batch_healthy(batch, plan, live, replicas).await;
                let updated = count(live, "/status/updatedReplicas");
                let facts = Facts {
                    replicas,
                    is_healthy: health.clone().unwrap_or_default(),
                    has_only_new_pods: updated >= replicas && updated >= count(live, "/status/replicas"),
                    is_approved: annotations::is_approved(&self.configuration, &batch.token(&instance.name)),
                    now,
                };
                recorded.next(plan, &facts)
            }
            (Some(_), recorded) => Progress::begin(recorded, template, plan, replicas, now),
        };
        Some(self.step(instance, progress, plan, replicas, health))
    }

    /// Returns `None` while the workload's status is not about its latest change.
    async fn is_batch_healthy(
        &self,
        batch: &Batch,
        plan: &RolloutPlan,
        live: &Value,
        replicas: u64,
    ) -> Result<Option<bool>, RequestError> {
        if !health::is_status_current(live) || count(live, "/spec/replicas") != replicas {
            return Ok(None);
        }
        if batch.stage == Stage::Finishing {
            return Ok(Some(health::of(live) == Health::Healthy));
        }
        let new_pods = plan.pods_after(batch.number, replicas);
        if count(live, "/status/updatedReplicas") < new_pods {
            return Ok(Some(false));
        }
        if kind_of(live) == Kind::STATEFUL_SET.name() {
            return Ok(Some(count(live, "/status/readyReplicas") >= replicas));
        }
        // A Deployment's status does not say how many of its ready pods are new.
        let selector = pod_faults::selector_of(live).unwrap_or_default();
        let sets = self.context.api().list(&Kind::REPLICA_SET, self.namespace(), &selector, "").await?;
        let own = sets.iter().filter(|set| controller_uid(set) == Some(metadata::text(live, "uid")));
        let newest = own.max_by_key(|set| revision_of(set));
        Ok(newest.map(|set| count(set, "/status/readyReplicas") >= new_pods))
    }

    fn step(
        &self,
        instance: &Instance,
        progress: Progress,
        plan: &RolloutPlan,
        replicas: u64,
        health: Result<Option<bool>, RequestError>,
    ) -> Step {
        let spec =
            progress.batch.as_ref().and_then(|batch| strategy::for_batch(batch, plan, &instance.workload, replicas));
        let mut overlay = spec.map_or_else(|| json!({}), |spec| json!({"spec": spec}));
        mark(&mut overlay, "annotations", names::ROLLOUT_ANNOTATION, &encode(&progress).to_string());
        let Some(batch) = progress.batch else { return Step { overlay, batch: None } };

        let (phase, wait) = self.phase_of(&instance.name, &batch, plan, matches!(health, Ok(Some(false))));
        let batches = plan.batch_count(replicas);
        let number = if batch.stage == Stage::Finishing { batches } else { batch.number.min(batches) };
        let entry = Rollout {
            instance_name: instance.name.clone(),
            batch: number,
            batches,
            updated_replicas: plan.pods_after(number, replicas),
            replicas,
            phase: phase.into(),
            token: wait.is_some().then(|| batch.token(&instance.name)),
        };
        if health.is_err() {
            self.context.retry();
        }
        Step { overlay, batch: Some(BatchReport { entry, wait, deadline: plan.deadline, error: health.err() }) }
    }

    /// Returns the phase of a batch and what it waits for, and asks for a reconcile at the time when that changes.
    fn phase_of(
        &self,
        instance: &str,
        batch: &Batch,
        plan: &RolloutPlan,
        is_unhealthy: bool,
    ) -> (RolloutPhase, Option<String>) {
        let now = Timestamp::now();
        if batch.stage == Stage::Waiting && plan.needs_approval(batch.number) {
            let wait = format!("waits for approval: {} --instance {instance}", self.resume_command());
            return (RolloutPhase::AwaitingApproval, Some(wait));
        }
        if batch.stage == Stage::Waiting {
            self.reconcile_again_after(time_left(batch.since, plan.pause, now));
            return (RolloutPhase::Paused, Some(format!("pauses for {:?}", plan.pause)));
        }
        // The time of a suspension does not count, because nothing could be done about the batch then.
        let since = self.resumed_at(now).map_or(batch.since, |resumed| batch.since.max(resumed.as_second()));
        let left = time_left(since, plan.deadline, now);
        self.reconcile_again_after(left);
        (if left.is_zero() && is_unhealthy { RolloutPhase::Stalled } else { RolloutPhase::Progressing }, None)
    }

    /// A time that has passed needs no timer, since only a change of the workload or the configuration can help then.
    fn reconcile_again_after(&self, left: Duration) {
        if !left.is_zero() && !self.is_suspended() {
            self.context.requeue_after(left);
        }
    }
}
