//! The Service through which a workload takes requests.

use std::collections::BTreeSet;

use machinery::json::{items, kind_of};
use serde_json::{Value, json};

use super::object::object;
use super::pods::text;
use super::{Reference, RenderError, names};
use crate::pod_template::pod_spec;

/// The kinds in the group `apps` whose pods take requests through a Service.
const KINDS: [&str; 2] = ["Deployment", "StatefulSet"];

/// What the Service of a workload leads to.
#[derive(Clone)]
pub struct Backend {
    /// The labels that select the workload's pods.
    pub selector: Value,
    /// The ports, as a Service lists them.
    pub ports: Vec<Value>,
}

impl Backend {
    /// Reads the selector and the container ports of a plain Deployment or StatefulSet.
    pub fn of(workload: &Value) -> Result<Self, RenderError> {
        let reference = Reference::to(workload);
        let is_plain = reference.api_version == "apps/v1" && KINDS.contains(&kind_of(workload));
        let Some(pod) = pod_spec(workload).filter(|_| is_plain) else {
            return Err(RenderError::UnknownService(reference));
        };
        // A Service cannot select by expressions. The labels of the template then tell the pods from others.
        let has_expressions = !items(workload, "/spec/selector/matchExpressions").is_empty();
        let labels = if has_expressions { "/spec/template/metadata/labels" } else { "/spec/selector/matchLabels" };
        let selector = workload.pointer(labels).filter(|labels| labels.as_object().is_some_and(|all| !all.is_empty()));
        let selector = selector.ok_or(RenderError::NoSelector(reference))?;
        Ok(Backend { selector: selector.clone(), ports: ports_of(pod) })
    }

    pub fn service(&self, name: &str) -> Value {
        object("v1", "Service", name, json!({"selector": self.selector, "ports": self.ports}))
    }
}

/// Returns one port of the Service for each number and protocol that a container or a sidecar declares.
fn ports_of(pod: &Value) -> Vec<Value> {
    let is_sidecar = |container: &&Value| text(container, "restartPolicy") == Some("Always");
    let containers = items(pod, "/containers").iter().chain(items(pod, "/initContainers").iter().filter(is_sidecar));
    let mut numbers = BTreeSet::new();
    let mut taken_names = BTreeSet::new();
    let mut ports = Vec::new();
    for port in containers.flat_map(|container| items(container, "/ports")) {
        let Some(number) = port.get("containerPort").and_then(Value::as_i64) else { continue };
        let protocol = text(port, "protocol").unwrap_or("TCP");
        if !numbers.insert((number, protocol)) {
            continue;
        }
        // Each port of a Service needs a name of its own, which a container's port does not.
        let generated = format!("{}-{number}", protocol.to_ascii_lowercase());
        let candidates = text(port, "name").into_iter().map(str::to_owned).chain([generated.clone()]);
        let mut candidates = candidates.chain([names::safe(&format!("{generated}."))]);
        let name = candidates.find(|name| taken_names.insert(name.clone()));
        ports.push(json!({"name": name, "port": number, "targetPort": number, "protocol": protocol}));
    }
    ports
}
