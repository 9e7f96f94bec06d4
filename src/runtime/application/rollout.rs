//! The order in which parts are applied, and what each waits for.

use std::collections::BTreeMap;

use super::Reconciler;
use super::status::{PartReport, Report, Standing};
use crate::oam::render::{Instance, Obstacle, Part, PartId, Reference, Rendering};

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
            report.scopes.push(self.apply_part(rendering, scope, None).await);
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
                let gate = self.first_unmet(rendering, &report, needs).await;
                let applied = self.apply_part(rendering, part, gate.as_deref()).await;
                report.parts.insert(id, applied);
            }
        }
    }

    async fn first_unmet(&mut self, rendering: &Rendering, report: &Report, needs: Vec<Need>) -> Option<String> {
        for need in needs {
            let other = need.part().and_then(|id| report.parts.get(&id));
            let (id, is_met, state) = match need {
                Need::Ready(id) => (id, other.is_some_and(|other| other.standing.is_ready()), "ready"),
                Need::Settled(id) => {
                    (id, other.is_some_and(|other| other.standing.is_applied() && !other.was_changed), "applied")
                }
                Need::Applied(id) => (id, other.is_some_and(|other| other.standing.is_applied()), "applied"),
                Need::FreeName(workload) if self.is_free(&workload).await => continue,
                Need::FreeName(workload) => return Some(format!("waits for the name of the {workload} to be free")),
            };
            if !is_met {
                return Some(format!("waits for {} to be {state}", describe(rendering, id)));
            }
        }
        None
    }

    async fn is_free(&mut self, object: &Reference) -> bool {
        let live = match (self.turn.reader.object(self.namespace(), object), self.turn.runtime.kind_of(object).await) {
            (None, Ok(kind)) => self.read(&kind, object).await.ok(),
            (live, kind) => kind.ok().map(|_| live),
        };
        let is_free = live
            .is_some_and(|live| live.is_none_or(|live| crate::runtime::api::is_owned_by(&live, &self.configuration)));
        self.turn.wants_retry |= !is_free;
        is_free
    }

    async fn apply_part(&mut self, rendering: &Rendering, part: &Part, gate: Option<&str>) -> PartReport {
        let mut report = PartReport { standing: Standing::ready(), objects: Vec::new(), was_changed: false };
        if let Some(obstacle) = &part.obstacle {
            // A kind that the cluster comes to serve wakes nobody.
            self.turn.wants_retry |= matches!(obstacle, Obstacle::Failed(_));
            report.standing = Standing::of_obstacle(obstacle);
            report.objects =
                part.objects.iter().map(|object| (Reference::to(object), report.standing.clone())).collect();
            return report;
        }
        // What the pods mount comes first, and must be ours: the grant does not cover another's claim.
        let (mounted, others): (Vec<_>, Vec<_>) =
            part.objects.iter().partition(|object| part.mounts.contains(&Reference::to(object)));
        let mut gate = gate.map(str::to_owned);
        for object in mounted.into_iter().chain(others) {
            let (reference, applied) =
                (Reference::to(object), self.apply(rendering, part, object, gate.as_deref()).await);
            if !applied.standing.is_applied() {
                gate.get_or_insert_with(|| format!("waits for the {reference} to be applied"));
            }
            report.was_changed |= applied.was_changed;
            report.standing.worsen(applied.standing.about(&reference));
            report.objects.push((reference, applied.standing));
        }
        part.flaw.iter().for_each(|flaw| report.standing.worsen(Standing::unhealthy(flaw)));
        report
    }
}
