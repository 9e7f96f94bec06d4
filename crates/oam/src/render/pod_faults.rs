//! Why the pods of a workload do not run, judging by their statuses.

use machinery::json::{items, kind_of, text};
use machinery::metadata;
use serde_json::Value;

use super::{Reference, label};

/// The label that names the revision of a StatefulSet's pod.
pub const REVISION_LABEL: &str = "controller-revision-hash";

/// What keeps a pod from running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodFault {
    /// The kind of fault, in words that quote nothing from the pod.
    pub summary: &'static str,
    /// The whole cause. It has no pod's name and no count, so it stays the same while the fault does.
    pub message: String,
}

/// Returns the label selector of a live workload's pods, if Kubernetes itself runs them. A CronJob has pods only during
/// a run.
pub fn selector_of(workload: &Value) -> Option<String> {
    let [group, kind, _] = Reference::to(workload).identity();
    if group != "apps" && group != "batch" {
        return None;
    }
    if kind == "CronJob" {
        let runs = Vec::from_iter(items(workload, "/status/active").iter().filter_map(|run| run["name"].as_str()));
        return (!runs.is_empty()).then(|| format!("batch.kubernetes.io/job-name in ({})", runs.join(",")));
    }
    let matched = workload.pointer("/spec/selector/matchLabels").filter(|labels| labels.is_object());
    let labels = matched.or(workload.pointer("/spec/template/metadata/labels"))?.as_object()?;
    let terms = labels.iter().filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
    Some(Vec::from_iter(terms).join(","))
}

/// Whether a pod that the selector has found is the workload's, since the selectors of two workloads may overlap.
pub fn is_pod_of(pod: &Value, workload: &Value) -> bool {
    let name = metadata::text(workload, "name");
    items(pod, "/metadata/ownerReferences").iter().any(|owner| match kind_of(workload) {
        "Deployment" => label(pod, "pod-template-hash").is_some_and(|hash| owner["name"] == format!("{name}-{hash}")),
        "CronJob" => items(workload, "/status/active").iter().any(|run| run["uid"] == owner["uid"]),
        _ => owner["uid"] == metadata::text(workload, "uid"),
    })
}

fn condition<'a>(object: &'a Value, name: &str, status: &str) -> Option<&'a Value> {
    items(object, "/status/conditions").iter().find(|each| each["type"] == name && each["status"] == status)
}

pub fn is_pod_ready(pod: &Value) -> bool {
    condition(pod, "Ready", "True").is_some()
}

fn crash(container: &str, ending: &Value) -> PodFault {
    let reason = Some(text(ending, "/reason")).filter(|reason| !["", "Error", "Completed"].contains(reason));
    let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let message = format!("the container {container} keeps crashing, with exit code {}{reason}", ending["exitCode"]);
    PodFault { summary: "a container keeps crashing", message }
}

fn of_container(pod: &Value, status: &Value) -> Option<PodFault> {
    let name = text(status, "/name");
    let ended = status.pointer("/state/terminated");
    if status["ready"] == true || ended.is_some_and(|ending| ending["exitCode"] == 0 && status["restartCount"] == 0) {
        return None;
    }
    match text(status, "/state/waiting/reason") {
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
            let mut containers = items(pod, "/spec/initContainers").iter().chain(items(pod, "/spec/containers"));
            let image = containers.find(|each| each["name"] == name).map_or("", |each| text(each, "/image"));
            let message = format!("cannot pull the image {image:?} of the container {name}");
            Some(PodFault { summary: "an image cannot be pulled", message })
        }
        "CreateContainerConfigError" | "CreateContainerError" | "RunContainerError" => {
            let message = format!("the container {name} cannot start: {}", text(status, "/state/waiting/message"));
            Some(PodFault { summary: "a container cannot start", message })
        }
        "CrashLoopBackOff" => Some(crash(name, status.pointer("/lastState/terminated").unwrap_or(&Value::Null))),
        // Between its pauses, a crashing container is running or has just ended. One restart may be an accident.
        _ if status["restartCount"].as_i64() > Some(1) => {
            Some(crash(name, ended.or(status.pointer("/lastState/terminated"))?))
        }
        _ => None,
    }
}

/// Returns what keeps a pod from running, if that is more than the time which it needs to start.
pub fn of_pod(pod: &Value) -> Option<PodFault> {
    if metadata::is_deleting(pod) || is_pod_ready(pod) || text(pod, "/status/phase") == "Succeeded" {
        return None;
    }
    if let Some(unscheduled) = condition(pod, "PodScheduled", "False").filter(|each| each["reason"] == "Unschedulable")
    {
        let why = text(unscheduled, "/message");
        let why = why.split_once(" preemption: ").map_or(why, |(cause, _)| cause);
        return Some(PodFault {
            summary: "a pod cannot be scheduled",
            message: format!("a pod cannot be scheduled: {why}"),
        });
    }
    let mut statuses =
        items(pod, "/status/initContainerStatuses").iter().chain(items(pod, "/status/containerStatuses"));
    statuses.find_map(|status| of_container(pod, status))
}

/// Returns the fault of the workload's newest pod that has one.
pub fn of_pods(workload: &Value, pods: &[Value]) -> Option<PodFault> {
    let faulty = pods.iter().filter(|pod| is_pod_of(pod, workload)).filter_map(|pod| Some((pod, of_pod(pod)?)));
    faulty.max_by_key(|(pod, _)| metadata::text(pod, "creationTimestamp")).map(|(_, fault)| fault)
}

/// Whether a pod waits for its volumes or its network. Only its Events tell whether something is wrong with those.
pub fn is_being_created(pod: &Value) -> bool {
    let statuses = items(pod, "/status/initContainerStatuses").iter().chain(items(pod, "/status/containerStatuses"));
    let reasons = Vec::from_iter(statuses.map(|status| text(status, "/state/waiting/reason")));
    !reasons.is_empty() && reasons.iter().all(|reason| ["ContainerCreating", "PodInitializing"].contains(reason))
}

/// Returns the fault that the Events of a pod which is being created tell of.
pub fn of_pod_events(events: &[Value]) -> Option<PodFault> {
    let latest = events.iter().max_by_key(|event| text(event, "/lastTimestamp"));
    let failure = latest.filter(|event| ["FailedMount", "FailedAttachVolume"].contains(&text(event, "/reason")))?;
    let message = format!("a volume cannot be mounted: {}", text(failure, "/message"));
    Some(PodFault { summary: "a volume cannot be mounted", message })
}

/// Returns the fault that the Events of a workload tell of, if its last try to create a pod was refused.
pub fn of_workload_events(events: &[Value]) -> Option<PodFault> {
    let has_succeeded = |event: &Value| event["reason"] == "SuccessfulCreate";
    let of_creates = events.iter().filter(|event| event["reason"] == "FailedCreate" || has_succeeded(event));
    let latest = of_creates.max_by_key(|event| (text(event, "/lastTimestamp"), has_succeeded(event)));
    latest.filter(|event| !has_succeeded(event)).map(|event| of_refusal(text(event, "/message")))
}

/// Returns the fault in the message of a `FailedCreate` Event or condition. A quota is the usual cause.
fn of_refusal(message: &str) -> PodFault {
    let why = message.split_once(" is forbidden: ").map_or(message, |(_, why)| why);
    PodFault { summary: "the cluster refuses its pods", message: format!("the cluster refuses its pods: {why}") }
}

/// Returns the refusal that a Deployment or a ReplicaSet reports in its own status.
pub fn reported_refusal(workload: &Value) -> Option<PodFault> {
    let failure = condition(workload, "ReplicaFailure", "True").filter(|each| each["reason"] == "FailedCreate")?;
    Some(of_refusal(text(failure, "/message")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::yaml;

    #[test]
    fn each_state_of_a_fault_gives_the_same_message() {
        let pull = Some("cannot pull the image \"web:2\" of the container main");
        let crash = Some("the container main keeps crashing, with exit code 137 (OOMKilled)");
        let killed = "{terminated: {exitCode: 137, reason: OOMKilled}}";
        for (status, expected) in [
            ("state: {waiting: {reason: ErrImagePull, message: not found}}".to_owned(), pull),
            ("state: {waiting: {reason: ImagePullBackOff, message: Back-off}}".to_owned(), pull),
            (format!("restartCount: 1, state: {{waiting: {{reason: CrashLoopBackOff}}}}, lastState: {killed}"), crash),
            (format!("restartCount: 3, state: {{running: {{}}}}, lastState: {killed}"), crash),
            (format!("restartCount: 4, state: {killed}"), crash),
            (format!("restartCount: 1, state: {{running: {{}}}}, lastState: {killed}"), None),
            (format!("restartCount: 9, ready: true, state: {{running: {{}}}}, lastState: {killed}"), None),
            ("state: {waiting: {reason: ContainerCreating}}".to_owned(), None),
        ] {
            let pod = yaml(&format!(
                "{{spec: {{containers: [{{name: main, image: 'web:2'}}]}}, status: {{containerStatuses: [{{name: main, {status}}}]}}}}"
            ));
            assert_eq!(of_pod(&pod).map(|fault| fault.message).as_deref(), expected, "{status}");
        }
    }

    #[test]
    fn another_workloads_pod_explains_nothing() {
        let pod = |owner: &str| {
            yaml(&format!(
                "{{metadata: {{labels: {{pod-template-hash: abc}}, ownerReferences: [{{name: {owner}}}]}},
                  status: {{conditions: [{{type: PodScheduled, status: 'False', reason: Unschedulable, message: 'full. preemption: no'}}]}}}}"
            ))
        };
        let web = yaml("{kind: Deployment, metadata: {name: web}}");
        assert_eq!(of_pods(&web, &[pod("web-canary-abc")]), None);
        assert_eq!(of_pods(&web, &[pod("web-abc")]).unwrap().message, "a pod cannot be scheduled: full.");
    }
}
