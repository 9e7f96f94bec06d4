//! Keeping the status small enough to store. A status that cannot be stored would leave an old one in place.

use std::collections::HashSet;

use oam::component_of_revision;
use oam::configuration_status::{Object, Status, Workload};
use oam::status::{OpenEnum, State, encode, non_empty};
use serde::Serialize;
use serde_json::Value;

use crate::client::Kind;

/// etcd takes 1.5 MiB by default. The difference is left for metadata.
const MAX_OBJECT_BYTES: usize = 1280 << 10;
/// The status must also leave the spec room to grow.
const MAX_STATUS_BYTES: usize = 512 << 10;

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

impl Importance {
    fn of_state(state: Option<&OpenEnum<State>>) -> Self {
        match state {
            Some(OpenEnum::Known(State::Ready)) => Importance::Ready,
            Some(OpenEnum::Known(State::Progressing)) => Importance::Pending,
            _ => Importance::Failing,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum List {
    Objects,
    Workloads,
}

fn size(declared: &impl Serialize) -> usize {
    encode(declared).to_string().len()
}

/// The memberships are left out here, because [`room_for_status`] has set their room aside.
fn size_without_memberships(status: &Status) -> usize {
    size(status).saturating_sub(status.base.memberships.as_ref().map_or(0, size))
}

/// Returns how many bytes this configuration's status may take, apart from its memberships.
pub fn room_for_status(configuration: &Value) -> usize {
    let others = ["/spec", "/metadata/annotations", "/status/memberships"];
    let others = others.iter().filter_map(|pointer| configuration.pointer(pointer));
    let taken: usize = others.map(|field| field.to_string().len()).sum();
    MAX_OBJECT_BYTES.saturating_sub(taken).min(MAX_STATUS_BYTES)
}

fn importance_of_object<'a>(entry: &'a Object, seen_kinds: &mut HashSet<(&'a str, &'a str)>) -> Importance {
    let is_first_of_its_kind =
        !Kind::is_always_watched(&entry.reference()) && seen_kinds.insert((&entry.api_version, &entry.kind));
    let instance = entry.instance_name.as_deref().unwrap_or_default();
    let keeps_name = entry.status == State::Kept && component_of_revision(instance) != instance;
    if is_first_of_its_kind || keeps_name {
        Importance::Needed
    } else if entry.retained == Some(true) {
        Importance::Retained
    } else {
        Importance::of_state(Some(&entry.status))
    }
}

fn importance_of_workload(entry: &Workload) -> Importance {
    if entry.pinned_revision_name.is_some() { Importance::Needed } else { Importance::of_state(entry.status.as_ref()) }
}

/// Cuts a pinned instance's entry, which cannot be left out, down to what keeps the instance's name.
fn shrink_pinned(entry: &mut Workload) {
    let Workload { instance_name, component_name, component_revision_name, pinned_revision_name, status, .. } =
        std::mem::take(entry);
    *entry = Workload {
        instance_name,
        component_name,
        component_revision_name,
        pinned_revision_name,
        status,
        ..Workload::default()
    };
}

fn remove_omitted<T>(entries: &mut Option<Vec<T>>, list: List, omitted: &HashSet<(usize, List)>) {
    let numbered = entries.take().into_iter().flatten().enumerate();
    let kept = numbered.filter(|(index, _)| !omitted.contains(&(*index, list)));
    *entries = non_empty(kept.map(|(_, entry)| entry).collect());
}

/// Leaves entries out of `objects` and `workloads` until the status fits, and counts them in `omittedEntries`.
pub fn fit(status: &mut Status, room: usize) {
    if size_without_memberships(status) <= room {
        return;
    }
    for entry in status.workloads.iter_mut().flatten().filter(|entry| entry.pinned_revision_name.is_some()) {
        shrink_pinned(entry);
    }
    let mut seen_kinds = HashSet::new();
    let mut entries = Vec::new();
    for (index, entry) in status.base.objects.iter().flatten().enumerate() {
        entries.push((importance_of_object(entry, &mut seen_kinds), (index, List::Objects), size(entry)));
    }
    for (index, entry) in status.workloads.iter().flatten().enumerate() {
        entries.push((importance_of_workload(entry), (index, List::Workloads), size(entry)));
    }
    entries.sort_unstable();
    let mut excess = size_without_memberships(status).saturating_sub(room);
    let mut omitted = HashSet::new();
    for (importance, position, size) in entries.into_iter().rev() {
        if excess == 0 || importance == Importance::Needed {
            break;
        }
        excess = excess.saturating_sub(size);
        omitted.insert(position);
    }
    remove_omitted(&mut status.base.objects, List::Objects, &omitted);
    remove_omitted(&mut status.workloads, List::Workloads, &omitted);
    if !omitted.is_empty() {
        let earlier = status.base.omitted_entries.unwrap_or(0).max(0);
        status.base.omitted_entries = Some(earlier.saturating_add_unsigned(omitted.len() as u64));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ready_entries_go_first_and_needed_ones_never() {
        let object = |api_version: &str, name: &str, status: &str| json!({"apiVersion": api_version, "kind": "Deployment", "name": name, "status": status});
        let whole = Status::of(&json!({"status": {
            "objects": [
                object("apps/v1", "ready", "Ready"),
                object("example.com/v1", "first", "Ready"),
                object("apps/v1", "failed", "Failed"),
            ],
            "workloads": [{"instanceName": "db-v1", "componentName": "db", "pinnedRevisionName": "db-v2", "status": "Ready"}],
        }}));
        let within = |room: usize| {
            let mut status = whole.clone();
            fit(&mut status, room);
            assert_eq!(status.workloads, whole.workloads);
            let names: Vec<&str> = status.objects().map(|entry| entry.name.as_str()).collect();
            (names.join(" "), status.base.omitted_entries)
        };
        assert_eq!(within(size(&whole)), ("ready first failed".to_owned(), None));
        assert_eq!(within(size(&whole) - 1), ("first failed".to_owned(), Some(1)));
        assert_eq!(within(0), ("first".to_owned(), Some(2)));
    }
}
