//! Finds the cluster's objects whose owners would be missing from a store.

use std::collections::HashSet;
use std::time::Duration;

use machinery::kinds::split_api_version;
use machinery::metadata;
use machinery::resource::Resource;
use oam::GROUP;
use serde_json::Value;

use super::api::{Cluster, METADATA_LIST, collection_path};
use super::dependents::{api_versions, collected_in, owners};
use super::objects::describe;
use super::{Result, crd, routes, text};

#[derive(Default)]
pub struct Orphans {
    /// A line for each object and missing owner.
    pub found: Vec<String>,
    /// A line for each API that could not be read.
    pub unchecked: Vec<String>,
}

/// Checks every object that the garbage collector manages, except the server's own, because the server may be stopped.
/// `stored` has the UIDs of the objects that the store will hold.
pub async fn find_orphans(client: kube::Client, resources: &[Resource], stored: &HashSet<String>) -> Result<Orphans> {
    let cluster = Cluster::new(client, Duration::ZERO);
    let mut ours = Vec::new();
    for version in crd::all_versions(resources) {
        if !routes::routes_to_crds(&cluster, version).await? {
            ours.push(version);
        }
    }
    let is_missing = |owner: &Value| {
        let (group, version) = split_api_version(text(owner, "/apiVersion"));
        let is_ours = (group == GROUP && ours.contains(&version)) || group == packages::resource::GROUP;
        is_ours && !stored.contains(text(owner, "/uid"))
    };
    // An object that is already being deleted goes away whether or not its owner exists.
    let would_be_orphaned = |object: &Value| !metadata::is_deleting(object) && owners(object).iter().any(is_missing);
    let mut orphans = Orphans::default();
    let mut seen = HashSet::new();
    for api_version in api_versions(&cluster, &ours).await? {
        let plurals = collected_in(&cluster, &api_version, &mut seen).await;
        let plurals = plurals.inspect_err(|error| orphans.unchecked.push(error.to_string()));
        for plural in plurals.unwrap_or_default() {
            let path = collection_path(&api_version, "", &plural);
            let objects = cluster.list(&path, METADATA_LIST, would_be_orphaned).await;
            let objects = objects.inspect_err(|error| orphans.unchecked.push(error.to_string()));
            for object in objects.unwrap_or_default() {
                for owner in owners(&object).iter().filter(|owner| is_missing(owner)) {
                    let [kind, name] = ["/kind", "/name"].map(|field| text(owner, field).escape_debug());
                    orphans.found.push(format!("{} would lose its owner, {kind} {name}", describe(&plural, &object)));
                }
            }
        }
    }
    Ok(orphans)
}
