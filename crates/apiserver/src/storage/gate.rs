//! Lets the owner of a store refuse its contents before any of them is served.

use std::sync::Arc;

use async_trait::async_trait;
use machinery::encoded::Encoded;
use machinery::selector::Filter;

use super::cache::Contents;
use super::identity::StoredIdentity;
use super::{Identity, Items};

/// Is asked each time that the cache is filled. Until it agrees, the cache stays empty, and every read and
/// write fails with [`super::Error::NotLoaded`].
#[async_trait]
pub trait Gate: Send + Sync {
    /// Is told what the cache held when it was emptied.
    fn emptied(&self, last: &Inventory);

    /// Is awaited before the backend is read. Whatever it learns is therefore no newer than the
    /// inventory that [`Gate::decide`] then gets.
    async fn prepare(&self);

    async fn decide(&self, found: &Inventory) -> Decision;

    /// After a refusal, resolves when the same contents may get another decision.
    async fn reconsider(&self);
}

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    Serve,
    /// Give the store this identity, and ask again.
    Identify(String),
    /// The same for a store that has none, except that it is served as it is if the backend is full.
    IdentifyIfPossible(String),
    Refuse,
}

/// What a store held at one revision.
pub struct Inventory {
    pub(super) stored_identity: StoredIdentity,
    pub(super) marker_version: u64,
    collections: Vec<(Arc<str>, Arc<Contents>)>,
    /// The objects that were deleted by hand in the next revision, each with its collection.
    deleted: Vec<(Arc<str>, Arc<Encoded>)>,
}

impl Inventory {
    pub(super) fn new(
        stored_identity: StoredIdentity,
        marker_version: u64,
        collections: Vec<(Arc<str>, Arc<Contents>)>,
    ) -> Self {
        Inventory { stored_identity, marker_version, collections, deleted: Vec::new() }
    }

    pub(super) fn note_deleted(&mut self, collection: &Arc<str>, key: &str) {
        let object = self.contents(collection).and_then(|contents| contents.get(key).ok().flatten());
        self.deleted.extend(object.map(|object| (collection.clone(), object)));
    }

    pub fn identity(&self) -> Option<Identity> {
        self.stored_identity.at(self.marker_version)
    }

    /// Changes with every write, even with those of an import, which [`Identity::writes`] leaves out.
    pub fn marker_version(&self) -> u64 {
        self.marker_version
    }

    pub fn is_importing(&self) -> bool {
        self.stored_identity.is_importing()
    }

    pub fn is_empty(&self) -> bool {
        self.collections.iter().all(|(_, contents)| contents.len() == 0)
    }

    /// The number of objects that `exempt` does not match. Values that cannot be decoded count.
    pub fn count_except(&self, exempt: &Filter) -> u64 {
        self.counts_except(exempt).map(|(_, count)| count).sum()
    }

    /// The same for each collection, which is named `GROUP/PLURAL`.
    pub fn counts_except(&self, exempt: &Filter) -> impl Iterator<Item = (&str, u64)> {
        self.collections.iter().map(move |(name, contents)| {
            let exempted = Items::matching(contents.clone(), exempt.clone(), None).count();
            (&**name, contents.len().saturating_sub(exempted) as u64)
        })
    }

    /// The key, as `GROUP/PLURAL/NAMESPACE/NAME`, of one object that was deleted by hand and is not `exempt`.
    pub fn deleted_by_hand(&self, exempt: &Filter) -> Option<String> {
        let (collection, object) = self.deleted.iter().find(|(_, object)| !exempt.matches(object))?;
        Some(format!("{collection}/{}", object.key()))
    }

    /// `key` is `GROUP/PLURAL/NAMESPACE/NAME`.
    pub fn contains(&self, key: &str) -> bool {
        self.collections.iter().any(|(collection, contents)| {
            let rest = key.strip_prefix(&**collection).and_then(|rest| rest.strip_prefix('/'));
            rest.is_some_and(|rest| contents.revision_of(rest).is_some())
        })
    }

    fn contents(&self, collection: &str) -> Option<&Arc<Contents>> {
        self.collections.iter().find(|(name, _)| **name == *collection).map(|(_, contents)| contents)
    }
}
