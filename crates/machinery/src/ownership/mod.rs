//! Field ownership and server-side apply.
//!
//! A kind's storage version is a superset of its others, so a field has one path in all of them.
//! Ownership is therefore worked out on the storage version alone, and holds across versions.

mod changes;
mod field_set;
mod fit;
mod last_applied;
mod managers;
mod merge;
mod overlay;
mod structure;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use http::StatusCode;
use jiff::Timestamp;
use serde_json::{Map, Value};

pub use fit::misfits;
pub use overlay::{OverlayError, overlay};

pub use self::managers::MalformedEntry;
use super::metadata;
use super::schema::Schema;
use super::status::{ApiError, StatusCause};
use changes::Changes;
use field_set::{FieldSet, field};
use managers::{Claim, Manager, Managers};
use merge::Owners;
use structure::Place;

const MANAGED_FIELDS: &str = "managedFields";
const MAX_CONFLICTS: usize = 500;

/// What identifies an object or belongs to the server.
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

/// One write's effect on who owns what. Objects are in the storage version unless said otherwise.
pub struct Writer<'a> {
    pub schema: &'a Schema,
    pub manager: &'a str,
    /// The version of the request.
    pub api_version: &'a str,
    /// Empty, or `status`.
    pub subresource: &'a str,
    /// Whether the status is written apart from the rest.
    pub has_status: bool,
    pub now: Timestamp,
}

/// What an apply starts from.
pub struct ApplyInput<'a> {
    /// The configuration as it was given, and in the storage version.
    pub config: (&'a Value, &'a Value),
    /// The object in the configuration's version and in the storage version, if it exists.
    pub live: Option<(&'a Value, &'a Value)>,
    pub force: bool,
}

impl Writer<'_> {
    /// The `managedFields` for `new`, written by anything but an apply: the writer takes what it changed.
    pub fn update(&self, live: Option<&Value>, new: &Value) -> Option<Value> {
        let held = || live.and_then(|live| Managers::of(live).ok()).unwrap_or_default();
        let given = metadata::get(new, MANAGED_FIELDS).filter(|_| self.subresource.is_empty());
        let mut managers = match given.and_then(Value::as_array).map(Vec::as_slice) {
            Some([only]) if only.as_object().is_some_and(Map::is_empty) => Managers::default(),
            Some(_) => Managers::of(new).ok().filter(|given| !given.is_empty()).unwrap_or_else(held),
            None => held(),
        };
        // An object whose entries were cleared stays untracked until its next apply.
        if live.is_none() || !managers.is_empty() {
            self.take_changes(&mut managers, self.manager, live, new);
        }
        managers.into_value()
    }

    /// The object that an apply leaves, with its `managedFields`.
    pub fn apply(&self, application: &ApplyInput<'_>) -> Result<Value, ApiError> {
        let (place, (given, config)) = (self.place(), application.config);
        let (shown, live) = application.live.unzip();
        let mut managers = live.and_then(|live| Managers::of(live).ok()).unwrap_or_default();
        if let Some(live) = live.filter(|_| managers.is_empty()) {
            self.take_changes(&mut managers, "before-first-apply", None, live);
        }

        let applier =
            Manager { name: self.manager.to_owned(), update_version: None, subresource: self.subresource.to_owned() };
        let before = managers.0.remove(&applier);
        let mut fields = self.within_reach(place.claims(config));
        let mut object = merge::merge(place, live.cloned().unwrap_or_default(), config);
        if let Some(before) = &before {
            let mut now = NEVER_OWNED.clone();
            now.add(fields.clone());
            managers.0.values().for_each(|claim| now.add(claim.fields.clone()));
            merge::remove_dropped(place, &mut object, Owners { before: &before.fields, now: &now });
        }

        let changes = self.changes(live, &object);
        if !application.force {
            let is_kubectl = self.manager == last_applied::KUBECTL;
            let mut contested = changes.written.clone();
            if let Some(shown) = shown.filter(|_| is_kubectl) {
                contested.subtract(&last_applied::unchanged_fields(self.schema, shown));
            }
            refuse_conflicts(&managers, &contested)?;
        }
        release(&mut managers, &changes);
        fields.subtract(&NEVER_OWNED);
        let time = if live == Some(&object) {
            before.and_then(|before| before.time)
        } else {
            managers::whole_seconds(self.now)
        };
        managers.0.insert(applier, Claim { api_version: self.api_version.to_owned(), time, fields });

        metadata::set(&mut object, MANAGED_FIELDS, managers.into_value());
        if self.manager == last_applied::KUBECTL {
            last_applied::refresh(&mut object, given);
        }
        Ok(object)
    }

    fn place(&self) -> Place<'_> {
        Place(Some(self.schema))
    }

    /// Leaves out the part of the object that this write ignores.
    fn within_reach(&self, mut fields: FieldSet) -> FieldSet {
        let is_status_write = !self.subresource.is_empty();
        fields.retain_fields(|name| name == "metadata" || !self.has_status || (name == "status") == is_status_write);
        fields
    }

    fn changes(&self, old: Option<&Value>, new: &Value) -> Changes {
        let nothing = Map::new().into();
        let mut changes = Changes::between(self.place(), old.unwrap_or(&nothing), new);
        changes.written.subtract(&NEVER_OWNED);
        Changes { written: self.within_reach(changes.written), removed: self.within_reach(changes.removed) }
    }

    fn take_changes(&self, managers: &mut Managers, name: &str, old: Option<&Value>, new: &Value) {
        let changes = self.changes(old, new);
        release(managers, &changes);
        if !changes.written.is_empty() {
            let api_version = self.api_version.to_owned();
            let name = if name.is_empty() { "unknown" } else { name }.to_owned();
            let manager =
                Manager { name, update_version: Some(api_version.clone()), subresource: self.subresource.to_owned() };
            let claim =
                managers.0.entry(manager).or_insert(Claim { api_version, time: None, fields: FieldSet::default() });
            claim.fields.add(changes.written);
            claim.time = managers::whole_seconds(self.now);
        }
        managers.cap_updaters();
    }
}

/// Everyone loses the fields that were changed or removed.
fn release(managers: &mut Managers, changes: &Changes) {
    managers.0.retain(|_, claim| {
        claim.fields.subtract(&changes.written);
        claim.fields.subtract(&changes.removed);
        !claim.fields.is_empty()
    });
}

fn refuse_conflicts(managers: &Managers, contested: &FieldSet) -> Result<(), ApiError> {
    let mut causes = Vec::new();
    let mut lines = Vec::new();
    let mut count = 0;
    for (manager, claim) in &managers.0 {
        let conflicts = claim.fields.intersection(contested);
        let owner = manager.describe();
        let paths = conflicts.paths(MAX_CONFLICTS - causes.len());
        count += conflicts.count();
        lines.extend((!paths.is_empty()).then(|| format!("conflicts with {owner}:")));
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

/// Why an object's `managedFields` cannot be read, if they cannot.
pub fn malformed(object: &Value) -> Option<MalformedEntry> {
    Managers::of(object).err()
}

/// If `new` differs from `old` only in the times of its entries, makes it equal. Without this, a
/// configuration that leaves out a default would be stored anew at each apply.
pub fn undo_if_only_times_differ(new: &mut Value, old: &Value) {
    let Some(held) = metadata::get(old, MANAGED_FIELDS) else { return };
    let Some(entries) = new.get_mut("metadata").and_then(|metadata| metadata.get_mut(MANAGED_FIELDS)) else { return };
    if entries == held {
        return;
    }
    let timeless = |entries: &Value| {
        let entries = entries.as_array().into_iter().flatten().cloned().map(|mut entry| {
            metadata::set_field(&mut entry, "time", None);
            entry.to_string()
        });
        entries.collect::<std::collections::BTreeSet<_>>()
    };
    let entries = std::mem::replace(entries, held.clone());
    if new != old || timeless(&entries) != timeless(held) {
        metadata::set(new, MANAGED_FIELDS, Some(entries));
    }
}
