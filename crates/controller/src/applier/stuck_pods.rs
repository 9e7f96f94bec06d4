//! Replacing the broken pods of a StatefulSet. It updates a pod only once that is ready, so after a
//! bad image it would stay down however its template is mended.

use machinery::metadata;
use oam::render::pod_faults::{self, REVISION_LABEL, is_pod_ready};
use oam::render::{Reference, health, label};
use serde_json::Value;

use super::Applier;
use crate::client::{Kind, Propagation, RequestError};
use crate::indexes::controller_uid;

const WHY: &str = "it is not ready, and its StatefulSet would wait for it instead of updating it";

/// Returns the revision that the StatefulSet's pod should have, if its status says that the pod is down and outdated.
fn awaited_revision(stateful_set: &Value) -> Option<&str> {
    let count = |field: &str| stateful_set.get("status").and_then(|status| status.get(field)?.as_i64()).unwrap_or(0);
    let is_stuck = count("replicas") > 0 && count("readyReplicas") == 0 && count("updatedReplicas") == 0;
    let revision = stateful_set.pointer("/status/updateRevision")?.as_str()?;
    (is_stuck && health::is_status_current(stateful_set)).then_some(revision)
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
        let is_outdated =
            awaited_revision(&stateful_set).is_some_and(|awaited| label(&pod, REVISION_LABEL) != Some(awaited));
        let is_its_pod = controller_uid(&pod) == Some(metadata::text(&stateful_set, "uid"));
        if is_outdated && is_its_pod && !is_pod_ready(&pod) && !metadata::is_deleting(&pod) {
            self.delete(&Kind::POD, &pod, Propagation::Background, WHY).await?;
        }
        Ok(())
    }

    /// Deletes the unready pods that stand in the way of a rollout: those of a version that was given up, and the broken
    /// ones of the earlier version whose turn has come.
    pub async fn replace_blocking_pods(&self, workload: &Reference) -> Result<(), RequestError> {
        let has_unready_pods = |set: &Value| {
            let [ready, all] = ["/status/readyReplicas", "/status/replicas"].map(|count| set.pointer(count)?.as_i64());
            ready.unwrap_or(0) < all.unwrap_or(0) && health::is_status_current(set)
        };
        let cached =
            self.cached(workload).filter(|cached| Kind::STATEFUL_SET.is_kind_of(workload) && has_unready_pods(cached));
        let Some(selector) = cached.as_deref().and_then(pod_faults::selector_of) else { return Ok(()) };
        let namespace = &self.owner.namespace;
        let pods = self.context.api().list(&Kind::POD, namespace, &selector, "").await?;
        // The StatefulSet is read after the pods, so that a new pod is never held to an old revision.
        let stateful_set = self.context.fetch(&Kind::STATEFUL_SET, namespace, &workload.name).await?;
        let Some(stateful_set) = stateful_set.filter(|set| has_unready_pods(set)) else { return Ok(()) };
        let [current, update] =
            ["/status/currentRevision", "/status/updateRevision"].map(|field| stateful_set.pointer(field)?.as_str());
        let partition = stateful_set.pointer("/spec/updateStrategy/rollingUpdate/partition").and_then(Value::as_u64);
        for pod in pods.iter().filter(|pod| pod_faults::is_pod_of(pod, &stateful_set)) {
            let revision = label(pod, REVISION_LABEL);
            let ordinal = metadata::text(pod, "name").rsplit('-').next().and_then(|ordinal| ordinal.parse().ok());
            let is_due = ordinal >= partition && pod_faults::of_pod(pod).is_some();
            let is_unwanted = revision != update && (revision != current || is_due);
            if is_unwanted && !is_pod_ready(pod) && !metadata::is_deleting(pod) {
                self.delete(&Kind::POD, pod, Propagation::Background, WHY).await?;
            }
        }
        Ok(())
    }
}
