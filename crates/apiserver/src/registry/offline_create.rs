//! A create without a server. It has the same steps, except for admission and storage.

use std::hash::{DefaultHasher, Hash, Hasher};

use machinery::decode::Decoded;
use machinery::decode::MAX_BODY_BYTES;
use machinery::field::{Diagnostic, Faults, FieldPath, Reason};
use machinery::metadata;
use machinery::resource::Source;
use machinery::status::ApiError;
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::Value;

use super::create::generate_name;
use super::draft::Draft;
use super::{Rules, Write};
use crate::storage::{self, MAX_VALUE_BYTES};

/// A create that has got as far as validation. It pauses there, so that a set of objects can be
/// checked against each other.
pub struct OfflineCreate<'a> {
    rules: &'a Rules,
    write: Write,
    draft: Draft,
    outcome: OfflineResult,
}

/// The faults and warnings of an [`OfflineCreate`].
#[derive(Debug, Default)]
pub struct OfflineResult {
    /// A server would refuse the object if there is any fault.
    pub faults: Vec<Diagnostic>,
    /// The warnings that a server would send.
    pub warnings: Vec<Diagnostic>,
}

impl Rules {
    /// Starts a create without a server. `body` must have this kind and version, and no other namespace than the
    /// write's.
    pub fn create_offline(&self, write: Write, body: Decoded) -> OfflineCreate<'_> {
        let is_too_large = body.value.to_string().len() > MAX_BODY_BYTES;
        let mut draft = self.draft(body, Source::Body);
        // The server looks no further at a body that is too large, or whose metadata it cannot read.
        let faults = if is_too_large {
            vec![too_large(ApiError::too_large(format_args!("limit is {MAX_BODY_BYTES}")))]
        } else {
            self.unreadable_metadata(&draft.object)
        };
        let warnings = draft.apply_field_validation(write.field_validation);
        let mut outcome = OfflineResult { faults, warnings };
        let object = &mut draft.object;
        self.set_namespace(&write, object);
        let prefix = metadata::text(object, "generateName");
        if !prefix.is_empty() && metadata::get(object, "name").is_none() {
            let name = generate_name(prefix, &mut seeded_by(object));
            metadata::set(object, "name", Some(name.into()));
        }
        if outcome.faults.is_empty()
            && let Some(message) = self.wipe_system_fields_and_record_ownership(&write, object)
        {
            outcome.warnings.push(Diagnostic::warning("metadata.ownerReferences", message));
        }
        self.fill_system_fields(object);
        OfflineCreate { rules: self, write, draft, outcome }
    }
}

fn too_large(refusal: ApiError) -> Diagnostic {
    Diagnostic::new(Reason::TooLong, FieldPath::ROOT, refusal.message)
}

/// The seed comes from the object, so that a message which repeats a generated name is the same on every run.
fn seeded_by(object: &Value) -> StdRng {
    let mut hasher = DefaultHasher::new();
    object.hash(&mut hasher);
    StdRng::seed_from_u64(hasher.finish())
}

impl OfflineCreate<'_> {
    /// Returns the object as it would be stored, even if it is invalid, without the fields that differ from one create
    /// to the next.
    pub fn stored(&self) -> Value {
        let mut stored = match self.rules.in_storage_version(&self.draft.object) {
            Some(mut converted) => {
                self.rules.storage_version.normalize(&mut converted);
                converted
            }
            None => self.draft.object.clone(),
        };
        for field in ["uid", "creationTimestamp", "resourceVersion", "managedFields"] {
            metadata::set(&mut stored, field, None);
        }
        stored
    }

    /// Validates the object. `check_cross_object` takes the place of [`super::CrossObjectValidator::check`].
    pub fn validate(self, check_cross_object: impl FnOnce(&Value, &mut Faults)) -> OfflineResult {
        let stored_bytes = self.stored().to_string().len();
        let OfflineCreate { rules, write, draft: Draft { object, strict_errors }, mut outcome } = self;
        if !outcome.faults.is_empty() {
            return outcome;
        }
        let mut result = rules.validate_alone(&write, &object, None);
        check_cross_object(&object, &mut result.faults);
        result.run_final_checks(&write, &object);
        outcome.faults.extend(result.faults.into_vec());
        outcome.faults.extend(strict_errors);
        outcome.warnings.extend(result.warnings);
        if outcome.faults.is_empty() {
            outcome.warnings.extend(metadata::finalizer_warnings(&object, None));
            if stored_bytes > MAX_VALUE_BYTES {
                outcome.faults.push(too_large(storage::Error::TooLarge.into()));
            }
        }
        outcome
    }
}
