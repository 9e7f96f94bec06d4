//! The APIServices, which decide who answers for a version of our group.

use http::Method;
use jiff::Timestamp;
use machinery::metadata;
use oam::GROUP;
use serde_json::{Map, Value, json};

use super::api::{Cluster, parse};
use super::{Migration, Result, Unmet, items, require, text};

const API_SERVICES: &str = "/apis/apiregistration.k8s.io/v1/apiservices";
/// While an APIService has this label, kube-apiserver keeps it in step with the CRDs.
const AUTOMANAGED: &str = "kube-aggregator.kubernetes.io/automanaged";
const AGGREGATED_DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const CA_INJECTION: &str = "cert-manager.io/";
/// The priorities that Kubernetes gives to CRDs.
const CRD_GROUP_PRIORITY: usize = 1000;
const CRD_VERSION_PRIORITY: usize = 100;

#[derive(Clone, Copy)]
pub enum Priority {
    /// The priorities that the manifests in `apiservice/` have.
    Usual,
    /// Higher than a CRD's priority, so that no client, above all the garbage collector, prefers the access version.
    AboveCrds,
}

fn path(version: &str) -> String {
    format!("{API_SERVICES}/{version}.{GROUP}")
}

fn catalog_path() -> String {
    format!("{API_SERVICES}/{}", crate::catalog::api_service())
}

pub fn packages_path() -> String {
    format!("{API_SERVICES}/{}", crate::service_packages::api_service())
}

/// Returns the catalog's APIService, which conflicts with no CRD. It shows how the cluster reaches the server.
pub async fn catalog(cluster: &Cluster) -> Result<Value> {
    cluster.find(&catalog_path()).await?.ok_or(Unmet::NotInstalled.into())
}

fn is_aggregated(api_service: &Value) -> bool {
    !text(api_service, "/spec/service/name").is_empty()
}

/// An APIService that routes to a Service.
pub struct Aggregation {
    pub uid: String,
    /// The APIService has routed to the Service since this time, or for longer.
    pub since: Option<Timestamp>,
}

/// Returns a version's APIService, if it routes to a Service.
pub async fn aggregation(cluster: &Cluster, version: &str) -> Result<Option<Aggregation>> {
    let found = cluster.find(&path(version)).await?.filter(is_aggregated);
    Ok(found
        .map(|found| Aggregation { uid: metadata::text(&found, "uid").to_owned(), since: aggregated_since(&found) }))
}

/// The last write by a field manager that named the Service. The APIService's creation time would not do:
/// kube-apiserver makes one for the first CRD of a version, and applying the manifests only changes that one.
fn aggregated_since(api_service: &Value) -> Option<Timestamp> {
    let managers = items(api_service, "/metadata/managedFields").iter();
    let naming = managers.filter(|manager| manager.pointer("/fieldsV1/f:spec/f:service/f:name").is_some());
    naming.filter_map(|manager| text(manager, "/time").parse().ok()).min()
}

pub async fn routes_to_crds(cluster: &Cluster, version: &str) -> Result<bool> {
    Ok(cluster.find(&path(version)).await?.is_some_and(|found| !is_aggregated(&found)))
}

/// Counts the given versions whose APIService routes to a Service.
pub async fn count_aggregated(cluster: &Cluster, versions: &[impl AsRef<str>]) -> Result<usize> {
    let mut count = 0;
    for version in versions {
        count += usize::from(aggregation(cluster, version.as_ref()).await?.is_some());
    }
    Ok(count)
}

/// Whether our server answers for a version. A CRD's discovery has a `storageVersionHash` for each resource, and ours
/// has none.
async fn is_answered_by_us(server: &Cluster, version: &str) -> Result<bool> {
    let discovery = server.find(&format!("/apis/{GROUP}/{version}")).await?.unwrap_or_default();
    let resources = items(&discovery, "/resources");
    Ok(!resources.is_empty() && resources.iter().all(|resource| resource.get("storageVersionHash").is_none()))
}

async fn stale_versions(server: &Cluster) -> Result<Vec<String>> {
    let discovery = parse(&server.send(Method::GET, "/apis", AGGREGATED_DISCOVERY, None).await?)?;
    let ours = items(&discovery, "/items").iter().filter(|group| metadata::text(group, "name") == GROUP);
    let stale = ours.flat_map(|group| items(group, "/versions")).filter(|each| text(each, "/freshness") == "Stale");
    Ok(stale.map(|version| text(version, "/version").to_owned()).collect())
}

fn entries<'a>(object: &'a Value, field: &str) -> impl Iterator<Item = (&'a String, &'a Value)> {
    metadata::get(object, field).and_then(Value::as_object).into_iter().flatten()
}

impl Migration {
    fn priority(&self, version: &str, priority: Priority) -> usize {
        let usual = 10 * self.versions().iter().take_while(|older| **older <= version).count();
        match priority {
            Priority::Usual => usual,
            Priority::AboveCrds => CRD_VERSION_PRIORITY + usual,
        }
    }

    pub(super) async fn set_priorities(&self, priority: Priority) -> Result<()> {
        for version in self.versions() {
            let patch = json!({"spec": {"versionPriority": self.priority(version, priority)}});
            self.cluster.patch(&path(version), &patch).await?;
        }
        Ok(())
    }

    /// Routes every version to the server, beginning with those in `first`. Each APIService changes in one write, which
    /// adds its caBundle and removes the label that would make kube-apiserver revert the change.
    pub(super) async fn route_to_server(&self, first: &[String]) -> Result<()> {
        let model = catalog(&self.cluster).await?;
        let mut versions = self.versions();
        versions.sort_by_key(|version| !first.iter().any(|each| each == version));
        let owned = |(key, value): (&String, &Value)| (key.clone(), value.clone());
        let annotations: Map<_, _> =
            entries(&model, "annotations").filter(|(key, _)| key.starts_with(CA_INJECTION)).map(owned).collect();
        for version in versions {
            let mut route = json!({
                "metadata": {
                    "name": format!("{version}.{GROUP}"),
                    "labels": entries(&model, "labels").map(owned).collect::<Map<_, _>>(),
                    "annotations": annotations,
                },
                "spec": {
                    "group": GROUP,
                    "version": version,
                    "groupPriorityMinimum": CRD_GROUP_PRIORITY,
                    "versionPriority": self.priority(version, Priority::AboveCrds),
                    "service": model.pointer("/spec/service"),
                    "caBundle": model.pointer("/spec/caBundle"),
                    "insecureSkipTLSVerify": model.pointer("/spec/insecureSkipTLSVerify"),
                },
            });
            if self.cluster.create(API_SERVICES, &route).await?.is_none() {
                if let Some(labels) = route.pointer_mut("/metadata/labels") {
                    metadata::set_field(labels, AUTOMANAGED, Some(Value::Null));
                }
                self.cluster.patch(&path(version), &route).await?;
            }
        }
        Ok(())
    }

    /// Makes each kube-apiserver mark the stopped server's discovery as stale, by changing the APIServices. That mark
    /// is how [`Self::route_to_crds`] tells the server's discovery from that of the CRDs.
    pub(super) async fn let_discovery_go_stale(&self) -> Result<()> {
        self.set_priorities(Priority::Usual).await?;
        let check = async |server: &Cluster| {
            let stale = stale_versions(server).await?;
            let is_noticed = self.versions().iter().all(|version| stale.iter().any(|each| each == version));
            require(is_noticed, || Unmet::DiscoveryNotStale)
        };
        self.on_every_apiserver("the cluster has seen the server stop", &[], check).await
    }

    /// Deletes our APIServices, so that kube-apiserver creates its own. Updating them would leave our discovery in
    /// place. So does a deletion that a kube-apiserver sees only together with the new APIService, which is why an
    /// APIService with stale discovery is deleted again.
    pub(super) async fn route_to_crds(&self) -> Result<()> {
        for version in self.versions() {
            if count_aggregated(&self.cluster, &[version]).await? > 0 {
                // The stopped server may have left its mark of an outage. The mark does not apply here, because
                // discovery is stale, so that the garbage collector asks for no owner.
                self.cluster.patch(&path(version), &crate::guard::mark_patch(None)).await?;
                self.cluster.delete(&path(version)).await?;
            }
        }
        if self.cluster.find(&packages_path()).await?.is_some() {
            self.cluster.patch(&packages_path(), &crate::guard::mark_patch(None)).await?;
            self.cluster.delete(&packages_path()).await?;
        }
        self.cluster.delete(&catalog_path()).await?;
        let check = async |server: &Cluster| {
            self.check_routes(server, false).await?;
            let mut stale = stale_versions(server).await?;
            stale.retain(|version| self.versions().contains(&version.as_str()));
            for version in &stale {
                self.cluster.delete(&path(version)).await?;
            }
            require(stale.is_empty(), || Unmet::DiscoveryRemains)
        };
        self.on_every_apiserver("every kube-apiserver leads to the CRDs", &[], check).await
    }

    /// Fails unless one kube-apiserver routes every version to us (if `to_us`), or none of them (if not).
    pub(super) async fn check_routes(&self, server: &Cluster, to_us: bool) -> Result<()> {
        for version in self.versions() {
            let lagging = || Unmet::NotSwitched { version };
            require(is_answered_by_us(server, version).await? == to_us, lagging)?;
        }
        Ok(())
    }
}
