//! The resolver, put to work on stored objects and the cluster's kinds.

mod built_ins;
mod checks;
mod consequences;
mod outlooks;
mod readers;
mod reads;
mod rendered;
mod review;
mod rights;
mod shelves;
mod snapshot;

use std::collections::HashMap;
use std::sync::Arc;

use apiserver::storage::{self, Collection, Freshness, Store, Tagger};
use cluster::ClusterKinds;
use machinery::decode::Wanted;
use machinery::resource::Resource;
use oam::{GROUP, resolve};

pub use self::built_ins::install;
pub use self::checks::Checks;
pub use self::rendered::Rendered;
use self::shelves::Shelves;
pub use self::snapshot::Snapshot;

/// The resources whose objects mention others.
const MENTIONING: [&str; 4] = ["applicationconfigurations", "applications", "components", "componentschematics"];

pub struct References {
    pub kinds: ClusterKinds,
    store: Store,
    /// By kind.
    collections: HashMap<&'static str, Collection>,
    platform_namespaces: Vec<String>,
    shelves: Shelves,
}

impl References {
    pub fn new(resources: &[Resource], store: &Store, platform_namespaces: Vec<String>, kinds: ClusterKinds) -> Self {
        let ours = resources.iter().filter(|resource| resource.group == GROUP);
        let collections = ours.map(|resource| (resource.kind, store.collection(GROUP, resource.plural))).collect();
        References { kinds, store: store.clone(), collections, platform_namespaces, shelves: Shelves::default() }
    }

    pub async fn snapshot(self: &Arc<Self>, freshness: Freshness) -> Result<Snapshot, storage::Error> {
        Ok(Snapshot::new(self.clone(), self.store.snapshot(freshness).await?))
    }

    fn presumed_snapshot(self: &Arc<Self>) -> Option<Snapshot> {
        Some(Snapshot::new(self.clone(), self.store.presumed_snapshot()?))
    }
}

/// For the store's index, so that finding what uses a thing reads nothing else.
pub const TAGGER: Tagger = Tagger {
    fields: mentioning_fields,
    tags: |excerpt| resolve::mentions(excerpt).into_iter().chain(resolve::mentions::object_names(excerpt)).collect(),
};

fn mentioning_fields(collection: &str) -> Wanted {
    let mentions_others =
        collection.split_once('/').is_some_and(|(group, plural)| group == GROUP && MENTIONING.contains(&plural));
    if mentions_others { resolve::MENTIONING_FIELDS } else { Wanted::TEXT }
}
