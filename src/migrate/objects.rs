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

/// A resource of ours, and the CRD that stands for it.
pub struct Pair {
    pub resource: &'static Resource,
    pub crd: Crd,
    /// One that both serve.
    pub version: &'static str,
}

/// The objects of one pair, as text, which takes a fraction of the memory.
pub struct Shelf {
    pub pair: Pair,
    objects: Vec<Box<RawValue>>,
    pub uids: HashSet<String>,
}

pub struct Objects {
    pub shelves: Vec<Shelf>,
    /// Changes with any write to them.
    pub fingerprint: String,
    pub revision: Revision,
}

#[derive(Deserialize)]
struct Outline {
    metadata: Identity,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    uid: String,
    resource_version: String,
}

impl Pair {
    /// Whether its objects gain or lose a namespace on the way.
    pub fn changes_scope(&self) -> bool {
        self.resource.namespaced != self.crd.is_namespaced()
    }
}

impl Shelf {
    pub fn objects(&self) -> impl Iterator<Item = Result<Value>> {
        self.objects.iter().map(|object| parse(object.get()))
    }
}

impl Objects {
    pub async fn read(cluster: &Cluster, pairs: Vec<Pair>) -> Result<Objects> {
        let (mut digest, mut shelves, mut revision) = (Context::new(&SHA256), Vec::new(), 0);
        for pair in pairs {
            let path = collection_path(&pair.resource.api_version(pair.version), "", pair.resource.plural);
            digest.update(format!("{path} {}\n", pair.crd.metadata.uid).as_bytes());
            let mut shelf = Shelf { pair, objects: Vec::new(), uids: HashSet::new() };
            let add = |object: Box<RawValue>| {
                let Outline { metadata: Identity { uid, resource_version } } = serde_json::from_str(object.get())?;
                digest.update(format!("{uid} {resource_version}\n").as_bytes());
                shelf.uids.insert(uid);
                shelf.objects.push(object);
                Ok(())
            };
            revision = revision.max(cluster.scan(&path, JSON, add).await?);
            shelves.push(shelf);
        }
        let fingerprint = digest.finish().as_ref().iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        Ok(Objects { shelves, fingerprint, revision })
    }

    pub fn plurals(&self) -> Vec<String> {
        self.shelves.iter().map(|shelf| shelf.pair.resource.plural.to_owned()).collect()
    }

    /// Those that the CRDs serve.
    pub fn versions(&self) -> Vec<String> {
        let served = self.shelves.iter().flat_map(|shelf| shelf.pair.crd.served());
        std::collections::BTreeSet::from_iter(served).into_iter().map(str::to_owned).collect()
    }

    pub fn changing_scope(&self) -> impl Iterator<Item = &Shelf> {
        self.shelves.iter().filter(|shelf| shelf.pair.changes_scope())
    }

    pub fn summarize(&self) {
        for Shelf { pair, objects, .. } in &self.shelves {
            let note = if pair.changes_scope() { ", which change their scope" } else { "" };
            println!("{}: {} objects{note}", pair.crd.metadata.name, objects.len());
        }
    }
}

/// `PLURAL NAMESPACE/NAME`, for messages.
pub fn describe(plural: &str, object: &Value) -> String {
    let key = encoded::key(metadata::text(object, "namespace"), metadata::text(object, "name"));
    format!("{plural} {}", key.escape_debug())
}

pub fn is_built_in(object: &Value) -> bool {
    metadata::get(object, "labels").and_then(|labels| labels.get("oam.dev/built-in")).is_some()
}
