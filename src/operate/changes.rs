//! Says in short lines how one spec differs from another.

use std::collections::BTreeSet;

use machinery::field::shorten;
use serde_json::Value;

/// The fields that tell the entries of a list apart, in the order in which they are tried.
const KEYS: [&str; 5] = ["/instanceName", "/componentName", "/name", "/trait/name", "/trait/kind"];

/// Returns a line for each field that differs, such as `containers[main].image: "web:1" -> "web:2"`.
pub fn between(old: &Value, new: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    compare("", Some(old), Some(new), &mut lines);
    lines
}

/// Returns the entries of a list by their names, unless one has no name or two have the same.
fn by_name(list: &[Value]) -> Option<Vec<(&str, &Value)>> {
    let named = list.iter().map(|entry| Some((KEYS.iter().find_map(|key| entry.pointer(key)?.as_str())?, entry)));
    let named: Vec<_> = named.collect::<Option<_>>()?;
    (BTreeSet::from_iter(named.iter().map(|(name, _)| name)).len() == list.len()).then_some(named)
}

fn compare_lists(path: &str, old: &[Value], new: &[Value], lines: &mut Vec<String>) {
    let Some((old, new)) = by_name(old).zip(by_name(new)) else {
        for index in 0..old.len().max(new.len()) {
            compare(&format!("{path}[{index}]"), old.get(index), new.get(index), lines);
        }
        return;
    };
    let count = lines.len();
    let [old, new] = [old, new].map(std::collections::BTreeMap::from_iter);
    for name in BTreeSet::from_iter(old.keys().chain(new.keys())) {
        compare(&format!("{path}[{name}]"), old.get(name).copied(), new.get(name).copied(), lines);
    }
    if lines.len() == count {
        lines.push(format!("{path}: reordered"));
    }
}

fn compare(path: &str, old: Option<&Value>, new: Option<&Value>, lines: &mut Vec<String>) {
    let shown = |value: &Value| shorten(&value.to_string()).into_owned();
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for name in BTreeSet::from_iter(old.keys().chain(new.keys())) {
                let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
                compare(&path, old.get(name), new.get(name), lines);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => compare_lists(path, old, new, lines),
        (Some(old), Some(new)) => lines.push(format!("{path}: {} -> {}", shown(old), shown(new))),
        (None, Some(Value::Object(_) | Value::Array(_))) => lines.push(format!("{path}: added")),
        (None, Some(new)) => lines.push(format!("{path}: set to {}", shown(new))),
        (_, None) => lines.push(format!("{path}: removed")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_entry_is_followed_by_its_name_wherever_it_moves() {
        let old = json!({"containers": [{"name": "main", "image": "web:1", "args": ["a"]}], "gone": 1, "order": [{"name": "a"}, {"name": "b"}]});
        let new = json!({"containers": [{"name": "log"}, {"name": "main", "image": "web:2", "args": ["a", "b"]}], "order": [{"name": "b"}, {"name": "a"}]});
        let expected = [
            "containers[log]: added",
            "containers[main].args[1]: set to \"b\"",
            "containers[main].image: \"web:1\" -> \"web:2\"",
            "gone: removed",
            "order: reordered",
        ];
        assert_eq!(between(&old, &new), expected);
    }
}
