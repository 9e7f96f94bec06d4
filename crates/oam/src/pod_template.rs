//! Finds the pod template in a workload of any kind.

use machinery::json::kind_of;
use serde_json::Value;

/// The fields in which an object may have the metadata and the spec of its pods. The last is for a Pod itself.
const POINTERS: [&str; 3] = ["/spec/template", "/spec/jobTemplate/spec/template", ""];

fn pointer(workload: &Value) -> Option<&'static str> {
    let has_containers =
        |place: &&str| workload.pointer(&format!("{place}/spec/containers")).is_some_and(Value::is_array);
    POINTERS.into_iter().filter(|place| !place.is_empty() || kind_of(workload) == "Pod").find(has_containers)
}

/// Returns the part of a workload that has the metadata and the spec of its pods.
pub fn pod_template(workload: &mut Value) -> Option<&mut Value> {
    workload.pointer_mut(pointer(workload)?)
}

/// Does what [`pod_template`] does, for reading.
pub fn pod_template_in(workload: &Value) -> Option<&Value> {
    workload.pointer(pointer(workload)?)
}

/// Returns the spec of a workload's pods.
pub fn pod_spec(workload: &Value) -> Option<&Value> {
    pod_template_in(workload)?.get("spec")
}
