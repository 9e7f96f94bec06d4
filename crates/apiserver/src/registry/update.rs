//! Update, patch and apply, of an object or of its status.

use std::sync::Arc;

use machinery::decode::{Decoded, footprint};
use machinery::encoded::{Encoded, Revision};
use machinery::field::{Faults, shorten};
use machinery::patch::Patch;
use machinery::resource::Source;
use machinery::resource::same_content;
use machinery::status::ApiError;
use machinery::{metadata, ownership};
use serde_json::Value;

use super::admit::Subject;
use super::apply::Live;
use super::checks::Validated;
use super::draft::Draft;
use super::guaranteed_update::{Approved, Intent, Outcome, Plan, footprint_of};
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
            Edit::Patch(patch) => return self.guaranteed_update(write, name, Intent::Patch(&patch), warnings).await,
            Edit::Apply(apply) => return self.guaranteed_update(write, name, Intent::Apply(&apply), warnings).await,
            Edit::Replace(body) => body,
        };
        // A body's own faults and warnings are given even when the object is missing.
        let mut draft = self.draft(write, body, Source::Body, warnings)?;
        let outcome = async {
            check_name(&draft.object, name)?;
            // kube-apiserver does not get this far with unknown fields that it refuses.
            let warning = metadata::dedupe_owners(&mut draft.object, metadata::Stage::Received);
            warnings.extend(warning.filter(|_| draft.strict_errors.is_empty()));
            self.guaranteed_update(write, name, Intent::Replace(&draft), warnings).await
        };
        outcome.await.map_err(|error| self.strict_errors_first(&draft.strict_errors, Source::Body, error))
    }

    /// Returns `None` if the object has appeared meanwhile.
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
        self.prepare_new(write, &mut draft.object, warnings).await?;
        check_name(&draft.object, name)?;
        let given = metadata::text(&draft.object, "resourceVersion");
        if !given.is_empty() && given.parse::<Revision>().is_err() {
            return Err(ApiError::bad_resource_version(given));
        }
        metadata::set(&mut draft.object, "resourceVersion", None);
        self.insert(write, draft, Source::Apply, warnings).await
    }

    pub(super) async fn plan(
        &self,
        write: &Write,
        current: &Arc<Encoded>,
        intent: &Intent<'_>,
        warnings: &mut Warnings,
    ) -> Result<Plan, ApiError> {
        write.allowance.make_room(footprint_of(current)).await?;
        let live = self.live(current)?;
        let (draft, source) = match intent {
            Intent::Delete(options) => return self.plan_delete(write, current, &live, options, warnings).await,
            Intent::Replace(draft) => (Draft::clone(draft), Source::Body),
            Intent::Patch(patch) => {
                // A patch is written against the object as its client reads it.
                let mut read = live.shown.clone();
                self.rules.put_writer(&mut read, live.writer.clone());
                let patched = patch.apply(read)?;
                if patch.copies() {
                    write.allowance.make_room(footprint::of(&patched.value).min(footprint::MAX)).await?;
                }
                (self.draft(write, patched, Source::Patch, warnings)?, Source::Patch)
            }
            Intent::Apply(apply) => (self.draft_applied(write, Some(&live), apply, warnings)?, Source::Apply),
        };
        let strict_errors = draft.strict_errors.clone();
        let plan = self.plan_edit(write, current, &live, (draft, source), warnings).await;
        plan.map_err(|error| self.strict_errors_first(&strict_errors, source, error))
    }

    async fn plan_edit(
        &self,
        write: &Write,
        current: &Encoded,
        live: &Live,
        (mut draft, source): (Draft, Source),
        warnings: &mut Warnings,
    ) -> Result<Plan, ApiError> {
        let (name, shown, stored) = (current.name(), &live.shown, live.stored());
        check_name(&draft.object, name)?;
        if source == Source::Body {
            self.check_uid(&draft.object, shown, name)?;
        }
        if source != Source::Apply {
            self.rules.record_ownership(write, Some(live), &mut draft.object);
        }
        let writer = self.rules.writer_after(write, &draft.object, Some(live));
        let subject = Subject { operation: Operation::Update, name, old: Some(shown) };
        self.mutate(write, subject, &mut draft.object, warnings).await?;
        warnings.extend(metadata::dedupe_owners(&mut draft.object, metadata::Stage::Admitted));
        self.check_resource_version(&draft.object, current)?;
        draft.object = match write.part {
            Part::Main => {
                if self.version.has_status {
                    metadata::set_field(&mut draft.object, "status", shown.get("status").cloned());
                }
                keep_server_fields(draft.object, shown)
            }
            Part::Status => with_status(shown.clone(), draft.object),
        };

        let Validated { mut converted, basis } = self.validate(write, &draft, Some(live), source, warnings).await?;
        if write.part == Part::Status {
            converted = converted.map(|converted| with_status(stored.clone(), converted));
        } else if !same_content(converted.as_ref().unwrap_or(&draft.object), stored)
            // Without the subresource, a status is content like any other.
            || (!self.version.has_status && draft.object.get("status") != live.shown.get("status"))
        {
            converted.iter_mut().chain([&mut draft.object]).for_each(metadata::bump_generation);
        }
        self.approve(write, subject, &draft.object, warnings).await?;

        let mut object = converted.unwrap_or(draft.object);
        ownership::undo_if_only_times_differ(&mut object, stored);
        let is_unchanged = object == *stored;
        let writer = if same_content(&object, stored) { live.writer.clone() } else { writer };
        self.rules.put_writer(&mut object, writer);
        Ok(if metadata::is_deleting(stored) && metadata::finalizers(&object).next().is_none() {
            // The state may have changed since the delete was authorized, and only now does the object go.
            Plan::Remove(object, self.relations.authorize(write, Some(shown), None).await?)
        } else if is_unchanged {
            Plan::Keep
        } else {
            Plan::Store(Approved { object, source, basis })
        })
    }

    fn check_uid(&self, object: &Value, shown: &Value, name: &str) -> Result<(), ApiError> {
        let (given, uid) = (metadata::text(object, "uid"), metadata::text(shown, "uid"));
        if given.is_empty() || given == uid {
            return Ok(());
        }
        let why = format!("Precondition failed: UID in precondition: {}, UID in object meta: {uid}", shorten(given));
        Err(ApiError::conflict(self.resource.qualified_plural(), name, why))
    }

    fn check_resource_version(&self, object: &Value, current: &Encoded) -> Result<(), ApiError> {
        let (resource, name) = (self.resource.qualified_plural(), current.name());
        let given = metadata::get(object, "resourceVersion").unwrap_or(&Value::Null);
        let mut faults = Faults::default();
        match if given.is_null() { Some(0) } else { given.as_str().and_then(|text| text.parse::<Revision>().ok()) } {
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

/// `object` with the status of `donor`, and its record of who owns what.
fn with_status(mut object: Value, mut donor: Value) -> Value {
    // An applied null is a fault only in place of a status that exists.
    let has_status = object.get("status").is_some();
    metadata::set_field(
        &mut object,
        "status",
        donor.get_mut("status").map(Value::take).filter(|status| has_status || !status.is_null()),
    );
    metadata::set(&mut object, "managedFields", donor.pointer_mut("/metadata/managedFields").map(Value::take));
    object
}

/// Carries over the metadata that a client's write to the main resource cannot change.
fn keep_server_fields(mut object: Value, old: &Value) -> Value {
    for field in ["resourceVersion", "generation", "creationTimestamp", "deletionTimestamp"] {
        if let Some(value) = metadata::get(old, field) {
            metadata::set(&mut object, field, Some(value.clone()));
        }
    }
    // These may be left out, but another value is a fault.
    for field in ["uid", "deletionGracePeriodSeconds"] {
        if metadata::get(&object, field).is_none() {
            metadata::set(&mut object, field, metadata::get(old, field).cloned());
        }
    }
    object
}
