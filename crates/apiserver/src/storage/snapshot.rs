//! Every collection at one revision, for a reader that looks at several objects.

use std::sync::Arc;

use machinery::encoded::{Encoded, Revision};
use machinery::selector::Filter;

use super::cache::Contents;
use super::{Collection, Items, MarkerPrecondition};

/// Every collection at one revision. Values that cannot be decoded are treated as absent.
#[derive(Clone)]
pub struct Snapshot {
    /// The revision that the snapshot is current through.
    pub revision: Revision,
    /// The precondition under which a write commits only if nothing was written after this snapshot.
    pub precondition: MarkerPrecondition,
    /// The collections with their names. There are few, so they are searched linearly.
    pub(super) collections: Vec<(Arc<str>, Arc<Contents>)>,
}

impl Snapshot {
    /// Returns the object with this key, if there is one.
    pub fn get(&self, collection: &Collection, key: &str) -> Option<Arc<Encoded>> {
        self.named(collection.name())?.get(key).ok()?
    }

    /// Returns the collection's objects in one namespace.
    pub fn in_namespace(&self, collection: &Collection, namespace: &str) -> Items {
        let filter = Filter { namespace: Some(namespace.to_owned()), ..Filter::default() };
        Items::matching(self.contents(collection), filter, None)
    }

    /// Returns the objects to which the store's tagger gave `tag`. A hash collision may add a few others.
    pub fn tagged(&self, collection: &Collection, namespace: Option<&str>, tag: &str) -> Items {
        Items::tagged(self.contents(collection), namespace, tag)
    }

    /// Returns a number that is equal in two snapshots only if the collection has the same objects in both.
    pub fn version(&self, collection: &Collection) -> u64 {
        self.named(collection.name()).map_or(0, |contents| contents.version())
    }

    /// Whether the collection has a value that cannot be decoded, and that the other methods therefore leave out.
    pub fn has_undecodable(&self, collection: &Collection) -> bool {
        self.named(collection.name()).is_some_and(|contents| !contents.undecodable().is_empty())
    }

    pub(super) fn named(&self, collection: &str) -> Option<&Arc<Contents>> {
        self.collections.iter().find(|(name, _)| **name == *collection).map(|(_, contents)| contents)
    }

    pub(super) fn contents(&self, collection: &Collection) -> Arc<Contents> {
        self.named(collection.name()).cloned().unwrap_or_default()
    }
}
