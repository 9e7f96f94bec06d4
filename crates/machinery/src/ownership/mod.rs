//! Field ownership and server-side apply.
//!
//! A kind's storage version is a superset of its others, so a field has one path in all of them.
//! Ownership is therefore worked out on the storage version alone, and holds across versions.

mod changes;
mod field_set;
mod last_applied;
mod managers;
mod merge;
mod overlay;
mod structure;
#[cfg(test)]
mod tests;
mod type_check;

use std::sync::LazyLock;

use http::StatusCode;
use jiff::Timestamp;
use serde_json::{Map, Value};

pub use overlay::{OverlayError, overlay};
pub use type_check::type_errors;

pub use self::managers::MalformedEntry;
use super::metadata;
use super::schema::Schema;
use super::status::{ApiError, StatusCause};
use changes::Changes;
use field_set::{FieldSet, field};
use managers::{Manager, Managers, OwnedFields};
use merge::OwnedSets;
use structure::Structure;

const MANAGED_FIELDS: &str = "managedFields";
const MAX_CONFLICTS: usize = 500;

/// The fields that no manager owns, because they identify the object or are set by the server.
static NEVER_OWNED: LazyLock<FieldSet> = LazyLock::new(|| {
    let mut metadata = FieldSet::member();
    for name in
        ["name", "namespace", "creationTimestamp", "selfLink", "uid", "generation", MANAGED_FIELDS, "resourceVersion"]
    {
        metadata.add_below(field(name), FieldSet::member());
    }
    let mut fields = FieldSet::default();
    for (name, below) in [("apiVersion", FieldSet::member()), ("kind", FieldSet::member()), ("metadata", metadata)] {
        fields.add_below(field(name), below);
    }
    fields
});

/// Computes the effect of one write on field ownership. Objects are in the storage version unless noted otherwise.
pub struct Writer<'a> {
    pub schema: &'a Schema,
    pub manager: &'a str,
    /// The API version of the request.
    pub api_version: &'a str,
    /// The subresource of the request, which is empty or `status`.
    pub subresource: &'a str,
    /// Whether the resource has a status subresource.
    pub has_status: bool,
    pub now: Timestamp,
}

/// The inputs of one server-side apply.
pub struct ApplyInput<'a> {
    /// The configuration as it was given, and in the storage version.
    pub config: (&'a Value, &'a Value),
    /// The object in the configuration's version and in the storage version, if it exists.
    pub live: Option<(&'a Value, &'a Value)>,
    pub force: bool,
}

impl Writer<'_> {
    /// Returns the `managedFields` for `new` after any write but an apply. The writer becomes the owner of what it
    /// changed.
    pub fn update(&self, live: Option<&Value>, new: &Value) -> Option<Value> {
        let stored = || live.and_then(|live| Managers::of(live).ok()).unwrap_or_default();
        let given = if self.subresource.is_empty() { metadata::get(new, MANAGED_FIELDS) } else { None };
        let mut managers = match given.and_then(Value::as_array).map(Vec::as_slice) {
            Some([only]) if only.as_object().is_some_and(Map::is_empty) => Managers::default(),
            Some(_) => Managers::of(new).ok().filter(|given| !given.is_empty()).unwrap_or_else(stored),
            None => stored(),
        };
        // An object whose entries were cleared stays untracked until its next apply.
        if live.is_none() || !managers.is_empty() {
            self.record_update(&mut managers, self.manager, live, new);
        }
        managers.into_value()
    }

    /// Returns the object that results from an apply, with its `managedFields`.
    pub fn apply(&self, input: &ApplyInput<'_>) -> Result<Value, ApiError> {
        let structure = self.structure();
        let (given, config) = input.config;
        let (live_in_request_version, live) = input.live.unzip();
        let mut managers = live.and_then(|live| Managers::of(live).ok()).unwrap_or_default();
        if let Some(live) = live
            && managers.is_empty()
        {
            self.record_update(&mut managers, "before-first-apply", None, live);
        }

        let applier =
            Manager { name: self.manager.to_owned(), update_version: None, subresource: self.subresource.to_owned() };
        let before = managers.0.remove(&applier);
        let mut fields = self.without_ignored_fields(structure.applied_fields(config));
        let mut object = merge::merge(structure, live.cloned().unwrap_or_default(), config);
        if let Some(before) = &before {
            let mut now = NEVER_OWNED.clone();
            now.add(fields.clone());
            managers.0.values().for_each(|owned| now.add(owned.fields.clone()));
            merge::remove_dropped(structure, &mut object, OwnedSets { before: &before.fields, now: &now });
        }

        let changes = self.changes(live, &object);
        if !input.force {
            let is_kubectl = self.manager == last_applied::KUBECTL;
            let mut overwritten = changes.written.clone();
            if let Some(live_in_request_version) = live_in_request_version
                && is_kubectl
            {
                overwritten.subtract(&last_applied::unchanged_fields(self.schema, live_in_request_version));
            }
            refuse_conflicts(&managers, &overwritten)?;
        }
        disown_changes(&mut managers, &changes);
        fields.subtract(&NEVER_OWNED);
        let time = if live == Some(&object) {
            before.and_then(|before| before.time)
        } else {
            managers::whole_seconds(self.now)
        };
        managers.0.insert(applier, OwnedFields { api_version: self.api_version.to_owned(), time, fields });

        metadata::set(&mut object, MANAGED_FIELDS, managers.into_value());
        if self.manager == last_applied::KUBECTL {
            last_applied::refresh(&mut object, given);
        }
        Ok(object)
    }

    fn structure(&self) -> Structure<'_> {
        Structure(Some(self.schema))
    }

    /// Removes the fields that this write ignores: the status, or for a write of the status all but it and the
    /// metadata.
    fn without_ignored_fields(&self, mut fields: FieldSet) -> FieldSet {
        let is_status_write = !self.subresource.is_empty();
        fields.retain_fields(|name| name == "metadata" || !self.has_status || (name == "status") == is_status_write);
        fields
    }

    fn changes(&self, old: Option<&Value>, new: &Value) -> Changes {
        let nothing = Map::new().into();
        let mut changes = Changes::between(self.structure(), old.unwrap_or(&nothing), new);
        changes.written.subtract(&NEVER_OWNED);
        Changes {
            written: self.without_ignored_fields(changes.written),
            removed: self.without_ignored_fields(changes.removed),
        }
    }

    fn record_update(&self, managers: &mut Managers, name: &str, old: Option<&Value>, new: &Value) {
        let changes = self.changes(old, new);
        disown_changes(managers, &changes);
        if !changes.written.is_empty() {
            let api_version = self.api_version.to_owned();
            let name = if name.is_empty() { "unknown" } else { name }.to_owned();
            let manager =
                Manager { name, update_version: Some(api_version.clone()), subresource: self.subresource.to_owned() };
            let owned = managers.0.entry(manager).or_insert(OwnedFields {
                api_version,
                time: None,
                fields: FieldSet::default(),
            });
            owned.fields.add(changes.written);
            owned.time = managers::whole_seconds(self.now);
        }
        managers.cap_updaters();
    }
}

/// Removes the changed and the removed fields from every manager's set.
fn disown_changes(managers: &mut Managers, changes: &Changes) {
    managers.0.retain(|_, owned| {
        owned.fields.subtract(&changes.written);
        owned.fields.subtract(&changes.removed);
        !owned.fields.is_empty()
    });
}

fn refuse_conflicts(managers: &Managers, overwritten: &FieldSet) -> Result<(), ApiError> {
    let mut causes = Vec::new();
    let mut lines = Vec::new();
    let mut count = 0;
    for (manager, owned) in &managers.0 {
        let conflicts = owned.fields.intersection(overwritten);
        let owner = manager.describe();
        let paths = conflicts.paths(MAX_CONFLICTS - causes.len());
        count += conflicts.count();
        if !paths.is_empty() {
            lines.push(format!("conflicts with {owner}:"));
        }
        lines.extend(paths.iter().map(|path| format!("- {path}")));
        let cause = |field| StatusCause::new("FieldManagerConflict", format_args!("conflict with {owner}"), field);
        causes.extend(paths.into_iter().map(cause));
    }
    let message = match causes.as_slice() {
        [] => return Ok(()),
        [only] => format!("Apply failed with 1 conflict: {}: {}", only.message, only.field),
        _ => format!("Apply failed with {count} conflicts: {}", lines.join("\n")),
    };
    let mut error = ApiError::new(StatusCode::CONFLICT, "Conflict", message);
    error.details_mut().causes = causes;
    Err(error)
}

/// Returns the reason if an object's `managedFields` cannot be read.
pub fn malformed(object: &Value) -> Option<MalformedEntry> {
    Managers::of(object).err()
}

/// If `new` differs from `old` only in the times of its entries, makes it equal. Without this, a
/// configuration that leaves out a default would be stored anew at each apply.
pub fn undo_if_only_times_differ(new: &mut Value, old: &Value) {
    let Some(stored) = metadata::get(old, MANAGED_FIELDS) else { return };
    let Some(entries) = new.get_mut("metadata").and_then(|metadata| metadata.get_mut(MANAGED_FIELDS)) else { return };
    if entries == stored {
        return;
    }
    let without_times = |entries: &Value| {
        let entries = entries.as_array().into_iter().flatten().cloned().map(|mut entry| {
            metadata::set_field(&mut entry, "time", None);
            entry.to_string()
        });
        entries.collect::<std::collections::BTreeSet<_>>()
    };
    let entries = std::mem::replace(entries, stored.clone());
    if new != old || without_times(&entries) != without_times(stored) {
        metadata::set(new, MANAGED_FIELDS, Some(entries));
    }
}
