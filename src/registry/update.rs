//! Update and patch, of an object or of its status.

use std::sync::Arc;

use serde_json::Value;

use super::checks::{Source, same_content};
use super::swap::{Intent, Outcome, Plan};
use super::{Endpoint, Part, Write};
use crate::admission::Operation;
use crate::machinery::decode::Decoded;
use crate::machinery::encoded::{Encoded, Revision};
use crate::machinery::field::{Faults, shorten};
use crate::machinery::metadata;
use crate::machinery::patch::Patch;
use crate::machinery::status::ApiError;

const MODIFIED: &str = "the object has been modified; please apply your changes to the latest version and try again";

pub enum Edit {
    Replace(Decoded),
    Patch(Patch),
}

impl Endpoint {
    pub async fn update(&self, write: &mut Write, name: &str, edit: &Edit) -> Result<Outcome, ApiError> {
        if let Edit::Replace(body) = edit {
            // A body at odds with its URL is a 400 even when the object is missing.
            self.check_identity(write, &body.value)?;
            check_name(&body.value, name)?;
        }
        self.swap(write, name, Intent::Edit(edit)).await
    }

    pub(super) async fn plan_edit(
        &self,
        write: &mut Write,
        current: &Arc<Encoded>,
        edit: &Edit,
    ) -> Result<Plan, ApiError> {
        let name = current.name();
        let shown = self.view(current)?.decode()?;
        let (body, source) = match edit {
            Edit::Replace(body) => (body.clone(), Source::Body),
            Edit::Patch(patch) => (patch.apply(shown.clone())?, Source::Patch),
        };
        let mut draft = self.draft(write, body)?;
        check_name(&draft.object, name)?;
        self.admit(Operation::Update, write, name).await?;
        self.check_preconditions(&draft.object, current, &shown, edit)?;
        draft.object = match write.part {
            Part::Main => keep_server_fields(draft.object, &shown),
            Part::Status => with_status(shown.clone(), draft.object),
        };

        let stored = if self.version.name == self.storage_version.name {
            without_resource_version(shown.clone())
        } else {
            self.stored_value(current)?
        };
        let mut object = without_resource_version(self.finish(write, draft, Some((&shown, &stored)), source)?);
        if write.part == Part::Status {
            object = with_status(stored.clone(), object);
        } else if !same_content(&object, &stored) {
            metadata::bump_generation(&mut object);
        }

        Ok(if metadata::is_deleting(&stored) && metadata::finalizers(&object).next().is_none() {
            Plan::Remove(object)
        } else if object == stored {
            Plan::Keep
        } else {
            Plan::Store(object)
        })
    }

    fn check_preconditions(
        &self,
        object: &Value,
        current: &Encoded,
        shown: &Value,
        edit: &Edit,
    ) -> Result<(), ApiError> {
        let (resource, name) = (self.resource.qualified_plural(), current.name());
        let is_replace = matches!(edit, Edit::Replace(_));
        let (given_uid, uid) = (metadata::text(object, "uid"), metadata::text(shown, "uid"));
        if is_replace && !given_uid.is_empty() && given_uid != uid {
            let why =
                format!("Precondition failed: UID in precondition: {}, UID in object meta: {uid}", shorten(given_uid));
            return Err(ApiError::conflict(resource, name, why));
        }
        let given = metadata::get(object, "resourceVersion").unwrap_or(&Value::Null);
        let mut faults = Faults::default();
        match if given.is_null() { Some(0) } else { given.as_str().and_then(|text| text.parse::<Revision>().ok()) } {
            Some(revision) if revision == current.revision() => return Ok(()),
            Some(0) => faults.invalid("metadata.resourceVersion", &0.into(), "must be specified for an update"),
            Some(_) => return Err(ApiError::conflict(resource, name, MODIFIED)),
            None => faults.invalid("metadata.resourceVersion", given, "must be a value that the server gave out"),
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

fn without_resource_version(mut object: Value) -> Value {
    metadata::set(&mut object, "resourceVersion", None);
    object
}

/// `object` with the status of `donor`.
fn with_status(mut object: Value, mut donor: Value) -> Value {
    metadata::set_field(&mut object, "status", donor.get_mut("status").map(Value::take));
    object
}

/// Carries over what a client's write to the main resource cannot change.
fn keep_server_fields(mut object: Value, old: &Value) -> Value {
    metadata::set_field(&mut object, "status", old.get("status").cloned());
    for field in ["generation", "creationTimestamp", "deletionTimestamp"] {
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
