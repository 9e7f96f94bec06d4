//! The Events of an owner. An Event is a courtesy, so a failure to record one fails nothing else.

use std::sync::Arc;
use std::time::Duration;

use machinery::metadata;
use oam::render::{Reference, names};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{AppliedObjects, MAX_MESSAGE_CHARS, Owner};
use crate::client::{Api, FIELD_MANAGER, Kind, RequestError};
use crate::engine::ReconcileContext;
use crate::engine::cache::{Cache, Reader};
use crate::indexes::controller_uid;

/// The garbage collector is given this long to delete the objects of a deleted owner.
const COLLECTION_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Serialize)]
pub enum EventType {
    Normal,
    Warning,
}

#[derive(Clone, Copy)]
pub struct EventRecorder<'a> {
    pub api: &'a Api,
    pub owner: &'a Owner,
}

/// Starts to record in Events what the garbage collector deletes with an owner that is gone.
pub fn record_collection(context: &ReconcileContext<'_>, owner: Owner, applied: AppliedObjects) {
    let api = context.api().clone();
    let cache = context.reader().cache().clone();
    tokio::spawn(async move {
        EventRecorder { api: &api, owner: &owner }.record_collection(cache, applied.into_references()).await;
    });
}

impl EventRecorder<'_> {
    pub async fn record(self, event_type: EventType, reason: &str, message: &str) {
        let _ = self.create(self.generated_name(), event_type, reason, message).await;
    }

    /// Records an Event under a name made from its `occasion`, so that a repeated reconcile does not repeat it.
    pub async fn record_once(self, event_type: EventType, reason: &str, message: &str, occasion: &str) {
        let name = format!("{}.{}", self.owner.safe_name(), names::hash(&format!("{reason} {occasion}")));
        let _ = self.create(json!({"name": name}), event_type, reason, message).await;
    }

    /// Records each of a deleted owner's objects as the garbage collector deletes it.
    pub async fn record_collection(self, cache: Arc<Cache>, mut objects: Vec<Reference>) {
        let deadline = Instant::now() + COLLECTION_TIMEOUT;
        loop {
            let reader = Reader::new(cache.clone());
            let mut remaining = Vec::new();
            for object in objects {
                let live = reader.object(&self.owner.namespace, &object);
                match live.as_deref().map(controller_uid) {
                    Some(Some(uid)) if uid == self.owner.uid => remaining.push(object),
                    // The object is retained, or its owner was deleted with --cascade=orphan.
                    Some(None) => {}
                    // The object is gone, and a new owner may have made another of its name.
                    None | Some(Some(_)) => {
                        let message = format!("the {object} was deleted with the {}", self.owner.kind.noun);
                        // A namespace that is being deleted refuses every Event.
                        if self.create(self.generated_name(), EventType::Normal, "Deleted", &message).await.is_err() {
                            return;
                        }
                    }
                }
            }
            objects = remaining;
            if objects.is_empty() || timeout_at(deadline, reader.into_subscription().changed()).await.is_err() {
                return;
            }
        }
    }

    fn generated_name(self) -> Value {
        json!({"generateName": format!("{}-", self.owner.safe_name())})
    }

    async fn create(
        self,
        mut event_metadata: Value,
        event_type: EventType,
        reason: &str,
        message: &str,
    ) -> Result<(), RequestError> {
        let Owner { reference, namespace, uid, .. } = self.owner;
        metadata::set_field(&mut event_metadata, "namespace", Some(namespace.as_str().into()));
        let now = metadata::timestamp(jiff::Timestamp::now());
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": event_metadata,
            "involvedObject": {
                "apiVersion": reference.api_version,
                "kind": reference.kind,
                "name": reference.name,
                "namespace": namespace,
                "uid": uid,
            },
            "type": event_type,
            "reason": reason,
            "message": message.chars().take(MAX_MESSAGE_CHARS).collect::<String>(),
            "source": {"component": FIELD_MANAGER},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let created = self.api.create(&Kind::EVENT, &event).await;
        created.map(drop).inspect_err(|error| tracing::debug!(%error, "cannot record an event"))
    }
}
