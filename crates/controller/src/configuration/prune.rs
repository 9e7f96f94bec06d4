//! Removing what the configuration owns and no longer has, and listing what stays.

use std::collections::HashSet;

use machinery::metadata;
use oam::render::health::{self, Detail};
use oam::render::names::{self, INSTANCE_LABEL, SCOPE_LABEL};
use oam::render::{Reference, Rendering, label};
use serde_json::Value;

use super::earlier::ObjectEntry;
use super::obsolete::{EVERY_INSTANCE, Obsolete};
use super::standing::{Standing, State};
use super::status::Report;
use super::{Reconciler, listed_objects};
use crate::api::{Failure, Kind, Propagation};
use crate::store::Term;

/// How far the rollout has got, by the values of the labels that objects have.
struct Progress {
    is_unresolved: bool,
    /// The instances and scopes of which some part is not applied.
    unapplied: HashSet<(&'static str, String)>,
    /// The instances whose workload is not ready.
    unready: HashSet<String>,
    are_workloads_applied: bool,
}

impl Progress {
    fn of(rendering: &Rendering, report: &Report) -> Self {
        let mut progress = Progress {
            is_unresolved: rendering.is_unresolved(),
            unapplied: HashSet::new(),
            unready: HashSet::new(),
            are_workloads_applied: true,
        };
        for (id, part) in &report.parts {
            let Some(instance) = rendering.instances.get(id.instance) else { continue };
            let is_workload = id.attached.is_none();
            if !part.standing.is_applied() {
                progress.unapplied.insert((INSTANCE_LABEL, names::safe(&instance.name)));
                progress.are_workloads_applied &= !is_workload;
            }
            if is_workload && !part.standing.is_ready() {
                progress.unready.insert(instance.name.clone());
            }
        }
        let scopes = rendering.scopes.iter().zip(&report.scopes).filter(|(_, report)| !report.standing.is_applied());
        progress.unapplied.extend(scopes.map(|(scope, _)| (SCOPE_LABEL, names::safe(&scope.name))));
        progress
    }

    /// Why an obsolete object may not be deleted yet.
    fn reason_to_keep(&self, old: &Obsolete) -> Option<String> {
        if self.is_unresolved {
            return Some("nothing is deleted while an instance cannot be rendered".to_owned());
        }
        let is_unapplied =
            |key| label(&old.live, key).is_some_and(|name| self.unapplied.contains(&(key, name.to_owned())));
        if is_unapplied(INSTANCE_LABEL) || is_unapplied(SCOPE_LABEL) {
            return Some("it stays until what it belongs to can be applied".to_owned());
        }
        old.successors.iter().find_map(|name| match name.as_str() {
            EVERY_INSTANCE => (!self.unready.is_empty()).then(|| "it stays until every workload is ready".to_owned()),
            name => self.unready.contains(name).then(|| format!("it stays until {name}, which replaces it, is ready")),
        })
    }
}

impl Reconciler<'_, '_> {
    /// Starts to watch the other kinds that the status lists, and returns the objects of those that cannot be
    /// watched. Such an object stays listed for as long as we cannot see whether it exists.
    pub(super) async fn follow_earlier_kinds(&mut self, rendering: &Rendering) -> Vec<ObjectEntry> {
        let wanted: HashSet<_> = rendering.objects().map(|object| Reference::to(object).identity()).collect();
        self.memory.applied.retain(|object, _| wanted.contains(&object.identity()));
        let is_left = |object: &Reference| !wanted.contains(&object.identity()) && !Kind::is_always_followed(object);
        let mut unseen = Vec::new();
        for object in listed_objects(&self.configuration).filter(is_left).collect::<Vec<_>>() {
            if let Err(why) = self.turn.runtime.follow(&object).await
                && self.turn.runtime.is_served(&object).await != Some(false)
            {
                self.turn.wants_retry = true;
                unseen.push(ObjectEntry::new(object, &Standing::kept(why)));
            }
        }
        unseen
    }

    pub(super) async fn prune(&mut self, rendering: &Rendering, report: &mut Report) {
        let mut progress = Progress::of(rendering, report);
        progress.unready.extend(self.successors_without_verdict(rendering));
        let (of_scopes, of_instances): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.obsolete).into_iter().partition(|old| label(&old.live, SCOPE_LABEL).is_some());
        let already_listed = report.leftovers.len();
        for old in of_instances {
            self.remove_or_keep(&old, progress.reason_to_keep(&old), report).await;
        }
        // A workload that has not been changed or deleted yet still counts on the NetworkPolicy of its old scope.
        let may_have_members = !progress.are_workloads_applied || report.leftovers.len() > already_listed;
        for old in of_scopes {
            let for_members = may_have_members.then(|| "it stays until its members have left".to_owned());
            self.remove_or_keep(&old, progress.reason_to_keep(&old).or(for_members), report).await;
        }
        self.list_retained(rendering, report).await;
    }

    /// The instances that count as ready only because their operator has not reported on them yet. An object
    /// without a status is healthy, and that must not end the database that it replaces.
    fn successors_without_verdict(&self, rendering: &Rendering) -> Vec<String> {
        let mut silent = Vec::new();
        for instance in &rendering.instances {
            let mut replaced = self.obsolete.iter().filter(|old| old.is_replaced_by(&instance.name)).peekable();
            let Some(workload) = instance.workload.reference().filter(|_| replaced.peek().is_some()) else { continue };
            let live = self.turn.reader.object(self.namespace(), &workload);
            let alike = replaced.filter(|old| old.reference.kind == workload.kind);
            let declared = if instance.workload.declares_status { Detail::Status } else { Detail::Nothing };
            let expected = alike.map(|old| health::detail(&old.live)).fold(declared, Detail::max);
            if live.as_deref().map_or(Detail::Nothing, health::detail) < expected {
                silent.push(instance.name.clone());
            }
        }
        silent
    }

    async fn remove_or_keep(&mut self, old: &Obsolete, reason_to_keep: Option<String>, report: &mut Report) {
        let why = match reason_to_keep {
            // Its successor may be waiting for its pods to stop, and learns of that from the status.
            _ if metadata::is_deleting(&old.live) && !old.successors.is_empty() => "it is being deleted".to_owned(),
            _ if metadata::is_deleting(&old.live) => return,
            Some(why) => why,
            None => {
                let why = "the configuration no longer has it";
                let Err(failure) = self.delete(&old.kind, &old.live, Propagation::Background, why).await else {
                    return;
                };
                self.turn.wants_retry = true;
                report.failures.push(format!("cannot remove the {}: {failure}", old.reference));
                failure.message
            }
        };
        let entry = self.leftover(&old.live, &Standing::kept(why));
        report.leftovers.push(ObjectEntry { replaced_by: old.successors.clone(), ..entry });
    }

    /// Deletes an object, and records that in an Event. One that has changed since it was read is judged again later.
    pub(super) async fn delete(
        &mut self,
        kind: &Kind,
        live: &Value,
        propagation: Propagation,
        why: &str,
    ) -> Result<(), Failure> {
        if self.turn.runtime.api.delete_with(kind, live, propagation).await? {
            let message = format!("deleted the {}: {why}", Reference::to(live));
            self.events().record_once("Deleted", &message, metadata::text(live, "uid")).await;
        } else {
            self.turn.wants_retry = true;
        }
        Ok(())
    }

    fn leftover(&self, live: &Value, standing: &Standing) -> ObjectEntry {
        let reference = Reference::to(live);
        let recorded = self.earlier.object(&reference).and_then(|entry| entry.instance_name.as_deref());
        ObjectEntry {
            instance_name: recorded.or(label(live, INSTANCE_LABEL)).map(str::to_owned),
            applied_digest: self.earlier.object(&reference).and_then(|entry| entry.applied_digest.clone()),
            ..ObjectEntry::new(reference, standing)
        }
    }

    /// Lists the retained objects that the rendering does not have.
    async fn list_retained(&mut self, rendering: &Rendering, report: &mut Report) {
        let mut listed: HashSet<_> = rendering.objects().map(|object| Reference::to(object).identity()).collect();
        let name = names::safe(metadata::text(&self.configuration, "name"));
        let detached = self.turn.reader.entries(Term::Retained(self.namespace().to_owned(), name));
        // The store may still show an object as owned that this reconcile has detached.
        let owned = self.owned_objects().into_iter().filter(|(_, live)| self.must_retain_unrendered(live));
        let retained: Vec<_> = detached.into_iter().chain(owned).collect();
        for (_, live) in retained {
            let reference = Reference::to(&live);
            if metadata::is_deleting(&live) || !listed.insert(reference.identity()) {
                continue;
            }
            let was_retained = self.earlier.object(&reference).map(|entry| entry.status == State::Retained.word());
            // An instance that cannot be rendered may well be using it.
            let standing = if rendering.is_unresolved() && was_retained == Some(false) {
                Standing::kept("it stays as it is while an instance cannot be rendered")
            } else {
                Standing::new(State::Retained, "the configuration no longer has it, and it is kept for its data")
            };
            if standing.state == State::Retained && was_retained == Some(false) {
                let message = format!("retained the {reference}, which the configuration no longer has");
                let occasion = format!("{} {}", metadata::text(&live, "uid"), report.release.number);
                self.events().record_once("Retained", &message, &occasion).await;
            }
            report.leftovers.push(ObjectEntry { retained: true, ..self.leftover(&live, &standing) });
        }
    }
}
