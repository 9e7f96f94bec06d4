//! The update and patch verbs, for an object or its status.

use std::sync::Arc;

use machinery::decode::{Decoded, footprint};
use machinery::encoded::{Encoded, Revision};
use machinery::field::{Faults, shorten};
use machinery::patch::Patch;
use machinery::resource::{Source, same_content};
use machinery::status::ApiError;
use machinery::{metadata, ownership};
use serde_json::Value;

use super::admit::Subject;
use super::apply::LiveObject;
use super::checks::Validated;
use super::draft::Draft;
use super::guaranteed_update::{ObjectToStore, Outcome, Plan, RequestedChange, footprint_of};
use super::{Apply, Endpoint, Part, Warnings, Write};
use crate::admission::Operation;

const MODIFIED: &str = "the object has been modified; please apply your changes to the latest version and try again";

pub enum Edit<'a> {
    Replace(Decoded),
    Patch(Patch),
    Apply(Apply<'a>),
}

impl Endpoint {
    pub async fn update(
        &self,
        write: &Write,
        name: &str,
        edit: Edit<'_>,
        warnings: &mut Warnings,
    ) -> Result<Outcome, ApiError> {
        let body = match edit {
            Edit::Patch(patch) => {
                return self.guaranteed_update(write, name, RequestedChange::Patch(&patch), warnings).await;
            }
            Edit::Apply(apply) => {
                return self.guaranteed_update(write, name, RequestedChange::Apply(&apply), warnings).await;
            }
            Edit::Replace(body) => body,
        };
        // A body's own faults and warnings are given even when the object is missing.
        let mut draft = self.draft(write, body, Source::Body, warnings)?;
        let outcome = async {
            check_name(&draft.object, name)?;
            let owners_warning = metadata::dedupe_owners(&mut draft.object, metadata::Stage::Received);
            // kube-apiserver refuses unknown fields before it would give this warning.
            if draft.strict_errors.is_empty() {
                warnings.extend(owners_warning);
            }
            self.guaranteed_update(write, name, RequestedChange::Replace(&draft), warnings).await
        };
        outcome.await.map_err(|error| self.strict_errors_first(&draft.strict_errors, Source::Body, error))
    }

    /// Creates the object that an apply did not find. Returns `None` if another write has created it meanwhile.
    pub(super) async fn create_by_apply(
        &self,
        write: &Write,
        name: &str,
        apply: &Apply<'_>,
        warnings: &mut Warnings,
    ) -> Result<Option<Arc<Encoded>>, ApiError> {
        apply.rights.require("create").await?;
        let mut draft = self.draft_applied(write, None, apply, warnings)?;
        if let Some(uid) = metadata::get(&draft.object, "uid").and_then(Value::as_str).map(shorten) {
            let why =
                format!("uid mismatch: the provided object specified uid {uid}, and no existing object was found");
            return Err(ApiError::conflict(self.resource.qualified_plural(), name, why));
        }
        check_name(&draft.object, name)?;
        self.before_create(write, &mut draft.object, warnings).await?;
        check_name(&draft.object, name)?;
        let given = metadata::text(&draft.object, "resourceVersion");
        if !given.is_empty() && given.parse::<Revision>().is_err() {
            return Err(ApiError::bad_resource_version(given));
        }
        metadata::set(&mut draft.object, "resourceVersion", None);
        self.insert(write, draft, Source::Apply, warnings).await
    }

    /// Decides what a request does to the current object, and runs its admission and validation. It stores nothing.
    pub(super) async fn plan(
        &self,
        write: &Write,
        current: &Arc<Encoded>,
        requested: &RequestedChange<'_>,
        warnings: &mut Warnings,
    ) -> Result<Plan, ApiError> {
        write.quota.reserve_memory(footprint_of(current)).await?;
        let live = self.live(current)?;
        let (draft, source) = match requested {
            RequestedChange::Delete(options) => {
                return self.plan_delete(write, current, &live, options, warnings).await;
            }
            RequestedChange::Replace(draft) => (Draft::clone(draft), Source::Body),
            RequestedChange::Patch(patch) => {
                // A patch is written against the object as its client reads it.
                let mut read = live.versioned.clone();
                self.rules.put_writer(&mut read, live.writer.clone());
                let patched = patch.apply(read)?;
                if patch.copies() {
                    write.quota.reserve_memory(footprint::of(&patched.value).min(footprint::MAX)).await?;
                }
                (self.draft(write, patched, Source::Patch, warnings)?, Source::Patch)
            }
            RequestedChange::Apply(apply) => (self.draft_applied(write, Some(&live), apply, warnings)?, Source::Apply),
        };
        let strict_errors = draft.strict_errors.clone();
        let plan = self.plan_edit(write, current, &live, draft, source, warnings).await;
        plan.map_err(|error| self.strict_errors_first(&strict_errors, source, error))
    }

    async fn plan_edit(
        &self,
        write: &Write,
        current: &Encoded,
        live: &LiveObject,
        mut draft: Draft,
        source: Source,
        warnings: &mut Warnings,
    ) -> Result<Plan, ApiError> {
        let name = current.name();
        let versioned = &live.versioned;
        let stored = live.stored();
        check_name(&draft.object, name)?;
        if source == Source::Body {
            self.check_uid(&draft.object, versioned, name)?;
        }
        if source != Source::Apply {
            self.rules.record_ownership(write, Some(live), &mut draft.object);
        }
        let writer = self.rules.writer_after(write, &draft.object, Some(live));
        let subject = Subject { operation: Operation::Update, name, old: Some(versioned) };
        self.run_mutating_admission(write, subject, &mut draft.object, warnings).await?;
        warnings.extend(metadata::dedupe_owners(&mut draft.object, metadata::Stage::Admitted));
        self.check_resource_version(&draft.object, current)?;
        draft.object = match write.part {
            Part::Main => {
                if self.version.has_status {
                    metadata::set_field(&mut draft.object, "status", versioned.get("status").cloned());
                }
                keep_system_fields(draft.object, versioned)
            }
            Part::Status => with_status(versioned.clone(), draft.object),
        };

        let Validated { mut converted, condition } = self.validate(write, &draft, Some(live), source, warnings).await?;
        if write.part == Part::Status {
            self.validator.authorize_status(write, versioned, &draft.object).await?;
            converted = converted.map(|converted| with_status(stored.clone(), converted));
        } else if !same_content(converted.as_ref().unwrap_or(&draft.object), stored)
            // Without the status subresource, a change of the status also bumps the generation.
            || (!self.version.has_status && draft.object.get("status") != live.versioned.get("status"))
        {
            metadata::bump_generation(&mut draft.object);
            if let Some(converted) = &mut converted {
                metadata::bump_generation(converted);
            }
        }
        self.run_validating_admission(write, subject, &draft.object, warnings).await?;

        let mut object = converted.unwrap_or(draft.object);
        ownership::undo_if_only_times_differ(&mut object, stored);
        let is_unchanged = object == *stored;
        if metadata::get(&object, "generation") != metadata::get(stored, "generation") {
            self.prepare_status(&mut object);
        }
        let writer = if self.rules.keeps_writer(&object, stored) { live.writer.clone() } else { writer };
        let writer = self.rules.with_writers_metadata(writer, write, live, &object)?;
        self.rules.put_writer(&mut object, writer);
        Ok(if metadata::is_deleting(stored) && metadata::finalizers(&object).next().is_none() {
            // The removal is authorized again, because other objects may have changed since the delete request.
            Plan::Remove(object, self.validator.authorize(write, Some(versioned), None).await?)
        } else if is_unchanged {
            Plan::Keep
        } else {
            Plan::Store(ObjectToStore { object, source, condition })
        })
    }

    fn check_uid(&self, object: &Value, versioned: &Value, name: &str) -> Result<(), ApiError> {
        let given = metadata::text(object, "uid");
        let uid = metadata::text(versioned, "uid");
        if given.is_empty() || given == uid {
            return Ok(());
        }
        let why = format!("Precondition failed: UID in precondition: {}, UID in object meta: {uid}", shorten(given));
        Err(ApiError::conflict(self.resource.qualified_plural(), name, why))
    }

    fn check_resource_version(&self, object: &Value, current: &Encoded) -> Result<(), ApiError> {
        let resource = self.resource.qualified_plural();
        let name = current.name();
        let given = metadata::get(object, "resourceVersion").unwrap_or(&Value::Null);
        let mut faults = Faults::default();
        let revision = match given {
            Value::Null => Some(0),
            Value::String(text) => text.parse::<Revision>().ok(),
            _ => None,
        };
        match revision {
            Some(revision) if revision == current.revision() => return Ok(()),
            Some(0) => faults.invalid("metadata.resourceVersion", &0.into(), "must be specified for an update"),
            Some(_) => return Err(ApiError::conflict(resource, name, MODIFIED)),
            None => return Err(ApiError::bad_resource_version(given.as_str().unwrap_or_default())),
        }
        Err(ApiError::invalid(resource, name, faults))
    }
}

fn check_name(object: &Value, name: &str) -> Result<(), ApiError> {
    match metadata::text(object, "name") {
        given if given == name => Ok(()),
        given => Err(ApiError::bad_request(format!(
            "the name of the object ({}) does not match the name on the URL ({name})",
            shorten(given)
        ))),
    }
}

/// Returns `object` with the status and the managedFields of `source`.
fn with_status(mut object: Value, mut source: Value) -> Value {
    // A null status is kept only if it replaces a status that exists, so that validation refuses it only then.
    let has_status = object.get("status").is_some();
    let status = source.get_mut("status").map(Value::take);
    let status = status.filter(|status| has_status || !status.is_null());
    metadata::set_field(&mut object, "status", status);
    metadata::set(&mut object, "managedFields", source.pointer_mut("/metadata/managedFields").map(Value::take));
    object
}

/// Carries over the metadata that a client's write to the main resource cannot change.
fn keep_system_fields(mut object: Value, old: &Value) -> Value {
    for field in ["resourceVersion", "generation", "creationTimestamp", "deletionTimestamp"] {
        if let Some(value) = metadata::get(old, field) {
            metadata::set(&mut object, field, Some(value.clone()));
        }
    }
    // A client may leave these fields out. If it gives another value, validation refuses that.
    for field in ["uid", "deletionGracePeriodSeconds"] {
        if metadata::get(&object, field).is_none() {
            metadata::set(&mut object, field, metadata::get(old, field).cloned());
        }
    }
    object
}
