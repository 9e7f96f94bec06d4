//! What `status` shows of an Application or a WorkflowRun. This is also its JSON output.

use std::collections::BTreeMap;

use cluster::json_client::RequestError;
use futures::StreamExt;
use machinery::json::{at, items, text};
use machinery::metadata;
use oam::render::label;
use oam::resolve::LOCAL_CLUSTER;
use oam::vela::ServiceStatus;
use oam::workflow::{Phase, Progress, StepStatus};
use serde::Serialize;
use serde_json::Value;

use super::revisions::publish_version;
use super::{CONCURRENT_REQUESTS, steps};
use crate::operate::tree::PodNode;
use crate::operate::{Kind, Subject};

const PAUSE_LABEL: &str = "controller.core.oam.dev/pause";
/// While one of these conditions is false, the workflow cannot start, and the rest of the status is about an earlier run.
const PRECONDITIONS: [&str; 5] = ["Parsed", "Revision", "Policy", "Render", "WorkflowRun"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    #[serde(skip)]
    pub(super) kind: Kind,
    pub(super) name: String,
    pub(super) namespace: String,
    pub(super) phase: String,
    /// Whether an Application is `running`, or a WorkflowRun has succeeded.
    pub(super) ready: bool,
    /// Why it is not ready, with the root cause first.
    pub(super) cause: Option<String>,
    pub(super) suspended: bool,
    pub(super) revision: Option<String>,
    pub(super) publish_version: Option<String>,
    pub(super) steps: Vec<StepStatus>,
    pub(super) clusters: BTreeMap<String, ClusterNode>,
    pub(super) notes: Vec<String>,
}

#[derive(Default, Serialize)]
pub(super) struct ClusterNode {
    pub components: Vec<ServiceStatus>,
    pub objects: Vec<ObjectNode>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ObjectNode {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// Only the pods in the caller's own cluster are read.
    pub pods: Vec<PodNode>,
    /// Why the pods are not all listed.
    pub note: Option<String>,
}

fn cluster_name(written: &str) -> &str {
    if written.is_empty() { LOCAL_CLUSTER } else { written }
}

fn failure_of(object: &Value, condition: &str) -> Option<String> {
    let found = items(object, "/status/conditions").iter().find(|each| text(each, "/type") == condition)?;
    (text(found, "/status") == "False").then(|| text(found, "/message").to_owned())
}

fn pod_fault(clusters: &BTreeMap<String, ClusterNode>) -> Option<String> {
    clusters.values().flat_map(|cluster| &cluster.objects).find_map(|object| {
        let message = object.pods.iter().find_map(|pod| pod.message.as_ref())?;
        Some(format!("{} {}: {message}", object.kind, object.name))
    })
}

fn unhealthy_component(clusters: &BTreeMap<String, ClusterNode>) -> Option<String> {
    clusters.iter().find_map(|(cluster, node)| {
        let component = node.components.iter().find(|it| !it.healthy || it.traits.iter().any(|each| !each.healthy))?;
        let place = if cluster == LOCAL_CLUSTER { String::new() } else { format!(" in the cluster {cluster}") };
        let subject = format!("the component {}{place}", component.name);
        let attached = component.traits.iter().find(|each| !each.healthy && !each.pending);
        let (subject, message) = match attached.filter(|_| component.workload_healthy || component.healthy) {
            Some(attached) => (format!("the trait {} of {subject}", attached.r#type), &attached.message),
            None => (subject, &component.message),
        };
        Some(format!("{subject} is not healthy{}{message}", if message.is_empty() { "" } else { ": " }))
    })
}

/// Returns why an object is not ready, or `None` if it is.
fn cause(kind: Kind, object: &Value, progress: &Progress, clusters: &BTreeMap<String, ClusterNode>) -> Option<String> {
    let phase = text(object, "/status/status");
    let is_stale =
        kind == Kind::Application && at(object, "/status/observedGeneration") != at(object, "/metadata/generation");
    if metadata::is_deleting(object) {
        let obstacle = failure_of(object, "Ready").filter(|_| phase == "deleting");
        return Some(format!("it is being deleted{}", obstacle.map(|why| format!(": {why}")).unwrap_or_default()));
    } else if phase.is_empty() {
        let advice = "if that lasts, check that the controller runs with --run-applications, or that KubeVela's does";
        return Some(format!("no controller has reported on it yet; {advice}"));
    } else if is_stale {
        return Some(
            "the controller has not reported on its latest change yet; the rest is about an earlier one".into(),
        );
    } else if ["running", "succeeded"].contains(&phase) {
        return None;
    } else if let Some(failure) = PRECONDITIONS.iter().find_map(|condition| failure_of(object, condition)) {
        return Some(failure);
    }
    let waiting = [Phase::Suspending, Phase::Running, Phase::Pending];
    let causes = [
        steps::first_in(progress, Phase::Failed),
        pod_fault(clusters),
        unhealthy_component(clusters),
        Some(progress.message.clone()).filter(|message| !message.is_empty()),
        waiting.into_iter().find_map(|phase| steps::first_in(progress, phase)),
    ];
    let known = Some(Vec::from_iter(causes.into_iter().flatten()).join("; ")).filter(|all| !all.is_empty());
    Some(known.or_else(|| failure_of(object, "Ready")).unwrap_or_else(|| "its status gives no reason".to_owned()))
}

impl Subject {
    pub async fn workflow_status(&self, kind: Kind) -> Result<Status, RequestError> {
        let object = self.get_as(kind).await?;
        let progress = Progress::of(steps::workflow_status(kind, &object));
        let clusters = self.clusters_of(&object).await;
        let cause = cause(kind, &object, &progress, &clusters);
        let mut notes = Vec::from_iter(failure_of(&object, "StateKeep").map(|why| format!("a repair fails: {why}")));
        notes.extend(failure_of(&object, "Ready").filter(|_| cause.is_none()));
        if label(&object, PAUSE_LABEL) == Some("true") {
            notes.push(format!("the label {PAUSE_LABEL} keeps the controller from acting on it and from reporting"));
        }
        Ok(Status {
            kind,
            name: self.name.clone(),
            namespace: self.namespace.clone(),
            phase: text(&object, "/status/status").to_owned(),
            ready: cause.is_none(),
            cause,
            suspended: progress.suspend && !progress.finished,
            revision: at(&object, "/status/latestRevision/name").as_str().map(str::to_owned),
            publish_version: publish_version(&object).map(str::to_owned),
            steps: progress.steps,
            clusters,
            notes,
        })
    }

    async fn clusters_of(&self, application: &Value) -> BTreeMap<String, ClusterNode> {
        let mut clusters: BTreeMap<String, ClusterNode> = BTreeMap::new();
        let components: Option<Vec<ServiceStatus>> = oam::status::read_list(at(application, "/status"), "services");
        for component in components.into_iter().flatten() {
            clusters.entry(cluster_name(&component.cluster).to_owned()).or_default().components.push(component);
        }
        let applied = items(application, "/status/appliedResources");
        let nodes = futures::stream::iter(applied).map(|entry| self.applied_node(entry));
        let nodes: Vec<ObjectNode> = nodes.buffered(CONCURRENT_REQUESTS).collect().await;
        for (entry, node) in applied.iter().zip(nodes) {
            clusters.entry(cluster_name(text(entry, "/cluster")).to_owned()).or_default().objects.push(node);
        }
        clusters
    }

    async fn applied_node(&self, entry: &Value) -> ObjectNode {
        let [api_version, kind, namespace, name] =
            ["/apiVersion", "/kind", "/namespace", "/name"].map(|field| text(entry, field).to_owned());
        let (pods, note) = if cluster_name(text(entry, "/cluster")) == LOCAL_CLUSTER {
            self.other(&namespace, &name).pods_with_note(&api_version, &kind, &name).await
        } else {
            (Vec::new(), None)
        };
        ObjectNode { api_version, kind, namespace, name, pods, note }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cause_of(status: Value) -> Option<String> {
        let progress = Progress::of(&status["workflow"]);
        let components = oam::status::read_list(&status, "services").unwrap_or_default();
        let clusters = BTreeMap::from([("east".to_owned(), ClusterNode { components, objects: Vec::new() })]);
        cause(Kind::Application, &json!({"status": status}), &progress, &clusters)
    }

    #[test]
    fn the_root_cause_comes_before_the_step_that_waits_for_it() {
        let mut status = json!({
            "status": "runningWorkflow",
            "services": [{"name": "web", "message": "0 ready"}],
            "workflow": {"steps": [{"name": "all", "phase": "running", "subSteps": [{"name": "web", "phase": "running"}]}]},
        });
        let expected = "the component web in the cluster east is not healthy: 0 ready; the step web is running";
        assert_eq!(cause_of(status.clone()).unwrap(), expected);
        status["conditions"] = json!([{"type": "Parsed", "status": "False", "message": "no such trait"}]);
        assert_eq!(cause_of(status).unwrap(), "no such trait");
        assert_eq!(cause_of(json!({"status": "running"})), None);
    }
}
