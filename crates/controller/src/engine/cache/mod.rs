//! The controller's copy of the cluster, kept current by watches.
//!
//! An object is found by its name or through an index. Whoever reads either through a [`Reader`] is woken when the
//! answer changes, so no reconciler has to list its dependencies by hand.

mod entry;
mod reader;
mod store;
#[cfg(test)]
mod tests;
mod watches;

use std::collections::HashMap;
use std::sync::Arc;

use machinery::metadata;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use self::entry::{ChangeMark, Entry, IndexId, Indexed, Key};
pub use self::reader::{Reader, Subscription};
use self::store::Store;
use self::watches::Watch;
pub use self::watches::{WatchError, WatchHandle};
use crate::client::{Client, Kind};

/// Decides which objects the cache holds, what it keeps of each, and how they are found.
pub trait Indexer: Send + Sync + 'static {
    /// Returns the label that an object of this kind must have to be cached, if it needs one.
    fn required_label(&self, kind: &Kind) -> Option<&'static str>;

    fn index(&self, key: &Key, object: Value) -> Indexed;

    /// Is called with the last version of an object, before any reader learns that it is gone.
    fn on_removal(&self, object: &Entry);
}

pub struct Cache {
    client: Arc<dyn Client>,
    indexer: Box<dyn Indexer>,
    store: Mutex<Store>,
    watches: Mutex<HashMap<Kind, Arc<Watch>>>,
    stop: CancellationToken,
}

impl Cache {
    pub fn new(client: Arc<dyn Client>, indexer: impl Indexer, stop: CancellationToken) -> Arc<Self> {
        let indexer = Box::new(indexer);
        Arc::new(Cache { client, indexer, store: Mutex::default(), watches: Mutex::default(), stop })
    }

    /// Finds an object by its name, without subscribing to it.
    pub fn peek(&self, name: IndexId) -> Option<Arc<Entry>> {
        self.store.lock().get(name)
    }

    /// Lists the objects in an index, without subscribing to it.
    pub fn peek_index(&self, index: impl Into<IndexId>) -> Vec<Arc<Entry>> {
        self.store.lock().list(index.into())
    }

    /// Lists the objects of a kind. This goes through the whole cache.
    pub fn all_of(&self, kind: &Kind) -> Vec<Arc<Entry>> {
        self.store.lock().all().filter(|entry| entry.key().kind == *kind).cloned().collect()
    }

    /// Yields the present objects of these kinds, and then each new one. The queue holds each addition once, and its
    /// receiver does nothing but start workers.
    pub fn additions(&self, kinds: &'static [Kind]) -> mpsc::UnboundedReceiver<Arc<Entry>> {
        self.store.lock().additions(kinds)
    }

    fn remove(&self, name: IndexId) {
        if let Some(entry) = self.peek(name) {
            self.indexer.on_removal(&entry);
            self.store.lock().remove(name);
        }
    }
}

/// Reads an object's resource version as a number, by which two versions of one kind can be ordered.
pub fn resource_version(object: &Value) -> u64 {
    metadata::text(object, "resourceVersion").parse().unwrap_or(0)
}
