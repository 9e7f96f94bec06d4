//! An index of the definitions in one namespace.

use std::collections::HashMap;
use std::sync::Arc;

use imbl::OrdMap;

use super::capability::{Capability, split_resource, stem};
use super::role::{DefinitionKind, Role};

/// A lookup by kind finds this many of a namespace's definitions for that kind. The others are found only by name.
const MAX_PER_STEM: usize = 32;

/// The definitions of one namespace. Where several match a lookup, the newer kind comes first.
#[derive(Debug, Default)]
pub struct Definitions {
    /// The definitions, sorted by `sort_key`.
    all: Vec<Arc<Capability>>,
    /// The definitions by the stem of their kind. ComponentDefinitions are left out.
    by_stem: OrdMap<StemKey, Arc<StemGroup>>,
}

type StemKey = (Role, String);
type SortKey<'a> = (Role, bool, &'a str, DefinitionKind);

/// The definitions that have the same role and stem.
#[derive(Debug)]
struct StemGroup {
    all: Vec<Arc<Capability>>,
    /// The definitions that a lookup by kind finds: the first few, and those that are named after their resource.
    findable: Vec<Arc<Capability>>,
}

fn sort_key(capability: &Capability) -> SortKey<'_> {
    (capability.role, capability.is_older_kind(), &capability.name, capability.kind)
}

fn stem_keys(capability: &Capability) -> impl Iterator<Item = StemKey> {
    let stems = capability.stems().into_iter().filter(|_| capability.kind != DefinitionKind::ComponentDefinition);
    stems.map(|stem| (capability.role, stem))
}

/// Merges `new` into the list `sorted`, and keeps the order.
fn merged(mut sorted: &[Arc<Capability>], mut new: Vec<Arc<Capability>>) -> Vec<Arc<Capability>> {
    new.sort_by(|left, right| sort_key(left).cmp(&sort_key(right)));
    let mut all = Vec::with_capacity(sorted.len() + new.len());
    for each in new {
        let (before, after) = sorted.split_at(sorted.partition_point(|other| sort_key(other) < sort_key(&each)));
        all.extend_from_slice(before);
        all.push(each);
        sorted = after;
    }
    all.extend_from_slice(sorted);
    all
}

impl StemGroup {
    fn new(common_stem: &str, all: Vec<Arc<Capability>>) -> Self {
        let has_usual_name = |each: &&Arc<Capability>| {
            let (plural, group) = split_resource(&each.name);
            stem(plural, group) == common_stem
        };
        let later = all.iter().skip(MAX_PER_STEM).filter(has_usual_name).take(MAX_PER_STEM);
        StemGroup { findable: all.iter().take(MAX_PER_STEM).chain(later).cloned().collect(), all }
    }
}

impl FromIterator<Arc<Capability>> for Definitions {
    fn from_iter<I: IntoIterator<Item = Arc<Capability>>>(capabilities: I) -> Self {
        Definitions::default().changed(|_| false, capabilities.into_iter().collect())
    }
}

impl Definitions {
    /// Returns a copy without the definitions that `is_gone` selects, and with `new`. Only the stems of those are
    /// indexed again.
    pub fn changed(&self, is_gone: impl Fn(&Arc<Capability>) -> bool, new: Vec<Arc<Capability>>) -> Self {
        let (gone, kept): (Vec<_>, Vec<_>) = self.all.iter().cloned().partition(&is_gone);
        let mut added_by_stem: HashMap<StemKey, Vec<Arc<Capability>>> =
            gone.iter().flat_map(|each| stem_keys(each)).map(|stem_key| (stem_key, Vec::new())).collect();
        for each in &new {
            stem_keys(each).for_each(|stem_key| added_by_stem.entry(stem_key).or_default().push(each.clone()));
        }
        let mut by_stem = self.by_stem.clone();
        for (stem_key, new) in added_by_stem {
            let earlier = by_stem.remove(&stem_key);
            let staying = earlier.iter().flat_map(|same_stem| &same_stem.all).filter(|each| !is_gone(each));
            let same_stem = StemGroup::new(&stem_key.1, merged(&Vec::from_iter(staying.cloned()), new));
            if !same_stem.all.is_empty() {
                by_stem.insert(stem_key, Arc::new(same_stem));
            }
        }
        Definitions { all: merged(&kept, new), by_stem }
    }

    /// Returns every definition, sorted by role, then with the newer kind first, then by name.
    pub fn all(&self) -> &[Arc<Capability>] {
        &self.all
    }

    /// Returns the definition of this role and name. ComponentDefinitions are left out.
    pub fn named(&self, role: Role, name: &str) -> Option<&Arc<Capability>> {
        let older = || self.find((role, true, name, role.older_kind()?));
        self.find((role, false, name, role.newer_kind())).or_else(older)
    }

    /// Returns the ComponentDefinition of this name.
    pub(super) fn component(&self, name: &str) -> Option<&Arc<Capability>> {
        self.find((Role::Workload, false, name, DefinitionKind::ComponentDefinition))
    }

    /// Returns the definitions of this role whose type or resource has this stem.
    pub(super) fn with_stem(&self, role: Role, stem: &str) -> &[Arc<Capability>] {
        self.by_stem.get(&(role, stem.to_owned())).map_or(&[], |same_stem| &same_stem.findable)
    }

    fn find(&self, wanted: SortKey<'_>) -> Option<&Arc<Capability>> {
        self.all.get(self.all.binary_search_by(|each| sort_key(each).cmp(&wanted)).ok()?)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    const KINDS: [DefinitionKind; 4] = [
        DefinitionKind::WorkloadDefinition,
        DefinitionKind::WorkloadType,
        DefinitionKind::ComponentDefinition,
        DefinitionKind::TraitDefinition,
    ];

    fn capability(kind: DefinitionKind, name: &str, resource: &str) -> Arc<Capability> {
        let spec = json!({"definitionRef": {"name": resource}, "workload": {"type": resource}});
        Arc::new(Capability::read(&json!({"kind": kind.name(), "metadata": {"name": name}, "spec": spec})).unwrap())
    }

    fn addresses(capabilities: &[Arc<Capability>]) -> Vec<*const Capability> {
        capabilities.iter().map(Arc::as_ptr).collect()
    }

    #[test]
    fn too_many_definitions_of_a_kind_are_truncated_but_keep_the_one_with_the_usual_name() {
        let names = (0..100).map(|index| format!("{index:03}")).chain(["webs.g".to_owned()]);
        let all: Definitions = names.map(|name| capability(KINDS[0], &name, "webs.g")).collect();
        let findable = all.with_stem(Role::Workload, "web.g");
        assert_eq!((findable.len(), &*findable[MAX_PER_STEM].name), (MAX_PER_STEM + 1, "webs.g"));
        let fewer = all.changed(|each| *each.name < *"090", Vec::new());
        assert_eq!(fewer.with_stem(Role::Workload, "web.g").len(), 11);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn changes_one_by_one_give_what_is_there_at_the_end(
            changes in prop::collection::vec((prop::sample::select(&KINDS[..]), "[a-c]", prop::option::of("[xz]")), 0..30),
        ) {
            let mut definitions = Definitions::default();
            let mut there = BTreeMap::new();
            for (kind, name, resource) in changes {
                let new = resource.map(|resource| capability(kind, &name, &resource));
                definitions = definitions.changed(|each| (each.kind, &each.name) == (kind, &name), Vec::from_iter(new.clone()));
                there.insert((kind, name), new);
            }
            let mut sorted = Vec::from_iter(there.values().flatten().cloned());
            sorted.sort_by(|left, right| sort_key(left).cmp(&sort_key(right)));
            prop_assert_eq!(addresses(definitions.all()), addresses(&sorted));
            for resource in ["x", "z"] {
                let mut same_stem = sorted.clone();
                same_stem.retain(|each| KINDS[..2].contains(&each.kind) && each.resource.as_deref() == Some(resource));
                prop_assert_eq!(addresses(definitions.with_stem(Role::Workload, &stem(resource, ""))), addresses(&same_stem));
            }
            for name in ["a", "b", "c"] {
                let of_kind = |kind| there.get(&(kind, name.to_owned()))?.as_ref().map(Arc::as_ptr);
                prop_assert_eq!(definitions.named(Role::Workload, name).map(Arc::as_ptr), of_kind(KINDS[0]).or(of_kind(KINDS[1])));
                prop_assert_eq!(definitions.component(name).map(Arc::as_ptr), of_kind(DefinitionKind::ComponentDefinition));
            }
        }
    }
}
