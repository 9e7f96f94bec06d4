//! Retained objects. They have no owner reference, so that nothing deletes them, and their labels say whose they are.

use std::collections::HashMap;
use std::sync::Arc;

use machinery::json::items;
use machinery::metadata;
use oam::history::RELEASE;
use oam::render::names::{self, CONFIGURATION_LABEL, INSTANCE_LABEL, SCOPE_LABEL};
use oam::render::{RETAINED_LABEL, Reference, Rendering, is_claim, is_retained, label, must_retain};
use oam::resolve::{COMPONENT_KINDS, Library, Retention};
use serde_json::{Value, json};

use super::Reconciler;
use crate::api::{Failure, is_owned_by, owner_of};
use crate::store::{Key, Term};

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
    pub(super) fn owned_objects(&self) -> Vec<(Key, Arc<Value>)> {
        let mut owned = self.turn.reader.entries(Term::Owned(metadata::text(&self.configuration, "uid").to_owned()));
        owned.retain(|(key, object)| {
            key.namespace == self.namespace()
                && key.kind.kind != RELEASE
                && label(object, CONFIGURATION_LABEL).is_some()
        });
        owned
    }

    /// Whether an owned object that the rendering lacks has to be retained. Its label may be older than a `keep`
    /// on the configuration or on the component that it came from.
    pub(super) fn must_retain_unrendered(&self, live: &Value) -> bool {
        let instance = label(live, INSTANCE_LABEL).filter(|_| Retention::marked_on(live).is_none());
        let Some(instance) = instance else { return must_retain(None, Some(live)) };
        let is_from_component = is_claim(live) || self.earlier.had_workload(&Reference::to(live));
        let component_name = self.earlier.workload(instance).and_then(|entry| entry.component_name.as_deref());
        let component = component_name.filter(|_| is_from_component).and_then(|name| self.find_component(name));
        let says_keep = |marked: &Value| Retention::marked_on(marked) == Some(Retention::Keep);
        must_retain(None, Some(live)) || says_keep(&self.configuration) || component.as_ref().is_some_and(says_keep)
    }

    fn find_component(&self, name: &str) -> Option<Value> {
        let reader = self.turn.reader;
        let mut namespaces =
            std::iter::once(self.namespace()).chain(reader.platform_namespaces().iter().map(String::as_str));
        namespaces.find_map(|namespace| COMPONENT_KINDS.iter().find_map(|kind| reader.get(kind, namespace, name)))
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
            let must_be_retained = match rendered.get(&reference.identity()) {
                Some(rendered) => must_retain(Some(rendered), Some(&live)),
                None => self.must_retain_unrendered(&live),
            };
            if metadata::is_deleting(&live) || !must_be_retained {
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
