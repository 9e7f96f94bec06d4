//! The order in which parts are applied, and what each waits for.

use std::collections::BTreeMap;

use machinery::budget::Budget;
use oam::render::{HEALTH_BUDGET, Instance, Part, PartId, Reference, Rendering};
use oam::status::State;

use super::Reconcile;
use super::obsolete::Obsolete;
use super::parts::close;
use super::status::{Report, UNTIL_READY};
use crate::applier::Gate;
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
    pub(super) async fn apply_in_order(&mut self, rendering: &Rendering, obsolete: &[Obsolete]) -> Report {
        let mut report = Report::default();
        self.diagnoses.begin_pass();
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
                let Some((part, mut needs)) = undecided.remove(&id) else { continue };
                // A failed version must not go on running because something else is slow to come back.
                if self.is_rolled_back && !part.reference().is_some_and(|object| Kind::JOB.is_kind_of(&object)) {
                    needs.retain(|need| !matches!(need, Need::Ready(_)));
                }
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
            let waiting = |id, state| format!("waits for {} {state}", describe(rendering, id));
            match need {
                Need::Ready(id) if !other.is_some_and(|other| other.status.is_ready()) => {
                    close(&mut gate, waiting(id, UNTIL_READY), true);
                }
                Need::Unchanged(id) if !is_applied || other.is_some_and(|other| other.was_changed) => {
                    close(&mut gate, waiting(id, "to be applied"), true);
                }
                // A part that has failed may have found another's object under its name.
                Need::Applied(id) if !is_applied => {
                    let has_failed = other.is_none_or(|other| other.status.state == State::Failed);
                    close(&mut gate, waiting(id, "to be applied"), !has_failed);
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
}
