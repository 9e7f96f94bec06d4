//! What an Application's `garbage-collect` policy says about an object that an update drops.

use machinery::json::{items, kind_of};
use machinery::metadata;
use serde_json::Value;

use crate::render::label;

/// The fields of a rule's selector that are matched against KubeVela's labels.
const LABEL_SELECTORS: [(&str, &str); 4] = [
    ("componentNames", "app.oam.dev/component"),
    ("componentTypes", "workload.oam.dev/type"),
    ("oamTypes", "app.oam.dev/resourceType"),
    ("traitTypes", "trait.oam.dev/type"),
];

/// Whether KubeVela keeps an object that the Application no longer renders.
pub fn keeps(application: &Value, object: &Value) -> bool {
    let mut policies = items(application, "/spec/policies").iter().filter(|policy| policy["type"] == "garbage-collect");
    policies.any(|policy| {
        let rule = items(policy, "/properties/rules").iter().find(|rule| selects(&rule["selector"], object));
        policy.pointer("/properties/keepLegacyResource") == Some(&Value::Bool(true))
            || rule.is_some_and(|rule| rule["strategy"] == "never" || rule["strategy"] == "onAppDelete")
    })
}

/// A selector matches if it has some list, and each list that it has holds the object's value.
pub fn selects(selector: &Value, object: &Value) -> bool {
    let of_labels = LABEL_SELECTORS.map(|(field, key)| (field, label(object, key).unwrap_or_default()));
    let of_identity = [("resourceTypes", kind_of(object)), ("resourceNames", metadata::text(object, "name"))];
    let mut tests = of_labels.into_iter().chain(of_identity).filter_map(|(field, own)| {
        let listed = selector.get(field)?.as_array().filter(|listed| !listed.is_empty())?;
        Some(listed.iter().any(|each| each == own))
    });
    tests.next().is_some_and(|first| first && tests.all(|matches| matches))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::yaml;

    #[test]
    fn the_first_rule_that_matches_in_full_decides() {
        let claim = yaml("{kind: PersistentVolumeClaim, metadata: {name: data, labels: {app.oam.dev/component: db}}}");
        let with = |rules: &str| {
            keeps(
                &yaml(&format!(
                    "{{spec: {{policies: [{{type: garbage-collect, properties: {{rules: [{rules}]}}}}]}}}}"
                )),
                &claim,
            )
        };
        let never = "{selector: {resourceTypes: [PersistentVolumeClaim]}, strategy: never}";
        assert!(with(never));
        assert!(!with(&format!("{{selector: {{componentNames: [db]}}, strategy: onAppUpdate}}, {never}")));
        assert!(!with("{selector: {componentNames: [db], resourceNames: [other]}, strategy: never}"));
        assert!(!with("{selector: {}, strategy: never}"));
    }
}
