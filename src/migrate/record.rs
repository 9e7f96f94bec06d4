//! What a run leaves in the cluster for the next one. It exists from the first change to the last.

use machinery::encoded::Revision;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::api::Cluster;
use super::deployment::Deployment;
use super::{Result, require, text};

pub const NAME: &str = "oam-migration";
pub const PATH: &str = "/api/v1/namespaces/kube-system/configmaps/oam-migration";
const COLLECTION: &str = "/api/v1/namespaces/kube-system/configmaps";
/// Kubernetes takes some hundreds of writes a second.
const MAX_SPENT_REVISIONS: Revision = 20_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Direction {
    Forward,
    Back,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub direction: Direction,
    /// As it was before we scaled it.
    pub server: Deployment,
    /// Whether v1beta1 moves too. A record from before that was served does not say.
    #[serde(default)]
    pub with_v1beta1: bool,
    /// The plurals of the CRDs that are taken over, or made.
    pub plurals: Vec<String>,
    /// The versions that those serve.
    pub versions: Vec<String>,
    /// The fingerprint of the objects as they were frozen. Going forward, it is set once they are copied.
    pub fingerprint: Option<String>,
    /// Whether the copy went to etcd, which has to be reached once more after the switch.
    pub is_in_etcd: bool,
    /// Going forward, it is set before the server takes writes. The CRDs' objects are then never copied again.
    pub is_final: bool,
    /// Going back, it is set once the objects are copied: the server's revision then.
    pub last_revision: Option<Revision>,
}

impl Record {
    pub fn new(direction: Direction, server: Deployment, with_v1beta1: bool) -> Self {
        Record {
            direction,
            server,
            with_v1beta1,
            plurals: Vec::new(),
            versions: Vec::new(),
            fingerprint: None,
            is_in_etcd: false,
            is_final: false,
            last_revision: None,
        }
    }

    pub async fn load(cluster: &Cluster) -> Result<Option<Record>> {
        // The server may list ConfigMaps, but not get them.
        let by_name = format!("{COLLECTION}?fieldSelector=metadata.name%3D{NAME}");
        let found = cluster.list(&by_name, super::api::JSON, |_| true).await?.pop();
        Ok(found.map(|map| serde_json::from_str(text(&map, "/data/record"))).transpose()?)
    }

    pub async fn create(&self, cluster: &Cluster) -> Result<()> {
        let map = json!({"metadata": {"name": NAME}, "data": {"record": serde_json::to_string(self)?}});
        require(cluster.create(COLLECTION, &map).await?.is_some(), || "another migration has just begun".to_owned())
    }

    pub async fn save(&self, cluster: &Cluster) -> Result<()> {
        cluster.patch(PATH, &json!({"data": {"record": serde_json::to_string(self)?}})).await.map(drop)
    }

    pub async fn remove(cluster: &Cluster) -> Result<()> {
        cluster.delete(PATH).await
    }
}

/// The present revision of the cluster's own storage.
pub async fn cluster_revision(cluster: &Cluster) -> Result<Revision> {
    cluster.scan(&format!("{COLLECTION}?fieldSelector=metadata.name%3D{NAME}"), super::api::JSON, |_| Ok(())).await
}

/// Writes to the record until the cluster's revision is past `revision`. False if that is too far.
pub async fn outrun(cluster: &Cluster, revision: Revision) -> Result<bool> {
    let mut reached = cluster_revision(cluster).await?;
    if revision.saturating_sub(reached) > MAX_SPENT_REVISIONS {
        return Ok(false);
    }
    for _ in 0..=MAX_SPENT_REVISIONS {
        if reached > revision {
            break;
        }
        let map = cluster.patch(PATH, &json!({"data": {"spent": reached.to_string()}})).await?;
        reached = text(&map, "/metadata/resourceVersion").parse().unwrap_or_default();
    }
    Ok(reached > revision)
}
