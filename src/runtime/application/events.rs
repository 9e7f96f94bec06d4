//! An Event for each turn that a configuration's conditions take.

use serde_json::{Value, json};

use super::Reconciler;
use crate::machinery::metadata;
use crate::oam::render::{Reference, names};
use crate::runtime::api::{FIELD_MANAGER, Kind};

const MAX_MESSAGE_CHARS: usize = 1024;

impl Reconciler<'_, '_> {
    pub(super) async fn announce(&self, earlier: &[Value], conditions: &[Value]) {
        for condition in conditions {
            let reason = condition["reason"].as_str().unwrap_or_default();
            let is_repeat =
                |old: &Value| ["type", "reason", "message"].iter().all(|field| old[field] == condition[field]);
            // While it is not synced, Ready only repeats that; and progress is not news.
            let is_news = condition["type"] == "Synced" || ["Healthy", "Unhealthy"].contains(&reason);
            if !is_news || earlier.iter().any(is_repeat) {
                continue;
            }
            let mut about = Reference::to(&self.configuration).to_value();
            for field in ["namespace", "uid"] {
                metadata::set_field(&mut about, field, metadata::get(&self.configuration, field).cloned());
            }
            let now = metadata::timestamp(jiff::Timestamp::now());
            let event = json!({
                "apiVersion": "v1",
                "kind": "Event",
                "metadata": {"generateName": format!("{}-", names::safe(metadata::text(&self.configuration, "name"))), "namespace": self.namespace()},
                "involvedObject": about,
                "type": if ["Failed", "Unhealthy"].contains(&reason) { "Warning" } else { "Normal" },
                "reason": reason,
                "message": condition["message"].as_str().unwrap_or_default().chars().take(MAX_MESSAGE_CHARS).collect::<String>(),
                "source": {"component": FIELD_MANAGER},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            });
            // The status has it too.
            if let Err(failure) = self.turn.runtime.api.create(&Kind::new("v1", "Event", "events"), &event).await {
                tracing::debug!(error = %failure, "cannot record an event");
            }
        }
    }
}
