//! Bringing one object to its rendered state, without ever taking over another's.

use std::sync::Arc;

use machinery::metadata::{self, set_field};
use oam::render::{
    Part, RETAINED_LABEL, Reference, Rendering, health, is_claim, label, mark, must_retain, names, requested_storage,
};
use serde_json::{Value, json};

use super::Reconciler;
use super::jobs::is_job;
use super::obsolete::Obsolete;
use super::retention::check_is_ours;
use super::standing::{Standing, State};
use crate::api::{Failure, Kind, Propagation, owner_reference};
use crate::store::{owns_replicas, tidy};

/// A digest of what was rendered. An object that has the current one has been rolled out.
const DIGEST_ANNOTATION: &str = "runtime.oam.dev/digest";
/// No object has it, so an apply with it either creates or conflicts.
const ONLY_IF_ABSENT: &str = "1";
const STORAGE: &str = "/spec/resources/requests/storage";

/// What a change to an object has to wait for.
#[derive(Clone)]
pub struct Gate {
    pub reason: String,
    /// Whether an object that was deleted may be created again, as it was, in the meantime.
    pub allows_repair: bool,
}

/// One object to apply.
pub struct Request<'a> {
    pub rendering: &'a Rendering,
    pub part: &'a Part,
    pub rendered: &'a Value,
    pub gate: Option<&'a Gate>,
    /// The old workloads that have to stop before this one is created.
    pub predecessors: &'a [Obsolete],
}

impl Request<'_> {
    /// Whether the object holds a value that the readers of the status may not see.
    pub fn has_private_values(&self) -> bool {
        self.part.sources.iter().any(|id| self.rendering.part(*id).is_some_and(|source| !source.is_granted))
    }

    fn describe(&self, failure: Failure) -> String {
        if self.has_private_values() { failure.without_values() } else { failure.message }
    }
}

pub struct Applied {
    pub standing: Standing,
    pub was_changed: bool,
    pub is_retained: bool,
    /// The digest of the rendered object.
    pub digest: String,
}

/// The state of an object after an apply, and whether that changed it.
struct Outcome {
    standing: Standing,
    was_changed: bool,
}

impl Outcome {
    fn unchanged(standing: Standing) -> Self {
        Outcome { standing, was_changed: false }
    }
}

fn digest_of(live: &Value) -> Option<&str> {
    metadata::get(live, "annotations")?.get(DIGEST_ANNOTATION)?.as_str()
}

/// Retention is left out, since deciding it anew is no change that has to wait or that runs a Job again.
fn digest(rendered: &Value) -> String {
    let mut content = rendered.clone();
    if let Some(labels) = content.pointer_mut("/metadata/labels") {
        set_field(labels, RETAINED_LABEL, None);
    }
    names::hash(&content.to_string())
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
    names::hash(&json!([set_by_us, identity, data, label(wanted, RETAINED_LABEL)]).to_string())
}

/// The size of a live claim that asks for more than the rendered one.
fn grown_size<'a>(rendered: &Value, live: &'a Value) -> Option<&'a Value> {
    live.pointer(STORAGE).filter(|_| is_claim(rendered) && requested_storage(live) > requested_storage(rendered))
}

fn standing_of(request: &Request<'_>, live: &Value) -> Standing {
    let standing = Standing::of_health(health::of(live), request.part.is_granted);
    match grown_size(request.rendered, live).and_then(Value::as_str).filter(|_| standing.is_ready()) {
        Some(size) => {
            Standing::new(State::Ready, format!("it keeps its size of {size}, because a claim cannot shrink"))
        }
        None => standing,
    }
}

impl Reconciler<'_, '_> {
    /// A change waits for the request's gate. Drift is repaired regardless.
    pub(super) async fn apply(&mut self, request: &Request<'_>) -> Applied {
        let digest = digest(request.rendered);
        let Outcome { standing, was_changed } = match self.try_apply(request, &digest).await {
            Ok(outcome) => outcome,
            Err(why) => {
                self.turn.wants_retry = true;
                Outcome::unchanged(Standing::failed(why))
            }
        };
        let live = self.turn.reader.object(self.namespace(), &Reference::to(request.rendered));
        Applied { standing, was_changed, is_retained: must_retain(Some(request.rendered), live.as_deref()), digest }
    }

    /// The rendered object with its digest, and with either an owner or the label of a retained object.
    fn wanted(&self, rendered: &Value, digest: &str, live: Option<&Value>) -> Value {
        let mut wanted = rendered.clone();
        mark(&mut wanted, "annotations", DIGEST_ANNOTATION, digest);
        if must_retain(Some(rendered), live) {
            mark(&mut wanted, "labels", RETAINED_LABEL, "true");
            return wanted;
        }
        metadata::set(&mut wanted, "ownerReferences", Some(owner_reference(&self.configuration)));
        if live.into_iter().chain([rendered]).any(|object| label(object, RETAINED_LABEL).is_some()) {
            mark(&mut wanted, "labels", RETAINED_LABEL, "false");
        }
        wanted
    }

    async fn try_apply(&mut self, request: &Request<'_>, digest: &str) -> Result<Outcome, String> {
        let Request { rendering, part, rendered, .. } = *request;
        let reference = Reference::to(rendered);
        let kind = self.turn.runtime.follow(&reference).await?;
        let mut live = self.turn.reader.object(self.namespace(), &reference);
        let mut is_fresh = false;
        loop {
            if let Some(live) = &live {
                check_is_ours(live, rendered, &self.configuration)?;
            }
            let wanted = self.wanted(rendered, digest, live.as_deref());
            if let Some(standing) = self.standing_without_write(request, &wanted, digest, live.as_deref()) {
                return Ok(Outcome::unchanged(standing));
            }
            let is_autoscaled = part.is_autoscaled && part.objects.first() == Some(rendered);
            let body = conditional(&wanted, live.as_deref(), is_autoscaled);
            if !part.is_granted {
                let writers = self.writers(rendering, &part.authors)?;
                self.may_write(&writers, &kind, &body, live.as_deref()).await.map_err(|(writer, refusal)| {
                    let refusal = request.describe(refusal);
                    format!("no platform namespace defines its kind, and {writer} may not write it: {refusal}")
                })?;
            }
            // A predecessor is stopped only for a workload that the cluster is known to take.
            let api = &self.turn.runtime.api;
            let is_trial = live.is_none() && !request.predecessors.is_empty();
            let answer = if is_trial { api.dry_run().apply(&kind, &body).await } else { api.apply(&kind, &body).await };
            match (answer, &live) {
                (Ok(_), _) if is_trial => return self.stop_predecessors(request).await,
                (Ok(written), _) => {
                    self.turn.wrote(&kind, &written);
                    if is_job(&reference) {
                        self.jobs.observe(&written, digest);
                    }
                    let print = fingerprint(&written, &wanted);
                    let was_changed = live.is_none_or(|live| fingerprint(&live, &wanted) != print);
                    self.memory.applied.insert(reference, print);
                    return Ok(Outcome { standing: standing_of(request, &written), was_changed });
                }
                // The store is behind, or lacks the object because that lacks our label.
                (Err(failure), _) if failure.is_conflict() && !is_fresh => {
                    live = self.read(&kind, &reference.name).await.map_err(|failure| failure.message)?;
                    is_fresh = true;
                }
                // The rendering has not changed, so the Job differs only by what admission did to it.
                (Err(failure), Some(job)) if failure.needs_new_job(&kind) && digest_of(job) == Some(digest) => {
                    self.memory.applied.insert(reference, fingerprint(job, &wanted));
                    return Ok(Outcome::unchanged(standing_of(request, job)));
                }
                (Err(failure), Some(job)) if failure.needs_new_job(&kind) => {
                    return self.remove_earlier_job(&kind, rendered, job).await;
                }
                (Err(failure), _) => return Err(request.describe(failure)),
            }
        }
    }

    /// The object's state, if it is as it should be or must not be written now.
    fn standing_without_write(
        &mut self,
        request: &Request<'_>,
        wanted: &Value,
        digest: &str,
        live: Option<&Value>,
    ) -> Option<Standing> {
        let reference = Reference::to(wanted);
        let rolled_out = live.filter(|live| digest_of(live) == Some(digest));
        if is_job(&reference) {
            if let Some(job) = rolled_out {
                self.jobs.observe(job, digest);
            }
            let is_gone = live.is_none_or(|job| metadata::is_deleting(job) && health::result_of_job(job).is_some());
            if is_gone
                && let Some(health) = self.jobs.health_of_removed(&reference.name, digest, &self.turn.runtime.store)
            {
                self.memory.applied.remove(&reference);
                return Some(Standing::of_health(health, request.part.is_granted));
            }
        }
        if live.is_some_and(metadata::is_deleting) {
            return Some(Standing::waiting("waits for its deletion to end"));
        }
        if let Some(live) = rolled_out {
            let is_as_left = self.memory.applied.get(&reference) == Some(&fingerprint(live, wanted));
            return is_as_left.then(|| standing_of(request, live));
        }
        let recorded = self.earlier.object(&reference).and_then(|entry| entry.applied_digest.as_deref());
        let is_repair = recorded == Some(digest);
        let gate = request.gate.filter(|gate| !(is_repair && gate.allows_repair))?;
        Some(Standing::waiting(&gate.reason))
    }

    /// Deletes the old workloads in the foreground, so that each exists until its pods are gone.
    async fn stop_predecessors(&mut self, request: &Request<'_>) -> Result<Outcome, String> {
        let names: Vec<String> = request.predecessors.iter().map(|old| old.reference.to_string()).collect();
        let waiting = format!("waits for the {} to stop", names.join(" and the "));
        if request.rendering.is_unresolved() {
            let why = format!("{waiting}, and nothing is deleted while an instance cannot be rendered");
            return Ok(Outcome::unchanged(Standing::waiting(&why)));
        }
        for old in request.predecessors.iter().filter(|old| !metadata::is_deleting(&old.live)) {
            let why = format!("it has to stop before the {} starts", Reference::to(request.rendered));
            let deleted = self.delete(&old.kind, &old.live, Propagation::Foreground, &why).await;
            deleted.map_err(|failure| format!("cannot stop the {}: {failure}", old.reference))?;
        }
        Ok(Outcome::unchanged(Standing::waiting(&waiting)))
    }

    /// A Job cannot be changed, so it is deleted and then created anew.
    async fn remove_earlier_job(&mut self, kind: &Kind, rendered: &Value, job: &Value) -> Result<Outcome, String> {
        if must_retain(Some(rendered), Some(job)) {
            return Err("a Job cannot be changed, and this one is retained; delete it to run the new one".to_owned());
        }
        let why = "it has changed, and runs anew";
        self.delete(kind, job, Propagation::Foreground, why).await.map_err(|failure| failure.message)?;
        self.jobs.retain(|name| name != metadata::text(job, "name"));
        Ok(Outcome { standing: Standing::waiting("waits for the earlier Job to go"), was_changed: true })
    }

    pub(super) async fn read(&self, kind: &Kind, name: &str) -> Result<Option<Arc<Value>>, Failure> {
        match self.turn.runtime.api.get(kind, self.namespace(), name).await {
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
    // The size of a claim and the retention of any object follow from the live state, which must still hold.
    let mut rests_on_live_state = is_claim(wanted) || label(wanted, RETAINED_LABEL).is_some();
    // Dropping the field would reset it. It is held at its value until the autoscaler takes it.
    if let Some(spec) = body.get_mut("spec").filter(|_| is_autoscaled && owns_replicas(live)) {
        set_field(spec, "replicas", live.pointer("/spec/replicas").cloned());
        rests_on_live_state = true;
    }
    if let Some((size, grown)) = body.pointer_mut(STORAGE).zip(grown_size(wanted, live)) {
        size.clone_from(grown);
    }
    if rests_on_live_state {
        metadata::set(&mut body, "resourceVersion", metadata::get(live, "resourceVersion").cloned());
    }
    body
}
