//! Create.

use std::sync::Arc;

use http::StatusCode;
use rand::seq::IndexedRandom;

use super::checks::{Draft, Source};
use super::swap::encode;
use super::{Endpoint, Write};
use crate::admission::Operation;
use crate::machinery::decode::Decoded;
use crate::machinery::encoded::{self, Encoded};
use crate::machinery::metadata;
use crate::machinery::status::ApiError;
use crate::storage::{Change, Commit, Freshness};

const GENERATED_NAME_TRIES: usize = 8;
const SUFFIX_LENGTH: usize = 5;
const MAX_PREFIX_LENGTH: usize = 63 - SUFFIX_LENGTH;
/// No vowels, and no digits that look like them, so that a suffix never spells a word.
const SUFFIX_ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";

impl Endpoint {
    pub async fn create(&self, write: &mut Write, body: Decoded) -> Result<Arc<Encoded>, ApiError> {
        let mut draft = self.draft(write, body)?;
        self.admit(Operation::Create, write, metadata::text(&draft.object, "name")).await?;
        stamp_new(&mut draft);
        (self.version.strategy.prepare)(&mut draft.object);

        let prefix = metadata::text(&draft.object, "generateName");
        if prefix.is_empty() || metadata::get(&draft.object, "name").is_some() {
            let name = metadata::text(&draft.object, "name").to_owned();
            let created = self.insert(write, draft).await?;
            return created.ok_or_else(|| ApiError::already_exists(self.resource.qualified_plural(), &name));
        }

        let earlier_warnings = write.warnings.len();
        let mut name = String::new();
        for _ in 0..GENERATED_NAME_TRIES {
            write.warnings.truncate(earlier_warnings);
            name = generate_name(prefix);
            let mut named = Draft { object: draft.object.clone(), strays: draft.strays.clone() };
            metadata::set(&mut named.object, "name", Some(name.as_str().into()));
            if let Some(created) = self.insert(write, named).await? {
                return Ok(created);
            }
        }
        let mut error = ApiError::already_exists(self.resource.qualified_plural(), &name).retry_after(1);
        error.message.push_str(", the server was not able to generate a unique name for the object");
        Err(error)
    }

    /// `None` if the name is taken.
    async fn insert(&self, write: &mut Write, draft: Draft) -> Result<Option<Arc<Encoded>>, ApiError> {
        let mut object = self.finish(write, draft, None, Source::Body)?;
        if !matches!(metadata::text(&object, "resourceVersion"), "" | "0") {
            // A 500 with no reason is what kube-apiserver answers.
            let message = "resourceVersion should not be set on objects to be created";
            return Err(ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "", message));
        }
        metadata::set(&mut object, "resourceVersion", None);
        let key = encoded::key(&write.namespace, metadata::text(&object, "name"));
        let value = encode(&object)?;
        let revision = if write.dry_run {
            self.objects.get(&key, Freshness::Latest).await?.is_none().then_some(0)
        } else {
            match self.objects.commit(&key, Change::Create(value.clone())).await? {
                Commit::Done(revision) => Some(revision),
                Commit::Conflict => None,
            }
        };
        Ok(revision.map(|revision| Encoded::from_stored(key, revision, &value).map(Arc::new)).transpose()?)
    }
}

/// Sets the fields that only the server may set on a new object.
fn stamp_new(draft: &mut Draft) {
    let object = &mut draft.object;
    metadata::set_field(object, "status", None);
    metadata::set(object, "uid", Some(uuid::Uuid::new_v4().to_string().into()));
    metadata::set(object, "creationTimestamp", Some(metadata::timestamp(jiff::Timestamp::now())));
    metadata::set(object, "generation", Some(1.into()));
    metadata::set(object, "deletionTimestamp", None);
    metadata::set(object, "deletionGracePeriodSeconds", None);
}

fn generate_name(prefix: &str) -> String {
    let mut random = rand::rng();
    let suffix = (0..SUFFIX_LENGTH).filter_map(|_| SUFFIX_ALPHABET.choose(&mut random).copied().map(char::from));
    prefix.chars().take(MAX_PREFIX_LENGTH).chain(suffix).collect()
}
