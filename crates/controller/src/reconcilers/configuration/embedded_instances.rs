//! A ServiceInstance among a configuration's objects. The controller becomes its recorded writer, so the instance has to
//! say whose rights it runs with.

use oam::render::{Part, Reference, Rendering};
use packages::instance::{Phase, Spec, Status, WrittenFor};
use serde_json::{Value, json};

use super::Reconcile;
use crate::reconcilers::generation;

impl Reconcile<'_> {
    /// Returns the merge patch that names the writers of an instance. Without recorded writers the list is empty, and
    /// the instance then runs nothing.
    pub(super) fn written_for(&self, rendering: &Rendering, part: &Part, instance: &Value) -> Value {
        let digest = Spec::of(instance).digest();
        // A change to another part of the configuration must not make a new release of the instance.
        let accepted = self.applier.cached(&Reference::to(instance)).and_then(|live| {
            let status = Status::of(&live);
            let is_authorized = status.latest_release().is_some_and(|release| release.phase >= Phase::Authorized);
            let is_synced = status.conditions.iter().flatten().all(|each| each.reason.as_deref() != Some("Failed"));
            let is_unjudged = status.observed_generation != generation(&live);
            Spec::of(&live)
                .written_for
                .filter(|it| it.digest == digest && ((is_authorized && is_synced) || is_unjudged))
        });
        let written_for = accepted.unwrap_or_else(|| {
            let writers = self.writers(rendering, &part.authors).unwrap_or_default();
            let records: Option<Vec<String>> = writers.iter().map(|writer| writer.record()).collect();
            WrittenFor { users: records.unwrap_or_default(), digest }
        });
        json!({"spec": {"writtenFor": written_for}})
    }
}
