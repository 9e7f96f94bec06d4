//! The CRDs of our group, and whether each is compatible with the resources that we serve.

use std::collections::BTreeSet;

use machinery::resource::Resource;
use oam::GROUP;
use serde::Deserialize;

use super::api::{Cluster, JSON, parse};
use super::{Result, Unmet, require, text};

pub const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
/// A version that no APIService of ours hides. We add it to a CRD to reach its objects.
pub const ACCESS_VERSION: &str = "migrating";
const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";
const MAX_CRDS: usize = 200;

/// A CRD without its schemas, which make up most of its size.
#[derive(Clone, Deserialize)]
pub struct Crd {
    pub metadata: Metadata,
    pub spec: Spec,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    #[serde(default)]
    pub uid: String,
    pub creation_timestamp: Option<String>,
    pub deletion_timestamp: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct Spec {
    pub names: Names,
    scope: String,
    versions: Vec<Version>,
}

#[derive(Clone, Deserialize)]
pub struct Names {
    pub plural: String,
    pub kind: String,
}

#[derive(Clone, Deserialize)]
struct Version {
    name: String,
    served: bool,
    storage: bool,
}

pub enum Compatibility {
    /// The CRD shares neither a version nor a plural with the server.
    Unrelated,
    /// The server serves everything that the CRD does. The CRD's objects can be read in the given version.
    Replaceable(&'static Resource, &'static str),
    Conflict(Conflict),
}

/// A CRD that can neither stay nor be replaced.
#[derive(Debug, thiserror::Error)]
#[error("the CRD {name} {reason}")]
pub struct Conflict {
    name: String,
    reason: ConflictReason,
}

#[derive(Debug, thiserror::Error)]
enum ConflictReason {
    #[error("would be hidden: the server takes {GROUP}/{version}, but has no {plural} there")]
    VersionTaken { plural: String, version: String },
    #[error("would be split: the server has {plural} of its own, but not in {version}")]
    Split { plural: String, version: String },
    #[error("would be hidden: the server's {plural} have another kind or scope")]
    OtherKindOrScope { plural: String },
    #[error("would be hidden: it serves no version in which to read its objects")]
    NoReadableVersion,
}

/// The versions for which we have an APIService, oldest first.
pub fn all_versions(resources: &[Resource]) -> Vec<&'static str> {
    let names = resources.iter().flat_map(|resource| &resource.versions).map(|version| version.name);
    BTreeSet::from_iter(names).into_iter().collect()
}

pub fn path(plural: &str) -> String {
    format!("{CRDS}/{plural}.{GROUP}")
}

/// Reads the CRDs of our group. It needs only the right to list, and fetches only the names of other groups' CRDs.
pub async fn of_our_group(cluster: &Cluster) -> Result<Vec<Crd>> {
    let mut names = Vec::new();
    let mut crds = Vec::new();
    let note = |row: Box<serde_json::value::RawValue>| {
        let row = parse(row.get())?;
        let name = text(&row, "/cells/0");
        if name.split_once('.').is_some_and(|(_, group)| group == GROUP) {
            names.push(name.to_owned());
        }
        require(names.len() <= MAX_CRDS, || Unmet::TooManyCrds { limit: MAX_CRDS })
    };
    cluster.scan(&format!("{CRDS}?includeObject=None"), TABLE, note).await?;
    for name in names {
        let path = format!("{CRDS}?fieldSelector=metadata.name%3D{name}");
        cluster.scan(&path, JSON, |crd| Ok(serde_json::from_str(crd.get()).map(|crd| crds.push(crd))?)).await?;
    }
    Ok(crds)
}

impl Crd {
    pub fn is_namespaced(&self) -> bool {
        self.spec.scope == "Namespaced"
    }

    pub fn has_access_version(&self) -> bool {
        self.spec.versions.iter().any(|version| version.name == ACCESS_VERSION)
    }

    pub fn served(&self) -> impl Iterator<Item = &str> {
        let served = self.spec.versions.iter().filter(|version| version.served && version.name != ACCESS_VERSION);
        served.map(|version| version.name.as_str())
    }

    /// Compares the CRD with our resources. `registered` are the versions that are routed to the server.
    pub fn compatibility(&self, resources: &'static [Resource], registered: &[&str]) -> Compatibility {
        let Names { plural, kind } = &self.spec.names;
        let conflict = |reason| Compatibility::Conflict(Conflict { name: self.metadata.name.clone(), reason });
        let ours = resources.iter().find(|each| each.plural == plural && registered.contains(&each.storage_version));
        let our_version =
            |name: &str| ours?.versions.iter().map(|version| version.name).find(|version| *version == name);
        if let Some(version) = self.served().find(|name| registered.contains(name) && our_version(name).is_none()) {
            return conflict(ConflictReason::VersionTaken { plural: plural.clone(), version: version.to_owned() });
        }
        let Some(ours) = ours else { return Compatibility::Unrelated };
        if let Some(version) = self.served().find(|name| !registered.contains(name)) {
            return conflict(ConflictReason::Split { plural: plural.clone(), version: version.to_owned() });
        }
        if ours.kind != kind || (self.is_namespaced() && !ours.namespaced) {
            return conflict(ConflictReason::OtherKindOrScope { plural: plural.clone() });
        }
        let stored = self.spec.versions.iter().find(|version| version.storage && version.served);
        match stored.map(|version| version.name.as_str()).or(self.served().next()).and_then(our_version) {
            Some(version) => Compatibility::Replaceable(ours, version),
            None => conflict(ConflictReason::NoReadableVersion),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The first version is the stored one, and one that starts with `-` is not served.
    fn compatibility_among(registered: &[&str], plural: &str, kind: &str, versions: &[&str]) -> String {
        let version = |(index, name): (usize, &&str)| json!({"name": name.trim_start_matches('-'), "served": !name.starts_with('-'), "storage": index == 0});
        let versions: Value = versions.iter().enumerate().map(version).collect();
        let spec = json!({"names": {"plural": plural, "kind": kind}, "scope": "Cluster", "versions": versions});
        let crd: Crd = serde_json::from_value(json!({"metadata": {"name": "x"}, "spec": spec})).unwrap();
        match crd.compatibility(oam::resources().unwrap(), registered) {
            Compatibility::Unrelated => "apart".to_owned(),
            Compatibility::Replaceable(_, version) => version.to_owned(),
            Compatibility::Conflict(why) => why.to_string().split([' ', ':']).nth(5).unwrap().to_owned(),
        }
    }

    fn compatibility(plural: &str, kind: &str, versions: &[&str]) -> String {
        compatibility_among(&all_versions(oam::resources().unwrap()), plural, kind, versions)
    }

    #[test]
    fn kubevelas_crds_are_replaced_only_with_its_version() {
        let without = |plural, kind, versions| compatibility_among(&["v1alpha1", "v1alpha2"], plural, kind, versions);
        assert_eq!(compatibility("applications", "Application", &["v1beta1"]), "v1beta1");
        assert_eq!(compatibility("applications", "Application", &["v1beta1", "v1alpha2"]), "hidden");
        assert_eq!(compatibility("traitdefinitions", "TraitDefinition", &["v1beta1", "v1alpha2"]), "v1beta1");
        assert_eq!(without("applications", "Application", &["v1beta1"]), "apart");
        assert_eq!(without("traitdefinitions", "TraitDefinition", &["v1beta1", "v1alpha2"]), "split");
        assert_eq!(without("policies", "Policy", &["v1alpha1"]), "v1alpha1");
    }

    #[test]
    fn compatibility_depends_on_the_versions_that_a_crd_serves() {
        let configurations =
            |versions| compatibility("applicationconfigurations", "ApplicationConfiguration", versions);
        assert_eq!(configurations(&["v1alpha2", "v1alpha1", ACCESS_VERSION]), "v1alpha2");
        assert_eq!(configurations(&["-v9", "v1alpha1"]), "v1alpha1");
        assert_eq!(configurations(&["v9", "v1alpha2"]), "split");
        assert_eq!(configurations(&["v9"]), "split");
        assert_eq!(configurations(&["-v1alpha2"]), "hidden");
        assert_eq!(compatibility("healthscopes", "HealthScope", &["v1alpha1"]), "hidden");
        assert_eq!(compatibility("components", "Part", &["v1alpha2"]), "hidden");
        assert_eq!(compatibility("widgets", "Widget", &["v9", "v1alpha1"]), "hidden");
        assert_eq!(compatibility("widgets", "Widget", &["v9", "-v1alpha1"]), "apart");
    }
}
