//! Bringing one object to its rendered state, without ever taking over another's.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Reconciler;
use super::status::Standing;
use crate::machinery::metadata::{self, set_field};
use crate::oam::render::{Part, Reference, Rendering, health, mark, names};
use crate::runtime::api::{Failure, Kind, is_owned_by, owner_reference};
use crate::runtime::store::{owns_replicas, tidy};

/// A digest of what was rendered. An object that has the current one has been rolled out.
const DIGEST_ANNOTATION: &str = "runtime.oam.dev/digest";
/// No object has it, so an apply with it either creates or conflicts.
const ONLY_IF_ABSENT: &str = "1";
const NOT_OURS: &str = "it exists already, and this configuration does not own it";

pub struct Applied {
    pub standing: Standing,
    pub was_changed: bool,
}

fn digest_of(live: &Value) -> Option<&str> {
    metadata::get(live, "annotations")?.get(DIGEST_ANNOTATION)?.as_str()
}

/// Changes whenever a field that we set may have, and seldom otherwise.
fn fingerprint(live: &Value, wanted: &Value) -> String {
    let shadow = |pointer: &str| -> Vec<Option<&Value>> {
        let names = wanted.pointer(pointer).and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys());
        let is_below = |name: &&String| !pointer.is_empty() || !["metadata", "spec", "status"].contains(&name.as_str());
        names.filter(is_below).map(|name| live.pointer(pointer)?.get(name)).collect()
    };
    let identity = ["uid", "ownerReferences"].map(|field| metadata::get(live, field));
    // A Secret's `stringData` lands there.
    let data = live.get("data");
    let set_by_us = ["", "/spec", "/metadata/labels", "/metadata/annotations"].map(shadow);
    names::hash(&json!([set_by_us, identity, data]).to_string())
}

impl Reconciler<'_, '_> {
    /// `gate` is what a change has to wait for. Drift is repaired regardless.
    pub(super) async fn apply(
        &mut self,
        rendering: &Rendering,
        part: &Part,
        rendered: &Value,
        gate: Option<&str>,
    ) -> Applied {
        match self.try_apply(rendering, part, rendered, gate).await {
            Ok(applied) => applied,
            Err(why) => {
                self.turn.wants_retry = true;
                Applied { standing: Standing::failed(why), was_changed: false }
            }
        }
    }

    async fn try_apply(
        &mut self,
        rendering: &Rendering,
        part: &Part,
        rendered: &Value,
        gate: Option<&str>,
    ) -> Result<Applied, String> {
        let (reference, api) = (Reference::to(rendered), &self.turn.runtime.api);
        let kind = self.turn.runtime.follow(&reference).await?;
        let (digest, mut wanted) = (names::hash(&rendered.to_string()), rendered.clone());
        mark(&mut wanted, "annotations", DIGEST_ANNOTATION, &digest);
        metadata::set(&mut wanted, "ownerReferences", Some(owner_reference(&self.configuration)));
        let standing = |live: &Value| Standing::of_health(health::of(live), part.is_granted);
        let unchanged = |standing| Ok(Applied { standing, was_changed: false });
        let has_private_values = part.sources.iter().any(|id| rendering.part(*id).is_some_and(|each| !each.is_granted));
        let tell = |failure: Failure| if has_private_values { failure.without_values() } else { failure.message };

        let (mut live, mut is_fresh) = (self.turn.reader.object(self.namespace(), &reference), false);
        loop {
            if live.as_ref().is_some_and(|live| !is_owned_by(live, &self.configuration)) {
                return Err(NOT_OURS.to_owned());
            }
            let rolled_out = live.as_ref().filter(|live| digest_of(live) == Some(&digest));
            match (&live, rolled_out, gate) {
                (Some(live), ..) if metadata::is_deleting(live) => {
                    return unchanged(Standing::waiting("waits for its deletion to end"));
                }
                (_, Some(live), _) if self.memory.applied.get(&reference) == Some(&fingerprint(live, &wanted)) => {
                    return unchanged(standing(live));
                }
                (_, None, Some(gate)) => return unchanged(Standing::waiting(gate)),
                _ => {}
            }
            let body =
                conditional(&wanted, live.as_deref(), part.is_autoscaled && part.objects.first() == Some(rendered));
            if !part.is_granted {
                let writers = self.writers(rendering, &part.authors)?;
                self.may_write(&writers, &kind, &body, live.as_deref()).await.map_err(|(writer, refusal)| {
                    format!("no platform namespace defines its kind, and {writer} may not write it: {}", tell(refusal))
                })?;
            }
            match (api.apply(&kind, &body).await, &live) {
                (Ok(written), _) => {
                    self.turn.wrote(&kind, &written);
                    let print = fingerprint(&written, &wanted);
                    let was_changed = live.is_none_or(|live| fingerprint(&live, &wanted) != print);
                    self.memory.applied.insert(reference, print);
                    return Ok(Applied { standing: standing(&written), was_changed });
                }
                // The store is behind, or lacks the object because that lacks our label.
                (Err(failure), _) if failure.is_conflict() && !is_fresh => {
                    (live, is_fresh) = (self.read(&kind, &reference).await.map_err(|failure| failure.message)?, true);
                }
                (Err(failure), Some(job)) if failure.needs_new_job(&kind) => {
                    api.delete(&kind, job).await.map_err(|failure| failure.message)?;
                    return Ok(Applied {
                        standing: Standing::waiting("waits for the earlier Job to go"),
                        was_changed: true,
                    });
                }
                (Err(failure), _) => return Err(tell(failure)),
            }
        }
    }

    pub(super) async fn read(&self, kind: &Kind, object: &Reference) -> Result<Option<Arc<Value>>, Failure> {
        match self.turn.runtime.api.get(kind, self.namespace(), &object.name).await {
            Err(failure) if failure.is_not_found() => Ok(None),
            found => Ok(Some(Arc::new(tidy(found?, kind)))),
        }
    }
}

/// The apply, made to fail unless the object is the one that was seen.
fn conditional(wanted: &Value, live: Option<&Value>, is_autoscaled: bool) -> Value {
    let mut body = wanted.clone();
    let Some(live) = live else {
        metadata::set(&mut body, "resourceVersion", Some(ONLY_IF_ABSENT.into()));
        return body;
    };
    metadata::set(&mut body, "uid", metadata::get(live, "uid").cloned());
    // Dropping the field would reset it. It is held at its value until the autoscaler takes it.
    if let Some(spec) = body.get_mut("spec").filter(|_| is_autoscaled && owns_replicas(live)) {
        set_field(spec, "replicas", live.pointer("/spec/replicas").cloned());
        metadata::set(&mut body, "resourceVersion", metadata::get(live, "resourceVersion").cloned());
    }
    body
}
