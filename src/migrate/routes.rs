//! The APIServices, which decide who answers for a version of our group.

use http::Method;
use jiff::Timestamp;
use machinery::metadata;
use oam::GROUP;
use serde_json::{Map, Value, json};

use super::api::{Cluster, parse};
use super::{Error, Migration, Result, items, require, text};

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
    /// As in `apiservice/`.
    Usual,
    /// So that no client, least of all the garbage collector, prefers a CRD's side door.
    AboveCrds,
}

fn path(version: &str) -> String {
    format!("{API_SERVICES}/{version}.{GROUP}")
}

fn catalog_path() -> String {
    format!("{API_SERVICES}/{}", crate::catalog::api_service())
}

/// The catalog's APIService, which no CRD stands in the way of. It shows how the cluster reaches the server.
pub async fn catalog(cluster: &Cluster) -> Result<Value> {
    let missing = || Error::Unmet("the server is not installed: apply deploy/overlays/migration first".to_owned());
    cluster.find(&catalog_path()).await?.ok_or_else(missing)
}

fn is_aggregated(api_service: &Value) -> bool {
    !text(api_service, "/spec/service/name").is_empty()
}

/// An APIService that leads to a Service.
pub struct Aggregation {
    pub uid: String,
    /// It has led there since this time, if not for longer.
    pub since: Option<Timestamp>,
}

/// A version's APIService, if that leads to a Service.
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

pub async fn leads_to_crds(cluster: &Cluster, version: &str) -> Result<bool> {
    Ok(cluster.find(&path(version)).await?.is_some_and(|found| !is_aggregated(&found)))
}

/// How many of these versions lead to a Service.
pub async fn count_aggregated(cluster: &Cluster, versions: &[impl AsRef<str>]) -> Result<usize> {
    let mut count = 0;
    for version in versions {
        count += usize::from(aggregation(cluster, version.as_ref()).await?.is_some());
    }
    Ok(count)
}

/// A CRD's discovery gives each resource a hash of its storage version, and ours does not.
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

    /// Switches the versions in `first` first. Each changes in one write, with its caBundle and
    /// without the label that would have kube-apiserver take it back.
    pub(super) async fn lead_to_server(&self, first: &[String]) -> Result<()> {
        let (model, mut versions) = (catalog(&self.cluster).await?, self.versions());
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

    /// With the server stopped, a change to its APIServices makes each kube-apiserver mark its
    /// discovery stale. That is how [`Self::lead_to_crds`] tells it from the CRDs'.
    pub(super) async fn let_discovery_go_stale(&self) -> Result<()> {
        self.set_priorities(Priority::Usual).await?;
        let check = async |server: &Cluster| {
            let stale = stale_versions(server).await?;
            let is_noticed = self.versions().iter().all(|version| stale.iter().any(|each| each == version));
            require(is_noticed, || "a kube-apiserver takes the server's discovery for current".to_owned())
        };
        self.on_every_apiserver("the cluster has seen the server stop", &[], check).await
    }

    /// Deletes our APIServices, and kube-apiserver makes its own. Changing them would leave our
    /// discovery in place, and so does a deletion that it sees only together with the new one.
    pub(super) async fn lead_to_crds(&self) -> Result<()> {
        for version in self.versions() {
            if count_aggregated(&self.cluster, &[version]).await? > 0 {
                self.cluster.delete(&path(version)).await?;
            }
        }
        self.cluster.delete(&catalog_path()).await?;
        let check = async |server: &Cluster| {
            self.check_routes(server, false).await?;
            let mut stale = stale_versions(server).await?;
            stale.retain(|version| self.versions().contains(&version.as_str()));
            for version in &stale {
                self.cluster.delete(&path(version)).await?;
            }
            require(stale.is_empty(), || "a kube-apiserver still has the server's discovery".to_owned())
        };
        self.on_every_apiserver("every kube-apiserver leads to the CRDs", &[], check).await
    }

    /// Whether one kube-apiserver sends every version to us, or else none.
    pub(super) async fn check_routes(&self, server: &Cluster, to_us: bool) -> Result<()> {
        for version in self.versions() {
            let lagging = || format!("a kube-apiserver has not switched {GROUP}/{version}");
            require(is_answered_by_us(server, version).await? == to_us, lagging)?;
        }
        Ok(())
    }
}
