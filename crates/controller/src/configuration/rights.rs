//! No privilege gain: what the platform has not granted is first tried as each of its writers.

use std::collections::BTreeSet;

use machinery::field::shorten;
use machinery::json::kind_of;
use machinery::metadata;
use machinery::user::User;
use oam::history;
use oam::render::Rendering;
use serde_json::Value;

use super::{Read, Reconciler};
use crate::api::{Failure, Kind};

impl Reconciler<'_, '_> {
    /// Those of the configuration first, and then of the components and own definitions of these instances.
    pub(super) fn writers(&self, rendering: &Rendering, instances: &BTreeSet<usize>) -> Result<Vec<User>, String> {
        let instances = instances.iter().filter_map(|index| rendering.instances.get(*index));
        let components = instances.clone().filter_map(|instance| instance.component.as_deref());
        let of_objects = std::iter::once(&self.configuration)
            .chain(components)
            .map(|written| (kind_of(written), metadata::text(written, "name"), history::writers(written)));
        let of_definitions = instances.flat_map(|instance| &instance.own_definitions).map(|defined| {
            let writer = defined.writer.as_deref().and_then(User::from_record);
            (defined.kind, defined.name.as_str(), writer.map(|writer| vec![writer]))
        });
        let mut writers: Vec<User> = Vec::new();
        for (kind, name, recorded) in of_objects.chain(of_definitions) {
            let unknown = || {
                format!(
                    "no platform namespace defines its kind, and the {kind} {} has no recorded writer; a change to its spec records one",
                    shorten(name)
                )
            };
            for writer in recorded.ok_or_else(unknown)? {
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

    /// `object` is what the controller is about to apply. A refusal comes with the name of the writer who got it.
    pub(super) async fn may_write(
        &self,
        writers: &[User],
        kind: &Kind,
        object: &Value,
        live: Option<&Value>,
    ) -> Result<(), (String, Failure)> {
        let mut own = object.clone();
        for field in ["ownerReferences", "resourceVersion"] {
            metadata::set(&mut own, field, None);
        }
        for writer in writers {
            let trial = self.turn.runtime.api.acting_as(writer).dry_run();
            let refusal = match live {
                Some(live) => match trial.apply(kind, object).await {
                    Err(refusal) if refusal.needs_new_job(kind) => trial.delete(kind, live).await.err(),
                    outcome => outcome.err(),
                },
                // Whether the object that has the name is ours is for the apply to find out, and it asks again.
                None => trial.create(kind, &own).await.err().filter(|refusal| !refusal.is_conflict()),
            };
            if let Some(refusal) = refusal {
                return Err((shorten(&writer.name).to_string(), refusal));
            }
        }
        Ok(())
    }
}
