//! The kinds that workloads and traits may have, as far as the files tell.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use machinery::kinds::{Kinds, KnownKinds, ServedKind, Unavailable, join_api_version, split_api_version};
use oam::GROUP;
use packages::resource::own_kinds;

/// The server's own kinds, and those in the CRDs and OpenAPI documents among the files.
pub struct GivenKinds {
    known: KnownKinds,
    /// The API versions of which every kind is known. A CRD tells of one kind only.
    complete: HashSet<String>,
    /// The given kinds and their API versions, as Helm's `--api-versions` takes them.
    pub for_helm: Vec<String>,
}

impl GivenKinds {
    /// Collects the kinds. Where two have one name, a CRD replaces a kind from OpenAPI, and a later one replaces an
    /// earlier.
    pub fn new(of_openapi: impl Iterator<Item = ServedKind>, of_crds: impl Iterator<Item = ServedKind>) -> Self {
        let mut known = own_kinds();
        let mut complete = HashSet::new();
        let mut for_helm = BTreeSet::new();
        let of_openapi = of_openapi.inspect(|kind| complete.extend([kind.api_version.clone()]));
        for kind in of_openapi.chain(of_crds).filter(|kind| kind.group() != GROUP) {
            for_helm.extend([kind.api_version.clone(), format!("{}/{}", kind.api_version, kind.kind)]);
            known.add(kind);
        }
        GivenKinds { known, complete, for_helm: for_helm.into_iter().collect() }
    }

    fn is_complete(&self, api_version: &str) -> bool {
        split_api_version(api_version).0 == GROUP || self.complete.contains(api_version)
    }
}

fn advice(api_version: &str) -> Unavailable {
    Unavailable::NotGiven { api_version: api_version.to_owned() }
}

fn advice_for_group(group: &str) -> Unavailable {
    if group.is_empty() { advice("v1") } else { advice(&format!("{group}/VERSION")) }
}

impl Kinds for GivenKinds {
    fn versions(&self, group: &str) -> Result<Vec<String>, Unavailable> {
        self.known.versions(group).map_err(|_| advice_for_group(group))
    }

    fn why_incomplete(&self, group: &str, version: Option<&str>) -> Option<Unavailable> {
        let Some(version) = version else { return (group != GROUP).then(|| advice_for_group(group)) };
        let api_version = join_api_version(group, version);
        (!self.is_complete(&api_version)).then(|| advice(&api_version))
    }

    fn kinds(&self, api_version: &str) -> Result<Vec<Arc<ServedKind>>, Unavailable> {
        match self.known.kinds(api_version) {
            Ok(kinds) if !kinds.is_empty() || self.is_complete(api_version) => Ok(kinds),
            _ => Err(advice(api_version)),
        }
    }
}
