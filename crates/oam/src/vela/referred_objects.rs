//! The copies that KubeVela keeps in a revision of the objects that `ref-objects` components select. Our controller reads
//! those objects as a step runs, so its revisions get the copies only when they are handed back.

use std::collections::BTreeMap;

use machinery::json::{kind_of, text};
use machinery::metadata::{self, set_field};
use serde_json::Value;

use super::revision::{pack_spec, unpack_spec};
use super::{REVISION_HASH_LABEL, Snapshot, SnapshotError, merge};
use crate::render::mark;

pub const REF_OBJECTS: &str = "ref-objects";
const FIELD: &str = "referredObjects";
const SOURCE_URL: &str = "app.oam.dev/resource-url";
/// Marks a revision whose copies are not from KubeVela's controller.
const HANDED_BACK: &str = "oam.dev/handed-back";

/// The copies, in KubeVela's order, since that counts for the revision's hash.
#[derive(Default)]
pub struct ReferredObjects(BTreeMap<String, Value>);

/// Removes the address that the cluster has given to a Service.
pub fn remove_cluster_ip(object: &mut Value) {
    let has_address = kind_of(object) == "Service" && text(object, "/spec/clusterIP") != "None";
    if let Some(spec) = object.get_mut("spec").filter(|_| has_address) {
        set_field(spec, "clusterIP", None);
        set_field(spec, "clusterIPs", None);
    }
}

impl ReferredObjects {
    /// Whether a revision has copies from [`Self::put_into`].
    pub fn are_ours_in(revision: &Value) -> bool {
        metadata::annotation(revision, HANDED_BACK).is_some()
    }

    /// Whether a revision has copies from KubeVela's controller.
    pub fn are_kubevelas_in(revision: &Value) -> Result<bool, SnapshotError> {
        Ok(unpack_spec(revision)?.get(FIELD).is_some() && !Self::are_ours_in(revision))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_secret(&self) -> bool {
        self.0.values().any(|object| kind_of(object) == "Secret")
    }

    pub fn add_live(&mut self, mut object: Value) {
        merge::normalize(&mut object);
        for field in ["ownerReferences", "deletionTimestamp"] {
            metadata::set(&mut object, field, None);
        }
        remove_cluster_ip(&mut object);
        self.add(object);
    }

    pub fn add_downloaded(&mut self, mut object: Value, url: &str) {
        mark(&mut object, "annotations", SOURCE_URL, url);
        self.add(object);
    }

    fn add(&mut self, object: Value) {
        let api_version = text(&object, "/apiVersion");
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let [namespace, name] = ["namespace", "name"].map(|field| metadata::text(&object, field));
        self.0.insert(format!("{group}/{version}, Kind={}|{namespace}/{name}", kind_of(&object)), object);
    }

    /// Gives a revision these copies in place of any others, and the hash that covers them.
    pub fn put_into(self, revision: &mut Value) -> Result<(), SnapshotError> {
        let has_any = !self.is_empty();
        let copies = Value::from_iter(self.0.into_values());
        let hash = Snapshot::of_revision(revision)?.hash_with(&copies);
        let mut spec = unpack_spec(revision)?.into_owned();
        set_field(&mut spec, FIELD, has_any.then_some(copies));
        set_field(revision, "spec", Some(pack_spec(spec)));
        mark(revision, "labels", REVISION_HASH_LABEL, &hash);
        if has_any {
            mark(revision, "annotations", HANDED_BACK, "true");
        } else if let Some(annotations) = revision.pointer_mut("/metadata/annotations") {
            set_field(annotations, HANDED_BACK, None);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::render::label;

    fn live(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
        let metadata =
            json!({"name": name, "namespace": "t", "uid": "1", "resourceVersion": "2", "labels": {"a": "<b>"}});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": {"ready": 1}})
    }

    fn revision_with(objects: Vec<Value>) -> Value {
        let mut revision: Value = serde_json::from_str(include_str!("hashes/revision.json")).unwrap();
        let mut copies = ReferredObjects::default();
        objects.into_iter().for_each(|object| copies.add_live(object));
        copies.put_into(&mut revision).unwrap();
        assert!(ReferredObjects::are_ours_in(&revision) && !ReferredObjects::are_kubevelas_in(&revision).unwrap());
        revision
    }

    /// The expected hash is the one that KubeVela's code gives for the same revision.
    #[test]
    fn the_copies_and_their_hash_are_those_of_kubevela() {
        let service = live("v1", "Service", "b", json!({"clusterIP": "10.0.0.1", "clusterIPs": ["10.0.0.1"]}));
        let deployment = live("apps/v1", "Deployment", "a", json!({"replicas": 2}));
        let revision = revision_with(vec![deployment.clone(), service, deployment]);
        let metadata = |name| json!({"name": name, "namespace": "t", "labels": {"a": "<b>"}});
        let expected = json!([
            {"apiVersion": "v1", "kind": "Service", "metadata": metadata("b"), "spec": {}},
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata("a"), "spec": {"replicas": 2}},
        ]);
        assert_eq!(revision["spec"][FIELD], expected);
        assert_eq!(label(&revision, REVISION_HASH_LABEL), Some("936d0a9b81a261b0"));
    }

    #[test]
    fn large_copies_are_compressed_with_the_rest() {
        let revision = revision_with(vec![live("v1", "ConfigMap", "a", json!("a".repeat(1 << 20)))]);
        assert!(revision.to_string().len() < 1 << 16);
        assert!(ReferredObjects::are_kubevelas_in(&json!({"spec": revision["spec"]})).unwrap());
        assert_eq!(Snapshot::of_revision(&revision).unwrap().hash(), "881eb3d1a129eb14");
    }
}
