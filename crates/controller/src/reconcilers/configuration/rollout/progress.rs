//! How far a workload's rollout has got, and what comes next. There is no I/O here.
//!
//! The progress is an annotation of the workload. One write therefore both records a step and takes it, and a
//! controller that restarts goes on from there.

use std::time::Duration;

use jiff::Timestamp;
use machinery::metadata;
use machinery::uid::random_uuid;
use oam::render::RolloutPlan;
use oam::render::names::ROLLOUT_ANNOTATION;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const ID_LENGTH: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The digest of the pod template that the workload has.
    pub template: String,
    /// There is no batch once all pods have that template.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<Batch>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    /// Tells this rollout from any other, so that an old approval does not count for it.
    pub id: String,
    /// The digest of the template that all pods last had, if that is known.
    pub from: Option<String>,
    /// The digest of the template as the cluster stores it, once the workload's status is about it. Others can change
    /// it too, as `kubectl rollout restart` does.
    #[serde(default)]
    pub stored: Option<String>,
    /// The first batch is 1.
    pub number: usize,
    pub stage: Stage,
    /// When the stage began, in seconds since the epoch.
    pub since: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// The batch's pods are starting. The pods that they replace still run, if the workload can have both.
    Starting,
    /// The batch is healthy, and waits for its pause or for approval.
    Waiting,
    /// The batch was healthy, and no longer is.
    Recovering,
    /// The last batch runs under the workload's own strategy.
    Finishing,
}

/// What is known of the workload and its configuration.
pub struct Facts {
    pub replicas: u64,
    /// The digest of the live pod template.
    pub live_template: String,
    /// Whether the workload's pods are as the current batch needs them. It is `None` while that is not known.
    pub is_healthy: Option<bool>,
    pub has_only_new_pods: bool,
    pub is_approved: bool,
    pub now: Timestamp,
}

impl Progress {
    pub fn recorded_on(workload: &Value) -> Option<Self> {
        serde_json::from_str(metadata::get(workload, "annotations")?.get(ROLLOUT_ANNOTATION)?.as_str()?).ok()
    }

    pub fn finished(template: String) -> Self {
        Progress { template, batch: None }
    }

    /// Begins the move to another template. Going back to the one that the rollout came from needs no batches.
    pub fn begin(
        earlier: Option<Progress>,
        template: String,
        plan: &RolloutPlan,
        replicas: u64,
        now: Timestamp,
    ) -> Self {
        let from = earlier.and_then(|earlier| earlier.batch.map_or(Some(earlier.template), |batch| batch.from));
        if from.as_ref() == Some(&template) {
            return Progress::finished(template);
        }
        Progress { template, batch: Some(Batch::first(from, plan, replicas, now)) }
    }

    pub fn next(self, plan: &RolloutPlan, facts: &Facts) -> Self {
        Progress { batch: self.batch.and_then(|batch| batch.next(plan, facts)), ..self }
    }
}

fn first_stage(number: usize, plan: &RolloutPlan, replicas: u64) -> Stage {
    if number >= plan.batch_count(replicas) { Stage::Finishing } else { Stage::Starting }
}

/// Returns what is left of a period that began at the second `since`.
pub fn time_left(since: i64, period: Duration, now: Timestamp) -> Duration {
    let elapsed = now.as_millisecond().saturating_sub(since.saturating_mul(1000));
    period.saturating_sub(Duration::from_millis(elapsed.try_into().unwrap_or(0)))
}

impl Batch {
    fn first(from: Option<String>, plan: &RolloutPlan, replicas: u64, now: Timestamp) -> Self {
        let id = random_uuid().chars().take(ID_LENGTH).collect();
        Batch { id, from, stored: None, number: 1, stage: first_stage(1, plan, replicas), since: now.as_second() }
    }

    /// Returns the value that approves this batch of this rollout.
    pub fn token(&self, instance: &str) -> String {
        format!("{instance}/{}/{}", self.number, self.id)
    }

    /// Takes at most one step. Returns `None` when the rollout is done.
    fn next(mut self, plan: &RolloutPlan, facts: &Facts) -> Option<Self> {
        if self.stored.as_ref().is_some_and(|stored| *stored != facts.live_template) && self.stage != Stage::Finishing {
            return Some(Batch::first(self.from, plan, facts.replicas, facts.now));
        }
        if facts.is_healthy.is_some() {
            self.stored.get_or_insert_with(|| facts.live_template.clone());
        }
        // The time is rounded up, so that no wait is shorter than it was asked to be.
        let since = facts.now.as_second().saturating_add((facts.now.subsec_nanosecond() > 0).into());
        let enter = |stage| Batch { stage, since, ..self.clone() };
        let is_last = facts.has_only_new_pods || first_stage(self.number, plan, facts.replicas) == Stage::Finishing;
        let has_waited = plan.pause.is_zero() || time_left(self.since, plan.pause, facts.now).is_zero();
        let may_go_on = facts.is_approved || (has_waited && !plan.needs_approval(self.number));
        Some(match (self.stage, facts.is_healthy) {
            (Stage::Finishing, Some(true)) => return None,
            (Stage::Finishing, _) | (_, None) => self,
            _ if is_last => enter(Stage::Finishing),
            (Stage::Starting | Stage::Recovering, Some(true)) => enter(Stage::Waiting),
            (Stage::Waiting, Some(false)) => enter(Stage::Recovering),
            (Stage::Waiting, Some(true)) if may_go_on => {
                let number = self.number.saturating_add(1);
                Batch { number, ..enter(first_stage(number, plan, facts.replicas)) }
            }
            (Stage::Starting | Stage::Recovering | Stage::Waiting, Some(_)) => self,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn plan() -> RolloutPlan {
        RolloutPlan::read(&json!({"batches": [1, "40%"], "pause": "60s", "approval": "first"})).unwrap()
    }

    fn facts(second: i64, is_healthy: Option<bool>, is_approved: bool) -> Facts {
        Facts {
            replicas: 10,
            live_template: "stored".to_owned(),
            is_healthy,
            has_only_new_pods: false,
            is_approved,
            now: at(second),
        }
    }

    fn begun() -> Progress {
        Progress::begin(Some(Progress::finished("v1".to_owned())), "v2".to_owned(), &plan(), 10, at(0))
    }

    fn position(progress: &Progress) -> Option<(usize, Stage)> {
        progress.batch.as_ref().map(|batch| (batch.number, batch.stage))
    }

    #[test]
    fn each_batch_waits_for_health_and_then_for_approval_or_its_pause() {
        let mut progress = begun();
        for (second, is_healthy, is_approved, expected) in [
            (1, Some(false), true, Some((1, Stage::Starting))),
            (2, Some(true), false, Some((1, Stage::Waiting))),
            (900, Some(true), false, Some((1, Stage::Waiting))),
            (901, None, true, Some((1, Stage::Waiting))),
            (902, Some(true), true, Some((2, Stage::Starting))),
            (910, Some(true), false, Some((2, Stage::Waiting))),
            (950, Some(false), false, Some((2, Stage::Recovering))),
            (960, Some(true), false, Some((2, Stage::Waiting))),
            (1019, Some(true), false, Some((2, Stage::Waiting))),
            (1020, Some(true), false, Some((3, Stage::Finishing))),
            (1021, Some(false), false, Some((3, Stage::Finishing))),
            (1022, Some(true), false, None),
        ] {
            progress = progress.next(&plan(), &facts(second, is_healthy, is_approved));
            assert_eq!(position(&progress), expected, "at {second}");
        }
    }

    #[test]
    fn a_change_in_mid_rollout_starts_again_unless_it_goes_back() {
        let first = begun().next(&plan(), &facts(1, Some(true), false));
        let second = Progress::begin(Some(first.clone()), "v3".to_owned(), &plan(), 10, at(2));
        assert_eq!(position(&second), Some((1, Stage::Starting)));
        let restarted = Facts { live_template: "restarted".to_owned(), ..facts(2, Some(true), true) };
        assert_eq!(position(&first.clone().next(&plan(), &restarted)), Some((1, Stage::Starting)));
        assert_ne!(second.batch.as_ref().unwrap().token("web"), first.batch.unwrap().token("web"));
        assert_eq!(position(&Progress::begin(Some(second), "v1".to_owned(), &plan(), 10, at(3))), None);
    }

    #[test]
    fn a_rollout_with_no_old_pod_left_finishes() {
        for facts in [
            Facts { has_only_new_pods: true, ..facts(1, Some(true), false) },
            Facts { replicas: 1, ..facts(1, Some(false), false) },
        ] {
            assert_eq!(position(&begun().next(&plan(), &facts)), Some((1, Stage::Finishing)));
        }
    }
}
