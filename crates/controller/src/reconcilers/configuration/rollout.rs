//! The order in which parts are applied, and what each waits for.

use std::collections::BTreeMap;

use machinery::budget::Budget;
use oam::configuration_status::Object;
use oam::render::{HEALTH_BUDGET, Instance, Obstacle, Part, PartId, Reference, Rendering};
use oam::status::State;

use super::Reconcile;
use super::obsolete::Obsolete;
use super::status::{PartReport, Report, object_entry};
use crate::applier::{Desired, Gate, LiveObject, ObjectStatus};
use crate::client::Kind;

fn parts_of(index: usize, instance: &Instance) -> impl Iterator<Item = PartId> + use<> {
    std::iter::once(None)
        .chain((0..instance.traits.len()).map(Some))
        .map(move |attached| PartId { instance: index, attached })
}

/// What must be so before a part may change.
enum Need {
    Ready(PartId),
    /// The part is applied and this reconcile has not changed it, so the values that were read from it still hold.
    Unchanged(PartId),
    Applied(PartId),
    /// The workload's name is not another's, which a trait that comes first would act on.
    FreeName(Reference),
}

fn needs(rendering: &Rendering, id: PartId, instance: &Instance, part: &Part) -> Vec<Need> {
    let workload = PartId { attached: None, ..id };
    let dependencies =
        instance.dependencies.iter().filter_map(|index| Some(parts_of(*index, rendering.instances.get(*index)?)));
    let mut needs: Vec<Need> = dependencies.flatten().map(Need::Ready).collect();
    needs.extend(part.sources.iter().copied().map(Need::Unchanged));
    let is_mounted = |part: &Part| part.reference().is_some_and(|object| instance.workload.mounts.contains(&object));
    match id.attached {
        None => {
            let claims =
                parts_of(id.instance, instance).skip(1).filter(|each| rendering.part(*each).is_some_and(is_mounted));
            needs.extend(claims.map(Need::Applied));
        }
        Some(_) if is_mounted(part) => {}
        Some(_) if instance.workload.sources.contains(&id) => {
            needs.extend(instance.workload.reference().map(Need::FreeName))
        }
        Some(_) => needs.push(Need::Applied(workload)),
    }
    needs
}

impl Need {
    fn part(&self) -> Option<PartId> {
        match self {
            Need::Ready(part) | Need::Unchanged(part) | Need::Applied(part) => Some(*part),
            Need::FreeName(_) => None,
        }
    }
}

fn describe(rendering: &Rendering, id: PartId) -> String {
    let instance = rendering.instances.get(id.instance).map_or("", |instance| &instance.name);
    match rendering.part(id).filter(|_| id.attached.is_some()) {
        Some(attached) => format!("the trait {} of {instance}", attached.name),
        None => instance.to_owned(),
    }
}

impl Reconcile<'_> {
    pub(super) async fn roll_out(&mut self, rendering: &Rendering, obsolete: &[Obsolete]) -> Report {
        let mut report = Report::default();
        let health_budget = &mut Budget::new(HEALTH_BUDGET);
        for scope in &rendering.scopes {
            report.scopes.push(self.apply_part(rendering, None, scope, None, &[], health_budget).await);
        }
        let mut undecided = BTreeMap::new();
        for (index, instance) in rendering.instances.iter().enumerate() {
            for (id, part) in parts_of(index, instance).zip(instance.parts()) {
                undecided.insert(id, (part, needs(rendering, id, instance, part)));
            }
        }
        loop {
            let is_decidable =
                |needs: &[Need]| needs.iter().filter_map(Need::part).all(|other| !undecided.contains_key(&other));
            let mut next: Vec<PartId> =
                undecided.iter().filter(|(_, (_, needs))| is_decidable(needs)).map(|(id, _)| *id).collect();
            // The remaining parts are in a cycle, or behind one.
            if next.is_empty() {
                next.extend(undecided.keys());
            }
            if next.is_empty() {
                return report;
            }
            for id in next {
                let Some((part, needs)) = undecided.remove(&id) else { continue };
                let gate = self.gate(rendering, &report, needs).await;
                let instance = rendering.instances.get(id.instance);
                let predecessors = match (instance, id.attached) {
                    (Some(instance), None) => self.predecessors(obsolete, &instance.name, part),
                    _ => Vec::new(),
                };
                let applied = self.apply_part(rendering, instance, part, gate, &predecessors, health_budget).await;
                report.parts.insert(id, applied);
            }
        }
    }

    /// Returns what a part waits for, if any of its needs is not met.
    async fn gate(&self, rendering: &Rendering, report: &Report, needs: Vec<Need>) -> Option<Gate> {
        let mut gate = None;
        for need in needs {
            let other = need.part().and_then(|id| report.parts.get(&id));
            let is_applied = other.is_some_and(|other| other.status.is_applied());
            let waiting = |id, state| format!("waits for {} to be {state}", describe(rendering, id));
            match need {
                Need::Ready(id) if !other.is_some_and(|other| other.status.is_ready()) => {
                    close(&mut gate, waiting(id, "ready"), true);
                }
                Need::Unchanged(id) if !is_applied || other.is_some_and(|other| other.was_changed) => {
                    close(&mut gate, waiting(id, "applied"), true);
                }
                // A part that has failed may have found another's object under its name.
                Need::Applied(id) if !is_applied => {
                    let has_failed = other.is_none_or(|other| other.status.state == State::Failed);
                    close(&mut gate, waiting(id, "applied"), !has_failed);
                }
                Need::FreeName(workload) if !self.is_free(&workload).await => {
                    self.context.retry();
                    close(&mut gate, format!("waits for the name of the {workload} to be free"), false);
                }
                Need::Ready(_) | Need::Unchanged(_) | Need::Applied(_) | Need::FreeName(_) => {}
            }
        }
        gate
    }

    /// Whether the name of an object is known to be unused, or to be the configuration's own.
    async fn is_free(&self, object: &Reference) -> bool {
        let cached = self.applier.cached(object);
        let Ok(kind) = self.context.discovery().kind_of(object).await else { return false };
        let found = match cached {
            Some(cached) => Ok(Some(cached)),
            None => self.context.fetch(&kind, self.namespace(), &object.name).await,
        };
        match found {
            Ok(Some(live)) => self.owner.owns_or_retains(&live),
            Ok(None) => true,
            Err(_) => false,
        }
    }

    /// Returns an entry with a new status, and with what the earlier entry has recorded.
    fn entry_as_recorded(&self, reference: Reference, status: &ObjectStatus) -> Object {
        Object {
            applied_digest: self.earlier.applied_digest(&reference),
            retained: self.earlier.object(&reference).and_then(|entry| entry.retained),
            ..object_entry(reference, status)
        }
    }

    async fn apply_part(
        &mut self,
        rendering: &Rendering,
        instance: Option<&Instance>,
        part: &Part,
        mut gate: Option<Gate>,
        predecessors: &[LiveObject],
        health_budget: &mut Budget,
    ) -> PartReport {
        let mut report = PartReport { status: ObjectStatus::ready(), objects: Vec::new(), was_changed: false };
        match &part.obstacle {
            Some(Obstacle::Failed(why)) => {
                // No watch reports that the cluster has come to serve a kind.
                self.context.retry();
                report.status = ObjectStatus::failed(why);
                let entry = |object| self.entry_as_recorded(Reference::to(object), &report.status);
                report.objects = part.objects.iter().map(entry).collect();
                return report;
            }
            // The objects that do not hold the missing value are as they were, and are still repaired.
            Some(Obstacle::Waiting(why)) => {
                report.status = ObjectStatus::waiting(why);
                close(&mut gate, why.to_string(), true);
            }
            None => {}
        }

        let has_private_values =
            part.sources.iter().any(|id| rendering.part(*id).is_some_and(|source| !source.grants_first_object()));
        // What the pods mount comes first, and must be ours: the grant does not cover another's claim.
        let (mounted, others): (Vec<_>, Vec<_>) =
            part.objects.iter().partition(|object| part.mounts.contains(&Reference::to(object)));
        let mut statuses = Vec::new();
        for object in mounted.into_iter().chain(others) {
            let reference = Reference::to(object);
            let is_main = part.reference().as_ref() == Some(&reference);
            let authority = self.authority_for(rendering, part, &reference);
            let recorded_digest = self.earlier.applied_digest(&reference);
            let desired = Desired {
                object,
                authority: &authority,
                gate: gate.as_ref(),
                recorded_digest: recorded_digest.as_deref(),
                predecessors: if is_main { predecessors } else { &[] },
                is_autoscaled: is_main && part.is_autoscaled,
                has_private_values,
            };
            let mut applied = self.applier.apply(&desired).await;
            let mut entry = self.entry_as_recorded(reference.clone(), &applied.status);
            entry.retained = applied.is_retained.then_some(true);
            if applied.status.is_applied() {
                // A digest would let the readers of the status check guesses at a private value.
                let may_hold_values = is_main
                    || reference.kind == Kind::CONFIG_MAP.name()
                    || part.grants.contains_key(&reference)
                    || part.patched.contains(&reference);
                let is_private = has_private_values && may_hold_values;
                entry.applied_digest = if is_private { None } else { Some(applied.digest) };
            } else {
                let allows_repair = applied.status.state != State::Failed;
                close(&mut gate, format!("waits for the {reference} to be applied"), allows_repair);
            }
            let is_settled_singleton =
                is_main && part.is_singleton && applied.status.is_applied() && !applied.was_changed;
            if is_settled_singleton && let Err(error) = self.applier.replace_stuck_pod(&reference).await {
                self.context.retry();
                applied.status.worsen(ObjectStatus::unhealthy(format!("cannot replace its outdated pod: {error}")));
            }
            report.was_changed |= applied.was_changed;
            statuses.push((reference, applied.status));
            report.objects.push(entry);
        }
        let of_workload = self.apply_health_rules(instance, part, has_private_values, &mut statuses, health_budget);
        for ((reference, status), entry) in statuses.iter().zip(&mut report.objects) {
            report.status.worsen(status.about(reference));
            entry.status = status.state.into();
            entry.message.clone_from(&status.message);
        }
        if let Some(status) = of_workload {
            report.status.worsen(status);
        }
        if let Some(flaw) = &part.flaw {
            report.status.worsen(ObjectStatus::unhealthy(flaw));
        }
        report
    }
}

/// Adds a reason to wait. The first reason is the one that is reported, and any of them may forbid repairs.
fn close(gate: &mut Option<Gate>, reason: String, allows_repair: bool) {
    gate.get_or_insert(Gate { reason, allows_repair }).allows_repair &= allows_repair;
}
