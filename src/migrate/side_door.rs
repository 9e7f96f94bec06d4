//! Reaching a CRD's objects while our APIServices hide them, and removing the CRD.
//!
//! Any change to a CRD's spec also makes each kube-apiserver end the watches on it.

use futures::{StreamExt, TryStreamExt};
use machinery::metadata;
use oam::GROUP;
use serde_json::{Value, json};

use super::api::{CONCURRENT_WRITES, Cluster, METADATA_LIST, collection_path, path_of, unless};
use super::crd::{self, Crd, SIDE_DOOR};
use super::{Migration, Result, items, require, text};

pub fn api_version() -> String {
    format!("{GROUP}/{SIDE_DOOR}")
}

/// It has no subresources, so that an object is created with its status.
pub fn version(schema: &Value) -> Value {
    json!({"name": SIDE_DOOR, "served": true, "storage": false, "schema": schema})
}

pub fn any_object() -> Value {
    json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}})
}

/// Gives the CRD its side door, or takes it away. A CRD that is gone is passed over.
async fn set(cluster: &Cluster, plural: &str, is_open: bool) -> Result<()> {
    let Some(crd) = cluster.find(&crd::path(plural)).await? else { return Ok(()) };
    let all = items(&crd, "/spec/versions");
    let mut versions: Vec<_> = all.iter().filter(|version| text(version, "/name") != SIDE_DOOR).cloned().collect();
    if (versions.len() < all.len()) == is_open {
        return Ok(());
    }
    versions.extend(is_open.then(|| version(&any_object())));
    // A conversion webhook would not know the new version.
    let spec = json!({"versions": versions, "conversion": {"strategy": "None", "webhook": null}});
    let patch = json!({"metadata": {"resourceVersion": metadata::get(&crd, "resourceVersion")}, "spec": spec});
    cluster.patch(&crd::path(plural), &patch).await.map(drop)
}

impl Migration {
    async fn set_side_doors(&self, plurals: &[String], is_open: bool) -> Result<()> {
        for plural in plurals {
            self.cluster.until("the CRD is changed", async || set(&self.cluster, plural, is_open).await).await?;
        }
        Ok(())
    }

    /// Returns once no watch on these CRDs is open, and none can begin but through the side door.
    pub(super) async fn end_old_watches(&self, plurals: &[String]) -> Result<()> {
        let check = async |server: &Cluster| self.check_routes(server, true).await;
        let is_untouched = |crd: &Crd| plurals.contains(&crd.spec.names.plural) && !crd.has_side_door();
        if crd::of_our_group(&self.cluster).await?.iter().any(is_untouched) {
            // Before the watches end, or their clients could come back to the CRDs.
            self.on_every_apiserver("every kube-apiserver leads to the server", &[], check).await?;
            self.set_side_doors(plurals, true).await?;
        }
        self.on_every_apiserver("the watches on the CRDs have ended", plurals, check).await
    }

    pub(super) async fn close_side_doors(&self, plurals: &[String]) -> Result<()> {
        self.set_side_doors(plurals, false).await?;
        let check = async |server: &Cluster| {
            let discovery = server.find(&format!("/apis/{}", api_version())).await?.unwrap_or_default();
            require(items(&discovery, "/resources").is_empty(), || format!("one still serves {}", api_version()))
        };
        self.on_every_apiserver("every kube-apiserver has the final CRDs", &[], check).await
    }

    /// No watch may be open: whoever saw these objects go would take them for ours.
    pub(super) async fn remove_crds(&self, plurals: &[String]) -> Result<()> {
        for plural in plurals {
            // While the server is unavailable, a client may have turned to the side door.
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
                require(is_gone, || format!("{plural}.{GROUP} still has a finalizer"))
            };
            self.cluster.until("the CRDs are gone", check).await?;
        }
        Ok(())
    }

    /// No controller can see these objects any more, so none would.
    async fn remove_finalizers(&self, plural: &str) -> Result<()> {
        let (api_version, patch) = (api_version(), json!({"metadata": {"finalizers": null}}));
        let has_any = |object: &Value| metadata::finalizers(object).next().is_some();
        let held = self.cluster.list(&collection_path(&api_version, "", plural), METADATA_LIST, has_any).await?;
        let release = async |object: &Value| {
            unless(404, self.cluster.patch(&path_of(&api_version, plural, object), &patch).await).map(drop)
        };
        futures::stream::iter(&held).map(release).buffer_unordered(CONCURRENT_WRITES).try_collect().await
    }
}
