//! The CRDs of our group, and how each stands to the resources that we serve.

use std::collections::BTreeSet;

use machinery::resource::Resource;
use oam::GROUP;
use serde::Deserialize;

use super::api::{Cluster, JSON, parse};
use super::{Result, require, text};

pub const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
/// A version that no APIService of ours hides. We add it to a CRD to reach its objects.
pub const SIDE_DOOR: &str = "migrating";
const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";
const MAX_CRDS: usize = 200;

/// Without the schemas, which are most of it.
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

pub enum Standing {
    /// It shares neither a version nor a plural with us.
    Apart,
    /// We serve all that it does, and its objects can be read in this version.
    Replaceable(&'static Resource, &'static str),
    /// Why it can neither stay nor be replaced.
    Conflict(String),
}

/// Those for which we have an APIService, oldest first.
pub fn all_versions(resources: &[Resource]) -> Vec<&'static str> {
    let names = resources.iter().flat_map(|resource| &resource.versions).map(|version| version.name);
    BTreeSet::from_iter(names).into_iter().collect()
}

pub fn path(plural: &str) -> String {
    format!("{CRDS}/{plural}.{GROUP}")
}

/// Needs only the right to list, and of other groups' CRDs fetches only the names.
pub async fn of_our_group(cluster: &Cluster) -> Result<Vec<Crd>> {
    let (mut names, mut crds) = (Vec::new(), Vec::new());
    let note = |row: Box<serde_json::value::RawValue>| {
        let row = parse(row.get())?;
        let name = text(&row, "/cells/0");
        names.extend(name.split_once('.').filter(|(_, group)| *group == GROUP).map(|_| name.to_owned()));
        require(names.len() <= MAX_CRDS, || format!("{GROUP} has more than {MAX_CRDS} CRDs"))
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

    pub fn has_side_door(&self) -> bool {
        self.spec.versions.iter().any(|version| version.name == SIDE_DOOR)
    }

    pub fn served(&self) -> impl Iterator<Item = &str> {
        let served = self.spec.versions.iter().filter(|version| version.served && version.name != SIDE_DOOR);
        served.map(|version| version.name.as_str())
    }

    /// `registered` are the versions that the server takes.
    pub fn standing(&self, resources: &'static [Resource], registered: &[&str]) -> Standing {
        let Names { plural, kind } = &self.spec.names;
        let conflict = |why: String| Standing::Conflict(format!("the CRD {} {why}", self.metadata.name));
        let ours = resources.iter().find(|each| each.plural == plural && registered.contains(&each.storage_version));
        let our_version =
            |name: &str| ours?.versions.iter().map(|version| version.name).find(|version| *version == name);
        if let Some(version) = self.served().find(|name| registered.contains(name) && our_version(name).is_none()) {
            return conflict(format!("would be hidden: the server takes {GROUP}/{version}, but has no {plural} there"));
        }
        let Some(ours) = ours else { return Standing::Apart };
        if let Some(version) = self.served().find(|name| !registered.contains(name)) {
            return conflict(format!("would be split: the server has {plural} of its own, but not in {version}"));
        }
        if ours.kind != kind || (self.is_namespaced() && !ours.namespaced) {
            return conflict(format!("would be hidden: the server's {plural} have another kind or scope"));
        }
        let stored = self.spec.versions.iter().find(|version| version.storage && version.served);
        match stored.map(|version| version.name.as_str()).or(self.served().next()).and_then(our_version) {
            Some(version) => Standing::Replaceable(ours, version),
            None => conflict("would be hidden: it serves no version in which to read its objects".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The first version is the stored one, and one that starts with `-` is not served.
    fn standing_among(registered: &[&str], plural: &str, kind: &str, versions: &[&str]) -> String {
        let version = |(index, name): (usize, &&str)| json!({"name": name.trim_start_matches('-'), "served": !name.starts_with('-'), "storage": index == 0});
        let versions: Value = versions.iter().enumerate().map(version).collect();
        let spec = json!({"names": {"plural": plural, "kind": kind}, "scope": "Cluster", "versions": versions});
        let crd: Crd = serde_json::from_value(json!({"metadata": {"name": "x"}, "spec": spec})).unwrap();
        match crd.standing(oam::resources().unwrap(), registered) {
            Standing::Apart => "apart".to_owned(),
            Standing::Replaceable(_, version) => version.to_owned(),
            Standing::Conflict(why) => why.split([' ', ':']).nth(5).unwrap().to_owned(),
        }
    }

    fn standing(plural: &str, kind: &str, versions: &[&str]) -> String {
        standing_among(&all_versions(oam::resources().unwrap()), plural, kind, versions)
    }

    #[test]
    fn kubevelas_crds_are_replaced_only_with_its_version() {
        let without = |plural, kind, versions| standing_among(&["v1alpha1", "v1alpha2"], plural, kind, versions);
        assert_eq!(standing("applications", "Application", &["v1beta1"]), "v1beta1");
        assert_eq!(standing("applications", "Application", &["v1beta1", "v1alpha2"]), "hidden");
        assert_eq!(standing("traitdefinitions", "TraitDefinition", &["v1beta1", "v1alpha2"]), "v1beta1");
        assert_eq!(without("applications", "Application", &["v1beta1"]), "apart");
        assert_eq!(without("traitdefinitions", "TraitDefinition", &["v1beta1", "v1alpha2"]), "split");
        assert_eq!(without("policies", "Policy", &["v1alpha1"]), "v1alpha1");
    }

    #[test]
    fn a_crd_is_judged_by_the_versions_that_it_serves() {
        let configurations = |versions| standing("applicationconfigurations", "ApplicationConfiguration", versions);
        assert_eq!(configurations(&["v1alpha2", "v1alpha1", SIDE_DOOR]), "v1alpha2");
        assert_eq!(configurations(&["-v9", "v1alpha1"]), "v1alpha1");
        assert_eq!(configurations(&["v9", "v1alpha2"]), "split");
        assert_eq!(configurations(&["v9"]), "split");
        assert_eq!(configurations(&["-v1alpha2"]), "hidden");
        assert_eq!(standing("healthscopes", "HealthScope", &["v1alpha1"]), "hidden");
        assert_eq!(standing("components", "Part", &["v1alpha2"]), "hidden");
        assert_eq!(standing("widgets", "Widget", &["v9", "v1alpha1"]), "hidden");
        assert_eq!(standing("widgets", "Widget", &["v9", "-v1alpha1"]), "apart");
    }
}
