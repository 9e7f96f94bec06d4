//! The checks of a write in their order, and how the server words a refusal. Create and update share them.

use std::sync::Arc;

use machinery::decode::Decoded;
use machinery::encoded::Encoded;
use machinery::field::{Diagnostic, Faults, quote, shorten};
use machinery::metadata;
use machinery::resource::Source;
use machinery::status::{ApiError, Qualified};
use serde_json::Value;

use super::apply::Live;
use super::draft::Draft;
use super::rules::ValidationResult;
use super::{Basis, Clearance, Endpoint, Warnings, Write};

pub struct Validated {
    /// The object in the storage version, if that is another than the request's.
    pub converted: Option<Value>,
    /// Set if its references were checked against a state that only the commit can confirm.
    pub basis: Option<Basis>,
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
        let mut draft = self.rules.draft(body, source);
        if source != Source::Apply {
            self.check_readable(&draft.object).map_err(|why| self.undecodable(source, why))?;
        }
        warnings.extend(draft.apply_field_validation(write.field_validation).into_iter().map(|field| field.message));
        self.check_identity(write, &draft.object)
            .map_err(|error| self.strict_errors_first(&draft.strict_errors, source, error))?;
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

    /// kube-apiserver refuses unknown and duplicate fields as it decodes, so they come before any refusal that
    /// does not list them.
    pub(super) fn strict_errors_first(
        &self,
        strict_errors: &[Diagnostic],
        source: Source,
        error: ApiError,
    ) -> ApiError {
        let mut causes = error.details.iter().flat_map(|details| &details.causes);
        match strict_errors.first() {
            Some(first) if !causes.any(|cause| cause.field == first.field_text()) => {
                self.strict_refusal(strict_errors, source)
            }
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

    pub(super) async fn validate(
        &self,
        write: &Write,
        Draft { object, strict_errors }: &Draft,
        live: Option<&Live>,
        source: Source,
        warnings: &mut Warnings,
    ) -> Result<Validated, ApiError> {
        let shown = live.map(|live| &live.shown);
        let earlier_warnings = warnings.len();
        let mut result = self.rules.validate_alone(write, object, live);
        result.send_warnings(warnings);
        let has_relations = result.is_changed && self.rules.is_own_kind(object);
        // An update of an object that is being deleted may remove it instead.
        let is_stored_if_valid = !write.dry_run && !shown.is_some_and(metadata::is_deleting);
        let is_headed_for_storage = is_stored_if_valid && strict_errors.is_empty() && result.faults.is_empty();
        let truthful = result.converted.as_ref().and_then(|stored| self.with_true_status(object, shown, stored));
        let related = truthful.as_ref().unwrap_or(object);
        let presumed = match has_relations && is_headed_for_storage {
            true => self.relations.presume(write, shown, related).await,
            false => None,
        };
        let Clearance { basis, consequences } = match has_relations && presumed.is_none() {
            true => self.relations.check(write, shown, related, &mut result.faults).await?,
            false => {
                Clearance { basis: presumed.map(|premise| Basis { premise, renewal: None }), ..Clearance::default() }
            }
        };
        result.conclude(write, object);
        result.send_warnings(warnings);
        let ValidationResult { mut faults, converted, .. } = result;

        if faults.is_empty() && !strict_errors.is_empty() {
            return Err(self.strict_refusal(strict_errors, source));
        }
        for error in strict_errors {
            faults.forbidden(error.field().clone(), &error.message);
        }
        self.refuse_any(object, faults)?;
        warnings.extend(metadata::finalizer_warnings(object, shown).iter().map(Diagnostic::to_string));
        // A reply has room for only so many warnings, and these may tell of data that is about to go.
        warnings.splice(earlier_warnings..earlier_warnings, consequences);
        Ok(Validated { converted, basis })
    }

    /// A view carries the part of the status that its version lacks in an annotation, which a client can edit or
    /// drop. The checks between objects read the status, so they get a view that is made anew from what will be
    /// `stored`. `None` if there is no such annotation.
    fn with_true_status(&self, object: &Value, shown: Option<&Value>, stored: &Value) -> Option<Value> {
        let key = self.resource.conversion.as_ref()?.annotation;
        let has_annotation =
            |view: &Value| metadata::get(view, "annotations").is_some_and(|all| all.get(key).is_some());
        (has_annotation(object) || shown.is_some_and(has_annotation))
            .then(|| self.resource.convert(stored.clone(), self.version.name))
    }

    /// Makes up the checks that a write was spared on a premise that has failed. Admission is not
    /// asked again, since it may have had effects. `object` is in the storage version.
    /// Gives the basis for the next try, if that needs one.
    pub(super) async fn check_relations(
        &self,
        write: &Write,
        current: Option<&Arc<Encoded>>,
        object: &Value,
        warnings: &mut Warnings,
    ) -> Result<Option<Basis>, ApiError> {
        let object = self.resource.convert(object.clone(), self.version.name);
        let mut result =
            ValidationResult { faults: Faults::default(), warnings: Vec::new(), converted: None, is_changed: true };
        let shown = current.map(|current| self.live(current)).transpose()?.map(|live| live.shown);
        let clearance = self.relations.check(write, shown.as_ref(), &object, &mut result.faults).await?;
        result.conclude(write, &object);
        result.send_warnings(warnings);
        self.refuse_any(&object, result.faults)?;
        warnings.extend(clearance.consequences);
        Ok(clearance.basis)
    }

    /// Checks only the rights again, for a write that others keep overtaking. `object` is in the storage version.
    pub(super) async fn authorize_again(
        &self,
        write: &Write,
        current: Option<&Arc<Encoded>>,
        object: &Value,
    ) -> Result<Option<Basis>, ApiError> {
        let old = current.map(|current| current.decode()).transpose()?;
        self.relations.authorize(write, old.as_ref(), Some(object)).await
    }

    fn refuse_any(&self, object: &Value, faults: Faults) -> Result<(), ApiError> {
        if faults.is_empty() {
            return Ok(());
        }
        let given_kind = shorten(object.get("kind").and_then(Value::as_str).unwrap_or_default());
        let kind = Qualified { name: &given_kind, group: self.resource.group };
        Err(ApiError::invalid(kind, metadata::text(object, "name"), faults))
    }

    fn strict_refusal(&self, strict_errors: &[Diagnostic], source: Source) -> ApiError {
        let listed: Vec<&str> = strict_errors.iter().map(|error| error.message.as_str()).collect();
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
