//! Delete and deletecollection. We only edit finalizers; the cluster's garbage collector cascades.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use http::StatusCode;

use super::swap::{Intent, Outcome, Plan};
use super::{Endpoint, Write};
use crate::admission::Operation;
use crate::machinery::encoded::Encoded;
use crate::machinery::field::shorten;
use crate::machinery::metadata::{self, FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use crate::machinery::status::ApiError;

/// Deletes in flight for one deletecollection, enough for storage to sync them in batches.
const CONCURRENT_DELETES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    Orphan,
    Background,
    Foreground,
}

#[derive(Clone, Debug, Default)]
pub struct DeleteOptions {
    /// `None` keeps whatever finalizers the object has.
    pub propagation: Option<Propagation>,
    pub uid: Option<String>,
    pub resource_version: Option<String>,
}

impl Endpoint {
    pub async fn delete(&self, write: &mut Write, name: &str, options: &DeleteOptions) -> Result<Outcome, ApiError> {
        self.swap(write, name, Intent::Delete(options)).await
    }

    /// Deletes each of `objects` as its own request would. Those already gone are no error.
    pub async fn delete_each(
        &self,
        write: &mut Write,
        objects: &[Arc<Encoded>],
        options: &DeleteOptions,
    ) -> Result<(), ApiError> {
        let template = &*write;
        let delete_one = |object: Arc<Encoded>| async move {
            let mut write =
                Write { namespace: object.namespace().to_owned(), warnings: Vec::new(), ..template.clone() };
            match self.delete(&mut write, object.name(), options).await {
                Err(error) if error.code != StatusCode::NOT_FOUND => Err(error),
                _ => Ok(write.warnings),
            }
        };
        let deletes = futures::stream::iter(objects.to_vec()).map(delete_one).buffered(CONCURRENT_DELETES);
        let warnings: Vec<String> = deletes.try_concat().await?;
        write.warnings.extend(warnings);
        Ok(())
    }

    pub(super) async fn plan_delete(
        &self,
        write: &mut Write,
        current: &Encoded,
        options: &DeleteOptions,
    ) -> Result<Plan, ApiError> {
        let name = current.name();
        let stored = self.stored_value(current)?;
        let preconditions = [
            ("UID", &options.uid, metadata::text(&stored, "uid"), "deleted and then recreated"),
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
        self.admit(Operation::Delete, write, name).await?;

        let finalizers = finalizers_for(metadata::finalizers(&stored).collect(), options.propagation);
        if finalizers.is_empty() {
            return Ok(Plan::Remove(stored));
        }
        let mut object = stored.clone();
        metadata::set_finalizers(&mut object, finalizers);
        if !metadata::is_deleting(&object) {
            metadata::set(&mut object, "deletionTimestamp", Some(metadata::timestamp(jiff::Timestamp::now())));
            metadata::set(&mut object, "deletionGracePeriodSeconds", Some(0.into()));
            metadata::bump_generation(&mut object);
            (self.storage_version.strategy.prepare)(&mut object);
        }
        Ok(if object == stored { Plan::Keep } else { Plan::Store(object) })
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
