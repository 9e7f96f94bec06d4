//! The kinds that workloads and traits may have, as far as the files tell.

use std::collections::HashSet;
use std::sync::Arc;

use crate::machinery::kinds::{Kinds, KnownKinds, ServedKind, Unavailable, split_api_version};
use crate::oam::GROUP;
use crate::oam::resolve::own_kinds;

/// How the resolver begins a warning that a cluster lacks a kind.
const NOT_CHECKED: &str = "its fields are not checked: ";
const NO_SUCH_KIND: &str = "the cluster serves no ";
const NO_SUCH_RESOURCE: &str = "the cluster does not serve ";

pub struct GivenKinds {
    known: KnownKinds,
    /// The API versions of which every kind is known. A CRD tells of one kind only.
    complete: HashSet<String>,
}

impl GivenKinds {
    /// Of two with one name, a CRD replaces a kind from OpenAPI, and a later one an earlier.
    pub fn new(of_openapi: impl Iterator<Item = ServedKind>, of_crds: impl Iterator<Item = ServedKind>) -> Self {
        let (mut known, mut complete) = (own_kinds(), HashSet::new());
        for kind in of_openapi.filter(|kind| kind.group() != GROUP) {
            complete.insert(kind.api_version.clone());
            known.add(kind);
        }
        of_crds.filter(|kind| kind.group() != GROUP).for_each(|kind| known.add(kind));
        GivenKinds { known, complete }
    }

    fn is_complete(&self, api_version: &str) -> bool {
        split_api_version(api_version).0 == GROUP || self.complete.contains(api_version)
    }

    /// The resolver takes a list of kinds to be all that a cluster has. Where ours may not be, its
    /// warning has to say what to pass instead.
    pub fn reword(&self, warning: String) -> String {
        let Some((context, why)) = warning.split_once(NOT_CHECKED) else { return warning };
        let (lacking, hint) = why.split_once("; ").unwrap_or((why, ""));
        let of_kind = lacking.strip_prefix(NO_SUCH_KIND).and_then(|rest| rest.split_once(" in "));
        let of_resource = lacking.strip_prefix(NO_SUCH_RESOURCE).and_then(|rest| rest.split_once('.'));
        let Unavailable(advice) = match (of_kind, of_resource) {
            (Some((_, api_version)), _) if !self.is_complete(api_version) => advice(api_version),
            (_, Some((_, group))) if group != GROUP => advice_for_group(group),
            _ => return warning,
        };
        let hint = if hint.starts_with("did you mean") { format!("; or {hint}") } else { String::new() };
        format!("{context}{NOT_CHECKED}{advice}{hint}")
    }
}

fn advice(api_version: &str) -> Unavailable {
    let group = split_api_version(api_version).0;
    let root = if group.is_empty() { "api" } else { "apis" };
    // A CRD's group must have a dot.
    let crd = if group.contains('.') { "its CRD or " } else { "" };
    Unavailable(format!("give --definitions {crd}the output of `kubectl get --raw /openapi/v3/{root}/{api_version}`"))
}

fn advice_for_group(group: &str) -> Unavailable {
    if group.is_empty() { advice("v1") } else { advice(&format!("{group}/VERSION")) }
}

impl Kinds for GivenKinds {
    fn versions(&self, group: &str) -> Result<Vec<String>, Unavailable> {
        self.known.versions(group).map_err(|_| advice_for_group(group))
    }

    fn kinds(&self, api_version: &str) -> Result<Vec<Arc<ServedKind>>, Unavailable> {
        let kinds = self.known.kinds(api_version).ok();
        kinds.filter(|kinds| !kinds.is_empty() || self.is_complete(api_version)).ok_or_else(|| advice(api_version))
    }
}
