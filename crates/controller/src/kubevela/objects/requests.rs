//! The reads, changes and deletions that a step asks for, of objects that need not be the Application's.

use machinery::metadata::set_field;
use serde_json::Value;

use super::dispatch::{Desired, Write};
use super::{Address, ObjectError, Objects, Tracked, without_managers};
use crate::applier::EventType;
use crate::client::{Kind, Propagation};
use crate::kubevela::status_writer::difference;

impl Objects<'_> {
    pub async fn read(&self, address: &Address) -> Result<Option<Value>, ObjectError> {
        if address.name.is_empty() {
            return Err(address.refused("has no name"));
        }
        // Reading the cache makes a change to the object wake a step that waits for it.
        self.cached(address);
        let may_be_offered = self.is_offered(address, None);
        if !may_be_offered {
            self.require("get", address).await?;
        }
        let live = address.fetch().await?;
        if may_be_offered && !live.as_deref().is_some_and(|live| self.is_offered(address, Some(live))) {
            self.require("get", address).await?;
        }
        self.note_read(address);
        Ok(live.map(std::sync::Arc::unwrap_or_clone))
    }

    /// Lists the objects that have all these labels. An address without a namespace stands for all, and its name does not count.
    pub async fn list(&self, address: &Address, labels: &Value) -> Result<Vec<Value>, ObjectError> {
        self.require("list", &Address { name: String::new(), ..address.clone() }).await?;
        self.note_read(address);
        let pairs = labels
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default()));
        let listed = address
            .cluster
            .engine
            .api
            .list_all(&address.kind, &address.namespace, &Vec::from_iter(pairs).join(","))
            .await?;
        let complete = |mut object: Value| {
            set_field(&mut object, "apiVersion", Some(address.kind.api_version().into()));
            set_field(&mut object, "kind", Some(address.kind.name().into()));
            std::sync::Arc::unwrap_or_clone(without_managers(object))
        };
        Ok(listed.into_iter().map(complete).collect())
    }

    /// Changes an object that a step has read, without making it the Application's.
    pub async fn update_named(&mut self, address: Address, live: Value, changed: Value) -> Result<Value, ObjectError> {
        if changed == live {
            return Ok(live);
        }
        let identity = ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name", "/metadata/uid"];
        if let Some(field) = identity.into_iter().find(|field| changed.pointer(field) != live.pointer(field)) {
            return Err(address.refused(format!("cannot be patched at {field}")));
        }
        let patch = difference(&live, &changed).filter(|_| self.controls(&live));
        let desired = Desired { address: address.clone(), object: changed.clone(), live: Some(live.into()) };
        self.authorize(&desired, &Write::Update(changed)).await?;
        if let Some(patch) = patch {
            // A repair would undo a change that the record lacks. A step's values in a Secret are not recorded.
            let patched = |mut entry: Tracked| {
                entry.raw = entry.raw.filter(|_| address.kind != Kind::SECRET);
                entry.raw.iter_mut().for_each(|raw| machinery::patch::merge(raw, &patch));
                entry
            };
            self.edit_record(&address, patched).await?;
        }
        let api = if address.cluster.is_local() {
            self.rights.api_for(&address.kind).await?
        } else {
            address.cluster.engine.api.clone()
        };
        api.replace(&address.kind, &desired.object).await.map_err(|error| address.failed(error))
    }

    async fn edit_record(&mut self, address: &Address, edit: impl Fn(Tracked) -> Tracked) -> Result<(), ObjectError> {
        let Some(trackers) = &mut self.trackers else { return Ok(()) };
        let named = address.entry();
        for tracker in [&mut trackers.root, &mut trackers.current] {
            if let Some(entry) = tracker.find(&named).cloned() {
                tracker.put(edit(entry));
            }
        }
        Ok(trackers.save(self.context).await?)
    }

    /// Deletes an object that a step names, and no longer repairs it.
    pub async fn delete_named(&mut self, address: &Address) -> Result<(), ObjectError> {
        let live = address.fetch().await?;
        if live.as_deref().is_none_or(|live| !self.controls(live))
            || !self.rights.is_granted(&address.kind, &address.namespace)
        {
            self.require("delete", address).await?;
        }
        self.edit_record(address, |entry| Tracked { deleted: true, raw: None, ..entry }).await?;
        let Address { cluster, kind, .. } = address;
        let Some(live) = live else { return Ok(()) };
        if cluster
            .engine
            .api
            .delete(kind, live.as_ref().into(), Propagation::Background)
            .await
            .map_err(|error| address.failed(error))?
        {
            self.record_event(EventType::Normal, "Deleted", &format!("a step has deleted the {address}")).await;
            return Ok(());
        }
        Err(ObjectError::Waiting(format!("the {address} has just changed")))
    }
}
