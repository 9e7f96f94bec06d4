//! The edits that prepare a decoded body for validation. They do no I/O.

use machinery::decode::Decoded;
use machinery::field::{Diagnostic, FieldPath};
use machinery::resource::Source;
use machinery::{metadata, uid};
use serde_json::Value;

use super::rules::Rules;
use super::{FieldValidation, Write};

const SYSTEM_FIELDS: [&str; 4] = ["uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"];

/// An object that has been received but not yet validated, in the request's version.
#[derive(Clone)]
pub struct Draft {
    pub object: Value,
    /// Unknown and duplicate fields that strict validation refuses. The refusal waits for the other
    /// checks, so that one reply lists every fault.
    pub strict_errors: Vec<Diagnostic>,
}

/// The message names the field, because kube-apiserver lists these messages without their fields.
fn strict_error(what: &str, path: FieldPath) -> Diagnostic {
    let message = format!("{what} {:?}", path.to_string());
    Diagnostic::forbidden_key(path, message)
}

impl Draft {
    /// Keeps the unknown and duplicate fields only if they refuse the write, and returns the ones to warn of.
    pub(super) fn apply_field_validation(&mut self, validation: FieldValidation) -> Vec<Diagnostic> {
        match validation {
            FieldValidation::Strict => Vec::new(),
            FieldValidation::Warn => std::mem::take(&mut self.strict_errors),
            FieldValidation::Ignore => {
                self.strict_errors.clear();
                Vec::new()
            }
        }
    }
}

impl Rules {
    /// Prunes and defaults a body.
    pub(super) fn draft(&self, body: Decoded, source: Source) -> Draft {
        let Decoded { value: mut object, duplicates } = body;
        self.take_writer(&mut object);
        let mut unknown = self.version.normalize_from(source, &mut object);
        if !self.is_own_kind(&object) {
            unknown.retain(|path| path.is_inside("metadata"));
        }
        let duplicates = duplicates.into_iter().map(|path| strict_error("duplicate field", path));
        let unknown = unknown.into_iter().map(|path| strict_error("unknown field", path));
        Draft { object, strict_errors: duplicates.chain(unknown).collect() }
    }

    pub(super) fn set_namespace(&self, write: &Write, object: &mut Value) {
        metadata::set(object, "namespace", self.resource.namespaced.then(|| write.namespace.as_str().into()));
    }

    /// Removes the system fields from a new object, and makes the field manager the owner of the rest. Returns the
    /// warning about repeated owner references, if there were any.
    pub(super) fn wipe_system_fields_and_record_ownership(&self, write: &Write, object: &mut Value) -> Option<String> {
        let warning = metadata::dedupe_owners(object, metadata::Stage::Received);
        for field in SYSTEM_FIELDS {
            metadata::set(object, field, None);
        }
        self.record_ownership(write, None, object);
        warning
    }

    /// Sets the fields that only the server may set on a new object, and runs the strategy's `prepare`.
    pub(super) fn fill_system_fields(&self, object: &mut Value) {
        if self.version.has_status {
            metadata::set_field(object, "status", None);
        }
        metadata::set(object, "uid", Some(uid::random_uuid().into()));
        metadata::set(object, "creationTimestamp", Some(metadata::timestamp(jiff::Timestamp::now())));
        metadata::set(object, "generation", Some(1.into()));
        (self.version.strategy.prepare)(object);
    }
}
