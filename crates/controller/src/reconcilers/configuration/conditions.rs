//! Writing the status, whose conditions say why an application has not converged.

use jiff::Timestamp;
use oam::configuration_status::{RolloutPhase, Status};
use oam::render::Rendering;
use oam::status::{Condition, ConditionStatus, State, non_empty};

use super::Reconcile;
use super::status::Report;
use super::status_size::{fit, room_for_status};
use crate::applier::{EventType, ObjectStatus};
use crate::client::RequestError;
use crate::reconcilers::{NO_EFFECT, SETTINGS_IN_EFFECT, generation, now};

/// A condition names this many of the things that hold it back.
const MAX_CAUSES: usize = 3;
const MAX_SETTINGS_WITHOUT_EFFECT: usize = 32;
const SYNCED: &str = "Synced";
const READY: &str = "Ready";
const STALLED: &str = "Stalled";
const SUSPENDED: &str = "Suspended";
const HEALTHY: &str = "Healthy";
const ROLLED_BACK: &str = "RolledBack";

/// Joins the first `limit` of `texts`, and says how many others there are.
fn summary(texts: &[impl ToString], limit: usize) -> String {
    let named = Vec::from_iter(texts.iter().take(limit).map(ToString::to_string)).join("; ");
    match texts.len().saturating_sub(limit) {
        0 => named,
        more => format!("{named}; and {more} more"),
    }
}

/// Returns the type of the Event that a changed condition deserves, if it deserves one.
fn event_type(condition: &Condition) -> Option<EventType> {
    let reason = condition.reason.as_deref()?;
    // While the configuration is not synced, Ready only repeats that. Progress is not worth an Event either.
    if condition.r#type == READY && reason != HEALTHY && reason != State::Unhealthy.word() {
        return None;
    }
    let is_warning =
        condition.r#type == STALLED || [NO_EFFECT, &State::Failed.word(), &State::Unhealthy.word()].contains(&reason);
    Some(if is_warning { EventType::Warning } else { EventType::Normal })
}

impl Reconcile<'_> {
    pub(super) async fn report(&mut self, rendering: &Rendering, report: &Report) -> Result<(), RequestError> {
        let statuses = report.statuses(rendering);
        let unapplied: Vec<_> = statuses.iter().filter(|status| !status.is_applied()).collect();
        let unready: Vec<_> = statuses.iter().filter(|status| !status.is_ready()).collect();
        let synced = self.false_condition(SYNCED, &unapplied).unwrap_or_else(|| {
            self.condition(SYNCED, ConditionStatus::True, "Applied", report.release.applied_message())
        });
        let ready = self.false_condition(READY, &unready).unwrap_or_else(|| {
            self.condition(READY, ConditionStatus::True, HEALTHY, "every workload and trait is healthy".to_owned())
        });
        let mut conditions = vec![synced, ready];
        if !rendering.without_effect.is_empty() {
            let message = summary(&rendering.without_effect, MAX_SETTINGS_WITHOUT_EFFECT);
            conditions.push(self.condition(SETTINGS_IN_EFFECT, ConditionStatus::False, NO_EFFECT, message));
        }

        conditions.extend(self.stalled_condition(report));
        conditions.extend(self.suspended_condition());

        let mut status = self.status.clone();
        report.fill(&mut status, rendering, &self.earlier);
        status.base.jobs = non_empty(self.applier.jobs.runs());
        // The release is marked first, so that whoever has seen Ready can roll back to it.
        // During a suspension, the health may be that of a repair by hand.
        if unready.is_empty() && !self.is_suspended() {
            self.mark_ready(&report.release).await;
        }
        let room = room_for_status(&self.configuration);
        self.write_with_conditions(status, &conditions, room).await
    }

    /// By this condition, kstatus tells a change that has failed from one that is still in progress.
    fn stalled_condition(&self, report: &Report) -> Option<Condition> {
        let (reason, message) = if report.release.failure().is_some() {
            (ROLLED_BACK, report.failures.first()?.clone())
        } else if let Some(message) =
            report.scopes.iter().chain(report.parts.values()).find_map(|part| part.stalled_instance.clone())
        {
            ("InstanceStalled", message)
        } else {
            let stalled = report.rollouts().find(|rollout| rollout.phase == RolloutPhase::Stalled)?;
            (
                "BatchNotHealthy",
                format!("the rollout of {} goes no further than batch {}", stalled.instance_name, stalled.batch),
            )
        };
        Some(self.condition(STALLED, ConditionStatus::True, reason, message))
    }

    pub(super) fn resume_command(&self) -> String {
        format!("kubectl oam resume {} -n {}", self.owner.reference.name, self.namespace())
    }

    /// The condition stays after the suspension, because a rollout's deadline counts from its end.
    fn suspended_condition(&self) -> Option<Condition> {
        if self.is_suspended() {
            let message = format!("nothing is changed or repaired until: {}", self.resume_command());
            return Some(self.condition(SUSPENDED, ConditionStatus::True, SUSPENDED, message));
        }
        let was_suspended = self.conditions().iter().any(|each| each.r#type == SUSPENDED);
        was_suspended.then(|| {
            self.condition(SUSPENDED, ConditionStatus::False, "Resumed", "changes and repairs go on".to_owned())
        })
    }

    /// Returns when the last suspension ended, which is `now` if the status does not show its end yet.
    pub(super) fn resumed_at(&self, now: Timestamp) -> Option<Timestamp> {
        let condition = self.conditions().iter().find(|each| each.r#type == SUSPENDED)?;
        let ended = condition.last_transition_time.as_deref().filter(|_| condition.status == ConditionStatus::False);
        Some(ended.and_then(|time| time.parse().ok()).unwrap_or(now))
    }

    /// Withdraws the conditions while a change to a component waits for its release. The configuration's
    /// generation is the same, so `kubectl wait` could not tell that they are about the earlier release.
    pub(super) async fn report_pending_release(&mut self) -> Result<(), RequestError> {
        let is_ours_and_true = |condition: &Condition| {
            condition.status == ConditionStatus::True && [SYNCED, READY].contains(&condition.r#type.as_str())
        };
        let is_about_this_generation = self.status.base.observed_generation == generation(&self.configuration);
        let is_outdated = |condition: &Condition| is_ours_and_true(condition) || condition.r#type == STALLED;
        if !is_about_this_generation || !self.conditions().iter().any(is_outdated) {
            return Ok(());
        }
        let cause = ObjectStatus::waiting("a change waits for its release");
        let mut status = self.status.clone();
        let conditions = status.base.conditions.conditions.get_or_insert_default();
        conditions.retain(|condition| condition.r#type != STALLED);
        for condition in conditions {
            if is_ours_and_true(condition)
                && let Some(withdrawn) = self.false_condition(&condition.r#type, &[&cause])
            {
                *condition = withdrawn;
            }
        }
        self.update_status(status).await.map(drop)
    }

    /// Says that the reconcile itself has failed, because conditions about an earlier state would stay otherwise.
    /// If the cluster refuses that status too, the smallest possible one is tried.
    pub(super) async fn report_failure(&mut self, error: &RequestError) -> Result<(), RequestError> {
        let cause = ObjectStatus::failed(format!("the controller cannot record its work: {error}"));
        let conditions: Vec<Condition> =
            [SYNCED, READY].into_iter().filter_map(|name| self.false_condition(name, &[&cause])).collect();
        let room = room_for_status(&self.configuration);
        match self.write_with_conditions(self.status.clone(), &conditions, room).await {
            Err(error) if !error.is_transient() => {
                self.write_with_conditions(self.status.clone(), &conditions, 0).await
            }
            written => written,
        }
    }

    fn conditions(&self) -> &[Condition] {
        self.status.base.conditions.conditions.as_deref().unwrap_or_default()
    }

    fn condition(&self, name: &str, status: ConditionStatus, reason: &str, message: String) -> Condition {
        let unchanged = self.conditions().iter().find(|each| each.r#type == name && each.status == status);
        let since = unchanged.and_then(|condition| condition.last_transition_time.clone());
        Condition {
            r#type: name.to_owned(),
            status: status.into(),
            reason: Some(reason.to_owned()),
            message: Some(message),
            observed_generation: generation(&self.configuration),
            last_transition_time: Some(since.unwrap_or_else(now)),
            last_update_time: None,
        }
    }

    /// Returns a false condition, unless there are no `causes`. They are what keeps it from being true, the root cause first.
    fn false_condition(&self, name: &str, causes: &[&ObjectStatus]) -> Option<Condition> {
        let reason = causes.first()?.state.word();
        let messages: Vec<String> = causes.iter().filter_map(|cause| cause.message.clone()).collect();
        Some(self.condition(name, ConditionStatus::False, &reason, summary(&messages, MAX_CAUSES)))
    }

    /// Writes the status with our conditions and those of other controllers, and records Events for what is new.
    async fn write_with_conditions(
        &mut self,
        mut status: Status,
        ours: &[Condition],
        room: usize,
    ) -> Result<(), RequestError> {
        let earlier = self.conditions().to_vec();
        // A condition without a type is malformed, and is dropped.
        let is_foreign = |each: &&Condition| {
            !["", SYNCED, READY, SETTINGS_IN_EFFECT, STALLED, SUSPENDED].contains(&each.r#type.as_str())
        };
        status.base.conditions.conditions =
            Some(ours.iter().chain(earlier.iter().filter(is_foreign)).cloned().collect());
        status.base.observed_generation = generation(&self.configuration);
        fit(&mut status, room);
        if !self.update_status(status).await? {
            return Ok(());
        }
        for new in ours {
            let is_repeat = earlier
                .iter()
                .any(|old| old.r#type == new.r#type && old.reason == new.reason && old.message == new.message);
            if !is_repeat && let Some(event_type) = event_type(new) {
                let reason = new.reason.as_deref().unwrap_or_default();
                self.applier.events().record(event_type, reason, new.message.as_deref().unwrap_or_default()).await;
            }
        }
        Ok(())
    }
}
