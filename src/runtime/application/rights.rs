//! No privilege gain: what the platform has not granted is first tried as each of its writers.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Read, Reconciler};
use crate::machinery::field::shorten;
use crate::machinery::metadata;
use crate::machinery::user::User;
use crate::oam::history;
use crate::oam::render::Rendering;
use crate::oam::resolve::kind_of;
use crate::runtime::api::Kind;

impl Reconciler<'_, '_> {
    /// Those of the configuration, and of the components of these instances.
    pub(super) fn writers(&self, rendering: &Rendering, instances: &BTreeSet<usize>) -> Result<Vec<User>, String> {
        let components = instances.iter().filter_map(|index| rendering.instances.get(*index)?.component.as_deref());
        let mut writers: Vec<User> = Vec::new();
        for written in std::iter::once(&self.configuration).chain(components) {
            let unknown = || {
                let (kind, name) = (kind_of(written), shorten(metadata::text(written, "name")));
                format!(
                    "no platform namespace defines its kind, and the {kind} {name} has no recorded writer; a change to its spec records one"
                )
            };
            for writer in history::writers(written).ok_or_else(unknown)? {
                if !writers.contains(&writer) {
                    writers.push(writer);
                }
            }
        }
        Ok(writers)
    }

    pub(super) async fn may_read(&self, rendering: &Rendering, (object, authors): &Read) -> bool {
        let (Ok(writers), Ok(kind)) = (self.writers(rendering, authors), self.turn.runtime.kind_of(object).await)
        else {
            return false;
        };
        for writer in &writers {
            if self.turn.runtime.api.acting_as(writer).get(&kind, self.namespace(), &object.name).await.is_err() {
                return false;
            }
        }
        true
    }

    /// `object` is what the controller is about to apply.
    pub(super) async fn may_write(
        &self,
        writers: &[User],
        kind: &Kind,
        object: &Value,
        exists: bool,
    ) -> Result<(), String> {
        let mut own = object.clone();
        for field in ["ownerReferences", "resourceVersion"] {
            metadata::set(&mut own, field, None);
        }
        for writer in writers {
            let trial = self.turn.runtime.api.acting_as(writer).dry_run();
            let outcome = if exists { trial.apply(kind, object).await } else { trial.create(kind, &own).await };
            // Whether the object that has the name is ours is for the apply to find out, and it asks again.
            if let Some(refusal) = outcome.err().filter(|refusal| exists || !refusal.is_conflict()) {
                return Err(format!(
                    "no platform namespace defines its kind, and {} may not write it: {refusal}",
                    shorten(&writer.name)
                ));
            }
        }
        Ok(())
    }
}
