//! The validation of an object by itself, in one version of one resource. It does no I/O.

use machinery::decode::{Extent, MAX_DEPTH};
use machinery::field::{Diagnostic, Faults, FieldPath, Node};
use machinery::metadata;
use machinery::resource::{Resource, Version, same_content};
use serde_json::Value;

use super::apply::LiveObject;
use super::{FieldValidation, Part, Warnings, Write};

/// The steps of a write that need neither storage nor a cluster.
pub struct Rules {
    /// The resource that the rules belong to.
    pub resource: &'static Resource,
    /// The version that objects are written in.
    pub version: &'static Version,
    /// The `apiVersion` of objects in that version.
    pub api_version: String,
    pub(super) storage_version: &'static Version,
}

/// A resource's storage version is not among its versions.
#[derive(Debug, thiserror::Error)]
#[error("{0} does not declare its storage version")]
pub struct BadDeclaration(&'static str);

/// The faults and warnings that validation has found so far.
pub(super) struct ValidationResult {
    pub faults: Faults,
    pub warnings: Vec<Diagnostic>,
    /// The object in the storage version. It is `None` if that is the request's version, or if the object has faults.
    pub converted: Option<Value>,
    /// Whether anything outside metadata and status is new.
    pub is_changed: bool,
}

impl Rules {
    /// Returns the rules of each version of a resource.
    pub fn of(resource: &'static Resource) -> Result<Vec<Rules>, BadDeclaration> {
        let storage_version = resource.versions.iter().find(|version| version.name == resource.storage_version);
        let storage_version = storage_version.ok_or(BadDeclaration(resource.plural))?;
        let of_version = |version: &'static Version| Rules {
            resource,
            version,
            api_version: resource.api_version(version.name),
            storage_version,
        };
        Ok(resource.versions.iter().map(of_version).collect())
    }

    /// Converts an object, or returns `None` if this version is the storage version.
    pub(super) fn in_storage_version(&self, object: &Value) -> Option<Value> {
        (self.version.name != self.storage_version.name)
            .then(|| self.resource.convert(object.clone(), self.storage_version.name))
    }

    pub(super) fn is_own_kind(&self, object: &Value) -> bool {
        object.get("kind").is_some_and(|kind| kind == self.resource.kind)
    }

    /// Returns the faults in the metadata that would keep a Go client from decoding the object.
    pub(super) fn unreadable_metadata(&self, object: &Value) -> Vec<Diagnostic> {
        let mut faults = Faults::default();
        self.version.validate_field(Node::root(object), "metadata", &mut faults);
        faults.into_vec()
    }

    pub(super) fn validate_alone(&self, write: &Write, object: &Value, live: Option<&LiveObject>) -> ValidationResult {
        let versioned = live.map(|live| &live.versioned);
        let stored = live.map(LiveObject::stored);
        let mut faults = Faults::default();
        self.validate_kind_and_metadata(object, versioned, &mut faults);
        if self.is_own_kind(object) {
            self.version.validate_changes(object, versioned, &mut faults);
        }
        let warnings = faults.drain_warnings();

        let mut converted = if faults.is_empty() { self.in_storage_version(object) } else { None };
        if let Some(converted) = &mut converted
            && self.resource.conversion.is_some()
        {
            // A client can edit the conversion annotation, so the fields that it carried are validated too.
            self.storage_version.normalize(converted);
            if write.part == Part::Main {
                metadata::set_field(converted, "status", stored.and_then(|old| old.get("status")).cloned());
            }
            self.storage_version.validate_changes(converted, stored, &mut faults);
        }
        // Warnings about the converted object would name fields of a version that the client did not send.
        faults.drain_warnings();
        let is_changed = match &converted {
            Some(converted) => stored.is_none_or(|stored| !same_content(converted, stored)),
            None => versioned.is_none_or(|versioned| !same_content(object, versioned)),
        };
        ValidationResult { faults, warnings, converted, is_changed }
    }

    fn validate_kind_and_metadata(&self, object: &Value, old: Option<&Value>, faults: &mut Faults) {
        let root = Node::root(object);
        let kind = root.field("kind");
        if kind.as_str() != Some(self.resource.kind) {
            faults.invalid(kind.path, kind.value, format_args!("must be {}", self.resource.kind));
            if old.is_none() {
                return;
            }
        }
        self.version.validate_field(root, "metadata", faults);
        match old {
            None => metadata::validate_name(root.field("metadata"), self.resource.name_rule, faults),
            Some(old) => metadata::validate_update(object, old, faults),
        }
        let is_storage_version = self.version.name == self.storage_version.name;
        let conversion = if is_storage_version { None } else { self.resource.conversion.as_ref() };
        metadata::validate(root.field("metadata"), conversion.map(|conversion| conversion.annotation), faults);
        if let Some(conversion) = conversion {
            (conversion.check)(root, faults);
        }
    }
}

impl ValidationResult {
    /// Moves the warnings so far to the reply, which carries them even if a later step fails.
    pub(super) fn send_warnings(&mut self, reply: &mut Warnings) {
        reply.extend(self.warnings.drain(..).map(|warning| warning.to_string()));
    }

    /// Runs the last checks, which come after the cross-object ones.
    pub(super) fn run_final_checks(&mut self, write: &Write, object: &Value) {
        let ValidationResult { faults, warnings, converted, .. } = self;
        match write.field_validation {
            FieldValidation::Strict => faults.refuse_undeclared(),
            FieldValidation::Warn => faults.warn_of_undeclared(),
            FieldValidation::Ignore => {}
        }
        warnings.extend(faults.drain_warnings());
        // A client must be able to send the stored object back, and request bodies have this limit.
        if Extent::of(converted.as_ref().unwrap_or(object)).depth > MAX_DEPTH {
            faults.forbidden(
                FieldPath::ROOT,
                format_args!("with its managedFields, the object nests more than {MAX_DEPTH} levels deep"),
            );
        }
    }
}
