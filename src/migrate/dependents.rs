//! The objects, of any kind, that have OAM objects as owners.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, TryStreamExt};
use machinery::kinds::split_api_version;
use machinery::metadata;
use oam::GROUP;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{CONCURRENT_WRITES, Cluster, METADATA_LIST, collection_path, escaped, path_of, unless};
use super::crd::ACCESS_VERSION;
use super::objects::{Objects, describe};
use super::{Migration, Result, Unmet, items, require, text, trackers};

/// The annotation that holds an object's owner references while its OAM owners get new UIDs.
pub const DETACHED: &str = "oam.dev/detached-owners";

#[derive(Default, Serialize, Deserialize)]
struct Detached {
    /// The UID of the annotated object. A Deployment's annotations are copied to its ReplicaSets, and the UID shows
    /// that the owners in such a copy are not the ReplicaSet's.
    uid: String,
    owners: Vec<Value>,
}

struct Dependent {
    api_version: String,
    plural: String,
    /// The dependent, with only its metadata.
    object: Value,
}

pub fn owners(object: &Value) -> &[Value] {
    items(object, "/metadata/ownerReferences")
}

fn annotation(object: &Value) -> Option<&str> {
    metadata::get(object, "annotations")?.get(DETACHED)?.as_str()
}

fn detached(object: &Value) -> Vec<Value> {
    let detached: Detached = annotation(object).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    if detached.uid == metadata::text(object, "uid") { detached.owners } else { Vec::new() }
}

/// The value of the annotation for an object with this UID.
pub fn note(uid: &str, owners: Vec<Value>) -> Result<String> {
    Ok(serde_json::to_string(&Detached { uid: uid.to_owned(), owners })?)
}

fn endangered(plural: &str, object: &Value, owner: &Value) -> String {
    let [kind, name] = ["/kind", "/name"].map(|field| text(owner, field).escape_debug());
    format!("{} would be garbage-collected: remove its reference to the owner {kind} {name}", describe(plural, object))
}

/// The cluster's API versions, except the catalog, the packages, the access version and the `skipped` versions of our group.
pub async fn api_versions(cluster: &Cluster, skipped: &[&str]) -> Result<Vec<String>> {
    let groups = cluster.get("/apis").await?;
    let versions = items(&groups, "/groups").iter().flat_map(|group| items(group, "/versions"));
    let ours = [crate::catalog::api_service(), crate::service_packages::api_service()];
    let is_wanted = |api_version: &&str| {
        let (group, version) = split_api_version(api_version);
        let is_skipped = group == GROUP && (version == ACCESS_VERSION || skipped.contains(&version));
        !is_skipped && !ours.contains(&format!("{version}.{group}"))
    };
    let all = versions.map(|version| text(version, "/groupVersion")).chain(["v1"]);
    Ok(all.filter(is_wanted).map(str::to_owned).collect())
}

/// The plurals that the garbage collector manages in one API version, except those already `seen` in another.
pub async fn collected_in(cluster: &Cluster, api_version: &str, seen: &mut HashSet<String>) -> Result<Vec<String>> {
    let (group, _) = split_api_version(api_version);
    let discovery = cluster.find(collection_path(api_version, "", "").trim_end_matches('/')).await?;
    let mut plurals = Vec::new();
    for resource in items(&discovery.unwrap_or_default(), "/resources") {
        let plural = text(resource, "/name");
        let verbs = items(resource, "/verbs");
        let is_collected = ["list", "watch", "delete"].iter().all(|verb| verbs.iter().any(|has| has == verb));
        let is_event = plural == "events" && matches!(group, "" | "events.k8s.io");
        if is_collected && !is_event && seen.insert(format!("{plural}.{group}")) {
            plurals.push(plural.to_owned());
        }
    }
    Ok(plurals)
}

impl Objects {
    pub fn has(&self, owner: &Value) -> bool {
        self.collections.iter().any(|collection| collection.uids.contains(text(owner, "/uid")))
    }
}

impl Migration {
    /// Lists each resource that the garbage collector manages, in one version, except in the `skipped` versions of our
    /// group. Fails if an API cannot be discovered.
    async fn collected_resources(&self, skipped: &[&str]) -> Result<Vec<(String, String)>> {
        let mut seen = HashSet::new();
        let mut resources = Vec::new();
        for api_version in api_versions(&self.cluster, skipped).await? {
            let plurals = collected_in(&self.cluster, &api_version, &mut seen).await?;
            resources.extend(plurals.into_iter().map(|plural| (api_version.clone(), plural)));
        }
        Ok(resources)
    }

    async fn find_everywhere(&self, skipped: &[&str], is_wanted: impl Fn(&Value) -> bool) -> Result<Vec<Dependent>> {
        let mut found = Vec::new();
        for (api_version, plural) in self.collected_resources(skipped).await? {
            let objects =
                self.cluster.list(&collection_path(&api_version, "", &plural), METADATA_LIST, &is_wanted).await?;
            let dependent = |object| Dependent { api_version: api_version.clone(), plural: plural.clone(), object };
            found.extend(objects.into_iter().map(dependent));
        }
        Ok(found)
    }

    /// Returns a finding for each object whose owner the garbage collector would no longer find. Such an owner is a
    /// CRD, an object of a kind that has no CRD, or an object whose scope changes, which the collector may go on
    /// looking for in its old place. The server serves the `untouched` versions both before and after the migration.
    pub(super) async fn endangered_dependents(&self, objects: &Objects, untouched: &[&str]) -> Result<Vec<String>> {
        let crds = objects
            .collections
            .iter()
            .map(|collection| &collection.pair.crd.metadata.uid)
            .filter(|uid| !uid.is_empty());
        let lost: HashSet<&str> =
            objects.changing_scope().flat_map(|collection| &collection.uids).chain(crds).map(String::as_str).collect();
        let mut without_crd: HashSet<&str> = self.resources().map(|resource| resource.kind).collect();
        without_crd.retain(|kind| objects.collections.iter().all(|collection| collection.pair.resource.kind != *kind));
        let is_lost = |owner: &&Value| {
            let (group, version) = split_api_version(text(owner, "/apiVersion"));
            let has_no_crd =
                group == GROUP && !untouched.contains(&version) && without_crd.contains(text(owner, "/kind"));
            has_no_crd || lost.contains(text(owner, "/uid"))
        };
        let finding = |Dependent { plural, object, .. }: &Dependent| {
            Some(endangered(plural, object, owners(object).iter().find(is_lost)?))
        };
        // The `untouched` versions are not listed, because the server may be stopped.
        let found =
            self.find_everywhere(untouched, |object| owners(object).iter().any(|owner| is_lost(&owner))).await?;
        Ok(found.iter().filter_map(finding).collect())
    }

    /// Returns a finding for each object that changes scope and has a namespaced owner. The garbage collector ignores
    /// that reference on a cluster-scoped object, but would look for the owner in the object's new namespace.
    pub(super) async fn endangered_by_scope_change(&self, objects: &Objects) -> Result<Vec<String>> {
        let mut findings = Vec::new();
        for collection in objects.changing_scope() {
            for object in collection.objects() {
                let object = object?;
                for owner in owners(&object) {
                    let discovery = collection_path(text(owner, "/apiVersion"), "", "");
                    let discovery = self.cluster.find(discovery.trim_end_matches('/')).await?.unwrap_or_default();
                    let is_its = |resource: &&Value| resource.get("kind") == owner.get("kind");
                    if items(&discovery, "/resources").iter().filter(is_its).any(|kind| kind["namespaced"] == true) {
                        findings.push(endangered(collection.pair.resource.plural, &object, owner));
                    }
                }
            }
        }
        Ok(findings)
    }

    /// Gives each wanted object the owners and the annotation from `edit`, until a whole pass finds none.
    async fn edit_everywhere(
        &self,
        what: &str,
        is_wanted: impl Fn(&Dependent) -> bool,
        is_candidate: impl Fn(&Value) -> bool,
        edit: impl AsyncFn(&Value) -> Result<(Vec<Value>, Option<String>)>,
    ) -> Result<()> {
        let change = async |Dependent { api_version, plural, object }: &Dependent| {
            let (owners, note) = edit(object).await?;
            let patch = json!({"metadata": {
                "resourceVersion": metadata::get(object, "resourceVersion"),
                "ownerReferences": owners,
                "annotations": {DETACHED: note},
            }});
            // An object that has changed or was deleted is left to the next pass.
            let patched = self.cluster.patch(&path_of(api_version, plural, object), &patch).await;
            unless(409, unless(404, patched)).map(drop)
        };
        let pass = async || {
            let mut found = self.find_everywhere(&[], &is_candidate).await?;
            found.retain(&is_wanted);
            futures::stream::iter(&found).map(&change).buffer_unordered(CONCURRENT_WRITES).try_collect::<()>().await?;
            require(found.is_empty(), || Unmet::DependentsRemain(found.len()))
        };
        self.cluster.until(what, pass).await
    }

    /// Moves the owner references of every dependent of `objects` into an annotation, except on `objects` themselves.
    /// References to other owners move too: if the last of those owners were deleted meanwhile, the dependent would be
    /// garbage-collected.
    pub(super) async fn detach(&self, objects: &Objects) -> Result<()> {
        let is_other = |dependent: &Dependent| !objects.has(dependent.object.get("metadata").unwrap_or(&Value::Null));
        let is_owned = |object: &Value| owners(object).iter().any(|owner| objects.has(owner));
        let edit = async |object: &Value| {
            let all = [owners(object), &detached(object)].concat();
            Ok((Vec::new(), Some(note(metadata::text(object, "uid"), all)?)))
        };
        self.edit_everywhere("every dependent is detached", is_other, is_owned, edit).await
    }

    /// Restores the owner references from the annotation, with the UID of the object that now has each owner's name.
    pub(super) async fn reattach(&self, plurals: &[String]) -> Result<()> {
        let discover = async || {
            let ours = self.collected_resources(&[]).await?.into_iter();
            let ours = ours.filter(|(api_version, _)| split_api_version(api_version).0 == GROUP);
            let preferred: HashMap<_, _> = ours.map(|(api_version, plural)| (plural, api_version)).collect();
            require(plurals.iter().all(|plural| preferred.contains_key(plural)), || Unmet::KindsNotDiscovered)?;
            Ok(preferred)
        };
        let preferred = self.cluster.until("the OAM kinds can be discovered", discover).await?;
        let edit = async |object: &Value| {
            let mut all = owners(object).to_vec();
            for mut owner in detached(object) {
                self.renew(&mut owner, metadata::text(object, "namespace"), &preferred).await?;
                if !all.iter().any(|held| held.get("uid") == owner.get("uid")) {
                    all.push(owner);
                }
            }
            Ok((all, None))
        };
        self.edit_everywhere("every dependent has its owners", |_| true, |object| annotation(object).is_some(), edit)
            .await
    }

    /// Gives an owner reference its owner's current UID. The reference keeps its version if that is still served, and
    /// otherwise gets the plural's `preferred` version.
    async fn renew(&self, owner: &mut Value, namespace: &str, preferred: &HashMap<String, String>) -> Result<()> {
        let kind = text(owner, "/kind").to_owned();
        let name = text(owner, "/name").to_owned();
        let is_ours = split_api_version(text(owner, "/apiVersion")).0 == GROUP;
        let resource = self.resources().find(|resource| is_ours && resource.kind == kind);
        // A cluster-scoped object's reference to a namespaced owner never resolved, so it is left as it is.
        let Some(resource) = resource.filter(|owner| !owner.namespaced || !namespace.is_empty()) else { return Ok(()) };
        let namespace = if resource.namespaced { namespace } else { "" };
        let renamed = (kind == trackers::KIND).then(|| trackers::other_name(&name, text(owner, "/uid")));
        for api_version in [text(owner, "/apiVersion").to_owned()].iter().chain(preferred.get(resource.plural)) {
            for name in renamed.iter().chain([&name]) {
                let path = format!("{}/{}", collection_path(api_version, namespace, resource.plural), escaped(name));
                if let Some(found) = self.cluster.find(&path).await? {
                    metadata::set_field(owner, "apiVersion", Some(api_version.as_str().into()));
                    metadata::set_field(owner, "name", Some(name.as_str().into()));
                    metadata::set_field(owner, "uid", metadata::get(&found, "uid").cloned());
                    return Ok(());
                }
            }
        }
        // No owner can be deleted during the freeze, and restoring the old UID would get the dependent deleted.
        Err(Unmet::OwnerNotFound { kind: kind.to_owned(), namespace: namespace.to_owned(), name: escaped(&name) }
            .into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_annotation_that_was_copied_from_another_object_names_no_owners() {
        let note = note("original", vec![json!({"name": "owner"})]).unwrap();
        let object = |uid| json!({"metadata": {"uid": uid, "annotations": {DETACHED: note}}});
        assert_eq!(detached(&object("original")), [json!({"name": "owner"})]);
        assert!(detached(&object("copy")).is_empty());
    }
}
