//! Replacing the broken pod of a singleton. A StatefulSet updates a pod only once that is ready, so after a
//! bad image it would stay down however its template is mended.

use machinery::json::items;
use machinery::metadata;
use oam::render::{Reference, health, label};
use serde_json::Value;

use super::Reconciler;
use crate::api::{Failure, Kind, Propagation, is_owned_by};

/// The revision that the StatefulSet's pod should have, if its status says that the pod is down and outdated.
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

impl Reconciler<'_, '_> {
    /// Deletes the singleton's pod if it is neither ready nor up to date. The StatefulSet makes the new one
    /// only when the old one is gone, so two never run at once.
    pub(super) async fn replace_stuck_pod(&mut self, workload: &Reference) -> Result<(), Failure> {
        let watched = self.turn.reader.object(self.namespace(), workload);
        if workload.kind != "StatefulSet" || watched.is_none_or(|watched| awaited_revision(&watched).is_none()) {
            return Ok(());
        }
        let pods = Kind::new("v1", "Pod", "pods");
        let Some(pod) = self.read(&pods, &format!("{}-0", workload.name)).await? else { return Ok(()) };
        // The StatefulSet is read after the pod, so that a new pod is never held to an old revision.
        let stateful_sets = Kind::new("apps/v1", "StatefulSet", "statefulsets");
        let Some(stateful_set) = self.read(&stateful_sets, &workload.name).await? else { return Ok(()) };
        let is_outdated = awaited_revision(&stateful_set)
            .is_some_and(|awaited| label(&pod, "controller-revision-hash") != Some(awaited));
        if is_outdated && is_owned_by(&pod, &stateful_set) && !is_ready(&pod) && !metadata::is_deleting(&pod) {
            let why = "it is not ready, and its StatefulSet would wait for it instead of updating it";
            self.delete(&pods, &pod, Propagation::Background, why).await?;
        }
        Ok(())
    }
}
