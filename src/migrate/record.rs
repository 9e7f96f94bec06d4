//! The ConfigMap that records a migration's progress, so that a later run can continue it. It exists from the
//! migration's first change to its last.

use machinery::encoded::Revision;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::api::Cluster;
use super::deployment::Deployment;
use super::{Result, Unmet, require, text};

pub const NAME: &str = "oam-migration";
pub const PATH: &str = "/api/v1/namespaces/kube-system/configmaps/oam-migration";
const COLLECTION: &str = "/api/v1/namespaces/kube-system/configmaps";
/// The most writes that are made only to advance the cluster's revision. Kubernetes takes some hundreds a second.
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
    /// The server's Deployment, as it was before the migration scaled it.
    pub server: Deployment,
    /// Whether v1beta1 is migrated too. A record from a release that did not serve v1beta1 lacks this field.
    #[serde(default)]
    pub with_v1beta1: bool,
    /// The plurals of the CRDs that are taken over, or made.
    pub plurals: Vec<String>,
    /// The versions that the CRDs in `plurals` serve.
    pub versions: Vec<String>,
    /// The fingerprint of the objects as they were frozen. Going forward, it is set once they are copied.
    pub fingerprint: Option<String>,
    /// Whether the copy went to etcd, which has to be reached once more after the switch.
    pub is_in_etcd: bool,
    /// Set in a forward migration before the server accepts writes. The CRDs' objects are then never copied again.
    pub is_final: bool,
    /// The server's revision when the objects had been copied. Only `--back` sets it.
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
        // The record is listed by name, because the server has the right to list ConfigMaps but not to get them.
        let by_name = format!("{COLLECTION}?fieldSelector=metadata.name%3D{NAME}");
        let found = cluster.list(&by_name, super::api::JSON, |_| true).await?.pop();
        Ok(found.map(|map| serde_json::from_str(text(&map, "/data/record"))).transpose()?)
    }

    pub async fn create(&self, cluster: &Cluster) -> Result<()> {
        let map = json!({"metadata": {"name": NAME}, "data": {"record": serde_json::to_string(self)?}});
        require(cluster.create(COLLECTION, &map).await?.is_some(), || Unmet::OtherMigration)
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

/// Writes to the record until the cluster's revision is past `revision`. Returns false if that takes too many writes.
pub async fn advance_cluster_revision(cluster: &Cluster, revision: Revision) -> Result<bool> {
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
