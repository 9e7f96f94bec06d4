//! The checks of a write in their order, and how the server words a refusal. Create and update share them.

use serde_json::Value;

use super::apply::Live;
use super::draft::{Draft, Source, Stray};
use super::rules::Examination;
use super::{Endpoint, Warnings, Write};
use crate::machinery::decode::Decoded;
use crate::machinery::field::{Faults, quote, shorten};
use crate::machinery::metadata;
use crate::machinery::status::{ApiError, Qualified};

impl Endpoint {
    /// Checks that a body is of this kind and namespace, then prunes and defaults it.
    pub(super) fn draft(
        &self,
        write: &Write,
        body: Decoded,
        source: Source,
        warnings: &mut Warnings,
    ) -> Result<Draft, ApiError> {
        let mut draft = self.rules.draft(body, source);
        if source != Source::Apply {
            self.check_readable(&draft.object).map_err(|why| self.undecodable(source, why))?;
        }
        warnings.extend(draft.tolerate_strays(write.field_validation).iter().map(Stray::to_string));
        self.check_identity(write, &draft.object).map_err(|error| self.strays_first(&draft.strays, source, error))?;
        self.rules.set_namespace(write, &mut draft.object);
        Ok(draft)
    }

    /// What must hold for a Go client to decode the object at all.
    fn check_readable(&self, object: &Value) -> Result<(), String> {
        if object.get("kind").and_then(Value::as_str).is_none_or(str::is_empty) {
            return Err(format!("Object 'Kind' is missing: set kind to {}", self.resource.kind));
        }
        self.rules.unreadable_metadata(object).first().map_or(Ok(()), |fault| Err(fault.to_string()))
    }

    /// kube-apiserver refuses strays as it decodes, so they come before any refusal that does not list them.
    pub(super) fn strays_first(&self, strays: &[Stray], source: Source, error: ApiError) -> ApiError {
        let mut causes = error.details.iter().flat_map(|details| &details.causes);
        match strays.first() {
            Some(first) if !causes.any(|cause| cause.field == first.path) => self.strict_refusal(strays, source),
            _ => error,
        }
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
        let shown = live.map(|live| &live.shown);
        let mut examination = self.rules.examine(write, object, live, warnings);
        if examination.is_changed && self.rules.is_own_kind(object) {
            self.relations.check(write, object, &mut examination.faults).await?;
        }
        examination.conclude(write, object, warnings);
        let Examination { mut faults, converted, is_changed } = examination;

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
