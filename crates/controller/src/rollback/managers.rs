//! Giving the spec back to the field managers that had it before a rollback.
//!
//! A write takes the fields that it changes from their managers. If the rollback kept them, the next
//! server-side apply of the user's manifest would conflict with it.

use machinery::json::items;
use machinery::{metadata, patch};
use serde_json::{Value, json};

const ENTRIES: &str = "/metadata/managedFields";
const SPEC_FIELDS: &str = "/fieldsV1/f:spec";

fn is_for_status(entry: &Value) -> bool {
    entry.get("subresource").is_some()
}

fn manages(entry: &Value, field: &str) -> bool {
    entry.pointer(SPEC_FIELDS).is_some_and(|fields| fields.get(field).is_some())
}

/// Sets the managers of `object` to those of `before`. A field that the rollback has added goes to the managers
/// of `spec.components`, so that applying a manifest without it removes it again.
pub fn restore(object: &mut Value, before: &Value, rollback_manager: &str) {
    let mut entries: Vec<Value> =
        items(before, ENTRIES).iter().filter(|entry| !is_for_status(entry)).cloned().collect();
    if entries.is_empty() {
        return;
    }
    let own = items(object, ENTRIES).iter().filter(|entry| entry["manager"] == rollback_manager);
    let taken = own.filter_map(|entry| entry.pointer(SPEC_FIELDS)?.as_object()).flatten();
    let added: Value = taken
        .filter(|(field, _)| *field != "." && entries.iter().all(|entry| !manages(entry, field)))
        .map(|(field, inside)| (field.clone(), inside.clone()))
        .collect();
    let has_components = entries.iter().any(|entry| manages(entry, "f:components"));
    for entry in &mut entries {
        if manages(entry, "f:components") || (!has_components && entry.pointer(SPEC_FIELDS).is_some()) {
            patch::merge(entry, &json!({"fieldsV1": {"f:spec": added}}));
        }
    }
    entries.extend(items(object, ENTRIES).iter().filter(|entry| is_for_status(entry)).cloned());
    metadata::set(object, "managedFields", Some(entries.into()));
}
