//! Whether a live object does its job, judging by its status.

use serde_json::Value;

use super::Reference;
use crate::machinery::field::shorten;
use crate::machinery::metadata;
use crate::oam::columns::items;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    Progressing(String),
    Failed(String),
}

fn condition<'a>(object: &'a Value, wanted: &str) -> Option<(bool, &'a Value)> {
    let found = items(object, "/status/conditions").iter().find(|each| each["type"] == wanted)?;
    Some((found["status"] == "True", found))
}

fn explained(condition: &Value) -> String {
    let detail =
        ["message", "reason"].into_iter().find_map(|field| condition[field].as_str().filter(|text| !text.is_empty()));
    let [name, status] = ["type", "status"].map(|field| shorten(condition[field].as_str().unwrap_or_default()));
    format!("{name} is {status}{}", detail.map(|detail| format!(": {}", shorten(detail))).unwrap_or_default())
}

fn number(object: &Value, pointer: &str) -> Option<i64> {
    object.pointer(pointer)?.as_i64()
}

/// Takes the fields that count the pods that are up to date, and ready.
fn of_pods(object: &Value, wanted: i64, [updated, ready]: [&str; 2]) -> Health {
    let [updated, ready, all] = [updated, ready, "/status/replicas"].map(|count| number(object, count).unwrap_or(0));
    // Such a workload replaces no pod by itself.
    let is_rolled = object.pointer("/spec/updateStrategy/type").is_none_or(|strategy| strategy != "OnDelete");
    let held_back = number(object, "/spec/updateStrategy/rollingUpdate/partition").unwrap_or(0);
    match () {
        () if is_rolled && updated < wanted - held_back => {
            Health::Progressing(format!("{updated} of {wanted} pods are up to date"))
        }
        () if ready < wanted => Health::Progressing(format!("{ready} of {wanted} pods are ready")),
        () if all > wanted => Health::Progressing(format!("{} old pods are still running", all - wanted)),
        () => Health::Healthy,
    }
}

pub fn of(object: &Value) -> Health {
    if metadata::is_deleting(object) {
        return Health::Progressing("it is being deleted".to_owned());
    }
    let observed = number(object, "/status/observedGeneration");
    let [group, kind, _] = Reference::to(object).identity();
    if (observed.is_some() || group == "apps") && observed < number(object, "/metadata/generation") {
        return Health::Progressing("its controller has not seen its latest change".to_owned());
    }
    let replicas = number(object, "/spec/replicas").unwrap_or(1);
    let phase = object.pointer("/status/phase").and_then(Value::as_str).unwrap_or("Pending");
    let failure = |name: &str, when: bool| {
        condition(object, name).filter(|(is, _)| *is == when).map(|(_, found)| Health::Failed(explained(found)))
    };
    match (group.as_str(), kind.as_str()) {
        ("apps", "Deployment") => failure("Progressing", false)
            .or(failure("ReplicaFailure", true))
            .unwrap_or_else(|| of_pods(object, replicas, ["/status/updatedReplicas", "/status/availableReplicas"])),
        ("apps", "StatefulSet") => of_pods(object, replicas, ["/status/updatedReplicas", "/status/readyReplicas"]),
        ("apps", "ReplicaSet") => of_pods(object, replicas, ["/status/replicas", "/status/readyReplicas"]),
        ("apps", "DaemonSet") => {
            let wanted = number(object, "/status/desiredNumberScheduled").unwrap_or(0);
            of_pods(object, wanted, ["/status/updatedNumberScheduled", "/status/numberAvailable"])
        }
        ("batch", "Job") if condition(object, "Complete").is_some_and(|(is, _)| is) => Health::Healthy,
        ("batch", "Job") => {
            failure("Failed", true).unwrap_or_else(|| Health::Progressing("it has not finished".to_owned()))
        }
        ("autoscaling", "HorizontalPodAutoscaler") => failure("AbleToScale", false).unwrap_or(Health::Healthy),
        ("", "PersistentVolumeClaim" | "Pod") => match phase {
            "Bound" | "Succeeded" => Health::Healthy,
            "Running" if condition(object, "Ready").is_some_and(|(is, _)| is) => Health::Healthy,
            "Lost" | "Failed" => Health::Failed(format!("it is {phase}")),
            _ => Health::Progressing(format!("it is {}, and not ready", shorten(phase))),
        },
        _ => match condition(object, "Ready").or(condition(object, "Available")) {
            Some((false, found)) => Health::Progressing(explained(found)),
            _ => Health::Healthy,
        },
    }
}
