//! The traits and component types that the objects of one namespace can name.

use std::collections::BTreeSet;
use std::sync::Arc;

use machinery::budget::Budget;
use machinery::kinds::KnownKinds;

use super::{Capability, FULL_BUDGET, Library, Resolver, Role};

/// The definition that each name resolves to. Every list is sorted by name.
pub struct Offered {
    pub configuration_traits: Vec<Arc<Capability>>,
    pub application_traits: Vec<Arc<Capability>>,
    pub application_components: Vec<Arc<Capability>>,
}

impl Offered {
    /// Looks up every name that a definition of the namespace or of the platform has.
    pub fn to(namespace: &str, library: &dyn Library) -> Self {
        let kinds = KnownKinds::default();
        let mut budget = Budget::new(FULL_BUDGET);
        let resolver = Resolver::new(namespace, library, &kinds, &mut budget);
        let all = resolver.definitions.iter().flat_map(|definitions| definitions.all());
        let names: BTreeSet<&str> = all.map(|each| each.name.as_str()).collect();
        let as_kubevela = |role| names.iter().filter_map(|name| resolver.vela_definition(role, name)).collect();
        Offered {
            configuration_traits: names
                .iter()
                .filter_map(|name| resolver.definition_named(Role::Trait, name))
                .collect(),
            application_traits: as_kubevela(Role::Trait),
            application_components: as_kubevela(Role::Workload),
        }
    }
}
