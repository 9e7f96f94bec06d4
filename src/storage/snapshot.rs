//! Every collection at one revision, for a reader that looks at several objects.

use std::collections::HashMap;
use std::sync::Arc;

use super::cache::Contents;
use super::{Collection, Items};
use crate::machinery::encoded::{Encoded, Revision};
use crate::machinery::selector::Filter;

/// Values that cannot be decoded read as absent.
#[derive(Clone)]
pub struct Snapshot {
    pub revision: Revision,
    pub(super) collections: HashMap<Arc<str>, Contents>,
}

impl Snapshot {
    pub fn get(&self, collection: &Collection, key: &str) -> Option<Arc<Encoded>> {
        self.collections.get(collection.name())?.get(key).ok()?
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
        self.collections.get(collection.name()).map_or(0, Contents::edition)
    }

    fn contents(&self, collection: &Collection) -> Contents {
        self.collections.get(collection.name()).cloned().unwrap_or_default()
    }
}
