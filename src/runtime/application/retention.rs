//! Retained objects. They have no owner reference, so that nothing deletes them, and their labels say whose they are.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Reconciler;
use crate::machinery::metadata;
use crate::oam::columns::items;
use crate::oam::history::RELEASE;
use crate::oam::render::names::{self, CONFIGURATION_LABEL, INSTANCE_LABEL, SCOPE_LABEL};
use crate::oam::render::{RETAINED_LABEL, Reference, Rendering, is_retained, label, must_retain};
use crate::runtime::api::{Failure, is_owned_by, owner_of};
use crate::runtime::store::{Key, Term};

fn is_unowned_and_retained(live: &Value) -> bool {
    owner_of(live).is_none() && is_retained(live)
}

/// Whether the configuration owns the object, or one of its name has retained it.
pub fn belongs_to(live: &Value, configuration: &Value) -> bool {
    let name = names::safe(metadata::text(configuration, "name"));
    is_owned_by(live, configuration)
        || (is_unowned_and_retained(live) && label(live, CONFIGURATION_LABEL) == Some(&name))
}

/// Says why `rendered` may not be applied to `live`. Only the instance that left a retained object takes it up again.
pub fn check_is_ours(live: &Value, rendered: &Value, configuration: &Value) -> Result<(), String> {
    const IDENTITY: [&str; 3] = [CONFIGURATION_LABEL, INSTANCE_LABEL, SCOPE_LABEL];
    if is_owned_by(live, configuration) {
        return Ok(());
    }
    if !is_unowned_and_retained(live) {
        return Err("it exists already, and this configuration does not own it".to_owned());
    }
    if IDENTITY.iter().all(|key| label(live, key) == label(rendered, key)) {
        return Ok(());
    }
    let wanted: Vec<String> =
        IDENTITY.iter().filter_map(|key| Some(format!("{key}={}", label(rendered, key)?))).collect();
    Err(format!(
        "it is retained for another configuration or instance, and this one does not own it; to adopt it, label it {}",
        wanted.join(" ")
    ))
}

impl Reconciler<'_, '_> {
    /// The objects that the configuration owns and that came from rendering it.
    pub(super) fn owned_objects(&self) -> Vec<(Key, std::sync::Arc<Value>)> {
        let mut owned = self.turn.reader.entries(Term::Owned(metadata::text(&self.configuration, "uid").to_owned()));
        owned.retain(|(key, object)| {
            key.namespace == self.namespace()
                && key.kind.kind != RELEASE
                && label(object, CONFIGURATION_LABEL).is_some()
        });
        owned
    }

    /// Takes the owner reference off each object that has to be retained, and returns what went wrong.
    ///
    /// This does not wait until the object can be applied, since the configuration may be deleted before then.
    pub(super) async fn detach_retained(&mut self, rendering: &Rendering) -> Vec<String> {
        let rendered: HashMap<_, _> =
            rendering.objects().map(|object| (Reference::to(object).identity(), object)).collect();
        let mut failures = Vec::new();
        for (key, live) in self.owned_objects() {
            let reference = Reference::to(&live);
            if metadata::is_deleting(&live) || !must_retain(rendered.get(&reference.identity()).copied(), Some(&live)) {
                continue;
            }
            if let Err(failure) = self.detach(&key, &live).await {
                self.turn.wants_retry = true;
                if !failure.is_conflict() && !failure.is_not_found() {
                    failures.push(format!("cannot retain the {reference}: {failure}"));
                }
            }
        }
        failures
    }

    async fn detach(&mut self, key: &Key, live: &Value) -> Result<(), Failure> {
        let own_uid = metadata::text(&self.configuration, "uid");
        let others: Vec<&Value> =
            items(live, "/metadata/ownerReferences").iter().filter(|owner| owner["uid"] != own_uid).collect();
        let others = Some(others).filter(|others| !others.is_empty());
        let changes = json!({"metadata": {"ownerReferences": others, "labels": {RETAINED_LABEL: "true"}}});
        let written = self.turn.runtime.api.merge(&key.kind, live, "", changes).await?;
        self.turn.wrote(&key.kind, &written);
        Ok(())
    }
}
