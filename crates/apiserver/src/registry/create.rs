//! The create verb, including `generateName`.

use std::sync::Arc;

use http::StatusCode;
use machinery::decode::Decoded;
use machinery::encoded::{self, Encoded, Revision};
use machinery::metadata;
use machinery::resource::Source;
use machinery::status::ApiError;
use rand::seq::IndexedRandom;
use serde_json::Value;

use super::admit::Subject;
use super::checks::Validated;
use super::draft::Draft;
use super::guaranteed_update::ObjectToStore;
use super::{Endpoint, Warnings, Write};
use crate::admission::Operation;
use crate::storage::Freshness;

const GENERATED_NAME_TRIES: usize = 8;
const SUFFIX_LENGTH: usize = 5;
const MAX_PREFIX_LENGTH: usize = 63 - SUFFIX_LENGTH;
/// The alphabet has no vowels, and no digits that look like them, so that a suffix never spells a word.
const SUFFIX_ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";

impl Endpoint {
    pub async fn create(
        &self,
        write: &Write,
        body: Decoded,
        warnings: &mut Warnings,
    ) -> Result<Arc<Encoded>, ApiError> {
        let draft = self.draft(write, body, Source::Body, warnings)?;
        let strict_errors = draft.strict_errors.clone();
        self.create_from(write, draft, warnings)
            .await
            .map_err(|error| self.strict_errors_first(&strict_errors, Source::Body, error))
    }

    async fn create_from(
        &self,
        write: &Write,
        mut draft: Draft,
        warnings: &mut Warnings,
    ) -> Result<Arc<Encoded>, ApiError> {
        let owners_warning = self.rules.wipe_system_fields_and_record_ownership(write, &mut draft.object);
        if draft.strict_errors.is_empty() {
            warnings.extend(owners_warning);
        }
        self.before_create(write, &mut draft.object, warnings).await?;

        let prefix = metadata::text(&draft.object, "generateName");
        if prefix.is_empty() || metadata::get(&draft.object, "name").is_some() {
            let name = metadata::text(&draft.object, "name").to_owned();
            let has_prefix = !prefix.is_empty();
            let created = self.insert(write, draft, Source::Body, warnings).await?;
            return created.ok_or_else(|| self.name_taken(&name, has_prefix));
        }

        let earlier_warnings = warnings.len();
        let mut name = String::new();
        for _ in 0..GENERATED_NAME_TRIES {
            warnings.truncate(earlier_warnings);
            name = generate_name(prefix, &mut rand::rng());
            let mut named = draft.clone();
            metadata::set(&mut named.object, "name", Some(name.as_str().into()));
            if let Some(created) = self.insert(write, named, Source::Body, warnings).await? {
                return Ok(created);
            }
        }
        Err(self.name_taken(&name, true))
    }

    fn name_taken(&self, name: &str, has_prefix: bool) -> ApiError {
        let mut error = ApiError::already_exists(self.resource.qualified_plural(), name);
        if !has_prefix {
            return error;
        }
        error.message.push_str(", the server was not able to generate a unique name for the object");
        error.retry_after(1)
    }

    /// Runs mutating admission, then sets the fields that only the server may set.
    pub(super) async fn before_create(
        &self,
        write: &Write,
        object: &mut Value,
        warnings: &mut Warnings,
    ) -> Result<(), ApiError> {
        let name = metadata::text(object, "name").to_owned();
        let subject = Subject { operation: Operation::Create, name: &name, old: None };
        self.run_mutating_admission(write, subject, object, warnings).await?;
        self.rules.fill_system_fields(object);
        Ok(())
    }

    /// Validates a new object, runs validating admission and stores the object. Returns `None` if its name is taken.
    pub(super) async fn insert(
        &self,
        write: &Write,
        draft: Draft,
        source: Source,
        warnings: &mut Warnings,
    ) -> Result<Option<Arc<Encoded>>, ApiError> {
        let Validated { converted, condition } = self.validate(write, &draft, None, source, warnings).await?;
        let name = metadata::text(&draft.object, "name");
        let subject = Subject { operation: Operation::Create, name, old: None };
        self.run_validating_admission(write, subject, &draft.object, warnings).await?;
        let key = encoded::key(&write.namespace, name);
        if write.dry_run && self.objects.get(&key, Freshness::Latest).await?.is_some() {
            return Ok(None);
        }
        if !write.dry_run
            && metadata::text(&draft.object, "resourceVersion").parse().is_ok_and(|given: Revision| given != 0)
        {
            // kube-apiserver also answers this with a 500 that has no reason.
            let message = "resourceVersion should not be set on objects to be created";
            return Err(ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "", message));
        }
        let mut object = converted.unwrap_or(draft.object);
        self.prepare_status(&mut object);
        let writer = self.rules.writer_after(write, &Value::Null, None);
        self.rules.put_writer(&mut object, writer);
        let to_store = ObjectToStore { object, source, condition };
        self.store(write, &key, None, to_store, warnings).await
    }
}

pub(super) fn generate_name(prefix: &str, random: &mut impl rand::Rng) -> String {
    let suffix = (0..SUFFIX_LENGTH).filter_map(|_| SUFFIX_ALPHABET.choose(random).copied().map(char::from));
    prefix.chars().take(MAX_PREFIX_LENGTH).chain(suffix).collect()
}
