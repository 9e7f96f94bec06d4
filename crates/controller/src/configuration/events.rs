//! The Events of a configuration: changes of its conditions, and each object that is deleted or retained.

use std::time::Duration;

use machinery::metadata;
use oam::render::{Reference, names};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use crate::api::{Api, FIELD_MANAGER, Failure, Kind, owner_of};
use crate::store::Reader;

const MAX_MESSAGE_CHARS: usize = 1024;
const WARNING_REASONS: [&str; 3] = ["Failed", "Unhealthy", "NoEffect"];
/// How long the garbage collector is given to delete the objects of a deleted configuration.
const COLLECTION_TIMEOUT: Duration = Duration::from_secs(60);

/// What an Event needs to know of its configuration.
#[derive(PartialEq, Eq)]
pub struct Subject {
    reference: Reference,
    namespace: String,
    uid: String,
}

impl Subject {
    pub fn of(configuration: &Value) -> Self {
        Subject {
            reference: Reference::to(configuration),
            namespace: metadata::text(configuration, "namespace").to_owned(),
            uid: metadata::text(configuration, "uid").to_owned(),
        }
    }
}

pub struct Events {
    pub api: Api,
    pub subject: Subject,
}

impl Events {
    /// Records the conditions that say something new.
    pub async fn record_changes(&self, earlier: &[Value], conditions: &[Value]) {
        for condition in conditions {
            let reason = condition["reason"].as_str().unwrap_or_default();
            let is_repeat =
                |old: &Value| ["type", "reason", "message"].iter().all(|field| old[field] == condition[field]);
            // While it is not synced, Ready only repeats that; and progress is not news.
            let is_news = condition["type"] != "Ready" || ["Healthy", "Unhealthy"].contains(&reason);
            if is_news && !earlier.iter().any(is_repeat) {
                let name = json!({"generateName": format!("{}-", names::safe(&self.subject.reference.name))});
                log_failure(self.create(name, reason, condition["message"].as_str().unwrap_or_default()).await);
            }
        }
    }

    /// Records an Event under a name made from its `occasion`, so that a repeated reconcile does not repeat it.
    pub async fn record_once(&self, reason: &str, message: &str, occasion: &str) {
        let name =
            format!("{}.{}", names::safe(&self.subject.reference.name), names::hash(&format!("{reason} {occasion}")));
        log_failure(self.create(json!({"name": name}), reason, message).await);
    }

    /// Records each of a deleted configuration's objects as the garbage collector deletes it.
    pub async fn record_collection(self, reader: Reader, mut objects: Vec<Reference>) {
        let deadline = Instant::now() + COLLECTION_TIMEOUT;
        while !objects.is_empty() {
            let mut remaining = Vec::new();
            for object in objects {
                let live = reader.object(&self.subject.namespace, &object);
                match live.as_deref().map(owner_of) {
                    Some(Some(owner)) if owner == self.subject.uid => remaining.push(object),
                    // It is retained, or the configuration was deleted with --cascade=orphan.
                    Some(None) => {}
                    // It is gone, and a new configuration may have made another of its name.
                    None | Some(Some(_)) => {
                        let name = json!({"generateName": format!("{}-", names::safe(&self.subject.reference.name))});
                        let message = format!("the {object} was deleted with the configuration");
                        // A namespace that is being deleted refuses every Event.
                        if let Err(failure) = self.create(name, "Deleted", &message).await {
                            return log_failure(Err(failure));
                        }
                    }
                }
            }
            objects = remaining;
            if !objects.is_empty() && timeout_at(deadline, reader.changed()).await.is_err() {
                return;
            }
        }
    }

    async fn create(&self, mut own_metadata: Value, reason: &str, message: &str) -> Result<(), Failure> {
        let Subject { reference, namespace, uid } = &self.subject;
        metadata::set_field(&mut own_metadata, "namespace", Some(namespace.as_str().into()));
        let now = metadata::timestamp(jiff::Timestamp::now());
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": own_metadata,
            "involvedObject": {
                "apiVersion": reference.api_version,
                "kind": reference.kind,
                "name": reference.name,
                "namespace": namespace,
                "uid": uid,
            },
            "type": if WARNING_REASONS.contains(&reason) { "Warning" } else { "Normal" },
            "reason": reason,
            "message": message.chars().take(MAX_MESSAGE_CHARS).collect::<String>(),
            "source": {"component": FIELD_MANAGER},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        self.api.create(&Kind::new("v1", "Event", "events"), &event).await.map(drop)
    }
}

/// An Event is a courtesy, so a failure to record one fails nothing else.
fn log_failure(outcome: Result<(), Failure>) {
    if let Err(failure) = outcome {
        tracing::debug!(error = %failure, "cannot record an event");
    }
}
