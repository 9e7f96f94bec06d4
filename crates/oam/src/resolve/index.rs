//! The capabilities of one namespace, indexed.

use std::collections::HashMap;
use std::sync::Arc;

use imbl::OrdMap;

use super::capability::{COMPONENT_DEFINITION, Capability, Role, split_resource, stem};

/// This many definitions of one kind in one namespace are found by that kind. The others are found only by name.
const MAX_ALIKE: usize = 32;

/// Of several that answer a question, the newer kind comes first.
#[derive(Debug, Default)]
pub struct Definitions {
    /// The definitions are sorted by `rank`.
    all: Vec<Arc<Capability>>,
    /// The definitions by the stem of their kind. ComponentDefinitions are left out.
    by_stem: OrdMap<Likeness, Arc<Alike>>,
}

type Likeness = (Role, String);
type Rank<'a> = (Role, bool, &'a str, &'a str);

#[derive(Debug)]
struct Alike {
    all: Vec<Arc<Capability>>,
    offered: Vec<Arc<Capability>>,
}

fn rank(capability: &Capability) -> Rank<'_> {
    (capability.role, capability.is_older_kind(), &capability.name, capability.kind)
}

fn likenesses(capability: &Capability) -> impl Iterator<Item = Likeness> {
    let stems = capability.stems().into_iter().filter(|_| capability.kind != COMPONENT_DEFINITION);
    stems.map(|stem| (capability.role, stem))
}

/// `ranked` with `new` in their places.
fn merged(mut ranked: &[Arc<Capability>], mut new: Vec<Arc<Capability>>) -> Vec<Arc<Capability>> {
    new.sort_by(|left, right| rank(left).cmp(&rank(right)));
    let mut all = Vec::with_capacity(ranked.len() + new.len());
    for each in new {
        let before;
        (before, ranked) = ranked.split_at(ranked.partition_point(|other| rank(other) < rank(&each)));
        all.extend(before.iter().cloned().chain([each]));
    }
    all.extend_from_slice(ranked);
    all
}

impl Alike {
    fn new(common_stem: &str, all: Vec<Arc<Capability>>) -> Self {
        let has_usual_name = |each: &&Arc<Capability>| {
            let (plural, group) = split_resource(&each.name);
            stem(plural, group) == common_stem
        };
        let later = all.iter().skip(MAX_ALIKE).filter(has_usual_name).take(MAX_ALIKE);
        Alike { offered: all.iter().take(MAX_ALIKE).chain(later).cloned().collect(), all }
    }
}

impl FromIterator<Arc<Capability>> for Definitions {
    fn from_iter<I: IntoIterator<Item = Arc<Capability>>>(capabilities: I) -> Self {
        Definitions::default().changed(|_| false, capabilities.into_iter().collect())
    }
}

impl Definitions {
    /// These, without some and with others. Only those are indexed.
    pub fn changed(&self, is_gone: impl Fn(&Arc<Capability>) -> bool, new: Vec<Arc<Capability>>) -> Self {
        let (gone, kept): (Vec<_>, Vec<_>) = self.all.iter().cloned().partition(&is_gone);
        let mut joining: HashMap<Likeness, Vec<Arc<Capability>>> =
            gone.iter().flat_map(|each| likenesses(each)).map(|likeness| (likeness, Vec::new())).collect();
        for each in &new {
            likenesses(each).for_each(|likeness| joining.entry(likeness).or_default().push(each.clone()));
        }
        let mut by_stem = self.by_stem.clone();
        for (likeness, new) in joining {
            let earlier = by_stem.remove(&likeness);
            let staying = earlier.iter().flat_map(|alike| &alike.all).filter(|each| !is_gone(each));
            let alike = Alike::new(&likeness.1, merged(&Vec::from_iter(staying.cloned()), new));
            if !alike.all.is_empty() {
                by_stem.insert(likeness, Arc::new(alike));
            }
        }
        Definitions { all: merged(&kept, new), by_stem }
    }

    pub fn all(&self) -> &[Arc<Capability>] {
        &self.all
    }

    pub fn named(&self, role: Role, name: &str) -> Option<&Arc<Capability>> {
        let older = || self.find((role, true, name, role.older_kind()?));
        self.find((role, false, name, role.newer_kind())).or_else(older)
    }

    pub(super) fn component(&self, name: &str) -> Option<&Arc<Capability>> {
        self.find((Role::Workload, false, name, COMPONENT_DEFINITION))
    }

    pub(super) fn with_stem(&self, role: Role, stem: &str) -> &[Arc<Capability>] {
        self.by_stem.get(&(role, stem.to_owned())).map_or(&[], |alike| &alike.offered)
    }

    fn find(&self, wanted: Rank<'_>) -> Option<&Arc<Capability>> {
        self.all.get(self.all.binary_search_by(|each| rank(each).cmp(&wanted)).ok()?)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    const KINDS: [&str; 4] = ["WorkloadDefinition", "WorkloadType", COMPONENT_DEFINITION, "TraitDefinition"];

    fn capability(kind: &str, name: &str, resource: &str) -> Arc<Capability> {
        let spec = json!({"definitionRef": {"name": resource}, "workload": {"type": resource}});
        Arc::new(Capability::read(&json!({"kind": kind, "metadata": {"name": name}, "spec": spec})).unwrap())
    }

    fn addresses(capabilities: &[Arc<Capability>]) -> Vec<*const Capability> {
        capabilities.iter().map(Arc::as_ptr).collect()
    }

    #[test]
    fn a_crowd_of_one_kind_is_cut_short_but_keeps_the_one_with_the_usual_name() {
        let names = (0..100).map(|index| format!("{index:03}")).chain(["webs.g".to_owned()]);
        let all: Definitions = names.map(|name| capability(KINDS[0], &name, "webs.g")).collect();
        let offered = all.with_stem(Role::Workload, "web.g");
        assert_eq!((offered.len(), &*offered[MAX_ALIKE].name), (MAX_ALIKE + 1, "webs.g"));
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
            let mut ranked = Vec::from_iter(there.values().flatten().cloned());
            ranked.sort_by(|left, right| rank(left).cmp(&rank(right)));
            prop_assert_eq!(addresses(definitions.all()), addresses(&ranked));
            for resource in ["x", "z"] {
                let mut alike = ranked.clone();
                alike.retain(|each| KINDS[..2].contains(&each.kind) && each.resource.as_deref() == Some(resource));
                prop_assert_eq!(addresses(definitions.with_stem(Role::Workload, &stem(resource, ""))), addresses(&alike));
            }
            for name in ["a", "b", "c"] {
                let of_kind = |kind| there.get(&(kind, name.to_owned()))?.as_ref().map(Arc::as_ptr);
                prop_assert_eq!(definitions.named(Role::Workload, name).map(Arc::as_ptr), of_kind(KINDS[0]).or(of_kind(KINDS[1])));
                prop_assert_eq!(definitions.component(name).map(Arc::as_ptr), of_kind(COMPONENT_DEFINITION));
            }
        }
    }
}
