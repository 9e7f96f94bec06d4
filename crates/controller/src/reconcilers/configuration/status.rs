//! What a reconcile has done, and the entries of the status that tell of it.

use std::collections::BTreeMap;

use oam::configuration_status::{Object, Rollout, Scope, Status, Trait, Workload};
use oam::render::{Instance, PartId, Reference, Rendering, names};
use oam::status::{State, non_empty};

use super::earlier_status::EarlierStatus;
use super::instance_names::pinned_revision_name;
use super::releases::Release;
use crate::applier::ObjectStatus;

/// The status lists this many rollouts. The others appear as these end.
const MAX_ROLLOUTS: usize = 100;
/// The message of a part that waits for a dependency ends with this.
pub const UNTIL_READY: &str = "to be ready";

pub struct PartReport {
    /// The status of a part is the worst of its objects' statuses.
    pub status: ObjectStatus,
    pub objects: Vec<Object>,
    pub was_changed: bool,
    pub rollout: Option<Rollout>,
    /// The message about a ServiceInstance among the objects that has stalled.
    pub stalled_instance: Option<String>,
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
    /// The release that is applied in place of `release`, if that has failed.
    pub rolled_back_to: Option<i64>,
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
    /// Whether a rollout is under way, or has yet to begin because its workload waits for something.
    pub fn has_unfinished_rollout(&self, rendering: &Rendering) -> bool {
        self.parts.iter().any(|(id, report)| {
            let has_trait = rendering.part(*id).is_some_and(|part| part.rollout.is_some());
            report.rollout.is_some() || (has_trait && !report.status.is_applied())
        })
    }

    pub fn rollouts(&self) -> impl Iterator<Item = &Rollout> {
        self.parts.values().filter_map(|part| part.rollout.as_ref())
    }

    /// Sets the fields of a status other than its conditions and its Jobs.
    pub fn fill(&self, status: &mut Status, rendering: &Rendering, earlier: &EarlierStatus) {
        status.base.release = Some(self.release.number);
        status.base.rolled_back_to = self.rolled_back_to;
        status.base.rollouts = non_empty(self.rollouts().take(MAX_ROLLOUTS).cloned().collect());
        status.base.objects = non_empty(self.objects(rendering));
        status.base.omitted_entries = None;
        // With such a fault no instance is rendered, and the old list is the only record of the running ones' names.
        if rendering.faults.is_empty() {
            let instances = rendering.instances.iter().enumerate();
            let workloads = instances.filter_map(|(index, instance)| self.workload(index, instance, earlier));
            status.workloads = non_empty(workloads.collect());
        }
    }

    /// Returns all statuses, each with a message that says what it is about. The likeliest root cause comes first.
    pub fn statuses(&self, rendering: &Rendering) -> Vec<ObjectStatus> {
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
        // A part that waits for another is a consequence, unless nothing else is wrong.
        all.sort_by_key(|status| {
            let is_consequence = status.message.as_deref().is_some_and(|message| message.ends_with(UNTIL_READY));
            std::cmp::Reverse((
                status.state == State::Failed,
                status.state == State::Unhealthy,
                !is_consequence,
                status.state,
            ))
        });
        all
    }

    fn objects(&self, rendering: &Rendering) -> Vec<Object> {
        let mut objects = Vec::new();
        for (id, part) in &self.parts {
            let instance = rendering.instances.get(id.instance).map(|instance| &instance.name);
            let attached = id.attached.and(rendering.part(*id)).map(|attached| &attached.name);
            let named = |entry: &Object| Object {
                instance_name: instance.cloned(),
                trait_name: attached.cloned(),
                ..entry.clone()
            };
            objects.extend(part.objects.iter().map(named));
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
