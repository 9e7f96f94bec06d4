//! The order in which parts are applied, and what each waits for.

use std::collections::BTreeMap;

use oam::render::{Instance, Obstacle, Part, PartId, Reference, Rendering};

use super::Reconciler;
use super::apply::{Gate, Request};
use super::earlier::ObjectEntry;
use super::obsolete::Obsolete;
use super::retention::belongs_to;
use super::standing::{Standing, State};
use super::status::{PartReport, Report};

fn parts_of(index: usize, instance: &Instance) -> impl Iterator<Item = PartId> + use<> {
    std::iter::once(None)
        .chain((0..instance.traits.len()).map(Some))
        .map(move |attached| PartId { instance: index, attached })
}

/// What must be so before a part may change.
enum Need {
    Ready(PartId),
    /// Its values were read before this turn's writes.
    Settled(PartId),
    Applied(PartId),
    /// The workload's name is not another's, which a trait that comes first would act on.
    FreeName(Reference),
}

fn needs(rendering: &Rendering, id: PartId, instance: &Instance, part: &Part) -> Vec<Need> {
    let workload = PartId { attached: None, ..id };
    let dependencies =
        instance.dependencies.iter().filter_map(|index| Some(parts_of(*index, rendering.instances.get(*index)?)));
    let mut needs: Vec<Need> = dependencies.flatten().map(Need::Ready).collect();
    needs.extend(part.sources.iter().copied().map(Need::Settled));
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
            Need::Ready(part) | Need::Settled(part) | Need::Applied(part) => Some(*part),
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

impl Reconciler<'_, '_> {
    pub(super) async fn roll_out(&mut self, rendering: &Rendering) -> Report {
        let mut report = Report::default();
        for scope in &rendering.scopes {
            report.scopes.push(self.apply_part(rendering, scope, None, &[]).await);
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
            // The rest are in a cycle, or behind one.
            if next.is_empty() {
                next.extend(undecided.keys());
            }
            if next.is_empty() {
                return report;
            }
            for id in next {
                let Some((part, needs)) = undecided.remove(&id) else { continue };
                let gate = self.gate(rendering, &report, needs).await;
                let instance = rendering.instances.get(id.instance).filter(|_| id.attached.is_none());
                let predecessors = instance.map(|instance| self.predecessors(&instance.name, part)).unwrap_or_default();
                let applied = self.apply_part(rendering, part, gate, &predecessors).await;
                report.parts.insert(id, applied);
            }
        }
    }

    /// What a part waits for, if any of its needs is not met.
    async fn gate(&mut self, rendering: &Rendering, report: &Report, needs: Vec<Need>) -> Option<Gate> {
        let mut gate = None;
        for need in needs {
            let other = need.part().and_then(|id| report.parts.get(&id));
            let is_applied = other.is_some_and(|other| other.standing.is_applied());
            let waiting = |id, state| format!("waits for {} to be {state}", describe(rendering, id));
            match need {
                Need::Ready(id) if !other.is_some_and(|other| other.standing.is_ready()) => {
                    close(&mut gate, waiting(id, "ready"), true);
                }
                Need::Settled(id) if !is_applied || other.is_some_and(|other| other.was_changed) => {
                    close(&mut gate, waiting(id, "applied"), true);
                }
                // A part that has failed may have found another's object under its name.
                Need::Applied(id) if !is_applied => {
                    let has_failed = other.is_none_or(|other| other.standing.state == State::Failed);
                    close(&mut gate, waiting(id, "applied"), !has_failed);
                }
                Need::FreeName(workload) if !self.is_free(&workload).await => {
                    close(&mut gate, format!("waits for the name of the {workload} to be free"), false);
                }
                Need::Ready(_) | Need::Settled(_) | Need::Applied(_) | Need::FreeName(_) => {}
            }
        }
        gate
    }

    async fn is_free(&mut self, object: &Reference) -> bool {
        let live = match (self.turn.reader.object(self.namespace(), object), self.turn.runtime.kind_of(object).await) {
            (None, Ok(kind)) => self.read(&kind, &object.name).await.ok(),
            (live, kind) => kind.ok().map(|_| live),
        };
        let is_free = live.is_some_and(|live| live.is_none_or(|live| belongs_to(&live, &self.configuration)));
        self.turn.wants_retry |= !is_free;
        is_free
    }

    fn entry_as_recorded(&self, reference: Reference, standing: &Standing) -> ObjectEntry {
        let recorded = self.earlier.object(&reference);
        ObjectEntry {
            applied_digest: recorded.and_then(|entry| entry.applied_digest.clone()),
            retained: recorded.is_some_and(|entry| entry.retained),
            ..ObjectEntry::new(reference, standing)
        }
    }

    async fn apply_part(
        &mut self,
        rendering: &Rendering,
        part: &Part,
        mut gate: Option<Gate>,
        predecessors: &[Obsolete],
    ) -> PartReport {
        let standing = part.obstacle.as_ref().map_or_else(Standing::ready, Standing::of_obstacle);
        let mut report = PartReport { standing, objects: Vec::new(), was_changed: false };
        match &part.obstacle {
            Some(Obstacle::Failed(_)) => {
                // A kind that the cluster comes to serve wakes nobody.
                self.turn.wants_retry = true;
                let entry = |object| self.entry_as_recorded(Reference::to(object), &report.standing);
                report.objects = part.objects.iter().map(entry).collect();
                return report;
            }
            // The objects that do not hold the missing value are as they were, and are still repaired.
            Some(Obstacle::Waiting(why)) => close(&mut gate, why.clone(), true),
            None => {}
        }

        // What the pods mount comes first, and must be ours: the grant does not cover another's claim.
        let (mounted, others): (Vec<_>, Vec<_>) =
            part.objects.iter().partition(|object| part.mounts.contains(&Reference::to(object)));
        for rendered in mounted.into_iter().chain(others) {
            let reference = Reference::to(rendered);
            let is_main = part.reference().as_ref() == Some(&reference);
            let predecessors = if is_main { predecessors } else { &[] };
            let request = Request { rendering, part, rendered, gate: gate.as_ref(), predecessors };
            let mut applied = self.apply(&request).await;
            let mut entry = self.entry_as_recorded(reference.clone(), &applied.standing);
            entry.retained = applied.is_retained;
            if applied.standing.is_applied() {
                // A digest would let the readers of the status check guesses at a private value.
                let may_hold_them = request.has_private_values() && (is_main || reference.kind == "ConfigMap");
                entry.applied_digest = Some(applied.digest).filter(|_| !may_hold_them);
            } else {
                let allows_repair = applied.standing.state != State::Failed;
                close(&mut gate, format!("waits for the {reference} to be applied"), allows_repair);
            }
            if is_main
                && part.is_singleton
                && applied.standing.is_applied()
                && !applied.was_changed
                && let Err(failure) = self.replace_stuck_pod(&reference).await
            {
                self.turn.wants_retry = true;
                applied.standing.worsen(Standing::unhealthy(&format!("cannot replace its outdated pod: {failure}")));
            }
            report.was_changed |= applied.was_changed;
            report.standing.worsen(applied.standing.about(&reference));
            report.objects.push(entry);
        }
        part.flaw.iter().for_each(|flaw| report.standing.worsen(Standing::unhealthy(flaw)));
        report
    }
}

/// Adds a reason to wait. The first reason is the one that is reported, and any of them may forbid repairs.
fn close(gate: &mut Option<Gate>, reason: String, allows_repair: bool) {
    gate.get_or_insert(Gate { reason, allows_repair }).allows_repair &= allows_repair;
}
