//! What `status` shows: a configuration's instances, traits, objects and pods. The tree is also its JSON output.

use std::collections::HashMap;

use cluster::json_client::{RequestError, object_path};
use futures::StreamExt;
use machinery::json::items;
use machinery::metadata;
use oam::configuration_status::{Object, Rollout, Status, Workload};
use oam::render::pod_faults;
use oam::status::{Condition, ConditionStatus, OpenEnum, State};
use serde::Serialize;
use serde_json::Value;

use super::Subject;

const CONCURRENT_REQUESTS: usize = 8;
const MAX_LISTED_PODS: usize = 500;
/// The kinds whose pods are shown, each with its plural.
const WORKLOAD_KINDS: [(&str, &str, &str); 6] = [
    ("apps/v1", "DaemonSet", "daemonsets"),
    ("apps/v1", "Deployment", "deployments"),
    ("apps/v1", "ReplicaSet", "replicasets"),
    ("apps/v1", "StatefulSet", "statefulsets"),
    ("batch/v1", "CronJob", "cronjobs"),
    ("batch/v1", "Job", "jobs"),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tree {
    pub name: String,
    pub namespace: String,
    pub ready: bool,
    /// Why the configuration is not ready, with the root cause first.
    pub cause: Option<String>,
    pub suspended: bool,
    pub release: Option<i64>,
    pub rolled_back_to: Option<i64>,
    pub instances: Vec<InstanceNode>,
    /// The objects of scopes, and those of instances that the configuration no longer has.
    pub other_objects: Vec<ObjectNode>,
    /// What else the reader should know, such as settings without effect.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceNode {
    pub name: String,
    pub revision: Option<String>,
    pub status: OpenEnum<State>,
    pub message: Option<String>,
    pub rollout: Option<Rollout>,
    pub objects: Vec<ObjectNode>,
    pub traits: Vec<TraitNode>,
}

#[derive(Serialize)]
pub struct TraitNode {
    pub name: String,
    pub status: OpenEnum<State>,
    pub message: Option<String>,
    pub objects: Vec<ObjectNode>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectNode {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub status: OpenEnum<State>,
    pub message: Option<String>,
    /// The pods that are not ready come first.
    pub pods: Vec<PodNode>,
    /// Why the pods are not all listed.
    pub note: Option<String>,
    #[serde(skip)]
    trait_name: Option<String>,
}

#[derive(Serialize)]
pub struct PodNode {
    pub name: String,
    /// The image of the first container.
    pub image: String,
    pub status: String,
    pub ready: bool,
    pub restarts: i64,
    pub message: Option<String>,
}

impl PodNode {
    fn of(pod: &Value) -> Self {
        let containers =
            || items(pod, "/status/initContainerStatuses").iter().chain(items(pod, "/status/containerStatuses"));
        let ready = pod_faults::is_pod_ready(pod);
        let fault = pod_faults::of_pod(pod);
        let waiting = containers().find_map(|status| status.pointer("/state/waiting")).filter(|_| fault.is_some());
        let said = |field: &str| waiting?.get(field)?.as_str();
        let status = match pod.pointer("/status/phase").and_then(Value::as_str).unwrap_or("Pending") {
            _ if metadata::is_deleting(pod) => "Terminating",
            _ if ready => "Ready",
            "Running" => said("reason").unwrap_or("NotReady"),
            phase => said("reason").unwrap_or(phase),
        };
        PodNode {
            name: metadata::text(pod, "name").to_owned(),
            image: pod.pointer("/spec/containers/0/image").and_then(Value::as_str).unwrap_or_default().to_owned(),
            status: status.to_owned(),
            ready,
            restarts: containers().filter_map(|status| status["restartCount"].as_i64()).fold(0, i64::saturating_add),
            // The kubelet's own words have the details, such as the registry's answer.
            message: said("message").map(str::to_owned).or(fault.map(|fault| fault.message)),
        }
    }
}

impl InstanceNode {
    fn new(workload: Workload, rollouts: &[Rollout], mut objects: Vec<ObjectNode>) -> Self {
        let name = workload.instance_name.unwrap_or_default();
        let mut traits = Vec::new();
        for attached in workload.traits.into_iter().flatten() {
            let own =
                objects.extract_if(.., |object| object.trait_name.is_some() && object.trait_name == attached.name);
            let objects = own.collect();
            let status = attached.status.unwrap_or_default();
            traits.push(TraitNode {
                name: attached.name.unwrap_or_default(),
                status,
                message: attached.message,
                objects,
            });
        }
        InstanceNode {
            rollout: rollouts.iter().find(|rollout| rollout.instance_name == name).cloned(),
            name,
            revision: workload.component_revision_name,
            status: workload.status.unwrap_or_default(),
            message: workload.message,
            objects,
            traits,
        }
    }
}

fn condition<'a>(status: &'a Status, name: &str) -> Option<&'a Condition> {
    status.base.conditions.conditions.iter().flatten().find(|condition| condition.r#type == name)
}

/// Returns why a configuration is not ready, or `None` if it is.
fn cause(configuration: &Value, status: &Status) -> Option<String> {
    let generation = metadata::get(configuration, "generation").and_then(Value::as_i64);
    match condition(status, "Ready") {
        _ if metadata::is_deleting(configuration) => Some("it is being deleted".to_owned()),
        None => Some("no controller has reported on it yet; if that lasts, check that the controller runs".to_owned()),
        Some(_) if status.base.observed_generation != generation => Some(
            "the controller has not reported on its latest change yet; the rest is about an earlier one".to_owned(),
        ),
        Some(ready) if ready.status == ConditionStatus::True => None,
        Some(ready) => Some(ready.message.clone().unwrap_or_default()),
    }
}

impl Subject {
    pub async fn tree(&self) -> Result<Tree, RequestError> {
        let configuration = self.configuration().await?;
        let status = Status::of(&configuration);
        let cause = cause(&configuration, &status);
        let mut notes = Vec::from_iter(condition(&status, "SettingsInEffect").and_then(|found| found.message.clone()));
        notes.extend(
            status
                .base
                .omitted_entries
                .map(|count| format!("{count} entries are left out, since the status is too large")),
        );

        let nodes = futures::stream::iter(status.objects()).map(|entry| self.object_node(entry));
        let nodes: Vec<ObjectNode> = nodes.buffered(CONCURRENT_REQUESTS).collect().await;
        let mut by_instance: HashMap<&str, Vec<ObjectNode>> = HashMap::new();
        let workloads = status.workloads.clone().unwrap_or_default();
        by_instance.extend(
            status.workloads.iter().flatten().filter_map(|each| Some((each.instance_name.as_deref()?, Vec::new()))),
        );
        let mut other_objects = Vec::new();
        for (entry, node) in status.objects().zip(nodes) {
            let of_instance = entry.instance_name.as_deref().and_then(|name| by_instance.get_mut(name));
            of_instance.unwrap_or(&mut other_objects).push(node);
        }
        let rollouts = status.base.rollouts.as_deref().unwrap_or_default();
        let instances = workloads.into_iter().map(|workload| {
            let objects = workload.instance_name.as_deref().and_then(|name| by_instance.remove(name));
            InstanceNode::new(workload, rollouts, objects.unwrap_or_default())
        });
        Ok(Tree {
            name: self.name.clone(),
            namespace: self.namespace.clone(),
            ready: cause.is_none(),
            cause,
            suspended: oam::annotations::is_suspended(&configuration),
            release: status.base.release,
            rolled_back_to: status.base.rolled_back_to,
            instances: instances.collect(),
            other_objects,
            notes,
        })
    }

    async fn object_node(&self, entry: &Object) -> ObjectNode {
        let Object { api_version, kind, name, status, message, trait_name, .. } = entry.clone();
        let (pods, note) = self.pods_with_note(&api_version, &kind, &name).await;
        ObjectNode { api_version, kind, name, status, message, pods, note, trait_name }
    }

    /// Returns the pods of an object in the subject's namespace, and why those are not all.
    pub(super) async fn pods_with_note(
        &self,
        api_version: &str,
        kind: &str,
        name: &str,
    ) -> (Vec<PodNode>, Option<String>) {
        match self.pods_of(api_version, kind, name).await {
            Ok((pods, true)) => (pods, None),
            Ok((pods, false)) => (pods, Some(format!("only {MAX_LISTED_PODS} pods were read"))),
            Err(error) if error.is_not_found() => (Vec::new(), None),
            Err(error) if error.code() == Some(403) => (Vec::new(), Some("you may not see its pods".to_owned())),
            Err(error) => (Vec::new(), Some(format!("cannot read its pods: {error}"))),
        }
    }

    /// Returns the pods of a workload, and whether those are all.
    async fn pods_of(&self, api_version: &str, kind: &str, name: &str) -> Result<(Vec<PodNode>, bool), RequestError> {
        let known = WORKLOAD_KINDS.iter().find(|known| (known.0, known.1) == (api_version, kind));
        let Some((_, _, plural)) = known else { return Ok((Vec::new(), true)) };
        let workload = self.get(&object_path(api_version, &self.namespace, plural, name)).await?;
        let Some(selector) = pod_faults::selector_of(&workload) else { return Ok((Vec::new(), true)) };
        let page = self.list("v1", "pods", &selector, MAX_LISTED_PODS).await?;
        let own = page.items.iter().filter(|pod| pod_faults::is_pod_of(pod, &workload));
        let mut pods = Vec::from_iter(own.map(PodNode::of));
        pods.sort_by_key(|pod| (pod.message.is_none(), pod.ready));
        Ok((pods, page.is_complete))
    }
}
