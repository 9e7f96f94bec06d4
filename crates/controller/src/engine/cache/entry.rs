//! One object in the cache, and the indexes that it is filed in.

use std::any::Any;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

use machinery::decode::stored_json;
use machinery::metadata;
use oam::render::Reference;
use serde::Deserialize;
use serde_json::Value;

use crate::client::{Kind, Observed};

/// The hashes have secret keys, so nobody can choose names that collide.
static HASHERS: LazyLock<[RandomState; 2]> = LazyLock::new(Default::default);

/// A 128-bit hash that stands for one object's name, or for one value in an index. It takes a fraction of the
/// memory of the strings that it is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IndexId([u64; 2]);

impl IndexId {
    pub fn of<T: Hash>(value: &T) -> Self {
        IndexId(HASHERS.each_ref().map(|hasher| hasher.hash_one((std::any::type_name::<T>(), value))))
    }

    pub fn of_name(kind: &Kind, namespace: &str, name: &str) -> Self {
        IndexId::of(&[kind.api_version(), kind.name(), namespace, name])
    }

    pub fn of_reference(namespace: &str, object: &Reference) -> Self {
        IndexId::of(&[object.api_version.as_str(), &object.kind, namespace, &object.name])
    }
}

/// A hash of the part of an object that the readers of an index depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChangeMark(u64);

impl ChangeMark {
    pub fn of(value: &impl Hash) -> Self {
        let [hasher, _] = &*HASHERS;
        ChangeMark(hasher.hash_one(value))
    }
}

/// An object's place in an index. The readers of the index are woken when a filing appears, changes or goes.
pub type Filing = (IndexId, ChangeMark);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub namespace: Box<str>,
    pub name: Box<str>,
}

impl Key {
    pub fn id(&self) -> IndexId {
        IndexId::of_name(&self.kind, &self.namespace, &self.name)
    }
}

/// What an [`Indexer`](super::Indexer) wants kept of an object.
pub struct Indexed {
    /// The content is left out if the summary has all that is read.
    pub content: Option<Value>,
    pub summary: Option<Box<dyn Any + Send + Sync>>,
    /// The mark for those who read the object by its name.
    pub mark: ChangeMark,
    pub filings: Vec<Filing>,
}

/// One version of an object. It is kept encoded, because a decoded value takes over ten times the memory.
pub struct Entry {
    key: Key,
    uid: Box<str>,
    resource_version: Box<str>,
    json: Option<Box<[u8]>>,
    summary: Option<Box<dyn Any + Send + Sync>>,
    pub(super) mark: ChangeMark,
    /// The filings are sorted.
    pub(super) filings: Box<[Filing]>,
}

impl Entry {
    pub(super) fn new(key: Key, object: Value, index: impl FnOnce(&Key, Value) -> Indexed) -> Self {
        let uid = metadata::text(&object, "uid").into();
        let resource_version = metadata::text(&object, "resourceVersion").into();
        let Indexed { content, summary, mark, mut filings } = index(&key, object);
        filings.sort_unstable();
        filings.dedup();
        // Both are copied, because the allocator leaves a block that is shrunk in place at its old size.
        let json = content.map(|content| content.to_string().as_bytes().into());
        Entry { key, uid, resource_version, json, summary, mark, filings: filings.as_slice().into() }
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn observed(&self) -> Observed<'_> {
        let Key { namespace, name, .. } = &self.key;
        Observed { namespace, name, uid: &self.uid, resource_version: &self.resource_version }
    }

    /// Decodes the object, unless only a summary is kept of it.
    pub fn decode(&self) -> Option<Value> {
        stored_json(self.json.as_ref()?).ok()
    }

    /// Decodes only the `apiVersion`, `kind` and `metadata`, which is several times faster.
    pub fn decode_metadata(&self) -> Option<Value> {
        #[derive(Deserialize)]
        struct Outline {
            metadata: Value,
        }
        let Outline { metadata } = serde_json::from_slice(self.json.as_ref()?).ok()?;
        let kind = &self.key.kind;
        let fields = [("apiVersion", kind.api_version().into()), ("kind", kind.name().into()), ("metadata", metadata)];
        Some(Value::from_iter(fields))
    }

    pub fn summary<T: Any>(&self) -> Option<&T> {
        self.summary.as_ref()?.downcast_ref()
    }

    pub(super) fn is_same_version(&self, other: &Entry) -> bool {
        self.uid == other.uid && self.resource_version == other.resource_version
    }
}
