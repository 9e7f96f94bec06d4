//! Which capability has which names. A change names the others again only if it could affect them.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use oam::resolve::{Capability, Role};

use super::names::{Claim, Names, Register, slug};

/// Each resource adds about 5 KiB to a document beside its schema, and every client reads discovery.
pub const MAX_RESOURCES: usize = 5000;

pub fn prefix(role: Role) -> &'static str {
    match role {
        Role::Workload => "workload",
        Role::Trait => "trait",
        Role::Scope => "scope",
        Role::Policy => "policy",
        Role::Step => "step",
        Role::Service => "service",
    }
}

pub fn identity(capability: &Capability) -> String {
    format!("{}/{}/{}", capability.kind, capability.namespace, capability.name)
}

/// Returns a key that identifies one state of one definition, for as long as its `Arc` is held.
pub fn address(capability: &Arc<Capability>) -> usize {
    Arc::as_ptr(capability).addr()
}

fn claim(capability: &Capability) -> Claim<'_> {
    Claim { prefix: prefix(capability.role), name: &capability.name, identity: identity(capability) }
}

/// Takes capabilities in the order of their namespaces, and gives them in the order in which they
/// get names: within a namespace the newer kind first, and then a name that needs no respelling. Built-ins come last of all.
pub fn named(capabilities: Vec<Arc<Capability>>) -> Vec<(Arc<Capability>, Names)> {
    named_in(&mut Register::default(), capabilities)
}

fn named_in(register: &mut Register, mut capabilities: Vec<Arc<Capability>>) -> Vec<(Arc<Capability>, Names)> {
    for namespace in capabilities.chunk_by_mut(|left, right| left.namespace == right.namespace) {
        namespace.sort_by_cached_key(|each| {
            (each.is_older_kind(), each.is_for_configurations(), slug(&each.name) != each.name, identity(each))
        });
    }
    capabilities.sort_by_key(|each| each.is_built_in);
    let names = register.assign(&Vec::from_iter(capabilities.iter().map(|each| claim(each))));
    capabilities.into_iter().zip(names).collect()
}

type Named = (Arc<Capability>, Arc<Names>);

#[derive(Default)]
pub struct Naming {
    by_address: HashMap<usize, Named>,
    /// The register is `None` unless `by_address` holds every capability that has a name in it.
    register: Option<Register>,
}

impl Naming {
    /// Returns the first [`MAX_RESOURCES`] that [`named`] would give, in any order.
    pub fn update(&mut self, capabilities: Vec<Arc<Capability>>) -> impl Iterator<Item = &Named> {
        let all_fit = capabilities.len() <= MAX_RESOURCES;
        self.register =
            self.register.take().filter(|_| all_fit).and_then(|register| self.amend(register, &capabilities));
        if self.register.is_none() {
            let mut register = Register::default();
            let named = named_in(&mut register, capabilities).into_iter().take(MAX_RESOURCES);
            self.by_address = named.map(|(each, names)| (address(&each), (each, Arc::new(names)))).collect();
            self.register = all_fit.then_some(register);
        }
        self.by_address.values()
    }

    /// Returns `None` if two capabilities want a name that is being added or removed.
    fn amend(&mut self, mut register: Register, capabilities: &[Arc<Capability>]) -> Option<Register> {
        let present: HashSet<usize> = capabilities.iter().map(address).collect();
        let gone = self.by_address.extract_if(|address, _| !present.contains(address));
        let mut gone: HashMap<_, _> = gone.map(|(_, (capability, names))| (identity(&capability), names)).collect();
        for capability in capabilities {
            if let Entry::Vacant(place) = self.by_address.entry(address(capability)) {
                let claim = claim(capability);
                let names = gone.remove(&claim.identity).or_else(|| register.add(&claim).map(Arc::new))?;
                place.insert((capability.clone(), names));
            }
        }
        gone.values().all(|names| register.remove(names)).then_some(register)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    fn capability(kind: &str, namespace: &str, name: &str) -> Arc<Capability> {
        Arc::new(Capability::read(&json!({"kind": kind, "metadata": {"namespace": namespace, "name": name}})).unwrap())
    }

    fn update(naming: &mut Naming, all: &[Arc<Capability>]) -> BTreeMap<usize, Arc<Names>> {
        naming.update(all.to_vec()).map(|(each, names)| (address(each), names.clone())).collect()
    }

    fn afresh(all: &[Arc<Capability>]) -> BTreeMap<usize, Arc<Names>> {
        let named = named(all.to_vec()).into_iter().take(MAX_RESOURCES);
        named.map(|(each, names)| (address(&each), Arc::new(names))).collect()
    }

    #[test]
    fn a_name_goes_to_the_first_namespace_then_the_newer_kind_then_the_exact_spelling() {
        let holder = |claims: [(&str, &str, &str); 2]| {
            let all = named(claims.map(|(kind, namespace, name)| capability(kind, namespace, name)).to_vec());
            all.iter().find(|(_, names)| names.plural == "trait-a-b").map(|(each, _)| identity(each)).unwrap()
        };
        assert_eq!(holder([("Trait", "z", "a.b"), ("TraitDefinition", "y", "a-b")]), "Trait/z/a.b");
        assert_eq!(holder([("Trait", "z", "a-b"), ("TraitDefinition", "z", "a.b")]), "TraitDefinition/z/a.b");
        assert_eq!(holder([("Trait", "z", "A-b"), ("Trait", "z", "a-b")]), "Trait/z/a-b");
    }

    #[test]
    fn a_built_in_yields_its_name() {
        let built_in = json!({"kind": "Trait", "metadata": {"namespace": "a", "name": "env", "labels": {"oam.dev/built-in": "true"}}});
        let all =
            named(vec![Arc::new(Capability::read(&built_in).unwrap()), capability("TraitDefinition", "b", "env")]);
        let (holder, _) = all.iter().find(|(_, names)| names.plural == "trait-env").unwrap();
        assert_eq!(identity(holder), "TraitDefinition/b/env");
    }

    #[test]
    fn changing_adding_or_removing_one_does_not_name_the_others_again() {
        let [bystander, first, second, long] =
            ["a", "b", "b", &"c".repeat(80)].map(|name| capability("Trait", "z", name));
        let mut naming = Naming::default();
        let before = update(&mut naming, &[bystander.clone(), first]);
        for others in [vec![second.clone()], vec![second, long], vec![]] {
            let after = update(&mut naming, &[others, vec![bystander.clone()]].concat());
            assert!(Arc::ptr_eq(&before[&address(&bystander)], &after[&address(&bystander)]));
        }
    }

    #[test]
    fn past_the_limit_the_last_go_without_until_there_is_room() {
        let all = Vec::from_iter((0..=MAX_RESOURCES).map(|index| capability("Trait", "z", &index.to_string())));
        let mut naming = Naming::default();
        for some in [&all[1..], &all, &all[1..]] {
            assert!(update(&mut naming, some) == afresh(some));
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        /// Replicas that came to the same definitions in different ways must agree.
        #[test]
        fn names_do_not_depend_on_what_came_before(
            steps in prop::collection::vec(prop::collection::vec(("[yz]", "(x{50}|x{60})?a[.-]?[bc]", any::<bool>()), 1..3), 1..20),
        ) {
            let mut naming = Naming::default();
            let mut there = BTreeMap::new();
            for changes in steps {
                for (namespace, name, is_there) in changes {
                    let new = is_there.then(|| capability("Trait", &namespace, &name));
                    there.insert((namespace, name), new);
                }
                let all = Vec::from_iter(there.values().flatten().cloned());
                prop_assert_eq!(update(&mut naming, &all), afresh(&all));
            }
        }
    }
}
