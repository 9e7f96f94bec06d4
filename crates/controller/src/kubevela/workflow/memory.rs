//! A workflow's variables, and the records of what its steps have done. They are in a ConfigMap, which is made only if
//! there are any, or in a Secret: for good once a step has seen one, and otherwise while they hold a call's response.
//!
//! Those who may edit ConfigMaps must not choose what runs with the writer's rights. So the status has a digest of the
//! content, and the ConfigMap keeps its previous content until the status has caught up.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use machinery::json::text;
use machinery::metadata;
use oam::render::names;
use oam::workflow::{Progress, parse_variables};
use serde_json::{Value, json};

use super::Attempts;
use crate::applier::Owner;
use crate::client::{Api, Kind, RequestError};
use crate::kubevela::objects::Objects;

pub(super) const VARIABLES: &str = "vars";
const STEPS: &str = "steps";
/// Records that a step has seen a Secret.
const PRIVATE: &str = "private";
/// Ends the key of a record that has the results of a call.
pub const RESULTS: &str = "results";
const PREVIOUS: &str = "previous";
/// With its previous content, this fits in a ConfigMap.
const MAX_BYTES: usize = 400 << 10;

pub(super) type Data = BTreeMap<String, String>;

#[derive(Debug, thiserror::Error)]
pub enum Changed {
    #[error("the {0} with the workflow's values has been changed or deleted; restart the workflow")]
    Content(String),
    #[error("the steps have changed since they gave their values; restart the workflow")]
    Steps,
}

#[derive(Debug, thiserror::Error)]
#[error("the workflow's values and records would take more than {} KiB", MAX_BYTES >> 10)]
pub struct Full;

#[derive(Default)]
pub struct Memory {
    variables: Value,
    data: Data,
    /// The content that the stored status vouches for.
    vouched: Data,
    stored: Option<(Kind, Value)>,
    steps: String,
    is_changed: bool,
}

fn digest_of(data: &Data) -> String {
    format!("data@{}", names::hash(&json!(data).to_string()))
}

fn is_response(key: &str, text: &str) -> bool {
    key.ends_with(RESULTS) && text != "null"
}

fn name_for(objects: &Objects<'_>) -> String {
    let of_run = if objects.trackers.is_some() { "" } else { "-run" };
    format!("workflow-{}{of_run}-context", objects.owner.reference.name)
}

pub(super) fn kind_of(backend: &Value) -> Kind {
    if text(backend, "/kind") == Kind::SECRET.name() { Kind::SECRET } else { Kind::CONFIG_MAP }
}

pub(super) fn data_in(stored: &Value, kind: &Kind) -> Data {
    let data: Data = serde_json::from_value(stored.get("data").cloned().unwrap_or_default()).unwrap_or_default();
    if *kind != Kind::SECRET {
        return data;
    }
    let decode = |(key, encoded)| Some((key, String::from_utf8(STANDARD.decode::<String>(encoded).ok()?).ok()?));
    data.into_iter().filter_map(decode).collect()
}

/// `version` is the resource version of the object, if that exists.
pub(super) fn body_of(kind: &Kind, owner: &Owner, name: &str, version: Option<Value>, data: &Data) -> Value {
    let mut metadata = json!({"name": name, "namespace": owner.namespace, "ownerReferences": owner.references()});
    metadata::set_field(&mut metadata, "resourceVersion", version);
    json!({"apiVersion": "v1", "kind": kind.name(), "metadata": metadata, "data": data})
}

pub(super) async fn write(api: &Api, kind: &Kind, body: &Value) -> Result<Value, RequestError> {
    let exists = metadata::get(body, "resourceVersion").is_some();
    if exists { api.replace(kind, body).await } else { api.create(kind, body).await }
}

impl Memory {
    /// `steps` differs for other steps, which must not get what these have read or recorded.
    pub fn for_steps(steps: String) -> Self {
        Memory { steps, variables: json!({}), ..Memory::default() }
    }

    pub async fn load(
        &mut self,
        objects: &Objects<'_>,
        progress: &Progress,
        attempts: &Attempts,
    ) -> Result<Result<(), Changed>, RequestError> {
        let expected = progress.context_backend.as_ref().map(|backend| text(backend, "/fieldPath"));
        let Some(backend) = attempts.written_backend.as_ref().or(progress.context_backend.as_ref()) else {
            return Ok(Ok(()));
        };
        let (kind, name) = (kind_of(backend), text(backend, "/name"));
        let changed = || Err(Changed::Content(format!("{} {name}", kind.name())));
        let found = objects.context.api().find(&kind, &objects.owner.namespace, name).await?;
        let stored = found.filter(|stored| objects.owner.owns(stored));
        let mut latest = stored.as_ref().map(|stored| data_in(stored, &kind)).unwrap_or_default();
        let previous: Option<Data> = latest.remove(PREVIOUS).and_then(|text| serde_json::from_str(&text).ok());
        // KubeVela's controller records no digest.
        let is_vouched = |data: &Data| expected.is_some_and(|digest| digest.is_empty() || digest == digest_of(data));
        let vouched = [Some(&latest), previous.as_ref()].into_iter().flatten().find(|data| is_vouched(data)).cloned();
        let is_ours =
            attempts.written_backend.as_ref().is_some_and(|own| text(own, "/fieldPath") == digest_of(&latest));
        if stored.is_none() || (vouched.is_none() && !is_ours) {
            return Ok(if expected.is_some() { changed() } else { Ok(()) });
        }
        self.vouched = vouched.unwrap_or_default();
        self.data = if is_ours { latest } else { self.vouched.clone() };
        if self.data.get(STEPS).is_some_and(|steps| *steps != self.steps) {
            return Ok(Err(Changed::Steps));
        }
        let variables = self.data.get(VARIABLES).map_or("", String::as_str);
        let Ok(variables) = serde_json::from_str(variables).or_else(|_| parse_variables(variables)) else {
            return Ok(changed());
        };
        self.variables = variables;
        // Values from KubeVela's controller get a digest at once.
        self.is_changed = self.data != self.vouched || expected == Some("");
        self.stored = stored.map(|stored| (kind, stored));
        Ok(Ok(()))
    }

    /// Returns the name to write to, and the resource version of the object if that exists.
    async fn place(&self, objects: &Objects<'_>, kind: &Kind) -> Result<(String, Option<Value>), RequestError> {
        let version_of = |stored: &Value| metadata::get(stored, "resourceVersion").cloned();
        if let Some((_, stored)) = self.stored.as_ref().filter(|(own, _)| own == kind) {
            return Ok((metadata::text(stored, "name").to_owned(), version_of(stored)));
        }
        let (api, owner) = (objects.context.api(), objects.owner);
        let mut name = name_for(objects);
        let mut found = api.find(kind, &owner.namespace, &name).await?;
        // The name may be that of an object which the writer may not change.
        if found.as_ref().is_some_and(|other| !owner.owns(other)) {
            name = format!("{name}-{}", owner.uid);
            found = api.find(kind, &owner.namespace, &name).await?;
        }
        Ok((name, found.as_ref().and_then(version_of)))
    }

    /// Writes what has changed, and returns the reference for the status.
    pub async fn store(&mut self, objects: &Objects<'_>) -> Result<Option<Value>, RequestError> {
        if !self.is_changed {
            return Ok(None);
        }
        let was_private = self.stored.as_ref().is_some_and(|(kind, _)| *kind == Kind::SECRET);
        if objects.has_seen_secret.load(Ordering::Relaxed) {
            self.data.insert(PRIVATE.to_owned(), true.to_string());
        }
        let is_private = self.data.iter().any(|(key, text)| key == PRIVATE || is_response(key, text));
        let kind = if is_private { Kind::SECRET } else { Kind::CONFIG_MAP };
        let (name, version) = self.place(objects, &kind).await?;
        self.data.insert(STEPS.to_owned(), self.steps.clone());
        let mut data = self.data.clone();
        // Until the status has caught up, it names the Secret, which still has the previous content.
        if is_private || !was_private {
            data.insert(PREVIOUS.to_owned(), json!(self.vouched).to_string());
        }
        if is_private {
            data.values_mut().for_each(|text| *text = STANDARD.encode(&text));
        }
        let owner = objects.owner;
        let written = write(objects.context.api(), &kind, &body_of(&kind, owner, &name, version, &data)).await?;
        let backend = json!({
            "apiVersion": "v1",
            "kind": kind.name(),
            "namespace": owner.namespace,
            "name": name,
            "uid": metadata::text(&written, "uid"),
            "fieldPath": digest_of(&self.data),
        });
        self.stored = Some((kind, written));
        // The caller writes the status next, and the reconcile ends if that fails.
        self.vouched.clone_from(&self.data);
        self.is_changed = false;
        Ok(Some(backend))
    }

    pub fn record(&self, key: &str) -> Option<&str> {
        self.data.get(key).map(String::as_str)
    }

    pub fn set_record(&mut self, key: String, value: String) -> Result<(), Full> {
        let others = self.data.iter().filter(|(other, _)| **other != key).map(|(other, text)| other.len() + text.len());
        if others.sum::<usize>() + key.len() + value.len() > MAX_BYTES {
            return Err(Full);
        }
        self.is_changed |= self.data.get(&key) != Some(&value);
        self.data.insert(key, value);
        Ok(())
    }

    pub fn remove_record(&mut self, key: &str) {
        self.is_changed |= self.data.remove(key).is_some();
    }

    /// Removes the responses of the steps whose IDs are chosen. Returns whether there were any.
    pub fn remove_responses(&mut self, is_chosen: impl Fn(&str) -> bool) -> bool {
        let before = self.data.len();
        self.data.retain(|key, text| !(is_response(key, text) && key.split('.').next().is_some_and(&is_chosen)));
        let has_removed = self.data.len() != before;
        self.is_changed |= has_removed;
        has_removed
    }

    /// Finds a variable by its name, or a part of one by a path with dots.
    pub fn variable(&self, path: &str) -> Option<&Value> {
        self.variables.get(path).or_else(|| oam::field_path::get(&self.variables, &oam::field_path::parse(path).ok()?))
    }

    pub fn set_variable(&mut self, path: &str, value: Value) -> Result<(), Full> {
        let mut variables = self.variables.clone();
        let mut field = &mut variables;
        for name in path.split('.') {
            if !field.is_object() {
                *field = json!({});
            }
            let Value::Object(fields) = field else { return Ok(()) };
            field = fields.entry(name).or_insert(Value::Null);
        }
        *field = value;
        // JSON is CUE too, so KubeVela can go on from it.
        self.set_record(VARIABLES.to_owned(), variables.to_string())?;
        self.variables = variables;
        Ok(())
    }
}
