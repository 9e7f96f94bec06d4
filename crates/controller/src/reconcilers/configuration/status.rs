//! The status, which says why an application has not converged.

use std::collections::BTreeMap;

use oam::configuration_status::{Object, Scope, Status, Trait, Workload};
use oam::render::{Instance, PartId, Reference, Rendering, names};
use oam::status::{Condition, ConditionStatus, State, non_empty};

use super::Reconcile;
use super::earlier_status::EarlierStatus;
use super::instance_names::pinned_revision_name;
use super::releases::Release;
use super::status_size::{fit, room_for_status};
use crate::applier::{EventType, ObjectStatus};
use crate::client::RequestError;
use crate::reconcilers::{NO_EFFECT, SETTINGS_IN_EFFECT, generation, now};

/// A condition names this many of the things that hold it back.
const MAX_CAUSES: usize = 3;
const MAX_SETTINGS_WITHOUT_EFFECT: usize = 32;
const SYNCED: &str = "Synced";
const READY: &str = "Ready";
const HEALTHY: &str = "Healthy";

pub struct PartReport {
    /// The status of a part is the worst of its objects' statuses.
    pub status: ObjectStatus,
    pub objects: Vec<Object>,
    pub was_changed: bool,
}

/// One of the scopes that an instance joins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct JoinId {
    pub instance: usize,
    pub position: usize,
}

/// What a reconcile has done, and what it could not do.
#[derive(Default)]
pub struct Report {
    pub release: Release,
    pub scopes: Vec<PartReport>,
    pub parts: BTreeMap<PartId, PartReport>,
    /// Only the scopes whose objects list their members have an entry.
    pub joins: BTreeMap<JoinId, ObjectStatus>,
    /// The objects that exist although the rendering does not have them.
    pub leftovers: Vec<Object>,
    /// The messages of the failures that belong to no part.
    pub failures: Vec<String>,
}

pub fn object_entry(Reference { api_version, kind, name }: Reference, status: &ObjectStatus) -> Object {
    let message = status.message.clone();
    Object { api_version, kind, name, status: status.state.into(), message, ..Object::default() }
}

/// Returns the value of `dependencyUnsatisfied`, which is left out unless it is true.
fn waiting_flag(status: &ObjectStatus) -> Option<bool> {
    (status.state == State::Waiting).then_some(true)
}

impl Report {
    /// Returns all statuses from the worst to the best, each with a message that says what it is about.
    fn statuses(&self, rendering: &Rendering) -> Vec<ObjectStatus> {
        let mut all: Vec<ObjectStatus> = rendering.faults.iter().map(ObjectStatus::failed).collect();
        all.extend(self.failures.iter().map(ObjectStatus::failed));
        for (scope, report) in rendering.scopes.iter().zip(&self.scopes) {
            all.push(report.status.about(format_args!("scope {}", scope.name)));
        }
        for (id, report) in &self.parts {
            let Some(instance) = rendering.instances.get(id.instance) else { continue };
            all.push(match id.attached.and_then(|position| instance.traits.get(position)) {
                Some(attached) => report.status.about(format_args!("trait {} of {}", attached.name, instance.name)),
                None => report.status.about(&instance.name),
            });
        }
        for (id, status) in &self.joins {
            let Some(instance) = rendering.instances.get(id.instance) else { continue };
            let Some(join) = instance.joins.get(id.position) else { continue };
            all.push(status.about(format_args!("{} in the {}", instance.name, join.scope)));
        }
        all.sort_by_key(|status| std::cmp::Reverse(status.state));
        all
    }

    fn objects(&self, rendering: &Rendering) -> Vec<Object> {
        let mut objects = Vec::new();
        for (id, part) in &self.parts {
            let instance = rendering.instances.get(id.instance).map(|instance| &instance.name);
            objects
                .extend(part.objects.iter().map(|entry| Object { instance_name: instance.cloned(), ..entry.clone() }));
        }
        objects.extend(self.scopes.iter().flat_map(|scope| &scope.objects).cloned());
        objects.extend(self.leftovers.iter().cloned());
        objects
    }

    fn traits(&self, index: usize, instance: &Instance) -> Vec<Trait> {
        let mut entries = Vec::new();
        for (position, attached) in instance.traits.iter().enumerate() {
            let Some(report) = self.parts.get(&PartId { instance: index, attached: Some(position) }) else { continue };
            entries.push(Trait {
                name: Some(attached.name.clone()),
                trait_ref: attached.reference().map(Into::into).unwrap_or_default(),
                status: Some(report.status.state.into()),
                message: report.status.message.clone(),
                dependency_unsatisfied: waiting_flag(&report.status),
                ..Trait::default()
            });
        }
        entries
    }

    fn scopes(&self, index: usize, instance: &Instance, workload: &ObjectStatus) -> Vec<Scope> {
        let without_list = if workload.is_applied() {
            ObjectStatus::ready()
        } else {
            ObjectStatus::waiting("waits for the workload to be applied")
        };
        let mut entries = Vec::new();
        for (position, join) in instance.joins.iter().enumerate() {
            let status = self.joins.get(&JoinId { instance: index, position }).unwrap_or(&without_list);
            entries.push(Scope {
                scope_ref: join.scope.clone().into(),
                status: Some(status.state.into()),
                message: status.message.clone().or_else(|| join.note.clone()),
            });
        }
        entries
    }

    fn workload(&self, index: usize, instance: &Instance, earlier: &EarlierStatus) -> Option<Workload> {
        let status = &self.parts.get(&PartId { instance: index, attached: None })?.status;
        // The workload of an instance that cannot be rendered goes on running.
        let still_running = || earlier.workload(&names::safe(&instance.name))?.object.clone();
        Some(Workload {
            instance_name: Some(instance.name.clone()),
            component_name: Some(instance.component_name.clone()),
            component_revision_name: self.release.revisions.get(index).filter(|name| !name.is_empty()).cloned(),
            pinned_revision_name: pinned_revision_name(instance),
            workload_ref: instance.workload.reference().or_else(still_running).map(Into::into),
            status: Some(status.state.into()),
            message: status.message.clone(),
            dependency_unsatisfied: waiting_flag(status),
            traits: non_empty(self.traits(index, instance)),
            scopes: non_empty(self.scopes(index, instance, status)),
            ..Workload::default()
        })
    }
}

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
    let is_warning = [NO_EFFECT, &State::Failed.word(), &State::Unhealthy.word()].contains(&reason);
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

        let mut status = self.status.clone();
        status.base.release = Some(report.release.number);
        status.base.objects = non_empty(report.objects(rendering));
        status.base.jobs = non_empty(self.applier.jobs.runs());
        status.base.omitted_entries = None;
        // With such a fault no instance is rendered, and the old list is the only record of the running ones' names.
        if rendering.faults.is_empty() {
            let instances = rendering.instances.iter().enumerate();
            let workloads = instances.filter_map(|(index, instance)| report.workload(index, instance, &self.earlier));
            status.workloads = non_empty(workloads.collect());
        }
        // The release is marked first, so that whoever has seen Ready can roll back to it.
        if unready.is_empty() {
            self.mark_ready(&report.release).await;
        }
        let room = room_for_status(&self.configuration);
        self.write_with_conditions(status, &conditions, room).await
    }

    /// Withdraws the conditions while a change to a component waits for its release. The configuration's
    /// generation is the same, so `kubectl wait` could not tell that they are about the earlier release.
    pub(super) async fn report_pending_release(&mut self) -> Result<(), RequestError> {
        let is_ours_and_true = |condition: &Condition| {
            condition.status == ConditionStatus::True && [SYNCED, READY].contains(&condition.r#type.as_str())
        };
        let is_about_this_generation = self.status.base.observed_generation == generation(&self.configuration);
        if !is_about_this_generation || !self.conditions().iter().any(is_ours_and_true) {
            return Ok(());
        }
        let cause = ObjectStatus::waiting("a change waits for its release");
        let mut status = self.status.clone();
        for condition in status.base.conditions.conditions.iter_mut().flatten() {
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

    /// Returns a false condition, unless there are no `causes`. They are what keeps it from being true, worst first.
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
        let is_foreign = |each: &&Condition| !["", SYNCED, READY, SETTINGS_IN_EFFECT].contains(&each.r#type.as_str());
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
