//! Whether a live object does its job, judging by its status.

use machinery::field::shorten;
use machinery::json::items;
use machinery::metadata;
use serde_json::Value;

use super::{Reference, compact};

/// The health of a live object. The text says why it is not healthy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    Progressing(String),
    Failed(String),
}

/// The conditions by which an object reports its readiness.
const READINESS_CONDITIONS: [&str; 4] = ["Ready", "Available", "Reconciling", "Stalled"];

fn condition<'a>(object: &'a Value, wanted: &str) -> Option<&'a Value> {
    items(object, "/status/conditions").iter().find(|each| each["type"] == wanted)
}

/// Describes the condition if it has this status. `Unknown` is neither true nor false.
fn if_condition(object: &Value, wanted: &str, status: &str) -> Option<String> {
    condition(object, wanted).filter(|found| found["status"] == status).map(explained)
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

/// Computes health from counts of pods. It takes the pointers to the counts of updated pods and of ready pods.
fn of_pods(object: &Value, wanted: i64, [updated, ready]: [&str; 2]) -> Health {
    let [updated, ready, all] = [updated, ready, "/status/replicas"].map(|count| number(object, count).unwrap_or(0));
    // A workload with the OnDelete strategy replaces no pod by itself.
    let is_rolled = object.pointer("/spec/updateStrategy/type").is_none_or(|strategy| strategy != "OnDelete");
    let partition = number(object, "/spec/updateStrategy/rollingUpdate/partition").unwrap_or(0);
    if is_rolled && updated < wanted - partition {
        Health::Progressing(format!("{updated} of {wanted} pods are up to date"))
    } else if ready < wanted {
        Health::Progressing(format!("{ready} of {wanted} pods are ready"))
    } else if all > wanted {
        Health::Progressing(format!("{} old pods are still running", all - wanted))
    } else {
        Health::Healthy
    }
}

/// Whether the status describes the object's current spec, as far as its observed generations tell.
pub fn is_status_current(object: &Value) -> bool {
    let generation = number(object, "/metadata/generation");
    let [group, ..] = Reference::to(object).identity();
    match number(object, "/status/observedGeneration") {
        Some(observed) => Some(observed) >= generation,
        // These kinds always report a generation once their controller has seen them.
        None if group == "apps" => generation.is_none(),
        None => {
            let conditions = READINESS_CONDITIONS.into_iter().filter_map(|name| condition(object, name));
            let observed = conditions.filter_map(|found| number(found, "/observedGeneration")).max();
            observed.is_none() || observed >= generation
        }
    }
}

/// How much an object says about its own state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// The object has no status.
    Nothing,
    /// The object has a status, but that does not say whether it is ready.
    Status,
    /// The object's status says whether it is ready.
    Verdict,
}

/// Returns how much a live object says about its own state.
pub fn detail(object: &Value) -> Detail {
    let [group, ..] = Reference::to(object).identity();
    // The built-in workloads are judged by their counts, whatever conditions they have.
    if ["apps", "batch"].contains(&group.as_str())
        || condition(object, "Ready").or(condition(object, "Available")).is_some()
    {
        return Detail::Verdict;
    }
    let has_status = object.get("status").and_then(Value::as_object).is_some_and(|status| !status.is_empty());
    if has_status { Detail::Status } else { Detail::Nothing }
}

/// Whether a Job has completed or failed.
fn has_finished(job: &Value) -> bool {
    ["Complete", "Failed"].into_iter().any(|name| if_condition(job, name, "True").is_some())
}

/// Returns the status of a finished Job, without free text, to keep after the Job is gone.
pub fn result_of_job(job: &Value) -> Option<Value> {
    if !has_finished(job) {
        return None;
    }
    let status = job.get("status")?;
    let pick =
        |from: &Value, fields: &[&str]| compact(fields.iter().map(|field| (*field, from[field].clone())).collect());
    let conditions = ["Complete", "Failed"]
        .into_iter()
        .filter_map(|name| condition(job, name))
        .map(|each| pick(each, &["type", "status", "reason"]));
    let mut result = pick(status, &["succeeded", "failed", "startTime", "completionTime"]);
    metadata::set_field(&mut result, "conditions", Some(conditions.collect()));
    Some(result)
}

fn of_deployment(object: &Value, replicas: i64) -> Health {
    // A paused Deployment has Progressing=Unknown, which is no failure.
    if let Some(why) = if_condition(object, "Progressing", "False") {
        return Health::Failed(why);
    }
    let health = of_pods(object, replicas, ["/status/updatedReplicas", "/status/availableReplicas"]);
    let Health::Progressing(why) = health else { return health };
    if object.pointer("/spec/paused") == Some(&Value::Bool(true)) {
        return Health::Progressing(format!("it is paused, and {why}"));
    }
    Health::Progressing(if_condition(object, "ReplicaFailure", "True").unwrap_or(why))
}

/// A route has conditions for each of its Gateways. It has none until a Gateway's controller has seen it.
fn of_route(route: &Value) -> Health {
    let generation = number(route, "/metadata/generation");
    let conditions = items(route, "/status/parents").iter().flat_map(|parent| items(parent, "/conditions"));
    let mut verdicts = conditions.filter(|each| each["type"] == "Accepted" || each["type"] == "ResolvedRefs");
    match verdicts.find(|each| each["status"] != "True") {
        Some(refusal)
            if refusal["status"] == "False"
                && number(refusal, "/observedGeneration").is_none_or(|seen| Some(seen) >= generation) =>
        {
            Health::Failed(explained(refusal))
        }
        Some(pending) => Health::Progressing(explained(pending)),
        None => Health::Healthy,
    }
}

/// Computes an object's health by the rules of kstatus, which Flux and kpt follow, except that a Job must have
/// finished.
pub fn of(object: &Value) -> Health {
    if metadata::is_deleting(object) {
        return Health::Progressing("it is being deleted".to_owned());
    }
    if !is_status_current(object) {
        return Health::Progressing("its controller has not seen its latest change".to_owned());
    }
    if let Some(why) = if_condition(object, "Stalled", "True") {
        return Health::Failed(why);
    }
    if let Some(why) = if_condition(object, "Reconciling", "True") {
        return Health::Progressing(why);
    }
    let [group, kind, _] = Reference::to(object).identity();
    let replicas = number(object, "/spec/replicas").unwrap_or(1);
    let phase = object.pointer("/status/phase").and_then(Value::as_str).unwrap_or("Pending");
    match (group.as_str(), kind.as_str()) {
        ("apps", "Deployment") => of_deployment(object, replicas),
        ("apps", "StatefulSet") if number(object, "/spec/minReadySeconds") > Some(0) => {
            of_pods(object, replicas, ["/status/updatedReplicas", "/status/availableReplicas"])
        }
        ("apps", "StatefulSet") => of_pods(object, replicas, ["/status/updatedReplicas", "/status/readyReplicas"]),
        ("apps", "ReplicaSet") => of_pods(object, replicas, ["/status/replicas", "/status/readyReplicas"]),
        ("apps", "DaemonSet") => {
            let wanted = number(object, "/status/desiredNumberScheduled").unwrap_or(0);
            of_pods(object, wanted, ["/status/updatedNumberScheduled", "/status/numberAvailable"])
        }
        ("batch", "Job") if !has_finished(object) => Health::Progressing("it has not finished".to_owned()),
        ("batch", "Job") => if_condition(object, "Failed", "True").map_or(Health::Healthy, Health::Failed),
        ("autoscaling", "HorizontalPodAutoscaler") => {
            if_condition(object, "AbleToScale", "False").map_or(Health::Healthy, Health::Failed)
        }
        ("gateway.networking.k8s.io", _) if kind.ends_with("Route") => of_route(object),
        ("", "PersistentVolumeClaim" | "Pod") => match phase {
            "Bound" | "Succeeded" => Health::Healthy,
            "Running" if if_condition(object, "Ready", "True").is_some() => Health::Healthy,
            "Lost" | "Failed" => Health::Failed(format!("it is {phase}")),
            _ => Health::Progressing(format!("it is {}, and not ready", shorten(phase))),
        },
        _ => match condition(object, "Ready").or(condition(object, "Available")) {
            Some(found) if found["status"] != "True" => Health::Progressing(explained(found)),
            _ => Health::Healthy,
        },
    }
}
