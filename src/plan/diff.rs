//! Shows the difference between two forms of an object.

use std::time::Duration;

use apiserver::offline::to_yaml;
use machinery::decode::stored_json;
use machinery::json::kind_of;
use machinery::metadata::{self, LAST_APPLIED, set_field};
use oam::render::compact;
use serde_json::{Value, json};
use similar::TextDiff;

/// After this time a diff is still right, but may be longer than it need be.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(2);
/// These annotations only record earlier writes. The first two hold a copy of the object, a Secret's values included.
pub const RECORDS: [&str; 4] =
    [LAST_APPLIED, "app.oam.dev/last-applied-configuration", "oam.dev/kubevela-version", oam::WRITER_ANNOTATION];

/// Returns a unified diff of the objects as YAML, or `None` if they differ only in what the cluster keeps for itself.
pub fn unified(old: &Value, new: &Value) -> Option<String> {
    let [mut old, mut new] = [old, new].map(comparable);
    if old == new {
        return None;
    }
    if kind_of(&new) == "Secret" {
        hide_values(&mut old, &mut new);
    }
    let [old, new] = [old, new].map(|object| to_yaml(&object).unwrap_or_else(|| format!("{object:#}\n")));
    Some(TextDiff::configure().timeout(SEARCH_TIMEOUT).diff_lines(&old, &new).unified_diff().to_string())
}

fn comparable(object: &Value) -> Value {
    let mut annotations = metadata::get(object, "annotations").cloned().unwrap_or_default();
    RECORDS.into_iter().for_each(|key| set_field(&mut annotations, key, None));
    let kept = compact(json!({"labels": metadata::get(object, "labels"), "annotations": annotations}));
    let mut comparable = object.clone();
    set_field(&mut comparable, "metadata", Some(kept));
    set_field(&mut comparable, "status", None);
    comparable
}

/// Replaces the values of a Secret by words that say only whether each has changed. A plan ends up in the logs of CI jobs.
fn hide_values(old: &mut Value, new: &mut Value) {
    for field in ["data", "stringData"] {
        let earlier = old.get(field).cloned().unwrap_or_default();
        for (secret, if_changed) in [(&mut *old, "(hidden)"), (&mut *new, "(hidden, changed)")] {
            match secret.get_mut(field) {
                Some(Value::Object(values)) => values.iter_mut().for_each(|(key, value)| {
                    *value = if earlier.get(key) == Some(value) { "(hidden)" } else { if_changed }.into();
                }),
                Some(other) => *other = "(hidden)".into(),
                None => {}
            }
        }
    }
}

/// Returns the manifest that `kubectl apply` last wrote to an object, or null if it has recorded none.
pub fn last_applied(object: &Value) -> Value {
    let recorded = metadata::get(object, "annotations").and_then(|all| all.get(LAST_APPLIED)?.as_str());
    recorded.and_then(|text| stored_json(text.as_bytes()).ok()).unwrap_or_default()
}

/// Returns the JSON merge patch that sets all of `new`, and removes what only `old` has.
pub fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name, Value::Null));
    let set = new.iter().map(|(name, field)| (name, merge_patch(old.get(name).unwrap_or(&Value::Null), field)));
    removed.chain(set).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_shows_which_values_of_a_secret_change_but_not_the_values() {
        let secret = |password: &str| {
            let annotations = json!({RECORDS[0]: password});
            json!({"kind": "Secret", "metadata": {"annotations": annotations}, "data": {"password": password, "user": "dXNlcg=="}})
        };
        let diff = unified(&secret("b2xk"), &secret("bmV3")).unwrap();
        let changed = Vec::from_iter(diff.lines().filter(|line| line.starts_with(['+', '-'])));
        assert!(changed.len() == 2 && changed.iter().all(|line| line.contains("password")), "{diff}");
        assert!(!["b2xk", "bmV3", "dXNlcg=="].iter().any(|value| diff.contains(value)), "{diff}");
    }

    #[test]
    fn a_merge_patch_removes_only_what_was_rendered_before() {
        let patch = merge_patch(&json!({"a": {"b": 1, "c": 2}}), &json!({"a": {"b": 3}, "d": [4]}));
        assert_eq!(patch, json!({"a": {"b": 3, "c": null}, "d": [4]}));
    }
}
