//! Objects that two configurations of one namespace both render. The controller gives such an object to the
//! configuration that makes it first, and the other one fails.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::Value;

use super::{listed, lookup_order};
use crate::render::{self, EmptyWorld, Reference, Rendering};
use crate::resolve::{CONFIGURATION, Library, ResolvedConfiguration, mentions};

/// At most this many configurations that use one of the same names are rendered.
const MAX_RIVALS: usize = 8;

/// Finds objects by their [`mentions::mentions`] and [`mentions::object_names`], without reading them.
pub trait Index {
    /// The names of at most `limit` objects of a kind that have this entry.
    fn names_with(&self, kind: &str, namespace: &str, entry: &str, limit: usize) -> Vec<String>;
}

#[derive(Debug)]
pub struct Conflict {
    pub object: Reference,
    /// The configuration that has the object, or will make it first.
    pub owner: String,
}

#[derive(Default)]
pub struct Conflicts {
    pub list: Vec<Conflict>,
    /// Whether the deadline passed before every rival was rendered.
    pub is_partial: bool,
}

/// The other configurations that may render an object of the same name, as far as that shows without rendering.
/// The cost does not depend on how many configurations the namespace has.
pub fn rivals(
    configuration: &Value,
    resolved: &ResolvedConfiguration,
    library: &dyn Library,
    index: &dyn Index,
) -> BTreeSet<String> {
    let namespace = metadata::text(configuration, "namespace");
    let own_name = metadata::text(configuration, "name");
    let mut rivals = BTreeSet::new();
    let mut add_configurations_with = |entry: &str| {
        let found = index.names_with(CONFIGURATION, namespace, entry, MAX_RIVALS + 1);
        let room = MAX_RIVALS.saturating_sub(rivals.len());
        rivals.extend(found.into_iter().filter(|name| name != own_name).take(room));
    };
    for instance in &resolved.instances {
        let chosen = instance.workload.as_ref().map_or("", |workload| metadata::text(workload.content.value(), "name"));
        let of_workload = if chosen.is_empty() { instance.name.as_str() } else { chosen };
        let of_traits = instance.traits.iter().map(|attached| metadata::text(attached.content.value(), "name"));
        for name in of_traits.chain([of_workload]).filter(|name| !name.is_empty()) {
            let entry = mentions::object_name(name);
            add_configurations_with(&entry);
            // A Component can give its workload a name, which its users do not show.
            for home in lookup_order(namespace, library) {
                for component in index.names_with("Component", home, &entry, MAX_RIVALS) {
                    add_configurations_with(&mentions::component(&component));
                }
            }
        }
        // The index does not have this Component's name for its workload while that is only being written.
        let component = instance.component.as_deref();
        if component
            .and_then(|component| component.pointer("/spec/workload/metadata/name"))
            .is_some_and(|name| name == chosen)
        {
            add_configurations_with(&mentions::component(&instance.component_name));
        }
    }
    rivals
}

/// The objects of `rendering` that belong to one of the `rivals`. `configuration` is in its storage version.
/// An object that does not exist yet belongs to a rival only if that rival `comes_first`.
pub fn conflicts(
    configuration: &Value,
    rendering: &Rendering,
    rivals: &BTreeSet<String>,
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
    let mut rivals: Vec<Value> = rivals.iter().filter_map(|name| library.get(CONFIGURATION, namespace, name)).collect();
    rivals.retain(|rival| !metadata::is_deleting(rival));
    rivals.sort_by(|one, other| seniority(one).cmp(&seniority(other)));

    let mut conflicts = Vec::new();
    let mut claim = |rival: &Value, object: &Reference, unclaimed: &mut BTreeMap<_, _>| {
        let owner = metadata::text(rival, "name");
        conflicts
            .extend(unclaimed.remove(&object.identity()).map(|object| Conflict { object, owner: owner.to_owned() }));
    };
    // What the controller has already given out needs no rendering.
    for rival in &rivals {
        listed::owned(rival).for_each(|object| claim(rival, &object, &mut unclaimed));
    }
    for rival in rivals.iter().filter(|rival| comes_first(rival)) {
        if unclaimed.is_empty() {
            break;
        }
        if Instant::now() >= deadline {
            return Conflicts { list: conflicts, is_partial: true };
        }
        let rendered = render::render(rival, library, kinds, &EmptyWorld);
        for object in rendered.objects().map(Reference::to) {
            claim(rival, &object, &mut unclaimed);
        }
    }
    Conflicts { list: conflicts, is_partial: false }
}

/// Orders configurations from the oldest to the newest.
pub fn seniority(configuration: &Value) -> [&str; 2] {
    ["creationTimestamp", "name"].map(|field| metadata::text(configuration, field))
}
