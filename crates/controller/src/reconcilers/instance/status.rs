//! The conditions of an instance, and the entries of its objects.

use oam::render::Reference;
use oam::status::{Condition, ConditionStatus, non_empty};
use packages::instance::{Connection, Object, Phase, Spec, written_digest};

use super::{Reconcile, advance};
use crate::applier::{EventType, ObjectStatus};
use crate::client::RequestError;
use crate::reconcilers::{NO_EFFECT, SETTINGS_IN_EFFECT, generation, now};

const SYNCED: &str = "Synced";
const READY: &str = "Ready";
const STALLED: &str = "Stalled";
const NEEDS_CHANGE: &str = "NeedsChange";
/// With this limit, the entries of the largest release leave room in the stored object.
const MAX_ENTRY_MESSAGE_CHARS: usize = 400;
const MAX_NOTES: usize = 10;

/// What one reconcile has found.
#[derive(Default)]
pub struct Report {
    /// What keeps the spec from being applied as a whole, the root cause first.
    pub blockers: Vec<ObjectStatus>,
    /// The state of each object that was to be applied.
    pub applied: Vec<(Reference, ObjectStatus)>,
    /// The entries for the status. Without them, the status keeps those that it has.
    pub entries: Option<Vec<Object>>,
    pub notes: Vec<String>,
    /// It is found once all objects are ready. Until then, the status keeps the one that it has.
    pub connection: Option<Connection>,
}

impl Report {
    pub fn blocked(obstacle: ObjectStatus) -> Self {
        Report { blockers: vec![obstacle], ..Report::default() }
    }
}

pub fn entry(Reference { api_version, kind, name }: Reference, status: &ObjectStatus, is_retained: bool) -> Object {
    let message = status.message.as_ref().map(|message| message.chars().take(MAX_ENTRY_MESSAGE_CHARS).collect());
    Object { api_version, kind, name, status: status.state.into(), message, retained: is_retained.then_some(true) }
}

impl Reconcile<'_> {
    pub(super) async fn report(
        &mut self,
        Report { blockers, applied, entries, notes, connection }: Report,
    ) -> Result<(), RequestError> {
        let worst =
            applied.iter().filter(|(_, status)| !status.is_ready()).rev().max_by_key(|(_, status)| status.state);
        let worst = worst.map(|(object, status)| status.about(object));
        let unready = blockers.first().cloned().or(worst);
        let unsynced = unready.as_ref().filter(|cause| !blockers.is_empty() || !cause.is_applied());
        let mut conditions = vec![
            self.verdict(SYNCED, unsynced, "every object has been applied"),
            self.verdict(READY, unready.as_ref(), "every object is ready"),
        ];
        // By this condition, kstatus tells a change that has failed from one that is still in progress.
        if let Some(cause) = unready.as_ref().filter(|cause| cause.needs_change) {
            let message = cause.message.clone().unwrap_or_default();
            conditions.push(self.condition(STALLED, ConditionStatus::True, NEEDS_CHANGE, message));
        }
        if !notes.is_empty() {
            let message = Vec::from_iter(notes.into_iter().take(MAX_NOTES)).join("; ");
            conditions.push(self.condition(SETTINGS_IN_EFFECT, ConditionStatus::False, NO_EFFECT, message));
        }
        let earlier = self.status.conditions.clone().unwrap_or_default();
        let is_new = |now: &&Condition| {
            !earlier
                .iter()
                .any(|then| (&then.r#type, &then.reason, &then.message) == (&now.r#type, &now.reason, &now.message))
        };
        let is_fault =
            |each: &&Condition| each.r#type != READY && matches!(each.reason.as_deref(), Some("Failed" | NO_EFFECT));
        let faults: Vec<Condition> = conditions.iter().filter(is_fault).filter(is_new).cloned().collect();
        let is_foreign =
            |each: &&Condition| ![SYNCED, READY, STALLED, SETTINGS_IN_EFFECT].contains(&each.r#type.as_str());
        conditions.extend(earlier.iter().filter(is_foreign).cloned());
        let generation = generation(&self.instance);
        let digest = Spec::of(&self.instance).dependency_of.map(|_| written_digest(&self.instance));
        self.update_status(|status| {
            status.observed_generation = generation;
            status.observed_digest = digest;
            status.conditions = Some(conditions);
            if let Some(entries) = entries {
                status.objects = non_empty(entries);
            }
            if let Some(connection) = connection {
                status.connection = Some(connection).filter(|it| *it != Connection::default());
            }
            if unready.is_none() {
                advance(status, Phase::Ready);
            }
        })
        .await?;
        for Condition { reason, message, .. } in faults {
            self.applier
                .events()
                .record(EventType::Warning, &reason.unwrap_or_default(), &message.unwrap_or_default())
                .await;
        }
        Ok(())
    }

    /// Returns a condition that is true unless there is a cause against it.
    fn verdict(&self, name: &str, cause: Option<&ObjectStatus>, otherwise: &str) -> Condition {
        match cause {
            Some(cause) => self.condition(
                name,
                ConditionStatus::False,
                &cause.state.word(),
                cause.message.clone().unwrap_or_default(),
            ),
            None => self.condition(name, ConditionStatus::True, name, otherwise.to_owned()),
        }
    }

    fn condition(&self, name: &str, status: ConditionStatus, reason: &str, message: String) -> Condition {
        let unchanged =
            self.status.conditions.iter().flatten().find(|each| each.r#type == name && each.status == status);
        Condition {
            r#type: name.to_owned(),
            status: status.into(),
            reason: Some(reason.to_owned()),
            message: Some(message),
            observed_generation: generation(&self.instance),
            last_transition_time: Some(
                unchanged.and_then(|each| each.last_transition_time.clone()).unwrap_or_else(now),
            ),
            last_update_time: None,
        }
    }
}
