//! A create without a server: the same steps, less admission and storage.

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
    verdict: Verdict,
}

#[derive(Debug, Default)]
pub struct Verdict {
    /// Any fault refuses the object.
    pub faults: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

impl Rules {
    /// `body` has this kind and version, and no other namespace than the write's.
    pub fn create_offline(&self, write: Write, body: Decoded) -> OfflineCreate<'_> {
        let is_too_large = body.value.to_string().len() > MAX_BODY_BYTES;
        let mut draft = self.draft(body, Source::Body);
        // The server looks no further at a body that is too large, or whose metadata it cannot read.
        let faults = match is_too_large {
            true => vec![too_large(ApiError::too_large(format_args!("limit is {MAX_BODY_BYTES}")))],
            false => self.unreadable_metadata(&draft.object),
        };
        let warnings = draft.apply_field_validation(write.field_validation);
        let mut verdict = Verdict { faults, warnings };
        let object = &mut draft.object;
        self.set_namespace(&write, object);
        let prefix = metadata::text(object, "generateName");
        if !prefix.is_empty() && metadata::get(object, "name").is_none() {
            let name = generate_name(prefix, &mut seeded_by(object));
            metadata::set(object, "name", Some(name.into()));
        }
        if verdict.faults.is_empty()
            && let Some(message) = self.adopt_new(&write, object)
        {
            verdict.warnings.push(Diagnostic::warning("metadata.ownerReferences", message));
        }
        self.set_first_fields(object);
        OfflineCreate { rules: self, write, draft, verdict }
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
    /// The object as it would be stored, valid or not, less what differs from one create to the next.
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

    /// `check_relations` stands for [`super::CrossObjectValidator::check`].
    pub fn validate(self, check_relations: impl FnOnce(&Value, &mut Faults)) -> Verdict {
        let stored_bytes = self.stored().to_string().len();
        let OfflineCreate { rules, write, draft: Draft { object, strict_errors }, mut verdict } = self;
        if !verdict.faults.is_empty() {
            return verdict;
        }
        let mut result = rules.validate_alone(&write, &object, None);
        check_relations(&object, &mut result.faults);
        result.conclude(&write, &object);
        verdict.faults.extend(result.faults.into_vec());
        verdict.faults.extend(strict_errors);
        verdict.warnings.extend(result.warnings);
        if verdict.faults.is_empty() {
            verdict.warnings.extend(metadata::finalizer_warnings(&object, None));
            if stored_bytes > MAX_VALUE_BYTES {
                verdict.faults.push(too_large(storage::Error::TooLarge.into()));
            }
        }
        verdict
    }
}
