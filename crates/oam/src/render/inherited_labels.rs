//! The labels that a configuration passes on to its objects.

use machinery::metadata::{self, set_field};
use serde_json::Value;

use super::object::{label, mark};

/// This annotation lists the labels that an object has from its configuration, separated by commas.
const ANNOTATION: &str = "runtime.oam.dev/inherited-labels";
/// Deployment tools find what they have applied by these labels, and would prune an object that only inherits one.
const TRACKING_LABELS: [&str; 3] = ["app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "heritage"];
/// The domains of other such labels, and our own.
const TRACKING_DOMAINS: [&str; 7] =
    ["applyset.kubernetes.io", "argoproj.io", "fluxcd.io", "helm.sh", "kapp.k14s.io", "kluctl.io", "oam.dev"];

fn is_passed_on(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let is_within =
        |tracking: &str| domain.strip_suffix(tracking).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'));
    !TRACKING_LABELS.contains(&key) && !TRACKING_DOMAINS.into_iter().any(is_within)
}

/// Gives an object the labels of its configuration that it does not have itself.
pub fn add(object: &mut Value, configuration: &Value) {
    let mut added = Vec::new();
    for (key, value) in metadata::get(configuration, "labels").and_then(Value::as_object).into_iter().flatten() {
        if let Some(value) = value.as_str().filter(|_| is_passed_on(key) && label(object, key).is_none()) {
            mark(object, "labels", key, value);
            added.push(key.as_str());
        }
    }
    if !added.is_empty() {
        mark(object, "annotations", ANNOTATION, &added.join(","));
    }
}

/// Undoes [`add`].
pub fn remove(object: &mut Value) {
    let Some(annotations) = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) else { return };
    let Some(Value::String(keys)) = annotations.remove(ANNOTATION) else { return };
    if annotations.is_empty() {
        metadata::set(object, "annotations", None);
    }
    if let Some(labels) = object.pointer_mut("/metadata/labels") {
        keys.split(',').for_each(|key| set_field(labels, key, None));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::render::digest;

    #[test]
    fn an_object_gets_the_labels_that_no_tool_tracks_it_by_and_keeps_its_digest() {
        let configuration = json!({"metadata": {"labels": {
            "team": "shop",
            "tier": "theirs",
            "not-oam.dev/cost": "7",
            "app.kubernetes.io/instance": "argo",
            "kustomize.toolkit.fluxcd.io/name": "flux",
            "applyset.kubernetes.io/part-of": "set",
            "oam.dev/retention": "keep",
        }}});
        let own = json!({"metadata": {"labels": {"tier": "own"}}});
        let mut object = own.clone();
        add(&mut object, &configuration);
        assert_eq!(object["metadata"]["labels"], json!({"team": "shop", "tier": "own", "not-oam.dev/cost": "7"}));
        assert_eq!(digest(&object), digest(&own));
    }
}
