//! A ServiceInstance among a configuration's objects. The controller becomes its recorded writer, so the instance has to
//! say whose rights it runs with.

use oam::render::{Part, Reference, Rendering};
use packages::instance::{Spec, Status, WrittenFor, written_digest};
use serde_json::{Value, json};

use super::Reconcile;
use crate::reconcilers::generation;

impl Reconcile<'_> {
    /// Returns the merge patch that names the writers of an instance. Without recorded writers the list is empty, and
    /// the instance then runs nothing.
    pub(super) fn written_for(&self, rendering: &Rendering, part: &Part, instance: &Value) -> Value {
        let digest = written_digest(instance);
        // A change to another part of the configuration must not make a new release of the instance.
        let accepted = self.applier.cached(&Reference::to(instance)).and_then(|live| {
            let status = Status::of(&live);
            let is_unjudged = status.observed_generation != generation(&live);
            let kept = Spec::of(&live).written_for;
            kept.filter(|kept| kept.digest == digest && (is_unjudged || status.has_authorized(kept)))
        });
        let written_for = accepted.unwrap_or_else(|| {
            let writers = self.writers(rendering, &part.authors).unwrap_or_default();
            let records: Option<Vec<String>> = writers.iter().map(|writer| writer.record()).collect();
            WrittenFor { users: records.unwrap_or_default(), digest }
        });
        json!({"spec": {"writtenFor": written_for}})
    }
}
