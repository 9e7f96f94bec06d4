//! A create without a server: the same steps, less admission and storage.

use std::hash::{DefaultHasher, Hash, Hasher};

use machinery::decode::Decoded;
use machinery::decode::MAX_BODY_BYTES;
use machinery::field::{Fault, Faults};
use machinery::metadata;
use machinery::resource::Source;
use machinery::status::ApiError;
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::Value;

use super::create::generate_name;
use super::draft::{Draft, Stray};
use super::{Rules, Warnings, Write};
use crate::storage::{self, MAX_VALUE_BYTES};

/// A create that has got as far as validation. It pauses there, so that a set of objects can be
/// judged against each other.
pub struct OfflineCreate<'a> {
    rules: &'a Rules,
    write: Write,
    draft: Draft,
    verdict: Verdict,
}

#[derive(Debug, Default)]
pub struct Verdict {
    /// Any of these refuses the object.
    pub faults: Vec<Remark>,
    pub warnings: Vec<Remark>,
}

#[derive(Debug)]
pub struct Remark {
    /// Empty for the object as a whole.
    pub field: String,
    pub message: String,
}

impl From<Fault> for Remark {
    fn from(Fault { field, message, .. }: Fault) -> Self {
        Remark { field: if field == "<nil>" { String::new() } else { field }, message }
    }
}

impl From<Stray> for Remark {
    fn from(stray: Stray) -> Self {
        Remark { message: stray.to_string(), field: stray.path }
    }
}

impl Remark {
    pub fn new(field: &str, message: impl Into<String>) -> Self {
        Remark { field: field.to_owned(), message: message.into() }
    }

    /// The warnings of validation start with their field.
    fn of_warning(warning: String) -> Self {
        let (field, message) = warning.split_once(": ").unwrap_or(("", &warning));
        Remark::new(field, message)
    }
}

impl Rules {
    /// `body` has this kind and version, and no other namespace than the write's.
    pub fn rehearse(&self, write: Write, body: Decoded) -> OfflineCreate<'_> {
        let is_too_large = body.value.to_string().len() > MAX_BODY_BYTES;
        let mut draft = self.draft(body, Source::Body);
        // After either of these the server looks no further.
        let faults = match is_too_large {
            true => vec![Remark::new("", ApiError::too_large(format_args!("limit is {MAX_BODY_BYTES}")).message)],
            false => self.unreadable_metadata(&draft.object).into_iter().map(Remark::from).collect(),
        };
        let warnings = draft.tolerate_strays(write.field_validation).into_iter().map(Remark::from).collect();
        let (mut verdict, object) = (Verdict { faults, warnings }, &mut draft.object);
        self.set_namespace(&write, object);
        let prefix = metadata::text(object, "generateName");
        if !prefix.is_empty() && metadata::get(object, "name").is_none() {
            let name = generate_name(prefix, &mut seeded_by(object));
            metadata::set(object, "name", Some(name.into()));
        }
        if verdict.faults.is_empty() {
            let field = "metadata.ownerReferences".to_owned();
            verdict.warnings.extend(self.adopt_new(&write, object).map(|message| Remark { field, message }));
        }
        self.set_first_fields(object);
        OfflineCreate { rules: self, write, draft, verdict }
    }
}

/// So that a message which repeats a generated name is the same on every run.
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
    pub fn finish(self, check_relations: impl FnOnce(&Value, &mut Faults)) -> Verdict {
        let stored_bytes = self.stored().to_string().len();
        let OfflineCreate { rules, write, draft: Draft { object, strays }, mut verdict } = self;
        if !verdict.faults.is_empty() {
            return verdict;
        }
        let mut warnings = Warnings::new();
        let mut examination = rules.examine(&write, &object, None, &mut warnings);
        check_relations(&object, &mut examination.faults);
        examination.conclude(&write, &object, &mut warnings);
        verdict.faults.extend(examination.faults.into_vec().into_iter().map(Remark::from));
        verdict.faults.extend(strays.into_iter().map(Remark::from));
        if verdict.faults.is_empty() {
            warnings.extend(metadata::finalizer_warnings(&object, None));
            let too_large = || Remark::new("", ApiError::from(storage::Error::TooLarge).message);
            verdict.faults.extend((stored_bytes > MAX_VALUE_BYTES).then(too_large));
        }
        verdict.warnings.extend(warnings.into_iter().map(Remark::of_warning));
        verdict
    }
}
