//! The running server's warning of CRDs that it would hide or split.

use std::collections::BTreeSet;
use std::time::Duration;

use machinery::resource::Resource;

use super::api::Cluster;
use super::crd::{self, Compatibility, Crd};

/// CRDs are large and seldom change, so they are polled and not watched.
const INTERVAL: Duration = Duration::from_secs(300);

/// Logs each warning when it first applies. Never returns.
pub async fn warn_of_crds(client: kube::Client, resources: &'static [Resource]) {
    let cluster = Cluster::new(client, Duration::ZERO);
    let mut given = BTreeSet::new();
    let versions = crd::all_versions(resources);
    let warning = |crd: &Crd| match crd.compatibility(resources, &versions) {
        Compatibility::Unrelated => None,
        Compatibility::Conflict(conflict) => Some(conflict.to_string()),
        Compatibility::Replaceable(..) => Some(format!(
            "the CRD {} would be hidden with its objects, unless `oam-apiserver migrate` takes them over",
            crd.metadata.name
        )),
    };
    loop {
        let current = match crd::of_our_group(&cluster).await {
            Ok(crds) => crds.iter().filter_map(warning).collect(),
            Err(error) => BTreeSet::from([format!("cannot look for CRDs that the server would hide: {error}")]),
        };
        current.difference(&given).for_each(|warning| tracing::warn!("{warning}"));
        given = current;
        tokio::time::sleep(INTERVAL).await;
    }
}
