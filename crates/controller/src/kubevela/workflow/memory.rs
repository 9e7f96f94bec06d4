//! A workflow's variables, and the records of what its steps have done. They are in a ConfigMap, which is made only if
//! there are any.
//!
//! Those who may edit ConfigMaps must not choose what runs with the writer's rights. So the status has a digest of the
//! content, and the ConfigMap keeps its previous content until the status has caught up.

use std::collections::BTreeMap;

use machinery::json::text;
use machinery::metadata;
use oam::render::names;
use oam::workflow::{Progress, parse_variables};
use serde_json::{Value, json};

use super::Attempts;
use crate::client::{Kind, RequestError};
use crate::kubevela::objects::Objects;

const VARIABLES: &str = "vars";
const PREVIOUS: &str = "previous";
/// With its previous content, this fits in a ConfigMap.
const MAX_BYTES: usize = 400 << 10;

type Data = BTreeMap<String, String>;

#[derive(Debug, thiserror::Error)]
#[error("the ConfigMap {0} with the workflow's values has been changed or deleted; restart the workflow")]
pub struct Changed(String);

#[derive(Debug, thiserror::Error)]
#[error("the workflow's values and records would take more than {} KiB", MAX_BYTES >> 10)]
pub struct Full;

#[derive(Default)]
pub struct Memory {
    variables: Value,
    data: Data,
    /// The content that the stored status vouches for.
    vouched: Data,
    stored: Option<Value>,
    is_changed: bool,
}

fn digest_of(data: &Data) -> String {
    format!("data@{}", names::hash(&json!(data).to_string()))
}

fn name_for(objects: &Objects<'_>) -> String {
    let of_run = if objects.trackers.is_some() { "" } else { "-run" };
    format!("workflow-{}{of_run}-context", objects.owner.reference.name)
}

impl Memory {
    pub async fn load(
        &mut self,
        objects: &Objects<'_>,
        progress: &Progress,
        attempts: &Attempts,
    ) -> Result<Result<(), Changed>, RequestError> {
        self.variables = json!({});
        let expected = progress.context_backend.as_ref().map(|backend| text(backend, "/fieldPath"));
        if expected.is_none() && attempts.written_digest.is_none() {
            return Ok(Ok(()));
        }
        let name = progress
            .context_backend
            .as_ref()
            .map_or_else(|| name_for(objects), |backend| text(backend, "/name").to_owned());
        self.stored = objects.context.api().find(&Kind::CONFIG_MAP, &objects.owner.namespace, &name).await?;
        let data = self.stored.as_ref().and_then(|stored| stored.get("data").cloned()).unwrap_or_default();
        let mut latest: Data = serde_json::from_value(data).unwrap_or_default();
        let previous: Option<Data> = latest.remove(PREVIOUS).and_then(|text| serde_json::from_str(&text).ok());
        // KubeVela's controller records no digest.
        let is_vouched = |data: &Data| expected.is_some_and(|digest| digest.is_empty() || digest == digest_of(data));
        let vouched = [Some(&latest), previous.as_ref()].into_iter().flatten().find(|data| is_vouched(data)).cloned();
        let is_ours = attempts.written_digest == Some(digest_of(&latest));
        if self.stored.is_none() || (vouched.is_none() && !is_ours) {
            return Ok(if expected.is_some() { Err(Changed(name)) } else { Ok(()) });
        }
        self.vouched = vouched.unwrap_or_default();
        self.is_changed = is_ours && latest != self.vouched;
        self.data = if is_ours { latest } else { self.vouched.clone() };
        let variables = self.data.get(VARIABLES).map_or("", String::as_str);
        match serde_json::from_str(variables).or_else(|_| parse_variables(variables)) {
            Ok(variables) => self.variables = variables,
            Err(_) => return Ok(Err(Changed(name))),
        }
        Ok(Ok(()))
    }

    /// Writes what has changed. Returns the reference for the status, and its digest.
    pub async fn store(&mut self, objects: &Objects<'_>) -> Result<Option<(Value, String)>, RequestError> {
        if !self.is_changed {
            return Ok(None);
        }
        let api = objects.context.api();
        let namespace = &objects.owner.namespace;
        let mut name =
            self.stored.as_ref().map_or_else(|| name_for(objects), |stored| metadata::text(stored, "name").to_owned());
        if self.stored.is_none() {
            self.stored = api.find(&Kind::CONFIG_MAP, namespace, &name).await?;
            // The name may be that of a ConfigMap which the writer may not change.
            if self.stored.as_ref().is_some_and(|other| !objects.owner.owns(other)) {
                name = format!("{name}-{}", objects.owner.uid);
                self.stored = api.find(&Kind::CONFIG_MAP, namespace, &name).await?;
            }
        }
        let mut data = self.data.clone();
        data.insert(PREVIOUS.to_owned(), json!(self.vouched).to_string());
        let version = self.stored.as_ref().and_then(|stored| metadata::get(stored, "resourceVersion"));
        let metadata = json!({"name": name, "namespace": namespace, "resourceVersion": version, "ownerReferences": objects.owner.references()});
        let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        let written = if version.is_some() {
            api.replace(&Kind::CONFIG_MAP, &body).await?
        } else {
            api.create(&Kind::CONFIG_MAP, &body).await?
        };
        let digest = digest_of(&self.data);
        let backend = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace, "name": name, "uid": metadata::text(&written, "uid"), "fieldPath": digest});
        self.stored = Some(written);
        // The caller writes the status next, and the reconcile ends if that fails.
        self.vouched.clone_from(&self.data);
        self.is_changed = false;
        Ok(Some((backend, digest)))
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
