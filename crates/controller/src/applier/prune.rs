//! Deleting the objects that an owner no longer wants.

use machinery::metadata;
use oam::render::{Reference, must_retain};
use serde_json::Value;

use super::{Applier, EventType, LiveObject};
use crate::client::{Kind, Propagation, RequestError};

#[derive(Debug, PartialEq, Eq)]
pub enum Pruned {
    /// The object is deleted. If it had changed since it was read, the next reconcile judges it again.
    Deleted,
    /// The object was being deleted already.
    Terminating,
    Kept(String),
}

impl Applier<'_> {
    /// Keeps every object for the rest of this reconcile. Call it if the owner's wishes are not fully known.
    pub fn suspend_pruning(&mut self, reason: &'static str) {
        self.pruning_suspension.get_or_insert(reason);
    }

    /// Deletes an object that the owner no longer wants, unless the caller or the applier has a reason to keep it.
    pub async fn prune(&self, old: &LiveObject, reason_to_keep: Option<String>) -> Result<Pruned, RequestError> {
        if metadata::is_deleting(&old.content) {
            return Ok(Pruned::Terminating);
        }
        if let Some(reason) = self.reason_to_keep(old).map(str::to_owned).or(reason_to_keep) {
            return Ok(Pruned::Kept(reason));
        }
        let why = format!("the {} no longer has it", self.owner.kind.noun);
        self.delete(&old.kind, &old.content, Propagation::Background, &why).await?;
        Ok(Pruned::Deleted)
    }

    /// Deletes an object for a reason of the caller's, unless it is retained or not the owner's. Returns whether the
    /// object is going.
    pub async fn remove(&self, live: &LiveObject, why: &str) -> Result<bool, RequestError> {
        if must_retain(None, Some(&live.content)) || !self.owner.owns(&live.content) {
            return Ok(false);
        }
        if !metadata::is_deleting(&live.content) {
            self.delete(&live.kind, &live.content, Propagation::Background, why).await?;
        }
        Ok(true)
    }

    /// Says why an object must not be deleted, whatever the reconciler asks.
    pub(super) fn reason_to_keep(&self, old: &LiveObject) -> Option<&'static str> {
        if self.pruning_suspension.is_some() {
            self.pruning_suspension
        } else if must_retain(None, Some(&old.content)) {
            Some("it is retained")
        } else if !self.owner.owns(&old.content) {
            Some("it has another owner")
        } else {
            None
        }
    }

    /// Deletes an object unless it has changed since it was read, and records that in an Event.
    pub(super) async fn delete(
        &self,
        kind: &Kind,
        live: &Value,
        propagation: Propagation,
        why: &str,
    ) -> Result<(), RequestError> {
        let deleted = self.context.api().delete(kind, live.into(), propagation).await;
        if matches!(deleted, Ok(true)) {
            let message = format!("deleted the {}: {why}", Reference::to(live));
            self.events().record_once(EventType::Normal, "Deleted", &message, metadata::text(live, "uid")).await;
        } else {
            self.context.retry();
        }
        deleted.map(drop)
    }
}
