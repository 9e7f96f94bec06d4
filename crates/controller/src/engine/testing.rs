//! An engine on a fake cluster, for tests on a paused clock.

use std::sync::Arc;
use std::time::Duration;

use cluster::ClusterKinds;
use machinery::kinds::{KnownKinds, ServedKind};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::cache::Cache;
use super::metrics::Metrics;
use super::{Discovery, Engine};
use crate::client::fake::FakeCluster;
use crate::client::{Api, Kind};
use crate::indexes::OamIndexer;

/// Returns a kind that the fake cluster serves, and that is not always watched.
pub fn database_kind() -> Kind {
    Kind::discovered("example.com/v1", "Database", "databases")
}

pub async fn engine_on(cluster: &Arc<FakeCluster>) -> Arc<Engine> {
    let version = json!({"name": "v1", "served": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let names = json!({"kind": "Database", "plural": "databases"});
    let crd = json!({"spec": {"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]}});
    let mut kinds = KnownKinds::default();
    for served in ServedKind::all_in_crd(&crd) {
        kinds.add(served);
    }
    let metrics = Metrics::new().unwrap();
    let cache = Cache::new(cluster.clone(), OamIndexer::default(), CancellationToken::new());
    cache.watch_permanently(Kind::always_watched()).await;
    let api = Api::for_reconcilers(cluster.clone(), metrics.writes.clone());
    Arc::new(Engine { api, cache, discovery: Discovery::new(ClusterKinds::new(None, kinds)), metrics })
}

/// Returns once every task has done what it can without waiting. A paused clock moves only then.
pub async fn settle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}
