//! Bringing one object to its desired state, without ever taking over another's.

use std::sync::Arc;

use machinery::field::shorten;
use machinery::json::items;
use machinery::metadata::{self, set_field};
use machinery::patch;
use oam::render::{
    REQUESTED_STORAGE, RETAINED_LABEL, Reference, digest, health, is_claim, label, mark, must_retain, names,
    requested_storage,
};
use oam::resolve::{how_to_grant, resource_of};
use oam::status::State;
use serde_json::{Value, json};

use super::adoption::AdoptionError;
use super::owner::OwnershipError;
use super::{Adoption, Applier, Authority, LiveObject, ObjectStatus, UnknownWriter, rights};
use crate::client::{FIELD_MANAGER, Kind, Propagation, RequestError};
use crate::engine::KindError;

/// This annotation holds a digest of the desired object. An object that has the current digest has been rolled out.
const DIGEST_ANNOTATION: &str = "runtime.oam.dev/digest";
/// No object has this resource version, so an apply that names it either creates or conflicts.
const ONLY_IF_ABSENT: &str = "1";

/// What a change to an object has to wait for.
#[derive(Clone)]
pub struct Gate {
    pub reason: String,
    /// Whether an object that was deleted may be created again, as it was, in the meantime.
    pub allows_repair: bool,
}

/// One object to apply.
pub struct Desired<'a> {
    /// The object has the owner's namespace and labels.
    pub object: &'a Value,
    /// A merge patch for the object that is left out of its digest, so that a new one does not count as a change.
    pub overlay: Option<&'a Value>,
    pub authority: &'a Authority,
    pub adoption: Option<&'a Adoption<'a>>,
    /// A change waits for the gate. Drift is repaired regardless.
    pub gate: Option<&'a Gate>,
    /// The digest with which the owner's status says that the object was last applied.
    pub recorded_digest: Option<&'a str>,
    /// The old workloads that have to stop before this one is created.
    pub predecessors: &'a [LiveObject],
    /// Whether an autoscaler is to manage the object's replicas.
    pub is_autoscaled: bool,
    /// Whether the object holds a value that the readers of the owner's status may not see.
    pub has_private_values: bool,
}

pub struct Applied {
    pub status: ObjectStatus,
    pub was_changed: bool,
    pub is_retained: bool,
    /// The digest of the desired object.
    pub digest: String,
}

/// The status of an object after an apply, and whether the apply changed the object.
struct Outcome {
    status: ObjectStatus,
    was_changed: bool,
}

impl Outcome {
    fn unchanged(status: ObjectStatus) -> Self {
        Outcome { status, was_changed: false }
    }
}

#[derive(Debug, thiserror::Error)]
enum ApplyError {
    #[error(transparent)]
    Kind(#[from] KindError),
    #[error(transparent)]
    Ownership(#[from] OwnershipError),
    #[error(transparent)]
    Adoption(#[from] AdoptionError),
    #[error(transparent)]
    UnknownWriter(#[from] UnknownWriter),
    #[error(
        "no platform namespace grants its kind, and {} may not write it: {error}; {}",
        shorten(.writer),
        how_to_grant(.resource)
    )]
    WriterRefused { writer: String, resource: String, error: Box<ApplyError> },
    #[error("no platform namespace grants its kind; {}", how_to_grant(.resource))]
    NotGranted { resource: String },
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error(
        "the cluster answered {code}{}; its words are withheld, as they may quote a passed value",
        .field.as_ref().map(|field| format!(" about {}", shorten(field))).unwrap_or_default()
    )]
    Withheld { code: u16, field: Option<String>, is_invalid: bool },
    #[error("cannot stop the {predecessor}: {error}")]
    CannotStop { predecessor: Reference, error: RequestError },
    #[error("a Job cannot be changed, and this one is retained; delete it to run the new one")]
    RetainedJob,
}

impl ApplyError {
    /// Whether the object is invalid or a right is missing, so that waiting does not help.
    fn needs_change(&self) -> bool {
        match self {
            ApplyError::Request(error) => is_invalid(error),
            ApplyError::Withheld { is_invalid, .. } => *is_invalid,
            ApplyError::WriterRefused { error, .. } => error.needs_change() || error.code() == Some(403),
            ApplyError::UnknownWriter(_) | ApplyError::NotGranted { .. } | ApplyError::RetainedJob => true,
            _ => false,
        }
    }

    fn code(&self) -> Option<u16> {
        match self {
            ApplyError::Request(error) => error.code(),
            ApplyError::Withheld { code, .. } => Some(*code),
            _ => None,
        }
    }
}

/// Whether the cluster refuses an object for its content. Server-side apply answers 500 if a value does not decode.
fn is_invalid(error: &RequestError) -> bool {
    let of_decoding = ["failed to create typed patch", "quantities must match"];
    match error.code() {
        Some(400 | 422) => true,
        Some(500) => of_decoding.iter().any(|words| error.to_string().contains(words)),
        _ => false,
    }
}

impl Desired<'_> {
    /// Turns the failure of a request that held the object into an error that is safe to show.
    fn safe_error(&self, error: RequestError) -> ApplyError {
        if !self.has_private_values {
            return error.into();
        }
        let field = error.causes().iter().map(|cause| &cause.field).find(|field| !field.is_empty());
        ApplyError::Withheld { code: error.code().unwrap_or(0), field: field.cloned(), is_invalid: is_invalid(&error) }
    }

    fn status_of(&self, live: &Value) -> ObjectStatus {
        let status = ObjectStatus::of_health(health::of(live), self.authority.is_granted());
        match grown_size(self.object, live).and_then(Value::as_str) {
            Some(size) if status.is_ready() => {
                ObjectStatus::new(State::Ready, format!("it keeps its size of {size}, because a claim cannot shrink"))
            }
            _ => status,
        }
    }
}

/// Whether an apply has failed only because a Job cannot be changed, and has to be replaced.
pub(super) fn needs_new_job(kind: &Kind, error: &RequestError) -> bool {
    let causes = error.causes();
    let is_immutable = !causes.is_empty() && causes.iter().all(|cause| cause.message.ends_with("field is immutable"));
    is_immutable && *kind == Kind::JOB
}

/// Returns the digest of the desired object that was last applied to a live one.
pub fn digest_of(live: &Value) -> Option<&str> {
    metadata::get(live, "annotations")?.get(DIGEST_ANNOTATION)?.as_str()
}

/// Returns a hash that changes whenever a field that we set may have changed, or one that the digest leaves out is to
/// change, and seldom otherwise.
fn fingerprint(live: &Value, wanted: &Value, overlay: Option<&Value>) -> String {
    let live_values_under = |pointer: &str| -> Vec<Option<&Value>> {
        let names = wanted.pointer(pointer).and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys());
        let counts = |name: &&String| !pointer.is_empty() || !["metadata", "spec", "status"].contains(&name.as_str());
        names.filter(counts).map(|name| live.pointer(pointer)?.get(name)).collect()
    };
    let set_by_us = ["", "/spec", "/metadata/labels", "/metadata/annotations"].map(live_values_under);
    let identity = ["uid", "ownerReferences"].map(|field| metadata::get(live, field));
    // The cluster moves a Secret's `stringData` to `data`.
    let data = live.get("data");
    names::hash(&json!([set_by_us, identity, data, metadata::get(wanted, "labels"), overlay]).to_string())
}

/// Returns the size of a live claim that asks for more than the desired one. A size that is not valid is left for the
/// cluster to refuse.
fn grown_size<'a>(desired: &Value, live: &'a Value) -> Option<&'a Value> {
    let wanted = requested_storage(desired).filter(|size| *size > 0 && is_claim(desired))?;
    live.pointer(REQUESTED_STORAGE).filter(|_| requested_storage(live) > Some(wanted))
}

/// Whether an apply has left a null for an empty map, as it does where it removes a map's last field.
fn has_null_for_empty_map(wanted: &Value, written: &Value) -> bool {
    let Value::Object(fields) = wanted else { return false };
    (fields.is_empty() && written.is_null())
        || fields.iter().any(|(name, field)| written.get(name).is_some_and(|it| has_null_for_empty_map(field, it)))
}

/// Whether our earlier applies own the replica count. `live` must be from the cluster, since the cache drops that.
fn owns_replicas(live: &Value) -> bool {
    let mut managers = items(live, "/metadata/managedFields").iter();
    managers.any(|entry| {
        entry["manager"] == FIELD_MANAGER
            && entry["operation"] == "Apply"
            && entry.pointer("/fieldsV1/f:spec/f:replicas").is_some()
    })
}

/// Returns the body of an apply that fails unless the object is the one that was seen.
fn with_preconditions(wanted: &Value, live: Option<&Value>, is_autoscaled: bool) -> Value {
    let mut body = wanted.clone();
    let Some(live) = live else {
        metadata::set(&mut body, "resourceVersion", Some(ONLY_IF_ABSENT.into()));
        return body;
    };
    metadata::set(&mut body, "uid", metadata::get(live, "uid").cloned());
    // The size of a claim and the retention of any object follow from the live state, which must still hold.
    let mut rests_on_live_state = is_claim(wanted) || label(wanted, RETAINED_LABEL).is_some();
    // Dropping the replica count would reset it, so it is held at its value until the autoscaler takes it over.
    if is_autoscaled
        && owns_replicas(live)
        && let Some(spec) = body.get_mut("spec")
    {
        set_field(spec, "replicas", live.pointer("/spec/replicas").cloned());
        rests_on_live_state = true;
    }
    if let Some(grown) = grown_size(wanted, live)
        && let Some(size) = body.pointer_mut(REQUESTED_STORAGE)
    {
        size.clone_from(grown);
    }
    if rests_on_live_state {
        metadata::set(&mut body, "resourceVersion", metadata::get(live, "resourceVersion").cloned());
    }
    body
}

/// Returns the body with which the controller would apply `desired` over `live`, for a dry run. It keeps the live object's
/// owner and the controller's records, so that the result differs from that only as the desired object does.
pub fn preview_body(desired: &Value, live: &Value, is_autoscaled: bool) -> Value {
    let mut wanted = desired.clone();
    metadata::set(&mut wanted, "ownerReferences", metadata::get(live, "ownerReferences").cloned());
    for key in [DIGEST_ANNOTATION, names::ROLLOUT_ANNOTATION] {
        if let Some(record) = metadata::get(live, "annotations").and_then(|all| all.get(key)?.as_str()) {
            mark(&mut wanted, "annotations", key, record);
        }
    }
    if let Some(spec) = wanted.get_mut("spec").filter(|_| packages::instance::is_instance(live)) {
        set_field(spec, "writtenFor", live.pointer("/spec/writtenFor").cloned());
    }
    if let Some(retained) = label(live, RETAINED_LABEL) {
        let retained = if must_retain(Some(desired), Some(live)) { retained } else { "false" };
        mark(&mut wanted, "labels", RETAINED_LABEL, retained);
    }
    with_preconditions(&wanted, Some(live), is_autoscaled)
}

impl Applier<'_> {
    /// Applies an object unless it is up to date or has to wait. A failure is returned in the status, and retried.
    pub async fn apply(&mut self, desired: &Desired<'_>) -> Applied {
        let digest = digest(desired.object);
        let Outcome { status, was_changed } = self.try_apply(desired, &digest).await.unwrap_or_else(|error| {
            self.context.retry();
            Outcome::unchanged(ObjectStatus { needs_change: error.needs_change(), ..ObjectStatus::failed(&error) })
        });
        let live = self.cached(&Reference::to(desired.object));
        Applied { status, was_changed, is_retained: must_retain(Some(desired.object), live.as_deref()), digest }
    }

    /// Returns the desired object with its digest, and with either its owner or the label of a retained object.
    fn wanted(
        &self,
        Desired { object: desired, overlay, .. }: &Desired<'_>,
        digest: &str,
        live: Option<&Value>,
    ) -> Value {
        let mut wanted = Value::clone(desired);
        if let Some(overlay) = overlay {
            patch::merge(&mut wanted, overlay);
        }
        mark(&mut wanted, "annotations", DIGEST_ANNOTATION, digest);
        if must_retain(Some(desired), live) {
            mark(&mut wanted, "labels", RETAINED_LABEL, "true");
            return wanted;
        }
        metadata::set(&mut wanted, "ownerReferences", Some(self.owner.references()));
        if live.into_iter().chain([*desired]).any(|object| label(object, RETAINED_LABEL).is_some()) {
            mark(&mut wanted, "labels", RETAINED_LABEL, "false");
        }
        wanted
    }

    /// Makes sure that the cache shows the object if it exists. A kind that is not granted gets no watch for that
    /// unless it has objects, because anyone can name kinds that they may not write.
    async fn watch_kind(&self, desired: &Desired<'_>, reference: &Reference) -> Result<Kind, KindError> {
        if !desired.authority.is_granted() {
            return self.context.watch_if_populated(&self.owner.namespace, reference).await;
        }
        let kind = self.context.discovery().kind_of(reference).await?;
        self.context.watch(&kind).await?;
        Ok(kind)
    }

    async fn check_rights(
        &self,
        desired: &Desired<'_>,
        kind: &Kind,
        body: &Value,
        live: Option<&Value>,
    ) -> Result<(), ApplyError> {
        let Authority::Writers(writers) = desired.authority else { return Ok(()) };
        for writer in writers.as_ref().map_err(Clone::clone)? {
            if let Err(error) = rights::try_write_as(self.context.api(), writer, kind, body, live).await {
                let resource = resource_of(kind.plural(), kind.group());
                // By default the controller may act for no user, and then applies only granted kinds.
                if error.is_impersonation_refused() {
                    return Err(ApplyError::NotGranted { resource });
                }
                let error = Box::new(desired.safe_error(error));
                return Err(ApplyError::WriterRefused { writer: writer.name.clone(), resource, error });
            }
        }
        Ok(())
    }

    /// Fails unless the live object may be written. Returns whether writing it adopts it.
    async fn check_ownership(
        &self,
        desired: &Desired<'_>,
        kind: &Kind,
        live: Option<&Value>,
    ) -> Result<bool, ApplyError> {
        let Some(live) = live else { return Ok(false) };
        let Err(refusal) = self.owner.check_may_change(live, desired.object) else { return Ok(false) };
        self.check_adoption(desired.adoption.ok_or(refusal)?, kind, live).await?;
        Ok(true)
    }

    async fn try_apply(&mut self, desired: &Desired<'_>, digest: &str) -> Result<Outcome, ApplyError> {
        let reference = Reference::to(desired.object);
        let kind = self.watch_kind(desired, &reference).await?;
        let mut live = self.cached(&reference);
        let mut is_from_cache = true;
        let mut has_conflicted = false;
        loop {
            let is_adoption = self.check_ownership(desired, &kind, live.as_deref()).await?;
            let wanted = self.wanted(desired, digest, live.as_deref());
            if let Some(status) = self.status_without_write(desired, &wanted, digest, live.as_deref()) {
                return Ok(Outcome::unchanged(status));
            }
            // Only the cluster's copy says who owns the replica count.
            if desired.is_autoscaled && live.is_some() && is_from_cache {
                live = self.fetch(&kind, &reference).await?;
                is_from_cache = false;
                continue;
            }
            let mut body = with_preconditions(&wanted, live.as_deref(), desired.is_autoscaled);
            // Someone else must not have become the object's owner since it was read.
            if let Some(live) = live.as_deref().filter(|_| is_adoption) {
                metadata::set(&mut body, "resourceVersion", metadata::get(live, "resourceVersion").cloned());
            }
            self.check_rights(desired, &kind, &body, live.as_deref()).await?;
            self.context.watch(&kind).await.map_err(KindError::from)?;

            // A predecessor is stopped only for a workload that the cluster is known to accept.
            let is_dry_run = live.is_none() && !desired.predecessors.is_empty();
            let api = if is_dry_run { &self.context.api().dry_run() } else { self.context.api() };
            match (api.apply(&kind, &body).await, &live) {
                (Ok(_), _) if is_dry_run => return self.stop_predecessors(desired).await,
                (Ok(written), _) => {
                    self.context.record_write(&kind, &written);
                    if is_adoption {
                        self.finish_adoption(&kind, &written).await;
                    }
                    if kind == Kind::JOB {
                        self.jobs.observe(&written, digest);
                    }
                    let new_fingerprint = fingerprint(&written, &wanted, desired.overlay);
                    let was_changed =
                        live.is_none_or(|live| fingerprint(&live, &wanted, desired.overlay) != new_fingerprint);
                    // In an instance's values, a null deletes defaults. Without a fingerprint, the reconcile that this
                    // change causes applies the object again, and that stores the map.
                    if was_changed && has_null_for_empty_map(&wanted, &written) {
                        self.applied.0.remove(&reference);
                    } else {
                        self.applied.0.insert(reference, new_fingerprint);
                    }
                    return Ok(Outcome { status: desired.status_of(&written), was_changed });
                }
                // The cache is behind, or lacks the object because the object lacks our label.
                (Err(error), _) if error.is_conflict() && !has_conflicted => {
                    live = self.fetch(&kind, &reference).await?;
                    is_from_cache = false;
                    has_conflicted = true;
                }
                (Err(error), _) if is_adoption => return Err(desired.safe_error(error)),
                // The desired Job has not changed, so the live one differs only by what admission did to it.
                (Err(error), Some(job)) if needs_new_job(&kind, &error) && digest_of(job) == Some(digest) => {
                    self.applied.0.insert(reference, fingerprint(job, &wanted, desired.overlay));
                    return Ok(Outcome::unchanged(desired.status_of(job)));
                }
                (Err(error), Some(job)) if needs_new_job(&kind, &error) => {
                    return self.remove_earlier_job(desired.object, job).await;
                }
                (Err(error), _) => return Err(desired.safe_error(error)),
            }
        }
    }

    async fn fetch(&self, kind: &Kind, object: &Reference) -> Result<Option<Arc<Value>>, RequestError> {
        self.context.fetch(kind, &self.owner.namespace, &object.name).await
    }

    /// Returns the object's status if it is as it should be, or must not be written now.
    fn status_without_write(
        &mut self,
        desired: &Desired<'_>,
        wanted: &Value,
        digest: &str,
        live: Option<&Value>,
    ) -> Option<ObjectStatus> {
        let reference = Reference::to(wanted);
        let rolled_out = live.filter(|live| digest_of(live) == Some(digest));
        if Kind::JOB.is_kind_of(&reference) {
            if let Some(job) = rolled_out {
                self.jobs.observe(job, digest);
            }
            let is_gone = live.is_none_or(|job| metadata::is_deleting(job) && health::result_of_job(job).is_some());
            if is_gone && let Some(health) = self.jobs.health_of_removed(&reference.name, digest) {
                self.applied.0.remove(&reference);
                return Some(ObjectStatus::of_health(health, desired.authority.is_granted()));
            }
        }
        if live.is_some_and(metadata::is_deleting) {
            return Some(ObjectStatus::waiting("waits for its deletion to end"));
        }
        if let Some(reason) = self.suspension {
            return Some(rolled_out.map_or_else(|| ObjectStatus::waiting(reason), |live| desired.status_of(live)));
        }
        if let Some(live) = rolled_out {
            let is_as_left = self.applied.0.get(&reference) == Some(&fingerprint(live, wanted, desired.overlay));
            return is_as_left.then(|| desired.status_of(live));
        }
        let gate = desired.gate?;
        let is_allowed_repair = gate.allows_repair && desired.recorded_digest == Some(digest);
        if is_allowed_repair { None } else { Some(ObjectStatus::waiting(&gate.reason)) }
    }

    /// Deletes the old workloads in the foreground, so that each exists until its pods are gone.
    async fn stop_predecessors(&self, desired: &Desired<'_>) -> Result<Outcome, ApplyError> {
        let names: Vec<String> = desired.predecessors.iter().map(|old| old.reference.to_string()).collect();
        let waiting = format!("waits for the {} to stop", names.join(" and the "));
        if let Some(reason) = desired.predecessors.iter().find_map(|old| self.reason_to_keep(old)) {
            return Ok(Outcome::unchanged(ObjectStatus::waiting(format!("{waiting}, and {reason}"))));
        }
        for old in desired.predecessors.iter().filter(|old| !metadata::is_deleting(&old.content)) {
            let why = format!("it has to stop before the {} starts", Reference::to(desired.object));
            let deleted = self.delete(&old.kind, &old.content, Propagation::Foreground, &why).await;
            deleted.map_err(|error| ApplyError::CannotStop { predecessor: old.reference.clone(), error })?;
        }
        Ok(Outcome::unchanged(ObjectStatus::waiting(waiting)))
    }

    /// A Job cannot be changed, so it is deleted now and created again by a later reconcile.
    async fn remove_earlier_job(&mut self, desired: &Value, job: &Value) -> Result<Outcome, ApplyError> {
        if must_retain(Some(desired), Some(job)) {
            return Err(ApplyError::RetainedJob);
        }
        self.delete(&Kind::JOB, job, Propagation::Foreground, "it has changed, and runs anew").await?;
        self.jobs.retain(|name| name != metadata::text(job, "name"));
        Ok(Outcome { status: ObjectStatus::waiting("waits for the earlier Job to go"), was_changed: true })
    }
}
