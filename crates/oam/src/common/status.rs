//! What the statuses of several kinds have in common, and how a typed status is read and written.
//!
//! Other controllers write statuses too, so reading one never fails, and a write changes only the fields that differ.

use machinery::metadata::set_field;
use machinery::schema::declare::{AnyObject, Time};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::render::Reference;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conditions<C = Condition> {
    /// The controller's latest findings, one of each type.
    pub conditions: Option<Vec<C>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The question that the condition answers, such as `Synced` or `Ready`.
    pub r#type: String,
    /// The answer: `True`, `False` or `Unknown`.
    #[schemars(with = "String")]
    pub status: OpenEnum<ConditionStatus>,
    /// The cause in one CamelCase word, for programs.
    pub reason: Option<String>,
    /// The cause in a sentence, for people.
    pub message: Option<String>,
    /// When `status` last changed.
    #[schemars(with = "Option<Time>")]
    pub last_transition_time: Option<String>,
    /// When the controller last wrote the condition, changed or not.
    #[schemars(with = "Option<Time>")]
    pub last_update_time: Option<String>,
    /// The `metadata.generation` that the condition is about.
    pub observed_generation: Option<i64>,
}

#[derive(JsonSchema)]
#[schemars(extend("required" = ["type", "status", "reason", "lastTransitionTime"]))]
pub struct FullCondition {
    #[serde(flatten)]
    condition: Condition,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// The name of the object that holds the revision.
    pub name: String,
    /// The number of the revision, counted from 1.
    pub revision: i64,
    /// A hash of the spec, by which the controller notices a change.
    pub revision_hash: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobRun {
    /// The name of the Job.
    pub name: String,
    /// The UID of the Job.
    pub uid: String,
    /// A digest of the Job as it was rendered. The Job runs again when this changes.
    pub digest: String,
    /// True if the cluster deletes the Job some time after it has finished.
    pub expires: Option<bool>,
    /// The status of the Job at its end. Absent until it has finished.
    #[schemars(with = "Option<AnyObject>")]
    pub result: Option<Value>,
}

/// The state of an object, a workload, a trait or a membership. The order is from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum State {
    Ready,
    Retained,
    Kept,
    Progressing,
    Unhealthy,
    Waiting,
    Failed,
}

impl State {
    /// Returns the word that stands for the state in a status, which is also the reason of a false condition.
    pub fn word(self) -> String {
        encode(&self).as_str().unwrap_or_default().to_owned()
    }
}

/// A string field whose usual values are those of `T`. Another controller may write any other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum OpenEnum<T> {
    Known(T),
    Other(String),
}

impl<T> Default for OpenEnum<T> {
    fn default() -> Self {
        OpenEnum::Other(String::new())
    }
}

impl<T> From<T> for OpenEnum<T> {
    fn from(known: T) -> Self {
        OpenEnum::Known(known)
    }
}

impl<T: PartialEq> PartialEq<T> for OpenEnum<T> {
    fn eq(&self, other: &T) -> bool {
        matches!(self, OpenEnum::Known(known) if known == other)
    }
}

/// The value of a field that is declared as a `LooseReference`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusReference {
    api_version: Option<String>,
    kind: Option<String>,
    name: Option<String>,
    #[serde(flatten)]
    details: Map<String, Value>,
}

impl StatusReference {
    /// Returns the object that is referred to, unless the reference is incomplete.
    pub fn complete(&self) -> Option<Reference> {
        Some(Reference { api_version: self.api_version.clone()?, kind: self.kind.clone()?, name: self.name.clone()? })
    }
}

impl From<Reference> for StatusReference {
    fn from(Reference { api_version, kind, name }: Reference) -> Self {
        StatusReference { api_version: Some(api_version), kind: Some(kind), name: Some(name), details: Map::new() }
    }
}

/// Reads a stored map. A field that is missing or has the wrong type gets its default, and spoils no other field.
pub fn read<T: Default + Serialize + DeserializeOwned>(stored: &Value) -> T {
    if let Ok(whole) = T::deserialize(stored) {
        return whole;
    }
    let mut readable = encode(&T::default());
    for (name, value) in stored.as_object().into_iter().flatten() {
        let before = readable.get(name).cloned();
        set_field(&mut readable, name, Some(value.clone()));
        if T::deserialize(&readable).is_err() {
            set_field(&mut readable, name, before);
        }
    }
    T::deserialize(&readable).unwrap_or_default()
}

/// Reads each map in a stored list with [`read`], so that a malformed entry spoils no other entry.
pub fn read_list<T: Default + Serialize + DeserializeOwned>(stored: &Value, field: &str) -> Option<Vec<T>> {
    let entries = stored.get(field)?.as_array()?;
    Some(entries.iter().filter(|entry| entry.is_object()).map(read).collect())
}

/// Encodes a declaration as it is stored, which is without the fields that are `None`.
pub fn encode(declared: &impl Serialize) -> Value {
    // Declarations have only strings as keys, so encoding them cannot fail.
    let mut encoded = serde_json::to_value(declared).unwrap_or_default();
    drop_nulls(&mut encoded);
    encoded
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Returns the merge patch that gives a stored object this status, unless the object has it already.
pub fn merge_patch(object: &Value, status: &impl Serialize) -> Option<Value> {
    let Ok(Value::Object(mut changes)) = serde_json::to_value(status) else { return None };
    // A null at the top stays, because it removes its field.
    changes.values_mut().for_each(drop_nulls);
    let stored = object.get("status").unwrap_or(&Value::Null);
    changes.retain(|name, value| stored.get(name).unwrap_or(&Value::Null) != value);
    if changes.is_empty() { None } else { Some(Value::from_iter([("status", changes)])) }
}

/// Returns the list unless it is empty, because a status leaves empty lists out.
pub fn non_empty<T>(list: Vec<T>) -> Option<Vec<T>> {
    if list.is_empty() { None } else { Some(list) }
}
