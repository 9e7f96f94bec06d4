//! The ConfigMap in which the server records its store.

use apiserver::storage::DirectStore;
use serde::Deserialize;

use super::api::{Cluster, collection_path};
use super::{Result, Unmet, require, text};

pub const NAMESPACE: &str = "kube-system";
pub const NAME: &str = "oam-apiserver-store";

#[derive(Deserialize)]
struct RecordedStore {
    id: String,
    writes: u64,
    objects: u64,
}

fn path() -> String {
    format!("{}/{NAME}", collection_path("v1", NAMESPACE, "configmaps"))
}

/// Deletes the store's record, so that a later installation can start with an empty store.
pub async fn forget_store(cluster: &Cluster) -> Result<()> {
    cluster.delete(&path()).await
}

/// Fails for another store than the recorded one, and for an older one. The writes of a migration would
/// take an older store past the record, and the server would then serve it without the missing objects.
pub async fn check_store(cluster: &Cluster, store: &DirectStore) -> Result<()> {
    // The record is read first, or a running server's writes would look like a loss.
    let config_map = cluster.find(&path()).await?.unwrap_or_default();
    let recorded: RecordedStore = match text(&config_map, "/data/store") {
        "" => return Ok(()),
        entry => serde_json::from_str(entry)?,
    };
    // If the recorded store had no objects, the server accepts any store, and may leave the record as it is.
    if recorded.objects == 0 {
        return Ok(());
    }
    let identity = store.identity(None).await?.filter(|identity| identity.id == recorded.id);
    require(identity.is_some(), || Unmet::OtherStore)?;
    require(identity.is_some_and(|identity| identity.writes >= recorded.writes), || Unmet::OlderStore)
}
