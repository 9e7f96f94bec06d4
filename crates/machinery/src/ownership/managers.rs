//! `metadata.managedFields`: who owns which fields.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::field_set::FieldSet;
use crate::field::shorten;
use crate::metadata;

const MAX_UPDATERS: usize = 10;
const ANCIENT: &str = "ancient-changes";

/// The key of one entry of `managedFields`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Manager {
    pub name: String,
    /// The API version of an updater. An applier has none, because it is one manager in all versions.
    pub update_version: Option<String>,
    pub subresource: String,
}

/// The fields that one manager owns, with the API version and the time of its last change.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnedFields {
    pub api_version: String,
    pub time: Option<Timestamp>,
    pub fields: FieldSet,
}

/// The decoded `managedFields` of an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Managers(pub BTreeMap<Manager, OwnedFields>);

/// Why an entry of `managedFields` cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MalformedEntry {
    #[error("operation must be `Apply` or `Update`")]
    Operation,
    #[error("apiVersion must not be empty")]
    ApiVersion,
    #[error("fieldsType must be `FieldsV1`")]
    FieldsType,
    #[error("fieldsV1 is not a set of fields")]
    Fields,
}

impl Managers {
    /// Reads the `managedFields` of an object, which may have none.
    pub fn of(object: &Value) -> Result<Managers, MalformedEntry> {
        let entries = metadata::get(object, "managedFields").and_then(Value::as_array).into_iter().flatten();
        entries.map(parse_entry).collect::<Result<_, _>>().map(Managers)
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Merges the oldest updaters of each version into one entry, so that the list cannot grow without end.
    pub fn cap_updaters(&mut self) {
        let updaters = self.0.iter().filter(|(manager, _)| manager.update_version.is_some());
        let mut excess = updaters.clone().count().saturating_sub(MAX_UPDATERS);
        if excess == 0 {
            return;
        }
        let mut by_age: Vec<_> = updaters.map(|(manager, owned)| (owned.time, manager.clone())).collect();
        // Ties are broken as in Kubernetes, which compares each entry's JSON.
        by_age.sort_by_cached_key(|(time, Manager { name, update_version, subresource })| {
            (*time, name.is_empty(), name.clone(), update_version.clone(), subresource.is_empty())
        });
        let mut oldest_of_version = BTreeMap::new();
        for (_, manager) in by_age {
            let oldest = oldest_of_version.entry(manager.update_version.clone()).or_insert_with(|| manager.clone());
            if excess == 0 || *oldest == manager {
                continue;
            }
            let ancient = Manager { name: ANCIENT.to_owned(), subresource: String::new(), ..manager.clone() };
            let Some(mut owned) = self.0.remove(&manager) else { continue };
            excess -= 1;
            // Kubernetes drops the merged entry itself when another entry is older.
            if manager == ancient {
                continue;
            }
            if let Some(earlier) = self.0.remove(&ancient).or_else(|| self.0.remove(oldest)) {
                owned.fields.add(earlier.fields);
            }
            self.0.insert(ancient, owned);
        }
    }

    /// Encodes the entries with appliers first, and then by time and name. Returns `None` if nobody owns anything.
    pub fn into_value(self) -> Option<Value> {
        let mut entries: Vec<_> = self.0.into_iter().filter(|(_, owned)| !owned.fields.is_empty()).collect();
        entries.sort_by(|(left, ours), (right, theirs)| {
            (left.update_version.is_some(), ours.time, &left.name, &ours.api_version).cmp(&(
                right.update_version.is_some(),
                theirs.time,
                &right.name,
                &theirs.api_version,
            ))
        });
        let entries = entries.into_iter().map(|(manager, owned)| {
            let fields = [
                ("manager", (!manager.name.is_empty()).then(|| manager.name.into())),
                ("operation", Some(if manager.update_version.is_some() { "Update" } else { "Apply" }.into())),
                ("apiVersion", Some(owned.api_version.into())),
                ("time", owned.time.map(metadata::timestamp)),
                ("fieldsType", Some("FieldsV1".into())),
                ("fieldsV1", Some(owned.fields.into_fields_v1())),
                ("subresource", (!manager.subresource.is_empty()).then(|| manager.subresource.into())),
            ];
            fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect::<Map<_, _>>()
        });
        let entries: Vec<Value> = entries.map(Value::Object).collect();
        (!entries.is_empty()).then(|| entries.into())
    }
}

/// Truncates a time to whole seconds, so that entries have the same order before and after they are stored.
pub fn whole_seconds(time: Timestamp) -> Option<Timestamp> {
    Timestamp::from_second(time.as_second()).ok()
}

fn parse_entry(entry: &Value) -> Result<(Manager, OwnedFields), MalformedEntry> {
    let text = |name: &str| entry.get(name).and_then(Value::as_str).unwrap_or_default();
    let api_version = text("apiVersion").to_owned();
    let update_version = match text("operation") {
        "Apply" => None,
        "Update" => Some(api_version.clone()),
        _ => return Err(MalformedEntry::Operation),
    };
    if api_version.is_empty() {
        return Err(MalformedEntry::ApiVersion);
    }
    if text("fieldsType") != "FieldsV1" {
        return Err(MalformedEntry::FieldsType);
    }
    let fields = entry.get("fieldsV1").map_or_else(|| Some(FieldSet::default()), FieldSet::from_fields_v1);
    let time = text("time").parse().ok().and_then(whole_seconds);
    Ok((
        Manager { name: text("manager").to_owned(), update_version, subresource: text("subresource").to_owned() },
        OwnedFields { api_version, time, fields: fields.ok_or(MalformedEntry::Fields)? },
    ))
}

impl Manager {
    /// Returns the manager as the message of a conflict names it.
    pub fn describe(&self) -> String {
        let mut text = format!("{:?}", shorten(&self.name));
        if !self.subresource.is_empty() {
            text += &format!(" with subresource {:?}", shorten(&self.subresource));
        }
        if let Some(version) = &self.update_version {
            text += &format!(" using {}", shorten(version));
        }
        text
    }
}
