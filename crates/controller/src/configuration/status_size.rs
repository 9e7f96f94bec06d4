//! Keeping the status small enough to store. A status that cannot be stored would leave an old one in place.

use std::collections::HashSet;

use machinery::json::items;
use machinery::metadata::set_field;
use oam::component_of_revision;
use oam::render::Reference;
use serde::Deserialize;
use serde_json::Value;

use super::standing::State;
use crate::api::Kind;

/// etcd takes 1.5 MiB by default. The difference is left for metadata.
const MAX_OBJECT_BYTES: usize = 1280 << 10;
/// The status must also leave the spec room to grow.
const MAX_STATUS_BYTES: usize = 512 << 10;
const LISTS: [&str; 2] = ["objects", "workloads"];
/// What is kept of a pinned instance's entry, which cannot be left out.
const NAMING_FIELDS: [&str; 5] =
    ["instanceName", "componentName", "componentRevisionName", "pinnedRevisionName", "status"];

/// The order in which entries are given room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Importance {
    /// The controller needs the entry to find an object or to keep an instance's name. It is never left out.
    Needed,
    Retained,
    Failing,
    Pending,
    Ready,
}

fn size(value: &Value) -> usize {
    value.to_string().len()
}

/// The bytes that the fields which the controller reports may take in this configuration's status.
pub fn room_for_status(configuration: &Value) -> usize {
    let others = ["/spec", "/metadata/annotations", "/status/memberships"];
    let taken: usize = others.iter().filter_map(|pointer| configuration.pointer(pointer)).map(size).sum();
    MAX_OBJECT_BYTES.saturating_sub(taken).min(MAX_STATUS_BYTES)
}

fn importance(entry: &Value, seen_kinds: &mut HashSet<(String, String)>) -> Importance {
    let instance = entry["instanceName"].as_str().unwrap_or_default();
    let object = Reference::deserialize(entry).ok();
    let is_first_of_its_kind = object.as_ref().is_some_and(|object| {
        !Kind::is_always_followed(object) && seen_kinds.insert((object.api_version.clone(), object.kind.clone()))
    });
    let keeps_name = match &object {
        Some(_) => entry["status"] == State::Kept.word() && component_of_revision(instance) != instance,
        None => entry.get("pinnedRevisionName").is_some(),
    };
    if is_first_of_its_kind || keeps_name {
        Importance::Needed
    } else if entry["retained"] == true {
        Importance::Retained
    } else if entry["status"] == State::Ready.word() {
        Importance::Ready
    } else if entry["status"] == State::Progressing.word() {
        Importance::Pending
    } else {
        Importance::Failing
    }
}

/// Leaves entries out of `objects` and `workloads` until the status fits, and counts them in `omittedEntries`.
pub fn fit(status: &mut Value, room: usize) {
    if size(status) <= room {
        return;
    }
    let pinned = status.get_mut("workloads").and_then(Value::as_array_mut).into_iter().flatten();
    for entry in pinned.filter_map(Value::as_object_mut).filter(|entry| entry.contains_key("pinnedRevisionName")) {
        entry.retain(|field, _| NAMING_FIELDS.contains(&field.as_str()));
    }
    let mut excess = size(status).saturating_sub(room);
    let mut seen_kinds = HashSet::new();
    let mut entries = Vec::new();
    for list in LISTS {
        for (index, entry) in items(status, &format!("/{list}")).iter().enumerate() {
            entries.push((importance(entry, &mut seen_kinds), index, list, size(entry)));
        }
    }
    entries.sort_unstable();
    let mut omitted = HashSet::new();
    for (importance, index, list, size) in entries.into_iter().rev() {
        if excess == 0 || importance == Importance::Needed {
            break;
        }
        excess = excess.saturating_sub(size);
        omitted.insert((list, index));
    }
    for list in LISTS {
        let all = items(status, &format!("/{list}")).iter().enumerate();
        let kept: Vec<Value> =
            all.filter(|(index, _)| !omitted.contains(&(list, *index))).map(|(_, entry)| entry.clone()).collect();
        set_field(status, list, Some(if kept.is_empty() { Value::Null } else { kept.into() }));
    }
    let earlier = status.get("omittedEntries").and_then(Value::as_u64).unwrap_or(0);
    if !omitted.is_empty() {
        set_field(status, "omittedEntries", Some(earlier.saturating_add(omitted.len() as u64).into()));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ready_entries_go_first_and_needed_ones_never() {
        let object = |api_version: &str, name: &str, status: &str| json!({"apiVersion": api_version, "kind": "Deployment", "name": name, "status": status});
        let whole = json!({
            "objects": [
                object("apps/v1", "ready", "Ready"),
                object("example.com/v1", "first", "Ready"),
                object("apps/v1", "failed", "Failed"),
            ],
            "workloads": [{"instanceName": "db-v1", "componentName": "db", "pinnedRevisionName": "db-v2", "status": "Ready"}],
        });
        let within = |room: usize| {
            let mut status = whole.clone();
            fit(&mut status, room);
            assert_eq!(status["workloads"], whole["workloads"]);
            let names = items(&status, "/objects").iter().map(|entry| entry["name"].as_str().unwrap());
            (names.collect::<Vec<_>>().join(" "), status["omittedEntries"].as_u64())
        };
        assert_eq!(within(size(&whole)), ("ready first failed".to_owned(), None));
        assert_eq!(within(size(&whole) - 1), ("first failed".to_owned(), Some(1)));
        assert_eq!(within(0), ("first".to_owned(), Some(2)));
    }
}
