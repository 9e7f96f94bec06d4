//! Delete and deletecollection. We only edit finalizers; the cluster's garbage collector cascades.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use http::StatusCode;
use machinery::encoded::{self, Encoded};
use machinery::field::shorten;
use machinery::metadata::{self, FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use machinery::status::ApiError;

use super::apply::Live;
use super::guaranteed_update::{Approved, Intent, Outcome, Plan, footprint_of};
use super::{Endpoint, Rights, Warnings, Write};
use crate::storage::{Change, Commit};

/// One deletecollection runs this many deletes at once, which is enough for storage to sync them in batches.
const CONCURRENT_DELETES: usize = 16;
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
        self.guaranteed_update(write, name, Intent::Delete(options), warnings).await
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
        // After a conflict the value may be a valid object again, which the caller then deletes in the usual way.
        Ok(write.dry_run
            || matches!(self.objects.commit(&key, Change::Delete { expected }, None).await?, Commit::Done(_)))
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
        write.allowance.make_room(objects.iter().map(|object| footprint_of(object)).max().unwrap_or(0)).await?;
        for some in objects.chunks(CONCURRENT_DELETES) {
            let together: usize = some.iter().map(|object| footprint_of(object)).sum();
            let fits = together <= MAX_CONCURRENT_FOOTPRINT && write.allowance.make_room(together).await.is_ok();
            let deletes =
                futures::stream::iter(some.to_vec()).map(delete_one).buffered(if fits { some.len() } else { 1 });
            warnings.extend(deletes.try_concat().await?);
        }
        Ok(warnings)
    }

    pub(super) async fn plan_delete(
        &self,
        write: &Write,
        current: &Encoded,
        live: &Live,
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
            if let Some(wanted) = wanted.as_deref().filter(|wanted| *wanted != actual).map(shorten) {
                let why = format!(
                    "the {field} in the precondition ({wanted}) does not match the {field} in record ({actual}). \
                     The object might have been {fate}"
                );
                return Err(ApiError::conflict(self.resource.qualified_kind(), name, why));
            }
        }
        self.approve_delete(write, name, &live.shown, warnings).await?;
        let basis = self.relations.authorize(write, Some(&live.shown), None).await?;
        let finalizers = finalizers_for(metadata::finalizers(stored).collect(), options.propagation);
        if !metadata::is_deleting(stored) {
            let orphans = finalizers.iter().any(|name| name == ORPHAN_FINALIZER);
            warnings.extend(self.relations.consequences_of_delete(write, &live.shown, orphans).await);
        }

        let mut object = stored.clone();
        if finalizers.is_empty() {
            self.rules.put_writer(&mut object, live.writer.clone());
            return Ok(Plan::Remove(object, basis));
        }
        metadata::set_finalizers(&mut object, finalizers);
        metadata::set(&mut object, "deletionGracePeriodSeconds", Some(0.into()));
        if !metadata::is_deleting(&object) {
            metadata::set(&mut object, "deletionTimestamp", Some(metadata::timestamp(jiff::Timestamp::now())));
            metadata::bump_generation(&mut object);
            (self.rules.storage_version.strategy.prepare)(&mut object);
        }
        let is_unchanged = object == *stored;
        self.rules.put_writer(&mut object, live.writer.clone());
        Ok(if is_unchanged { Plan::Keep } else { Plan::Store(Approved::outright(object)) })
    }
}

fn finalizers_for(mut held: Vec<&str>, propagation: Option<Propagation>) -> Vec<String> {
    if let Some(propagation) = propagation {
        let wanted = match propagation {
            Propagation::Orphan => Some(ORPHAN_FINALIZER),
            Propagation::Foreground => Some(FOREGROUND_FINALIZER),
            Propagation::Background => None,
        };
        held.retain(|name| Some(*name) == wanted || ![ORPHAN_FINALIZER, FOREGROUND_FINALIZER].contains(name));
        held.extend(wanted.filter(|wanted| !held.contains(wanted)));
    }
    held.into_iter().map(str::to_owned).collect()
}
