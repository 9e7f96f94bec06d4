//! Moving a workload to a new pod template in batches. `docs/rollouts.md` is the manual.

mod progress;
mod strategy;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use machinery::json::kind_of;
use machinery::metadata;
use oam::annotations;
use oam::configuration_status::{Rollout, RolloutPhase};
use oam::render::health::{self, Health};
use oam::render::{Instance, Reference, RolloutPlan, digest, mark, names, pod_faults};
use oam::status::{State, encode};
use serde_json::{Value, json};

use self::progress::{Batch, Facts, Progress, Stage, time_left};
use self::strategy::Pods;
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

fn template_digest(workload: &Value) -> String {
    names::hash(&workload.pointer("/spec/template").unwrap_or(&Value::Null).to_string())
}

/// Batches could not mend such a StatefulSet, because it waits for its first pod, which a partition holds back.
fn is_stateful_set_down(live: &Value) -> bool {
    kind_of(live) == Kind::STATEFUL_SET.name()
        && count(live, "/status/replicas") > 0
        && count(live, "/status/readyReplicas") == 0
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
        let main = instance.workload.objects.first()?;
        let plan = &with_min_ready_seconds(instance.workload.rollout.as_ref()?, main);
        let template = template_digest(main);
        let live = self.running_workload(&Reference::to(main)).await;
        let given_replicas =
            [Some(main), live.as_deref()].into_iter().find_map(|each| each?.pointer("/spec/replicas")?.as_u64());
        let old_pods =
            |live: &Value| count(live, "/status/replicas").saturating_sub(count(live, "/status/updatedReplicas"));
        let pods = Pods { wanted: given_replicas.unwrap_or(1), old: live.as_deref().map_or(0, old_pods) };

        let now = Timestamp::now();
        let mut health = Ok(None);
        let progress = match (live.as_deref(), live.as_deref().and_then(Progress::recorded_on)) {
            (None, _) => Progress::finished(template),
            _ if self.is_rolled_back => Progress::finished(template),
            // Only the trait is new.
            (Some(live), None) if digest_of(live) == Some(&digest(main)) => Progress::finished(template),
            (Some(live), Some(recorded)) if recorded.template == template => match &recorded.batch {
                Some(batch) if !self.is_suspended() => {
                    health = self.is_batch_healthy(batch, plan, live, pods.wanted).await;
                    let facts = Facts {
                        replicas: pods.wanted,
                        live_template: template_digest(live),
                        is_healthy: health.clone().unwrap_or_default(),
                        has_only_new_pods: pods.old == 0 && count(live, "/status/updatedReplicas") >= pods.wanted,
                        is_approved: annotations::is_approved(&self.configuration, &batch.token(&instance.name)),
                        now,
                    };
                    recorded.next(plan, &facts)
                }
                _ => recorded,
            },
            (Some(live), recorded) => {
                let replicas_to_protect = if is_stateful_set_down(live) { 0 } else { pods.wanted };
                Progress::begin(recorded, template, plan, replicas_to_protect, now)
            }
        };
        Some(self.step(instance, progress, plan, pods, health))
    }

    /// Returns the live workload, which may be one that is about to be adopted.
    async fn running_workload(&self, workload: &Reference) -> Option<Arc<Value>> {
        let own = self.own_live_object(workload);
        if own.is_some() || !annotations::may_adopt(&self.configuration) {
            return own;
        }
        let kind = self.context.discovery().kind_of(workload).await.ok()?;
        // A workload that cannot be read may exist, and must then not lose all its pods at once.
        self.context.fetch(&kind, self.namespace(), &workload.name).await.unwrap_or_else(|_| Some(Arc::default()))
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
        // A workload's status does not say how many of its ready pods are new. The old ones may be what is being mended.
        let selector = pod_faults::selector_of(live).unwrap_or_default();
        if kind_of(live) == Kind::STATEFUL_SET.name() {
            if count(live, "/status/readyReplicas") >= replicas {
                return Ok(Some(true));
            }
            let revision = live.pointer("/status/updateRevision").and_then(Value::as_str).unwrap_or_default();
            let selector = format!("{selector},{}={revision}", pod_faults::REVISION_LABEL);
            let pods = self.context.api().list(&Kind::POD, self.namespace(), &selector, "").await?;
            return Ok(Some(pods.iter().filter(|pod| pod_faults::is_pod_ready(pod)).count() as u64 >= new_pods));
        }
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
        pods: Pods,
        health: Result<Option<bool>, RequestError>,
    ) -> Step {
        let replicas = pods.wanted;
        let spec = progress.batch.as_ref().and_then(|batch| strategy::for_batch(batch, plan, &instance.workload, pods));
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
