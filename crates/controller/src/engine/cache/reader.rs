//! One reconcile's view of the cache, which subscribes to all that is read through it.

use std::collections::HashMap;
use std::sync::Arc;

use oam::render::Reference;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;

use super::store::Store;
use super::{Cache, Entry, IndexId};

/// The names and indexes that a reader has read. Dropping the subscription ends it.
pub struct Subscription {
    cache: Arc<Cache>,
    notify: Arc<Notify>,
    ids: Mutex<Vec<IndexId>>,
    /// The subscriptions to the caches of other clusters, which wake the same reader.
    others: Mutex<Vec<Subscription>>,
}

impl Subscription {
    /// Resolves once something may have changed since it was read.
    pub async fn changed(&self) {
        self.notify.notified().await;
    }

    /// Subscribes and reads under one lock, so that no change can fall between the two.
    fn read<T>(&self, id: IndexId, read: impl FnOnce(&Store) -> T) -> T {
        let mut store = self.cache.store.lock();
        if store.subscribe(id, &self.notify) {
            self.ids.lock().push(id);
        }
        read(&store)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut store = self.cache.store.lock();
        for id in self.ids.get_mut() {
            store.unsubscribe(*id, &self.notify);
        }
    }
}

type Decoded = (Arc<Entry>, Arc<Value>);

pub struct Reader {
    subscription: Subscription,
    /// The objects that have been decoded, by the address of their entry. Holding the entry keeps that address taken.
    decoded: Mutex<HashMap<usize, Decoded>>,
}

impl Reader {
    pub fn new(cache: Arc<Cache>) -> Self {
        let subscription =
            Subscription { cache, notify: Arc::default(), ids: Mutex::default(), others: Mutex::default() };
        Reader { subscription, decoded: Mutex::default() }
    }

    pub fn cache(&self) -> &Arc<Cache> {
        &self.subscription.cache
    }

    pub fn entry(&self, name: IndexId) -> Option<Arc<Entry>> {
        self.subscription.read(name, |store| store.get(name))
    }

    /// Lists the objects in an index, ordered by kind, namespace and name.
    pub fn list(&self, index: impl Into<IndexId>) -> Vec<Arc<Entry>> {
        let index = index.into();
        self.subscription.read(index, |store| store.list(index))
    }

    pub fn object_at(&self, name: IndexId) -> Option<Arc<Value>> {
        self.decode(&self.entry(name)?)
    }

    pub fn object(&self, namespace: &str, object: &Reference) -> Option<Arc<Value>> {
        self.object_at(IndexId::of_reference(namespace, object))
    }

    /// Reads an object from the cache of any cluster.
    pub fn object_in(&self, cache: &Arc<Cache>, name: IndexId) -> Option<Arc<Value>> {
        if Arc::ptr_eq(cache, self.cache()) {
            return self.object_at(name);
        }
        let mut others = self.subscription.others.lock();
        if others.iter().all(|other| !Arc::ptr_eq(&other.cache, cache)) {
            let notify = self.subscription.notify.clone();
            others.push(Subscription { cache: cache.clone(), notify, ids: Mutex::default(), others: Mutex::default() });
        }
        let subscription = others.iter().find(|other| Arc::ptr_eq(&other.cache, cache))?;
        self.decode(&subscription.read(name, |store| store.get(name))?)
    }

    /// Decodes an entry, at most once for this reader.
    pub fn decode(&self, entry: &Arc<Entry>) -> Option<Arc<Value>> {
        let address = Arc::as_ptr(entry).addr();
        let mut decoded = self.decoded.lock();
        if let Some((_, object)) = decoded.get(&address) {
            return Some(object.clone());
        }
        let object = Arc::new(entry.decode()?);
        decoded.insert(address, (entry.clone(), object.clone()));
        Some(object)
    }

    pub fn free_decoded(&self) {
        *self.decoded.lock() = HashMap::new();
    }

    pub fn into_subscription(self) -> Subscription {
        self.subscription
    }
}
