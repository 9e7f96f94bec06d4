//! A collection's watchers, grouped in buckets so that an event is checked against few watchers that it cannot match.

use std::collections::HashMap;
use std::sync::Arc;

use machinery::selector::Filter;

use super::history::CacheEvent;
use super::index_value::IndexValue;
use super::watch::Queue;

/// The index values that every object has which matches the filter of a watcher in the bucket.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct BucketKey {
    namespace: Option<IndexValue>,
    name_or_label: Option<IndexValue>,
}

/// Identifies a watcher, so that it can be removed.
#[derive(Clone, Copy)]
pub struct WatcherId {
    bucket: BucketKey,
    id: u64,
}

pub(super) struct Watcher {
    filter: Filter,
    queue: Arc<Queue>,
}

/// The watchers of one collection.
#[derive(Default)]
pub struct Watchers {
    buckets: HashMap<BucketKey, HashMap<u64, Watcher>>,
    /// IDs are never reused, so that removing a watcher from before a reset cannot remove another one.
    last_id: u64,
}

impl Watchers {
    /// Adds a watcher whose events go to `queue`.
    pub fn add(&mut self, filter: Filter, queue: Arc<Queue>) -> WatcherId {
        let namespace = filter.only_namespace().map(IndexValue::namespace);
        let equalities = IndexValue::required_by(&filter).into_iter().filter(|values| values.len() == 1).flatten();
        // The label with the fewest watchers is the most likely to tell this watcher from the others.
        let bucket = equalities
            .map(|value| BucketKey { namespace, name_or_label: Some(value) })
            .min_by_key(|bucket| self.buckets.get(bucket).map_or(0, HashMap::len))
            .unwrap_or(BucketKey { namespace, name_or_label: None });
        self.last_id += 1;
        self.buckets.entry(bucket).or_default().insert(self.last_id, Watcher { filter, queue });
        WatcherId { bucket, id: self.last_id }
    }

    /// Removes a watcher, if it is still there.
    pub fn remove(&mut self, watcher_id: WatcherId) {
        if let Some(watchers) = self.buckets.get_mut(&watcher_id.bucket) {
            watchers.remove(&watcher_id.id);
            if watchers.is_empty() {
                self.buckets.remove(&watcher_id.bucket);
            }
        }
    }

    /// The queues of all watchers.
    pub fn queues(&self) -> impl Iterator<Item = &Queue> {
        self.buckets.values().flat_map(HashMap::values).map(|watcher| &*watcher.queue)
    }

    /// Ends and removes all watchers.
    pub fn reset(&mut self) {
        for watcher in std::mem::take(&mut self.buckets).values().flat_map(HashMap::values) {
            watcher.queue.reset();
        }
    }

    /// Queues the event for every watcher whose filter it matches. Returns how many watchers it ended as too slow.
    pub fn dispatch(&self, event: &Arc<CacheEvent>) -> u64 {
        if self.buckets.is_empty() {
            return 0;
        }
        let mut overflowed = 0;
        for watcher in self.candidates(event) {
            if let Some(kind) = event.kind_for(&watcher.filter) {
                overflowed += u64::from(watcher.queue.push(kind, event).is_err());
            }
        }
        overflowed
    }

    /// The watchers in the buckets of the object's old and new index values.
    pub(super) fn candidates(&self, event: &CacheEvent) -> impl Iterator<Item = &Watcher> {
        let objects = event.previous().into_iter().chain(event.current());
        let mut values: Vec<_> =
            objects.flat_map(|object| IndexValue::name_and_labels_of(object)).map(Some).chain([None]).collect();
        values.sort_unstable();
        values.dedup();
        let namespaces = [None, Some(IndexValue::namespace(event.namespace()))];
        values
            .into_iter()
            .flat_map(move |name_or_label| namespaces.map(|namespace| BucketKey { namespace, name_or_label }))
            .filter_map(|bucket| self.buckets.get(&bucket))
            .flat_map(HashMap::values)
    }
}
