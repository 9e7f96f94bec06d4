//! Reaching a CRD's objects while our APIServices hide them, and removing the CRD.
//!
//! The objects are reached through an extra version of the CRD, [`ACCESS_VERSION`], which no APIService of ours hides.
//! Adding or removing it, like any change to a CRD's spec, also makes each kube-apiserver end the watches on that CRD.

use futures::{StreamExt, TryStreamExt};
use machinery::metadata;
use oam::GROUP;
use serde_json::{Value, json};

use super::api::{CONCURRENT_WRITES, Cluster, METADATA_LIST, collection_path, path_of, unless};
use super::crd::{self, ACCESS_VERSION, Crd};
use super::{Migration, Result, Unmet, items, require, text};

pub fn api_version() -> String {
    format!("{GROUP}/{ACCESS_VERSION}")
}

/// The access version's entry in a CRD. It has no subresources, so that an object is created with its status.
pub fn version(schema: &Value) -> Value {
    json!({"name": ACCESS_VERSION, "served": true, "storage": false, "schema": schema})
}

pub fn any_object() -> Value {
    json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}})
}

/// Adds the access version to a CRD, or removes it. A CRD that no longer exists is skipped.
async fn set_access_version(cluster: &Cluster, plural: &str, is_wanted: bool) -> Result<()> {
    let Some(crd) = cluster.find(&crd::path(plural)).await? else { return Ok(()) };
    let all = items(&crd, "/spec/versions");
    let mut versions: Vec<_> = all.iter().filter(|version| text(version, "/name") != ACCESS_VERSION).cloned().collect();
    if (versions.len() < all.len()) == is_wanted {
        return Ok(());
    }
    if is_wanted {
        versions.push(version(&any_object()));
    }
    // A conversion webhook would not know the new version.
    let spec = json!({"versions": versions, "conversion": {"strategy": "None", "webhook": null}});
    let patch = json!({"metadata": {"resourceVersion": metadata::get(&crd, "resourceVersion")}, "spec": spec});
    cluster.patch(&crd::path(plural), &patch).await.map(drop)
}

impl Migration {
    async fn set_access_versions(&self, plurals: &[String], is_wanted: bool) -> Result<()> {
        for plural in plurals {
            self.cluster
                .until("the CRD is changed", async || set_access_version(&self.cluster, plural, is_wanted).await)
                .await?;
        }
        Ok(())
    }

    /// Returns once no watch on these CRDs is open, and a new one can begin only through the access version.
    pub(super) async fn end_old_watches(&self, plurals: &[String]) -> Result<()> {
        let check = async |server: &Cluster| self.check_routes(server, true).await;
        let is_untouched = |crd: &Crd| plurals.contains(&crd.spec.names.plural) && !crd.has_access_version();
        if crd::of_our_group(&self.cluster).await?.iter().any(is_untouched) {
            // The routes must have switched before the watches end, or their clients could reconnect to the CRDs.
            self.on_every_apiserver("every kube-apiserver leads to the server", &[], check).await?;
            self.set_access_versions(plurals, true).await?;
        }
        self.on_every_apiserver("the watches on the CRDs have ended", plurals, check).await
    }

    pub(super) async fn remove_access_versions(&self, plurals: &[String]) -> Result<()> {
        self.set_access_versions(plurals, false).await?;
        let check = async |server: &Cluster| {
            let discovery = server.find(&format!("/apis/{}", api_version())).await?.unwrap_or_default();
            require(items(&discovery, "/resources").is_empty(), || Unmet::AccessVersionServed)
        };
        self.on_every_apiserver("every kube-apiserver has the final CRDs", &[], check).await
    }

    /// Deletes the CRDs. No watch on them may be open, because a client that saw their objects being deleted would
    /// conclude that the server's copies were deleted.
    pub(super) async fn remove_crds(&self, plurals: &[String]) -> Result<()> {
        for plural in plurals {
            // While the server was unavailable, a client may have begun to watch the access version.
            self.end_old_watches(std::slice::from_ref(plural)).await?;
            let attempt = async || {
                if self.cluster.find(&crd::path(plural)).await?.is_some() {
                    self.remove_finalizers(plural).await?;
                    self.cluster.delete(&crd::path(plural)).await?;
                }
                Ok(())
            };
            self.cluster.until("the old objects have no finalizers", attempt).await?;
        }
        for plural in plurals {
            let check = async || {
                let is_gone = self.cluster.find(&crd::path(plural)).await?.is_none();
                require(is_gone, || Unmet::CrdHasFinalizer { plural: plural.to_owned() })
            };
            self.cluster.until("the CRDs are gone", check).await?;
        }
        Ok(())
    }

    /// Removes the finalizers from a hidden CRD's objects, because no controller can see them any more to do so.
    async fn remove_finalizers(&self, plural: &str) -> Result<()> {
        let api_version = api_version();
        let patch = json!({"metadata": {"finalizers": null}});
        let has_any = |object: &Value| metadata::finalizers(object).next().is_some();
        let held = self.cluster.list(&collection_path(&api_version, "", plural), METADATA_LIST, has_any).await?;
        let release = async |object: &Value| {
            unless(404, self.cluster.patch(&path_of(&api_version, plural, object), &patch).await).map(drop)
        };
        futures::stream::iter(&held).map(release).buffer_unordered(CONCURRENT_WRITES).try_collect().await
    }
}
