//! Applying the objects of one workload, trait or scope, and finding its status.

use machinery::budget::Budget;
use oam::annotations;
use oam::configuration_status::Object;
use oam::render::{Instance, Obstacle, Part, Reference, Rendering};
use oam::status::State;

use super::Reconcile;
use super::status::{PartReport, object_entry};
use crate::applier::{Adoption, Desired, Gate, LiveObject, ObjectStatus};
use crate::client::{Kind, RequestError};

impl Reconcile<'_> {
    /// Returns an entry with a new status, and with what the earlier entry has recorded.
    fn entry_as_recorded(&self, reference: Reference, status: &ObjectStatus) -> Object {
        Object {
            applied_digest: self.earlier.applied_digest(&reference),
            retained: self.earlier.object(&reference).and_then(|entry| entry.retained),
            ..object_entry(reference, status)
        }
    }

    /// Deletes the pods for which an applied workload would wait for ever.
    async fn replace_stuck_pods(&self, workload: &Part, main: &Reference) -> Result<(), RequestError> {
        if self.is_suspended() {
            Ok(())
        } else if workload.is_singleton {
            self.applier.replace_stuck_pod(main).await
        } else if workload.rollout.is_some() || self.is_rolled_back {
            self.applier.replace_blocking_pods(main).await
        } else {
            Ok(())
        }
    }

    pub(super) async fn apply_part(
        &mut self,
        rendering: &Rendering,
        instance: Option<&Instance>,
        part: &Part,
        mut gate: Option<Gate>,
        predecessors: &[LiveObject],
        health_budget: &mut Budget,
    ) -> PartReport {
        let mut report = PartReport {
            status: ObjectStatus::ready(),
            objects: Vec::new(),
            was_changed: false,
            rollout: None,
            stalled_instance: None,
        };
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
        let mut step = match instance {
            Some(instance) if part.rollout.is_some() => self.rollout_step(instance).await,
            _ => None,
        };
        let is_used_by = &self.use_by_others();
        let adoption = annotations::may_adopt(&self.configuration)
            .then(|| Adoption { writers: self.writers(rendering, &part.authors), is_used_by });
        let mut statuses = Vec::new();
        let mut stalled = Vec::new();
        for object in mounted.into_iter().chain(others) {
            let reference = Reference::to(object);
            let is_main = part.reference().as_ref() == Some(&reference);
            let authority = self.authority_for(rendering, part, &reference);
            let recorded_digest = self.earlier.applied_digest(&reference);
            let written_for =
                packages::instance::is_instance(object).then(|| self.written_for(rendering, part, object));
            let desired = Desired {
                object,
                overlay: written_for.as_ref().or(step.as_ref().filter(|_| is_main).map(|step| &step.overlay)),
                authority: &authority,
                adoption: adoption.as_ref(),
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
            // An instance is unhealthy only if it has stalled at its latest generation.
            if written_for.is_some() && applied.status.state == State::Unhealthy {
                stalled.push((reference.clone(), applied.status.about(&reference)));
            }
            let is_settled = is_main && applied.status.is_applied() && !applied.was_changed;
            if is_settled && let Err(error) = self.replace_stuck_pods(part, &reference).await {
                self.context.retry();
                applied.status.worsen(ObjectStatus::unhealthy(format!("cannot replace its outdated pod: {error}")));
            }
            report.was_changed |= applied.was_changed;
            statuses.push((reference, applied.status));
            report.objects.push(entry);
        }
        let of_workload = self.apply_health_rules(instance, part, has_private_values, &mut statuses, health_budget);
        // A definition's rules may count an instance as healthy all the same.
        stalled
            .retain(|(instance, _)| statuses.iter().any(|(object, status)| object == instance && !status.is_ready()));
        report.stalled_instance = stalled.into_iter().find_map(|(_, status)| status.message);
        for ((reference, status), entry) in statuses.iter_mut().zip(&mut report.objects) {
            self.diagnose(reference, part.grants(reference) && !has_private_values, status).await;
            if let Some(step) = step.take_if(|_| part.reference().as_ref() == Some(reference)) {
                report.rollout = step.report(status);
            }
            report.status.worsen(status.about(&*reference));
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
pub fn close(gate: &mut Option<Gate>, reason: String, allows_repair: bool) {
    gate.get_or_insert(Gate { reason, allows_repair }).allows_repair &= allows_repair;
}
