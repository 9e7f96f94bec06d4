//! Objects that two configurations of one namespace both render. The controller gives such an object to the
//! configuration that makes it first, and the other one fails.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::Value;

use super::{listed, lookup_order};
use crate::render::{self, EmptyLiveState, Reference, Rendering};
use crate::resolve::{CONFIGURATION, Library, ResolvedConfiguration, mentions};

/// At most this many other configurations are rendered in the search for conflicts.
const MAX_CANDIDATES: usize = 8;

/// Finds objects by their [`mentions::mentions`] and [`mentions::object_names`], without reading them.
pub trait Index {
    /// Returns the names of at most `limit` objects of a kind that have this index entry.
    fn names_with(&self, kind: &str, namespace: &str, entry: &str, limit: usize) -> Vec<String>;
}

/// An object that a configuration renders, but that belongs to another configuration.
#[derive(Debug)]
pub struct Conflict {
    pub object: Reference,
    /// The configuration that has the object, or will make it first.
    pub owner: String,
}

/// The result of a search for conflicts.
#[derive(Default)]
pub struct Conflicts {
    pub list: Vec<Conflict>,
    /// Whether the deadline passed before every candidate was rendered.
    pub is_partial: bool,
}

/// Returns the names of the other configurations that may render an object of the same name, as far as the index can
/// tell. The cost does not depend on how many configurations the namespace has.
pub fn conflict_candidates(
    configuration: &Value,
    resolved: &ResolvedConfiguration,
    library: &dyn Library,
    index: &dyn Index,
) -> BTreeSet<String> {
    let namespace = metadata::text(configuration, "namespace");
    let own_name = metadata::text(configuration, "name");
    let mut candidates = BTreeSet::new();
    let mut add_configurations_with = |entry: &str| {
        let found = index.names_with(CONFIGURATION, namespace, entry, MAX_CANDIDATES + 1);
        let room = MAX_CANDIDATES.saturating_sub(candidates.len());
        candidates.extend(found.into_iter().filter(|name| name != own_name).take(room));
    };
    for instance in &resolved.instances {
        let chosen = instance.workload.as_ref().map_or("", |workload| metadata::text(workload.content.value(), "name"));
        let of_workload = if chosen.is_empty() { instance.name.as_str() } else { chosen };
        let of_traits = instance.traits.iter().map(|attached| metadata::text(attached.content.value(), "name"));
        for name in of_traits.chain([of_workload]).filter(|name| !name.is_empty()) {
            let entry = mentions::object_name(name);
            add_configurations_with(&entry);
            // A Component can name its workload, and that name does not appear in the configurations that use it.
            for component_namespace in lookup_order(namespace, library) {
                for component in index.names_with("Component", component_namespace, &entry, MAX_CANDIDATES) {
                    add_configurations_with(&mentions::component(&component));
                }
            }
        }
        // While a Component is still being written, the index lacks the name that it gives its workload.
        let component = instance.component.as_deref();
        if component
            .and_then(|component| component.pointer("/spec/workload/metadata/name"))
            .is_some_and(|name| name == chosen)
        {
            add_configurations_with(&mentions::component(&instance.component_name));
        }
    }
    candidates
}

/// Finds the objects of `rendering` that belong to one of the `candidates`. `configuration` is in its storage version.
/// An object that does not exist yet belongs to a candidate only if that candidate `comes_first`.
pub fn conflicts(
    configuration: &Value,
    rendering: &Rendering,
    candidates: &BTreeSet<String>,
    (library, kinds): (&dyn Library, &dyn Kinds),
    comes_first: impl Fn(&Value) -> bool,
    deadline: Instant,
) -> Conflicts {
    let mut unclaimed: BTreeMap<_, _> =
        rendering.objects().map(Reference::to).map(|object| (object.identity(), object)).collect();
    for own in listed::owned(configuration) {
        unclaimed.remove(&own.identity());
    }
    let namespace = metadata::text(configuration, "namespace");
    let mut candidates: Vec<Value> =
        candidates.iter().filter_map(|name| library.get(CONFIGURATION, namespace, name)).collect();
    candidates.retain(|candidate| !metadata::is_deleting(candidate));
    candidates.sort_by(|one, other| creation_order(one).cmp(&creation_order(other)));

    let mut conflicts = Vec::new();
    let mut claim = |candidate: &Value, object: &Reference, unclaimed: &mut BTreeMap<_, _>| {
        if let Some(object) = unclaimed.remove(&object.identity()) {
            conflicts.push(Conflict { object, owner: metadata::text(candidate, "name").to_owned() });
        }
    };
    // The status of a candidate lists the objects that it owns already, so those need no rendering.
    for candidate in &candidates {
        listed::owned(candidate).for_each(|object| claim(candidate, &object, &mut unclaimed));
    }
    for candidate in candidates.iter().filter(|candidate| comes_first(candidate)) {
        if unclaimed.is_empty() {
            break;
        }
        if Instant::now() >= deadline {
            return Conflicts { list: conflicts, is_partial: true };
        }
        let rendered = render::render(candidate, library, kinds, &EmptyLiveState);
        for object in rendered.objects().map(Reference::to) {
            claim(candidate, &object, &mut unclaimed);
        }
    }
    Conflicts { list: conflicts, is_partial: false }
}

/// Returns a key that sorts configurations from the oldest to the newest.
pub fn creation_order(configuration: &Value) -> [&str; 2] {
    ["creationTimestamp", "name"].map(|field| metadata::text(configuration, field))
}
