//! Lets the owner of a store refuse its contents before any of them is served.

use std::sync::Arc;

use async_trait::async_trait;
use machinery::encoded::Encoded;
use machinery::selector::Filter;

use super::cache::Contents;
use super::identity::StoredIdentity;
use super::{Identity, Items};

/// A check that runs each time the cache is loaded. Until the gate accepts the contents, the cache stays empty, and
/// every read and write fails with [`super::Error::NotLoaded`].
#[async_trait]
pub trait Gate: Send + Sync {
    /// Tells the gate what the cache held when it was invalidated.
    fn emptied(&self, last: &Inventory);

    /// Runs before the backend is read. Whatever the gate learns here is therefore no newer than the inventory that
    /// [`Gate::decide`] gets next.
    async fn prepare(&self);

    /// Decides whether the contents that were just loaded may be served.
    async fn decide(&self, found: &Inventory) -> Decision;

    /// After a refusal, resolves when the gate may decide differently about the same contents.
    async fn reconsider(&self);
}

/// What a [`Gate`] wants done with the loaded contents.
#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    /// Serve the contents.
    Serve,
    /// Give the store an identity with this ID, then load it and ask again.
    Identify(String),
    /// Like `Identify`, for a store that has no identity. If the backend is full, serve the store without one.
    IdentifyIfPossible(String),
    /// Serve nothing, and ask again when something has changed.
    Refuse,
}

/// What a store held at one revision.
pub struct Inventory {
    pub(super) stored_identity: StoredIdentity,
    pub(super) marker_version: u64,
    collections: Vec<(Arc<str>, Arc<Contents>)>,
    /// The objects that the next revision deleted by hand, each with the name of its collection.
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

    /// The store's identity, or `None` if it has none or an import is in progress.
    pub fn identity(&self) -> Option<Identity> {
        self.stored_identity.at(self.marker_version)
    }

    /// The marker key's version. It changes with every write, including the writes of an import, which
    /// [`Identity::writes`] leaves out.
    pub fn marker_version(&self) -> u64 {
        self.marker_version
    }

    /// Whether an import has begun and not ended, so that objects may be missing.
    pub fn is_importing(&self) -> bool {
        self.stored_identity.is_importing()
    }

    /// Whether the store holds no objects.
    pub fn is_empty(&self) -> bool {
        self.collections.iter().all(|(_, contents)| contents.len() == 0)
    }

    /// The number of objects that `exempt` does not match. Values that cannot be decoded count.
    pub fn count_except(&self, exempt: &Filter) -> u64 {
        self.counts_except(exempt).map(|(_, count)| count).sum()
    }

    /// Like [`Inventory::count_except`], but gives a count for each collection, with its name `GROUP/PLURAL`.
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

    /// Whether the store holds this key, which is `GROUP/PLURAL/NAMESPACE/NAME`.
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
