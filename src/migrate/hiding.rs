//! What a running server needs to know about the CRDs that it may hide.

use std::time::Duration;

use jiff::Timestamp;

use super::api::Cluster;
use super::record::{Direction, Record};
use super::routes::Aggregation;
use super::{Result, crd, routes};

/// A CRD of our group whose objects no migration has copied.
pub struct StayingCrd {
    pub plural: String,
    pub uid: String,
    /// The versions that the CRD serves.
    pub versions: Vec<String>,
    pub created: Option<Timestamp>,
}

impl StayingCrd {
    pub fn serves(&self, version: &str) -> bool {
        self.versions.iter().any(|served| served == version)
    }
}

/// Returns a version's APIService, if it routes to a Service.
pub async fn aggregation(client: &kube::Client, version: &str) -> Result<Option<Aggregation>> {
    routes::aggregation(&Cluster::new(client.clone(), Duration::ZERO), version).await
}

pub async fn staying_crds(client: &kube::Client) -> Result<Vec<StayingCrd>> {
    let cluster = Cluster::new(client.clone(), Duration::ZERO);
    // The record is read before the CRDs, because a migration removes it only after it has removed them.
    let is_copied = |record: &Record| record.direction == Direction::Back || record.fingerprint.is_some();
    let moving = Record::load(&cluster).await?.filter(is_copied).map(|record| record.plurals).unwrap_or_default();
    let staying = crd::of_our_group(&cluster).await?.into_iter().filter(|crd| !moving.contains(&crd.spec.names.plural));
    let describe = |crd: crd::Crd| StayingCrd {
        versions: crd.served().map(str::to_owned).collect(),
        plural: crd.spec.names.plural,
        uid: crd.metadata.uid,
        created: crd.metadata.creation_timestamp.and_then(|time| time.parse().ok()),
    };
    Ok(staying.map(describe).collect())
}
