//! The checks of a write that look at other objects. They run the resolver on stored objects and the cluster's kinds.

mod analysis;
mod broken_configurations;
mod built_ins;
mod checks;
mod cluster_verdicts;
mod definition_cache;
mod embedding_components;
mod forecast_warnings;
mod read_access;
mod read_set;
mod rendered;
mod rights;
mod snapshot;
mod workflow_values;

use std::collections::HashMap;
use std::sync::Arc;

use apiserver::storage::{self, Collection, Freshness, Store, Tagger};
use cluster::ClusterKinds;
use machinery::decode::WantedFields;
use machinery::resource::Resource;
use oam::render::application::ClusterVersion;
use oam::{GROUP, resolve};

pub use self::built_ins::install;
pub use self::checks::{Checks, USUAL_KINDS_AGE};
use self::definition_cache::DefinitionCache;
pub use self::rendered::Rendered;
pub use self::snapshot::Snapshot;
use crate::service_packages::{self, LatestVersions, StoredPackages};

/// The resources whose objects refer to other objects by name.
const MENTIONING: [&str; 4] = ["applicationconfigurations", "applications", "components", "componentschematics"];

/// Everything that the resolver reads in a server: the stored objects and the cluster's kinds.
pub struct ResolverInputs {
    pub kinds: ClusterKinds,
    store: Store,
    /// The collections of OAM's resources, by kind.
    collections: HashMap<&'static str, Collection>,
    platform_namespaces: Vec<String>,
    definition_cache: DefinitionCache,
    packages: StoredPackages,
    latest_versions: LatestVersions,
}

impl ResolverInputs {
    pub fn new(resources: &[Resource], store: &Store, platform_namespaces: Vec<String>, kinds: ClusterKinds) -> Self {
        let ours = resources.iter().filter(|resource| resource.group == GROUP);
        let collections = ours.map(|resource| (resource.kind, store.collection(GROUP, resource.plural))).collect();
        ResolverInputs {
            kinds,
            store: store.clone(),
            collections,
            platform_namespaces,
            definition_cache: DefinitionCache::default(),
            packages: StoredPackages::new(store),
            latest_versions: LatestVersions::new(StoredPackages::new(store).objects),
        }
    }

    pub async fn snapshot(self: &Arc<Self>, freshness: Freshness) -> Result<Snapshot, storage::Error> {
        Ok(Snapshot::new(self.clone(), self.store.snapshot(freshness).await?))
    }

    fn optimistic_snapshot(self: &Arc<Self>) -> Option<Snapshot> {
        Some(Snapshot::new(self.clone(), self.store.optimistic_snapshot()?))
    }
}

/// Returns the cluster's version as templates see it, or the default if there is no cluster to ask.
pub async fn cluster_version(kinds: &ClusterKinds) -> ClusterVersion {
    let Some(info) = kinds.version().await else { return ClusterVersion::default() };
    ClusterVersion { platform: info.platform, ..info.git_version.parse().unwrap_or_default() }
}

/// Indexes each object by the names that it mentions, so that a search for an object's users reads no other objects.
pub const TAGGER: Tagger = Tagger { fields: tagged_fields, tags };

fn tagged_fields(collection: &str) -> WantedFields {
    match collection.split_once('/') {
        Some((GROUP, plural)) if MENTIONING.contains(&plural) => resolve::MENTIONING_FIELDS,
        Some((packages::resource::GROUP, _)) => service_packages::TAGGED_FIELDS,
        _ => WantedFields::TEXT,
    }
}

fn tags(excerpt: &serde_json::Value) -> Vec<String> {
    let mentions = resolve::mentions(excerpt).into_iter().chain(resolve::mentions::object_names(excerpt));
    mentions.chain(service_packages::tags(excerpt)).collect()
}
