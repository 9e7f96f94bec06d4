//! Replacing the broken pod of a singleton. A StatefulSet updates a pod only once that is ready, so after a
//! bad image it would stay down however its template is mended.

use machinery::json::items;
use machinery::metadata;
use oam::render::{Reference, health, label};
use serde_json::Value;

use super::Applier;
use crate::client::{Kind, Propagation, RequestError};
use crate::indexes::controller_uid;

/// Returns the revision that the StatefulSet's pod should have, if its status says that the pod is down and outdated.
fn awaited_revision(stateful_set: &Value) -> Option<&str> {
    let count = |field: &str| stateful_set.get("status").and_then(|status| status.get(field)?.as_i64()).unwrap_or(0);
    let is_stuck = count("replicas") > 0 && count("readyReplicas") == 0 && count("updatedReplicas") == 0;
    let revision = stateful_set.pointer("/status/updateRevision")?.as_str()?;
    (is_stuck && health::is_status_current(stateful_set)).then_some(revision)
}

fn is_ready(pod: &Value) -> bool {
    items(pod, "/status/conditions")
        .iter()
        .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

impl Applier<'_> {
    /// Deletes the singleton's pod if it is neither ready nor up to date. The StatefulSet makes the new one
    /// only when the old one is gone, so two never run at once.
    pub async fn replace_stuck_pod(&self, workload: &Reference) -> Result<(), RequestError> {
        let looks_stuck = self.cached(workload).is_some_and(|cached| awaited_revision(&cached).is_some());
        if workload.kind != Kind::STATEFUL_SET.name() || !looks_stuck {
            return Ok(());
        }
        let namespace = &self.owner.namespace;
        let pod = self.context.fetch(&Kind::POD, namespace, &format!("{}-0", workload.name)).await?;
        let Some(pod) = pod else { return Ok(()) };
        // The StatefulSet is read after the pod, so that a new pod is never held to an old revision.
        let stateful_set = self.context.fetch(&Kind::STATEFUL_SET, namespace, &workload.name).await?;
        let Some(stateful_set) = stateful_set else { return Ok(()) };
        let is_outdated = awaited_revision(&stateful_set)
            .is_some_and(|awaited| label(&pod, "controller-revision-hash") != Some(awaited));
        let is_its_pod = controller_uid(&pod) == Some(metadata::text(&stateful_set, "uid"));
        if is_outdated && is_its_pod && !is_ready(&pod) && !metadata::is_deleting(&pod) {
            let why = "it is not ready, and its StatefulSet would wait for it instead of updating it";
            self.delete(&Kind::POD, &pod, Propagation::Background, why).await?;
        }
        Ok(())
    }
}
