//! The delete and deletecollection verbs. A propagation policy only edits finalizers, and the cluster's garbage
//! collector deletes the dependents.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use http::StatusCode;
use machinery::encoded::{self, Encoded};
use machinery::field::shorten;
use machinery::metadata::{self, FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use machinery::status::ApiError;

use super::apply::LiveObject;
use super::guaranteed_update::{ObjectToStore, Outcome, Plan, RequestedChange, footprint_of};
use super::{Endpoint, Rights, Warnings, Write};
use crate::storage::{Change, Commit};

/// One deletecollection runs this many deletes at once, which is enough for storage to sync them in batches.
const CONCURRENT_DELETES: usize = 16;
/// A batch of objects with a larger total footprint is deleted one object at a time.
const MAX_CONCURRENT_FOOTPRINT: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    Orphan,
    Background,
    Foreground,
}

#[derive(Clone, Debug, Default)]
pub struct DeleteOptions {
    /// With no policy, the object keeps whatever finalizers it has.
    pub propagation: Option<Propagation>,
    pub uid: Option<String>,
    pub resource_version: Option<String>,
}

impl Endpoint {
    pub async fn delete(
        &self,
        write: &Write,
        name: &str,
        options: &DeleteOptions,
        warnings: &mut Warnings,
    ) -> Result<Outcome, ApiError> {
        self.guaranteed_update(write, name, RequestedChange::Delete(options), warnings).await
    }

    /// Deletes a stored value that cannot be decoded. Returns false if the name has no such value.
    ///
    /// Its finalizers are unknown and admission cannot see it, so this takes a right of its own, as in Kubernetes.
    pub async fn delete_undecodable(
        &self,
        write: &Write,
        name: &str,
        options: &DeleteOptions,
        rights: &dyn Rights,
    ) -> Result<bool, ApiError> {
        let key = encoded::key(&write.namespace, name);
        let Some(expected) = self.objects.undecodable(&key).await? else { return Ok(false) };
        rights.require("unsafe-delete-ignore-read-errors").await?;
        if options.uid.is_some() || options.resource_version.is_some() {
            return Err(ApiError::bad_request("preconditions cannot be checked on a value that cannot be decoded"));
        }
        if write.dry_run {
            return Ok(true);
        }
        // After a conflict the value may be a valid object again, which the caller then deletes in the usual way.
        let commit = self.objects.commit(&key, Change::Delete { expected }, None).await?;
        Ok(matches!(commit, Commit::Done(_)))
    }

    /// Deletes each of `objects` as its own request would. An object that is already gone is not an error.
    pub async fn delete_each(
        &self,
        write: &Write,
        objects: &[Arc<Encoded>],
        options: &DeleteOptions,
    ) -> Result<Warnings, ApiError> {
        let delete_one = |object: Arc<Encoded>| async move {
            let write = Write { namespace: object.namespace().to_owned(), ..write.clone() };
            let mut warnings = Vec::new();
            match self.delete(&write, object.name(), options, &mut warnings).await {
                Err(error) if error.code != StatusCode::NOT_FOUND => Err(error),
                _ => Ok(warnings),
            }
        };
        let mut warnings = Vec::new();
        // Memory for the largest object is reserved first, so that a refusal comes before anything is deleted.
        let largest = objects.iter().map(|object| footprint_of(object)).max().unwrap_or(0);
        write.quota.reserve_memory(largest).await?;
        for batch in objects.chunks(CONCURRENT_DELETES) {
            let footprint: usize = batch.iter().map(|object| footprint_of(object)).sum();
            let fits = footprint <= MAX_CONCURRENT_FOOTPRINT && write.quota.reserve_memory(footprint).await.is_ok();
            let concurrency = if fits { batch.len() } else { 1 };
            let deletes = futures::stream::iter(batch.to_vec()).map(delete_one).buffered(concurrency);
            warnings.extend(deletes.try_concat().await?);
        }
        Ok(warnings)
    }

    pub(super) async fn plan_delete(
        &self,
        write: &Write,
        current: &Encoded,
        live: &LiveObject,
        options: &DeleteOptions,
        warnings: &mut Warnings,
    ) -> Result<Plan, ApiError> {
        let name = current.name();
        let stored = live.stored();
        let preconditions = [
            ("UID", &options.uid, metadata::text(stored, "uid"), "deleted and then recreated"),
            ("ResourceVersion", &options.resource_version, &current.revision().to_string(), "modified"),
        ];
        for (field, wanted, actual, fate) in preconditions {
            if let Some(wanted) = wanted
                && wanted != actual
            {
                let wanted = shorten(wanted);
                let why = format!(
                    "the {field} in the precondition ({wanted}) does not match the {field} in record ({actual}). \
                     The object might have been {fate}"
                );
                return Err(ApiError::conflict(self.resource.qualified_kind(), name, why));
            }
        }
        self.run_delete_admission(write, name, &live.versioned, warnings).await?;
        let condition = self.validator.authorize(write, Some(&live.versioned), None).await?;
        let finalizers = finalizers_for(metadata::finalizers(stored).collect(), options.propagation);
        if !metadata::is_deleting(stored) {
            let orphans = finalizers.iter().any(|name| name == ORPHAN_FINALIZER);
            warnings.extend(self.validator.delete_impact_warnings(write, &live.versioned, orphans).await);
        }

        let mut object = stored.clone();
        if finalizers.is_empty() {
            self.rules.put_writer(&mut object, live.writer.clone());
            return Ok(Plan::Remove(object, condition));
        }
        metadata::set_finalizers(&mut object, finalizers);
        metadata::set(&mut object, "deletionGracePeriodSeconds", Some(0.into()));
        if !metadata::is_deleting(&object) {
            metadata::set(&mut object, "deletionTimestamp", Some(metadata::timestamp(jiff::Timestamp::now())));
            metadata::bump_generation(&mut object);
        }
        let is_unchanged = object == *stored;
        if !is_unchanged {
            (self.rules.storage_version.strategy.prepare)(&mut object);
        }
        self.rules.put_writer(&mut object, live.writer.clone());
        Ok(if is_unchanged { Plan::Keep } else { Plan::Store(ObjectToStore::unconditional(object)) })
    }
}

/// Returns the finalizers that an object has after a delete with this propagation policy.
fn finalizers_for(mut finalizers: Vec<&str>, propagation: Option<Propagation>) -> Vec<String> {
    if let Some(propagation) = propagation {
        let wanted = match propagation {
            Propagation::Orphan => Some(ORPHAN_FINALIZER),
            Propagation::Foreground => Some(FOREGROUND_FINALIZER),
            Propagation::Background => None,
        };
        finalizers.retain(|name| Some(*name) == wanted || ![ORPHAN_FINALIZER, FOREGROUND_FINALIZER].contains(name));
        if let Some(wanted) = wanted
            && !finalizers.contains(&wanted)
        {
            finalizers.push(wanted);
        }
    }
    finalizers.into_iter().map(str::to_owned).collect()
}
