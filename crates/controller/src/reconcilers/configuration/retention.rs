//! Which of a configuration's objects are retained.

use std::collections::HashMap;
use std::sync::Arc;

use oam::OamKind;
use oam::render::names::INSTANCE_LABEL;
use oam::render::{Reference, Rendering, is_claim, label, must_retain};
use oam::resolve::Retention;
use serde_json::Value;

use super::Reconcile;
use crate::applier::LiveObject;
use crate::engine::cache::IndexId;

impl Reconcile<'_> {
    /// Takes the owner reference off each object that has to be retained, and returns a message for each failure.
    pub(super) async fn detach_retained(&self, rendering: &Rendering) -> Vec<String> {
        let rendered: HashMap<_, _> =
            rendering.objects().map(|object| (Reference::to(object).identity(), object)).collect();
        let desired = |object: &Reference| rendered.get(&object.identity()).copied();
        let errors = self.applier.detach_retained(desired, |live| self.inherits_keep(live)).await;
        errors.iter().map(ToString::to_string).collect()
    }

    /// Whether an owned object that the rendering lacks has to be retained.
    pub(super) fn must_retain_unrendered(&self, live: &LiveObject) -> bool {
        must_retain(None, Some(&live.content)) || self.inherits_keep(live)
    }

    /// Whether the configuration, or the component that an object came from, says `keep`. The object's label may be
    /// older than that mark. A mark on the object itself wins over both.
    fn inherits_keep(&self, live: &LiveObject) -> bool {
        let Some(instance_label) = label(&live.content, INSTANCE_LABEL) else { return false };
        if Retention::marked_on(&live.content).is_some() {
            return false;
        }
        let says_keep = |marked: &Value| Retention::marked_on(marked) == Some(Retention::Keep);
        let is_from_component = is_claim(&live.content) || self.earlier.had_workload(&live.reference);
        says_keep(&self.configuration)
            || (is_from_component && self.earlier_component(instance_label).is_some_and(|found| says_keep(&found)))
    }

    /// Finds the component that an instance ran, by the name that the status records.
    fn earlier_component(&self, instance_label: &str) -> Option<Arc<Value>> {
        let name = self.earlier.workload(instance_label)?.component_name.as_deref()?;
        for namespace in std::iter::once(&self.owner.namespace).chain(&self.shared.platform_namespaces) {
            for kind in OamKind::COMPONENTS {
                if let Some(found) = self.context.reader().object_at(IndexId::of_name(&kind.into(), namespace, name)) {
                    return Some(found);
                }
            }
        }
        None
    }
}
