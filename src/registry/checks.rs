//! The steps that turn a decoded body into an object fit to store. Create and update share them.

use serde_json::Value;

use super::apply::Live;
use super::resource::Version;
use super::{Endpoint, FieldValidation, Part, Warnings, Write};
use crate::machinery::decode::{Decoded, Extent, MAX_DEPTH};
use crate::machinery::field::{Faults, Node, quote, shorten};
use crate::machinery::metadata;
use crate::machinery::status::{ApiError, Qualified};

/// An object on its way in, in the request's version.
#[derive(Clone)]
pub struct Draft {
    pub object: Value,
    /// Unknown and duplicate fields that strict validation refuses. The refusal waits for the other
    /// checks, so that one reply lists every fault.
    pub strays: Vec<Stray>,
}

#[derive(Clone)]
pub struct Stray {
    path: String,
    what: &'static str,
}

impl std::fmt::Display for Stray {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {:?}", self.what, self.path)
    }
}

/// How an object reached us. kube-apiserver treats each way a little differently.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Body,
    Patch,
    Apply,
}

fn is_content(field: &str) -> bool {
    !matches!(field, "apiVersion" | "kind" | "metadata" | "status")
}

/// Whether two objects agree on everything outside metadata and status.
pub fn same_content(left: &Value, right: &Value) -> bool {
    fn content(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
        object.as_object().into_iter().flatten().filter(|(field, _)| is_content(field))
    }
    content(left).eq(content(right))
}

impl Version {
    /// Prunes and defaults, and returns the paths of the fields that it pruned.
    pub(super) fn normalize(&self, object: &mut Value) -> Vec<String> {
        self.normalize_from(Source::Body, object)
    }

    fn normalize_from(&self, source: Source, object: &mut Value) -> Vec<String> {
        metadata::tidy(object);
        let mut unknown =
            if source == Source::Apply { self.schema.prune_applied(object) } else { self.schema.prune(object) };
        // The order in which kube-apiserver reports them.
        unknown.sort_by_cached_key(|path| (!path.starts_with("metadata."), path.clone()));
        self.schema.apply_defaults(object);
        (self.strategy.prepare)(object);
        unknown
    }

    fn validate_field(&self, root: Node<'_>, name: &str, faults: &mut Faults) {
        if let Some(schema) = self.schema.property(name).filter(|_| root.value.get(name).is_some()) {
            schema.validate(root.field(name), faults);
        }
    }

    /// Checks the parts of `object` that differ from `old`. What was stored under earlier rules
    /// must not stop a finalizer from being removed.
    fn validate_changes(&self, object: &Value, old: Option<&Value>, faults: &mut Faults) {
        let root = Node::root(object);
        if old.is_none_or(|old| !same_content(object, old)) {
            for missing in self.schema.required().iter().filter(|name| is_content(name) && object.get(name).is_none()) {
                faults.required(missing, "");
            }
            for (name, _) in root.entries().filter(|(name, _)| is_content(name)) {
                self.validate_field(root, name, faults);
            }
            (self.strategy.validate)(root, faults);
        }
        if old.is_some_and(|old| old.get("status") != object.get("status")) {
            self.validate_field(root, "status", faults);
        }
    }
}

impl Endpoint {
    /// Checks that a body is of this kind and namespace, then prunes and defaults it.
    pub(super) fn draft(
        &self,
        write: &Write,
        body: Decoded,
        source: Source,
        warnings: &mut Warnings,
    ) -> Result<Draft, ApiError> {
        let Decoded { value: mut object, duplicates } = body;
        let mut unknown = self.version.normalize_from(source, &mut object);
        if source != Source::Apply {
            self.check_readable(&object).map_err(|why| self.undecodable(source, why))?;
        }
        if !self.is_own_kind(&object) {
            unknown.retain(|path| path.starts_with("metadata."));
        }
        let duplicates = duplicates.into_iter().map(|path| Stray { path, what: "duplicate field" });
        let mut strays: Vec<Stray> =
            duplicates.chain(unknown.into_iter().map(|path| Stray { path, what: "unknown field" })).collect();
        match write.field_validation {
            FieldValidation::Strict => {}
            FieldValidation::Warn => warnings.extend(strays.drain(..).map(|stray| stray.to_string())),
            FieldValidation::Ignore => strays.clear(),
        }

        self.check_identity(write, &object).map_err(|error| self.strays_first(&strays, source, error))?;
        self.set_namespace(write, &mut object);
        Ok(Draft { object, strays })
    }

    /// What must hold for a Go client to decode the object at all.
    fn check_readable(&self, object: &Value) -> Result<(), String> {
        if object.get("kind").and_then(Value::as_str).is_none_or(str::is_empty) {
            return Err(format!("Object 'Kind' is missing: set kind to {}", self.resource.kind));
        }
        let mut faults = Faults::default();
        self.version.validate_field(Node::root(object), "metadata", &mut faults);
        faults.into_vec().first().map_or(Ok(()), |fault| Err(fault.to_string()))
    }

    fn is_own_kind(&self, object: &Value) -> bool {
        object.get("kind").is_some_and(|kind| kind == self.resource.kind)
    }

    /// kube-apiserver refuses strays as it decodes, so they come before any refusal that does not list them.
    pub(super) fn strays_first(&self, strays: &[Stray], source: Source, error: ApiError) -> ApiError {
        let mut causes = error.details.iter().flat_map(|details| &details.causes);
        match strays.first() {
            Some(first) if !causes.any(|cause| cause.field == first.path) => self.strict_refusal(strays, source),
            _ => error,
        }
    }

    pub(super) fn set_namespace(&self, write: &Write, object: &mut Value) {
        metadata::set(object, "namespace", self.resource.namespaced.then(|| write.namespace.as_str().into()));
    }

    /// Checks that a body belongs at the URL that it was sent to.
    pub(super) fn check_identity(&self, write: &Write, object: &Value) -> Result<(), ApiError> {
        let kind = self.resource.kind;
        if !object.is_object() {
            return Err(ApiError::bad_request(format!("the body must be a {kind} object")));
        }
        if object.get("kind").and_then(Value::as_str).is_none_or(str::is_empty) {
            return Err(ApiError::bad_request(format!("Object 'Kind' is missing: set kind to {kind}")));
        }
        let given = object.get("apiVersion").unwrap_or(&Value::Null);
        if *given != *self.api_version {
            return Err(ApiError::bad_request(format!(
                "the API version in the data ({}) does not match the expected API version ({})",
                quote(given).trim_matches('"'),
                self.api_version
            )));
        }
        let namespace = metadata::text(object, "namespace");
        if self.resource.namespaced && !namespace.is_empty() && namespace != write.namespace {
            return Err(ApiError::bad_request(
                "the namespace of the provided object does not match the namespace sent on the request",
            ));
        }
        Ok(())
    }

    /// Validates a draft. Returns it in the storage version, if that is another than the request's.
    pub(super) async fn validate(
        &self,
        write: &Write,
        Draft { object, strays }: &Draft,
        live: Option<&Live>,
        source: Source,
        warnings: &mut Warnings,
    ) -> Result<Option<Value>, ApiError> {
        let (shown, stored) = live.map(|live| (&live.shown, live.stored())).unzip();
        let mut faults = Faults::default();
        self.validate_envelope(object, shown, &mut faults);
        if self.is_own_kind(object) {
            self.version.validate_changes(object, shown, &mut faults);
        }
        warnings.extend(faults.take_warnings());

        let mut converted = if faults.is_empty() { self.in_storage_version(object) } else { None };
        if let Some(converted) = &mut converted {
            // The conversion annotation is the client's to edit, so what it carried is checked too.
            self.storage_version.normalize(converted);
            if write.part == Part::Main {
                metadata::set_field(converted, "status", stored.and_then(|old| old.get("status")).cloned());
            }
            self.storage_version.validate_changes(converted, stored, &mut faults);
        }
        faults.take_warnings();
        let is_changed = match &converted {
            Some(converted) => stored.is_none_or(|stored| !same_content(converted, stored)),
            None => shown.is_none_or(|shown| !same_content(object, shown)),
        };
        if is_changed && self.is_own_kind(object) {
            self.relations.check(write, object, &mut faults).await?;
        }
        match write.field_validation {
            FieldValidation::Strict => faults.refuse_undeclared(),
            FieldValidation::Warn => faults.warn_of_undeclared(),
            FieldValidation::Ignore => {}
        }
        warnings.extend(faults.take_warnings());
        // What is stored must be something that a client can send back.
        if Extent::of(converted.as_ref().unwrap_or(object)).depth > MAX_DEPTH {
            faults.forbidden(
                "<nil>",
                format_args!("with its managedFields, the object nests more than {MAX_DEPTH} levels deep"),
            );
        }

        if faults.is_empty() && !strays.is_empty() {
            return Err(self.strict_refusal(strays, source));
        }
        for stray in strays {
            faults.forbidden(&stray.path, stray);
        }
        if faults.is_empty() {
            warnings.extend(metadata::finalizer_warnings(object, shown));
            if is_changed {
                warnings.extend(self.relations.consequences(write, shown, Some(object)).await);
            }
            return Ok(converted);
        }
        let given_kind = shorten(object.get("kind").and_then(Value::as_str).unwrap_or_default());
        Err(ApiError::invalid(
            Qualified { name: &given_kind, group: self.resource.group },
            metadata::text(object, "name"),
            faults,
        ))
    }

    fn validate_envelope(&self, object: &Value, old: Option<&Value>, faults: &mut Faults) {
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
        let conversion = self.resource.conversion.as_ref().filter(|_| self.version.name != self.storage_version.name);
        metadata::validate(root.field("metadata"), conversion.map(|conversion| conversion.annotation), faults);
        if let Some(conversion) = conversion {
            (conversion.check)(root, faults);
        }
    }

    fn strict_refusal(&self, strays: &[Stray], source: Source) -> ApiError {
        let listed: Vec<String> = strays.iter().map(Stray::to_string).collect();
        self.undecodable(source, format!("strict decoding error: {}", listed.join(", ")))
    }

    fn undecodable(&self, source: Source, why: String) -> ApiError {
        match source {
            Source::Body => {
                let (kind, version) = (self.resource.kind, self.version.name);
                ApiError::bad_request(format!("{kind} in version {version:?} cannot be handled as a {kind}: {why}"))
            }
            Source::Patch | Source::Apply => {
                let mut faults = Faults::default();
                faults.invalid("patch", &"".into(), why);
                ApiError::invalid(Qualified { name: "", group: "" }, "", faults)
            }
        }
    }
}
