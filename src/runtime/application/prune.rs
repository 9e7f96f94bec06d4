//! Removing what the configuration owns and no longer has.

use std::collections::HashSet;

use serde_json::Value;

use super::status::{Report, Standing};
use super::{Reconciler, listed_objects};
use crate::machinery::metadata;
use crate::oam::history::RELEASE;
use crate::oam::render::names::{self, CONFIGURATION_LABEL, INSTANCE_LABEL, SCOPE_LABEL};
use crate::oam::render::{Reference, Rendering};
use crate::runtime::api::Kind;
use crate::runtime::store::Term;

fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    metadata::get(object, "labels")?.get(key)?.as_str()
}

impl Reconciler<'_, '_> {
    /// Whatever has not been applied whole keeps all that it had: a missing component must not stop what runs.
    pub(super) async fn prune(&mut self, rendering: &Rendering, report: &mut Report) {
        let wanted: HashSet<_> = rendering.objects().map(|object| Reference::to(object).identity()).collect();
        self.memory.applied.retain(|object, _| wanted.contains(&object.identity()));
        let instances = report.parts.iter().filter(|(_, part)| !part.standing.is_applied());
        let instances =
            instances.filter_map(|(id, _)| Some((INSTANCE_LABEL, &rendering.instances.get(id.instance)?.name)));
        let scopes = rendering.scopes.iter().zip(&report.scopes).filter(|(_, scope)| !scope.standing.is_applied());
        let unsettled: Vec<_> = instances
            .chain(scopes.map(|(scope, _)| (SCOPE_LABEL, &scope.name)))
            .map(|(key, name)| (key, names::safe(name)))
            .collect();

        let earlier: Vec<Reference> = listed_objects(&self.configuration).collect();
        for object in earlier
            .into_iter()
            .filter(|object| !wanted.contains(&object.identity()) && !Kind::is_always_followed(object))
        {
            // It stays listed for as long as we cannot see whether it exists.
            if let Err(why) = self.turn.runtime.follow(&object).await
                && self.turn.runtime.is_served(&object).await != Some(false)
            {
                self.turn.wants_retry = true;
                report.leftovers.push((object, Standing::kept(why)));
            }
        }

        let uid = metadata::text(&self.configuration, "uid").to_owned();
        for (key, object) in self.turn.reader.entries(Term::Owned(uid)) {
            let reference = Reference::to(&object);
            let is_rendered = label(&object, CONFIGURATION_LABEL).is_some()
                && reference.kind != RELEASE
                && key.namespace == self.namespace();
            if !is_rendered || wanted.contains(&reference.identity()) || metadata::is_deleting(&object) {
                continue;
            }
            if !rendering.faults.is_empty() || unsettled.iter().any(|(key, name)| label(&object, key) == Some(name)) {
                report.leftovers.push((reference, Standing::kept("it stays until what it belongs to can be applied")));
            } else if let Err(failure) = self.turn.runtime.api.delete(&key.kind, &object).await {
                self.turn.wants_retry = true;
                report.failures.push(format!("cannot remove the {reference}: {failure}"));
                report.leftovers.push((reference, Standing::kept(failure.message)));
            }
        }
    }
}
