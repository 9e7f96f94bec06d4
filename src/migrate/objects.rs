//! Every object of some resources, as the cluster serves them now.

use std::collections::HashSet;

use aws_lc_rs::digest::{Context, SHA256};
use machinery::encoded::{self, Revision};
use machinery::metadata;
use machinery::resource::Resource;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Result;
use super::api::{Cluster, JSON, collection_path, parse};
use super::crd::Crd;

/// A resource of ours, and the CRD that corresponds to it.
pub struct Pair {
    pub resource: &'static Resource,
    pub crd: Crd,
    /// A version that both the resource and the CRD serve.
    pub version: &'static str,
}

/// The objects of one resource. They are kept as JSON text, which takes far less memory than parsed values.
pub struct ResourceObjects {
    pub pair: Pair,
    objects: Vec<Box<RawValue>>,
    pub uids: HashSet<String>,
}

pub struct Objects {
    pub collections: Vec<ResourceObjects>,
    /// A hash that changes with any write to the objects.
    pub fingerprint: String,
    pub revision: Revision,
}

#[derive(Deserialize)]
struct PartialObject {
    metadata: Identity,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    uid: String,
    resource_version: String,
}

impl Pair {
    /// Whether the objects gain or lose a namespace when they are migrated.
    pub fn changes_scope(&self) -> bool {
        self.resource.namespaced != self.crd.is_namespaced()
    }
}

impl ResourceObjects {
    pub fn objects(&self) -> impl Iterator<Item = Result<Value>> {
        self.objects.iter().map(|object| parse(object.get()))
    }
}

impl Objects {
    pub async fn read(cluster: &Cluster, pairs: Vec<Pair>) -> Result<Objects> {
        let mut digest = Context::new(&SHA256);
        let mut collections = Vec::new();
        let mut revision = 0;
        for pair in pairs {
            let path = collection_path(&pair.resource.api_version(pair.version), "", pair.resource.plural);
            digest.update(format!("{path} {}\n", pair.crd.metadata.uid).as_bytes());
            let mut collection = ResourceObjects { pair, objects: Vec::new(), uids: HashSet::new() };
            let add = |object: Box<RawValue>| {
                let PartialObject { metadata: Identity { uid, resource_version } } =
                    serde_json::from_str(object.get())?;
                digest.update(format!("{uid} {resource_version}\n").as_bytes());
                collection.uids.insert(uid);
                collection.objects.push(object);
                Ok(())
            };
            revision = revision.max(cluster.scan(&path, JSON, add).await?);
            collections.push(collection);
        }
        let fingerprint = digest.finish().as_ref().iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        Ok(Objects { collections, fingerprint, revision })
    }

    pub fn plurals(&self) -> Vec<String> {
        self.collections.iter().map(|collection| collection.pair.resource.plural.to_owned()).collect()
    }

    /// The versions that the CRDs serve.
    pub fn versions(&self) -> Vec<String> {
        let served = self.collections.iter().flat_map(|collection| collection.pair.crd.served());
        std::collections::BTreeSet::from_iter(served).into_iter().map(str::to_owned).collect()
    }

    pub fn changing_scope(&self) -> impl Iterator<Item = &ResourceObjects> {
        self.collections.iter().filter(|collection| collection.pair.changes_scope())
    }

    pub fn summarize(&self) {
        for ResourceObjects { pair, objects, .. } in &self.collections {
            let note = if pair.changes_scope() { ", which change their scope" } else { "" };
            println!("{}: {} objects{note}", pair.crd.metadata.name, objects.len());
        }
    }
}

/// Names an object in a message, as `PLURAL NAMESPACE/NAME`.
pub fn describe(plural: &str, object: &Value) -> String {
    let key = encoded::key(metadata::text(object, "namespace"), metadata::text(object, "name"));
    format!("{plural} {}", key.escape_debug())
}

pub fn is_built_in(object: &Value) -> bool {
    metadata::get(object, "labels").and_then(|labels| labels.get(oam::built_in::LABEL)).is_some()
}
