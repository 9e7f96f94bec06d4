//! Finds changes to fields that Kubernetes does not let an update change. A dry-run create cannot show them.

use std::collections::HashMap;

use machinery::field::{FieldPath, Reason, Step};
use machinery::json::{items, kind_of};
use serde::Deserialize;
use serde_json::Value;

use super::output::{Origin, Output};
use crate::field_path;
use crate::render::{self, Reference};
use crate::resolve::{APPLICATION, Problem};

/// The immutable fields of each group and kind.
const FIELDS: [(&str, &str, &[&str]); 10] = [
    ("apps", "Deployment", &["spec.selector"]),
    ("apps", "DaemonSet", &["spec.selector"]),
    ("apps", "ReplicaSet", &["spec.selector"]),
    (
        "apps",
        "StatefulSet",
        &["spec.selector", "spec.serviceName", "spec.podManagementPolicy", "spec.volumeClaimTemplates"],
    ),
    ("batch", "Job", &["spec.selector", "spec.template", "spec.completionMode"]),
    ("", "PersistentVolumeClaim", &["spec.storageClassName", "spec.accessModes", "spec.volumeMode", "spec.volumeName"]),
    ("", "Service", &["spec.clusterIP"]),
    ("", "Secret", &["type"]),
    ("rbac.authorization.k8s.io", "RoleBinding", &["roleRef"]),
    ("rbac.authorization.k8s.io", "ClusterRoleBinding", &["roleRef"]),
];
/// With one of these policies, KubeVela may replace an object or leave it as it is.
const POLICIES_WITHOUT_UPDATE: [&str; 4] = ["resource-update", "apply-once", "read-only", "shared-resource"];

/// What the status of the stored Application or configuration says about its objects.
pub struct Stored<'a> {
    subject: &'a Value,
    /// The objects that the controller has applied, each with its digest if the controller is ours.
    applied: HashMap<[String; 3], Option<&'a str>>,
}

impl<'a> Stored<'a> {
    /// Reads an Application, or a configuration in its storage version.
    pub fn of(subject: &'a Value) -> Self {
        let is_current = subject.pointer("/status/observedGeneration") == subject.pointer("/metadata/generation");
        let is_running = is_current && subject.pointer("/status/status").is_some_and(|phase| phase == "running");
        let listed = match kind_of(subject) {
            APPLICATION if is_running => items(subject, "/status/appliedResources"),
            _ => items(subject, "/status/objects"),
        };
        let read = |entry: &'a Value| {
            Some((Reference::deserialize(entry).ok()?.identity(), entry.get("appliedDigest").and_then(Value::as_str)))
        };
        Stored { subject, applied: listed.iter().filter_map(read).collect() }
    }

    /// Whether the live object is known to have the value that `earlier` has at `at`. The earlier form was rendered with
    /// today's components and definitions, which may not be those that were applied.
    fn has_applied(&self, earlier: &Output, at: &[Step]) -> bool {
        let Some(digest) = self.applied.get(&Reference::to(&earlier.value).identity()) else { return false };
        match earlier.origin {
            Origin::Part(_) => *digest == Some(&render::digest(&earlier.value)),
            Origin::Template(_) => earlier.place_of(at, self.subject).is_some(),
        }
    }
}

/// Reports each immutable field that differs from the object's earlier form. That refuses the write only if the earlier
/// form is known to have been applied, so that a change which never took effect can be undone.
pub fn check(output: &Output, earlier: &Output, subject: &Value, stored: &Stored<'_>) -> Vec<Problem> {
    let identity = Reference::to(&output.value).identity();
    let [group, kind, _] = &identity;
    let Some((_, _, fields)) = FIELDS.iter().find(|entry| (entry.0, entry.1) == (group, kind)) else {
        return Vec::new();
    };
    // Our controller replaces a Job that has changed.
    let is_replaced = kind == "Job" && matches!(output.origin, Origin::Part(_));
    let avoids_update = |policy: &Value| POLICIES_WITHOUT_UPDATE.iter().any(|name| policy["type"] == *name);
    if is_replaced || items(subject, "/spec/policies").iter().any(avoids_update) {
        return Vec::new();
    }
    let mut problems = Vec::new();
    for field in fields.iter().copied() {
        let path = FieldPath::from(field);
        let [old, new] = [&earlier.value, &output.value].map(|object| field_path::get(object, path.steps()));
        let Some((old, new)) = old.zip(new) else { continue };
        let is_selector = field == "spec.selector";
        let Some(inner) = difference(old, new).or((is_selector && old != new).then(Vec::new)) else { continue };
        let at = [path.steps(), &inner].concat();
        if stored.has_applied(earlier, &at) {
            let why =
                format_args!("Kubernetes does not let {field} change; give the object another name to replace it");
            problems.push(output.fault(Reason::Forbidden, &at, why, subject));
        } else {
            let why = format_args!("this fails if the object exists, because Kubernetes does not let {field} change");
            problems.push(output.fault(Reason::Warning, &at, why, subject).excused());
        }
    }
    problems
}

/// Returns the first path at which the values differ. A field that only one of them has does not count, because the
/// cluster may give the other the same value as a default.
fn difference(old: &Value, new: &Value) -> Option<Vec<Step>> {
    let below = |step: Step, old: &Value, new: &Value| Some([vec![step], difference(old, new)?].concat());
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            old.iter().find_map(|(name, field)| below(Step::Field(name.clone()), field, new.get(name)?))
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).enumerate().find_map(|(index, (old, new))| below(Step::Index(index), old, new))
        }
        (Value::Null, _) | (_, Value::Null) => None,
        _ => (old != new && *old != "" && *new != "").then(Vec::new),
    }
}
