//! Every collection at one revision, for a reader that looks at several objects.

use std::sync::Arc;

use machinery::encoded::{Encoded, Revision};
use machinery::selector::Filter;

use super::cache::Contents;
use super::{Collection, Items, MarkerPrecondition};

/// Values that cannot be decoded read as absent.
#[derive(Clone)]
pub struct Snapshot {
    pub revision: Revision,
    pub premise: MarkerPrecondition,
    /// By name. They are few.
    pub(super) collections: Vec<(Arc<str>, Arc<Contents>)>,
}

impl Snapshot {
    pub fn get(&self, collection: &Collection, key: &str) -> Option<Arc<Encoded>> {
        self.named(collection.name())?.get(key).ok()?
    }

    pub fn in_namespace(&self, collection: &Collection, namespace: &str) -> Items {
        let filter = Filter { namespace: Some(namespace.to_owned()), ..Filter::default() };
        Items::matching(self.contents(collection), filter, None)
    }

    /// The objects to which the store's tagger gave `tag`, and perhaps a few others.
    pub fn tagged(&self, collection: &Collection, namespace: Option<&str>, tag: &str) -> Items {
        Items::tagged(self.contents(collection), namespace, tag)
    }

    /// Equal in two snapshots only if the collection is the same in both.
    pub fn edition(&self, collection: &Collection) -> u64 {
        self.named(collection.name()).map_or(0, |contents| contents.edition())
    }

    pub(super) fn named(&self, collection: &str) -> Option<&Arc<Contents>> {
        self.collections.iter().find(|(name, _)| **name == *collection).map(|(_, contents)| contents)
    }

    fn contents(&self, collection: &Collection) -> Arc<Contents> {
        self.named(collection.name()).cloned().unwrap_or_default()
    }
}
