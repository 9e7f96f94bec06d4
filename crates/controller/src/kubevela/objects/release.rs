//! Letting go of one object. Data stays, and so does whatever another has a share in.

use machinery::metadata::{self, set_field};
use oam::render::{RETAINED_LABEL, is_retained, mark, must_retain};
use oam::vela::{Collection, NAME_LABEL, NAMESPACE_LABEL, SHARED_BY, sharers_of};
use serde_json::Value;

use super::{Address, ObjectError, Objects, Tracked, Trackers};
use crate::applier::EventType;
use crate::client::{Kind, Propagation};
use crate::engine::KindError;

impl Objects<'_> {
    /// Succeeds once the object is gone, or is no longer ours to look after.
    pub(super) async fn release(&self, entry: &Tracked, orphans: bool, spared: &[&Tracked]) -> Result<(), ObjectError> {
        let address = match self.address(&entry.cluster, &entry.reference(), &entry.namespace).await {
            Err(ObjectError::Kind(KindError::NotServed(_))) => return Ok(()),
            address => address?,
        };
        // KubeVela may record a namespace for an object that has none.
        let is_it = |other: &&Tracked| other.identity()[..4] == entry.identity()[..4];
        if address.namespace.is_empty() && spared.iter().any(is_it) {
            return Ok(());
        }
        // Reading the cache asks for a reconcile when the object goes.
        self.cached(&address);
        let Some(live) = address.fetch().await? else { return Ok(()) };
        let key = self.key();
        let others = Vec::from_iter(sharers_of(&live).into_iter().filter(|sharer| *sharer != key));
        let is_sharer = others.len() < sharers_of(&live).len();
        if let Some((namespace, name)) =
            others.first().and_then(|next| next.split_once('/')).filter(|_| is_sharer || self.controls(&live))
        {
            let mut left = Value::clone(&live);
            mark(&mut left, "annotations", SHARED_BY, &others.join(","));
            if self.controls(&live) {
                mark(&mut left, "labels", NAME_LABEL, name);
                mark(&mut left, "labels", NAMESPACE_LABEL, namespace);
            }
            return self.update(&address, &left).await;
        }
        if !self.controls(&live) {
            return Ok(());
        }
        let desired = entry.raw.as_ref().unwrap_or(&live);
        let rule = self.policies.collection(desired);
        let orphans = orphans || self.policies.orphans(desired);
        let is_data = self.policies.retains(entry.raw.as_ref(), &live) || self.holds_data(&address, entry).await?;
        if is_data && !orphans {
            return self.retain(&address, &live).await;
        }
        let was_data = must_retain(entry.raw.as_ref(), Some(desired));
        if orphans
            || rule == Some(Collection::Never)
            || (entry.skip_gc && !was_data)
            || self.policies.only_reads(desired)
        {
            let mut left = Value::clone(&live);
            if let Some(labels) = left.pointer_mut("/metadata/labels") {
                set_field(labels, NAME_LABEL, None);
                set_field(labels, NAMESPACE_LABEL, None);
            }
            return self.update(&address, &left).await;
        }
        self.delete(&address, &live).await
    }

    /// Deleting a Namespace would delete its claims, and the objects that have just been retained.
    async fn holds_data(&self, address: &Address, own: &Tracked) -> Result<bool, ObjectError> {
        if address.kind.name() != "Namespace" || !address.kind.group().is_empty() {
            return Ok(false);
        }
        let entries = self.trackers.iter().flat_map(Trackers::all).flat_map(|tracker| tracker.entries());
        let is_inside =
            |entry: &&Tracked| entry.namespace == own.name && entry.identity().first() == own.identity().first();
        for entry in Vec::from_iter(entries.filter(is_inside)) {
            let inner = match self.address(&entry.cluster, &entry.reference(), &entry.namespace).await {
                Err(ObjectError::Kind(KindError::NotServed(_))) => continue,
                inner => inner?,
            };
            if inner.fetch().await?.is_some_and(|live| self.policies.retains(entry.raw.as_ref(), &live)) {
                return Ok(true);
            }
        }
        let claims = address.cluster.engine.api.list(&Kind::CLAIM, &address.name, "", "").await?;
        Ok(claims.iter().any(|claim| !metadata::is_deleting(claim) && must_retain(None, Some(claim))))
    }

    async fn retain(&self, address: &Address, live: &Value) -> Result<(), ObjectError> {
        if !is_retained(live) {
            let mut retained = live.clone();
            mark(&mut retained, "labels", RETAINED_LABEL, "true");
            self.update(address, &retained).await?;
            self.record_event(EventType::Normal, "Retained", &format!("the {address} is no longer used, and is kept"))
                .await;
        }
        Ok(())
    }

    async fn update(&self, address: &Address, object: &Value) -> Result<(), ObjectError> {
        address.cluster.engine.api.replace(&address.kind, object).await.map(drop).map_err(|error| address.failed(error))
    }

    async fn delete(&self, address: &Address, live: &Value) -> Result<(), ObjectError> {
        if !metadata::is_deleting(live) {
            let deleted = address.cluster.engine.api.delete(&address.kind, live.into(), Propagation::Background).await;
            if deleted.map_err(|error| address.failed(error))? {
                self.record_event(EventType::Normal, "Deleted", &format!("deleted the {address}")).await;
            }
        }
        match address.fetch().await? {
            Some(_) => Err(ObjectError::Waiting(format!("waits for the {address} to be deleted"))),
            None => Ok(()),
        }
    }
}
