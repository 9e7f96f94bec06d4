//! Removing what the configuration owns and no longer has, and listing what stays.

use std::collections::HashSet;

use machinery::metadata;
use oam::configuration_status::Object;
use oam::render::health::{self, Detail};
use oam::render::names::{self, INSTANCE_LABEL, SCOPE_LABEL};
use oam::render::{Rendering, label};
use oam::status::{State, non_empty};

use super::Reconcile;
use super::obsolete::{EVERY_INSTANCE, Obsolete, rendered_identities};
use super::status::{Report, object_entry};
use crate::applier::{EventType, LiveObject, ObjectStatus, Pruned};
use crate::client::Kind;

/// How far the rollout has got.
struct Progress {
    /// The instances and scopes of which some part is not applied, each as the label that its objects have.
    unapplied: HashSet<(&'static str, String)>,
    /// The instances whose workload is not ready.
    unready: HashSet<String>,
    are_workloads_applied: bool,
}

impl Progress {
    fn of(rendering: &Rendering, report: &Report) -> Self {
        let mut progress = Progress { unapplied: HashSet::new(), unready: HashSet::new(), are_workloads_applied: true };
        for (id, part) in &report.parts {
            let Some(instance) = rendering.instances.get(id.instance) else { continue };
            let is_workload = id.attached.is_none();
            if !part.status.is_applied() {
                progress.unapplied.insert((INSTANCE_LABEL, names::safe(&instance.name)));
                progress.are_workloads_applied &= !is_workload;
            }
            if is_workload && !part.status.is_ready() {
                progress.unready.insert(instance.name.clone());
            }
        }
        let scopes = rendering.scopes.iter().zip(&report.scopes).filter(|(_, report)| !report.status.is_applied());
        progress.unapplied.extend(scopes.map(|(scope, _)| (SCOPE_LABEL, names::safe(&scope.name))));
        progress
    }

    /// Says why an obsolete object may not be deleted yet.
    fn reason_to_keep(&self, old: &Obsolete) -> Option<String> {
        let is_unapplied =
            |key| label(&old.live.content, key).is_some_and(|name| self.unapplied.contains(&(key, name.to_owned())));
        if is_unapplied(INSTANCE_LABEL) || is_unapplied(SCOPE_LABEL) {
            return Some("it stays until what it belongs to can be applied".to_owned());
        }
        old.successors.iter().find_map(|name| match name.as_str() {
            EVERY_INSTANCE => (!self.unready.is_empty()).then(|| "it stays until every workload is ready".to_owned()),
            name => self.unready.contains(name).then(|| format!("it stays until {name}, which replaces it, is ready")),
        })
    }
}

impl Reconcile<'_> {
    /// Makes sure that the cache shows the objects that the status lists and the rendering lacks. Returns the entries
    /// of those that it cannot show. Such an object stays listed for as long as we cannot see whether it exists.
    pub(super) async fn watch_earlier_kinds(&mut self, rendering: &Rendering) -> Vec<Object> {
        let wanted = rendered_identities(rendering);
        self.applier.forget_unwanted(|object| wanted.contains(&object.identity()));
        let mut unseen = Vec::new();
        for entry in self.status.objects() {
            let object = entry.reference();
            if wanted.contains(&object.identity()) || Kind::is_always_watched(&object) {
                continue;
            }
            if let Err(error) = self.context.watch_if_populated(self.namespace(), &object).await
                && !error.rules_out_objects()
            {
                self.context.retry();
                unseen.push(object_entry(object, &ObjectStatus::kept(error)));
            }
        }
        unseen
    }

    pub(super) async fn prune(&self, rendering: &Rendering, obsolete: &[Obsolete], report: &mut Report) {
        let mut progress = Progress::of(rendering, report);
        progress.unready.extend(self.successors_without_verdict(rendering, obsolete));
        let (of_scopes, of_instances): (Vec<_>, Vec<_>) =
            obsolete.iter().partition(|old| label(&old.live.content, SCOPE_LABEL).is_some());
        let already_listed = report.leftovers.len();
        for old in of_instances {
            self.remove_or_keep(old, progress.reason_to_keep(old), report).await;
        }
        // A workload that has not been changed or deleted yet still counts on the NetworkPolicy of its old scope.
        let may_have_members = !progress.are_workloads_applied || report.leftovers.len() > already_listed;
        for old in of_scopes {
            let for_members = may_have_members.then(|| "it stays until its members have left".to_owned());
            self.remove_or_keep(old, progress.reason_to_keep(old).or(for_members), report).await;
        }
        self.list_retained(rendering, report).await;
    }

    /// Returns the instances that count as ready only because their operator has not reported on them yet. An object
    /// without a status is healthy, and that must not end the database that it replaces.
    fn successors_without_verdict(&self, rendering: &Rendering, obsolete: &[Obsolete]) -> Vec<String> {
        let mut silent = Vec::new();
        for instance in &rendering.instances {
            let replaced: Vec<&Obsolete> = obsolete.iter().filter(|old| old.is_replaced_by(&instance.name)).collect();
            if replaced.is_empty() {
                continue;
            }
            let Some(workload) = instance.workload.reference() else { continue };
            let alike = replaced.iter().filter(|old| old.live.reference.kind == workload.kind);
            let declared = if instance.workload.declares_status { Detail::Status } else { Detail::Nothing };
            let expected = alike.map(|old| health::detail(&old.live.content)).fold(declared, Detail::max);
            let reported = self.applier.cached(&workload).map_or(Detail::Nothing, |live| health::detail(&live));
            if reported < expected {
                silent.push(instance.name.clone());
            }
        }
        silent
    }

    async fn remove_or_keep(&self, old: &Obsolete, reason_to_keep: Option<String>, report: &mut Report) {
        let status = match self.applier.prune(&old.live, reason_to_keep).await {
            // A successor may be waiting for the object's pods to stop, and learns of the object from the status.
            Ok(Pruned::Terminating) if !old.successors.is_empty() => ObjectStatus::kept("it is being deleted"),
            Ok(Pruned::Terminating | Pruned::Deleted) => return,
            Ok(Pruned::Kept(why)) => ObjectStatus::kept(why),
            Err(error) => {
                report.failures.push(format!("cannot remove the {}: {error}", old.live.reference));
                ObjectStatus::kept(error)
            }
        };
        let replaced_by = non_empty(old.successors.clone());
        report.leftovers.push(Object { replaced_by, ..self.leftover_entry(&old.live, &status) });
    }

    fn leftover_entry(&self, live: &LiveObject, status: &ObjectStatus) -> Object {
        let recorded = self.earlier.object(&live.reference).and_then(|entry| entry.instance_name.as_deref());
        Object {
            instance_name: recorded.or(label(&live.content, INSTANCE_LABEL)).map(str::to_owned),
            applied_digest: self.earlier.applied_digest(&live.reference),
            ..object_entry(live.reference.clone(), status)
        }
    }

    /// Lists the retained objects that the rendering does not have.
    async fn list_retained(&self, rendering: &Rendering, report: &mut Report) {
        let mut listed = rendered_identities(rendering);
        let mut retained = self.applier.retained_objects();
        // The cache may still show an object as owned that this reconcile has detached.
        retained.extend(self.applier.owned_objects().into_iter().filter(|live| self.must_retain_unrendered(live)));
        for live in retained {
            if metadata::is_deleting(&live.content) || !listed.insert(live.reference.identity()) {
                continue;
            }
            let was_in_use = self.earlier.object(&live.reference).is_some_and(|entry| entry.status != State::Retained);
            // An instance that cannot be rendered may well be using the object.
            let status = if was_in_use && rendering.is_unresolved() {
                ObjectStatus::kept("it stays as it is while an instance cannot be rendered")
            } else {
                ObjectStatus::new(State::Retained, "the configuration no longer has it, and it is kept for its data")
            };
            if was_in_use && status.state == State::Retained {
                let message = format!("retained the {}, which the configuration no longer has", live.reference);
                let occasion = format!("{} {}", metadata::text(&live.content, "uid"), report.release.number);
                self.applier.events().record_once(EventType::Normal, "Retained", &message, &occasion).await;
            }
            report.leftovers.push(Object { retained: Some(true), ..self.leftover_entry(&live, &status) });
        }
    }
}
