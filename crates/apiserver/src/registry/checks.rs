//! The checks that create and update share, in their order, and the errors with which they refuse a write.

use std::sync::Arc;

use machinery::decode::Decoded;
use machinery::encoded::Encoded;
use machinery::field::{Diagnostic, Faults, quote, shorten};
use machinery::metadata;
use machinery::resource::Source;
use machinery::status::{ApiError, Qualified};
use serde_json::Value;

use super::apply::LiveObject;
use super::draft::Draft;
use super::rules::ValidationResult;
use super::{CheckResult, CommitCondition, Endpoint, Warnings, Write};

/// What validation gives to the later steps of a valid write.
pub struct Validated {
    /// The object in the storage version, or `None` if that is the request's version.
    pub converted: Option<Value>,
    /// The condition for the commit, if the cross-object checks hold only for the state that they read.
    pub condition: Option<CommitCondition>,
}

/// Why a Go client could not decode an object.
#[derive(Debug, thiserror::Error)]
enum Unreadable {
    #[error("Object 'Kind' is missing: set kind to {0}")]
    NoKind(&'static str),
    #[error("{0}")]
    Metadata(Diagnostic),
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

    /// Checks that a Go client could decode the object at all.
    fn check_readable(&self, object: &Value) -> Result<(), Unreadable> {
        if object.get("kind").and_then(Value::as_str).is_none_or(str::is_empty) {
            return Err(Unreadable::NoKind(self.resource.kind));
        }
        match self.rules.unreadable_metadata(object).into_iter().next() {
            Some(fault) => Err(Unreadable::Metadata(fault)),
            None => Ok(()),
        }
    }

    /// Replaces `error` with the strict decoding error, unless it already lists the first such field. kube-apiserver
    /// refuses unknown and duplicate fields as it decodes, so they come before any other refusal.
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

    /// Validates an object by itself and against other objects, and refuses it with all of its faults at once.
    pub(super) async fn validate(
        &self,
        write: &Write,
        Draft { object, strict_errors }: &Draft,
        live: Option<&LiveObject>,
        source: Source,
        warnings: &mut Warnings,
    ) -> Result<Validated, ApiError> {
        let versioned = live.map(|live| &live.versioned);
        let earlier_warnings = warnings.len();
        let mut result = self.rules.validate_alone(write, object, live);
        result.send_warnings(warnings);
        let needs_cross_object_check = result.is_changed && self.rules.is_own_kind(object);
        // An update of an object that is being deleted may remove it instead.
        let is_stored_if_valid = !write.dry_run && !versioned.is_some_and(metadata::is_deleting);
        let will_be_stored = is_stored_if_valid && strict_errors.is_empty() && result.faults.is_empty();
        let with_stored_status =
            result.converted.as_ref().and_then(|stored| self.view_with_stored_status(object, versioned, stored));
        let checked = with_stored_status.as_ref().unwrap_or(object);
        let optimistic = match needs_cross_object_check && will_be_stored {
            true => self.validator.check_optimistically(write, versioned, checked).await,
            false => None,
        };
        let CheckResult { condition, impact_warnings } = if let Some(precondition) = optimistic {
            CheckResult { condition: Some(CommitCondition { precondition, refresher: None }), ..CheckResult::default() }
        } else if needs_cross_object_check {
            self.validator.check(write, versioned, checked, &mut result.faults).await?
        } else {
            CheckResult::default()
        };
        result.run_final_checks(write, object);
        result.send_warnings(warnings);
        let ValidationResult { mut faults, converted, .. } = result;

        if faults.is_empty() && !strict_errors.is_empty() {
            return Err(self.strict_refusal(strict_errors, source));
        }
        for error in strict_errors {
            faults.forbidden(error.field().clone(), &error.message);
        }
        self.refuse_if_faulty(object, faults)?;
        warnings.extend(metadata::finalizer_warnings(object, versioned).iter().map(Diagnostic::to_string));
        // The impact warnings go first, because a reply has limited room for warnings and these may announce a loss of
        // data.
        warnings.splice(earlier_warnings..earlier_warnings, impact_warnings);
        Ok(Validated { converted, condition })
    }

    /// Converts `stored` back to the request's version, or returns `None` if neither `object` nor `versioned` has the
    /// conversion annotation.
    ///
    /// That annotation carries the part of the status that the version lacks, and a client can edit or drop it. The
    /// cross-object checks read the status, so they must get the status that will be stored.
    fn view_with_stored_status(&self, object: &Value, versioned: Option<&Value>, stored: &Value) -> Option<Value> {
        let key = self.resource.conversion.as_ref()?.annotation;
        let has_annotation =
            |view: &Value| metadata::get(view, "annotations").is_some_and(|all| all.get(key).is_some());
        if !has_annotation(object) && !versioned.is_some_and(has_annotation) {
            return None;
        }
        Some(self.resource.convert(stored.clone(), self.version.name))
    }

    /// Runs the cross-object checks after a commit has failed its marker precondition, and returns the condition for
    /// the next attempt. `object` is in the storage version.
    ///
    /// Admission is not run again, because it may have had side effects.
    pub(super) async fn check_cross_object(
        &self,
        write: &Write,
        current: Option<&Arc<Encoded>>,
        object: &Value,
        warnings: &mut Warnings,
    ) -> Result<Option<CommitCondition>, ApiError> {
        let object = self.resource.convert(object.clone(), self.version.name);
        let mut result =
            ValidationResult { faults: Faults::default(), warnings: Vec::new(), converted: None, is_changed: true };
        let versioned = match current {
            Some(current) => Some(self.live(current)?.versioned),
            None => None,
        };
        let checked = self.validator.check(write, versioned.as_ref(), &object, &mut result.faults).await?;
        result.run_final_checks(write, &object);
        result.send_warnings(warnings);
        self.refuse_if_faulty(&object, result.faults)?;
        warnings.extend(checked.impact_warnings);
        Ok(checked.condition)
    }

    /// Checks only the user's rights again, for a write whose marker precondition keeps failing. `object` is in the
    /// storage version.
    pub(super) async fn authorize_again(
        &self,
        write: &Write,
        current: Option<&Arc<Encoded>>,
        object: &Value,
    ) -> Result<Option<CommitCondition>, ApiError> {
        let old = current.map(|current| current.decode()).transpose()?;
        self.validator.authorize(write, old.as_ref(), Some(object)).await
    }

    fn refuse_if_faulty(&self, object: &Value, faults: Faults) -> Result<(), ApiError> {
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

    fn undecodable(&self, source: Source, why: impl std::fmt::Display) -> ApiError {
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
