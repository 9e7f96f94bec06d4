//! A collection's recent events, for watches that resume and for lists at an earlier revision.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use machinery::encoded::{Encoded, Key, Revision};
use machinery::selector::Filter;
use tokio::time::Instant;

use super::EventKind;

/// How long events are kept. It exceeds the minute between bookmarks, so a client can resume from its last bookmark.
const MIN_AGE: Duration = Duration::from_secs(75);
/// This many events are kept however old they are.
const MIN_EVENTS: usize = 100;
const MAX_EVENTS: usize = 100_000;
/// The limit on the size of superseded objects. Current objects do not count, because the cache holds them anyway.
const MAX_BYTES: usize = 64 << 20;

/// One change to one object, like `watchCacheEvent` in k8s.io/apiserver. The history and all watchers share it.
pub struct CacheEvent {
    revision: Revision,
    /// The object after the change, or before the change if it was deleted.
    object: Arc<Encoded>,
    exists: bool,
    previous: Option<Arc<Encoded>>,
    /// The previous object with this event's resourceVersion, which a `Deleted` event carries. The first watcher that
    /// needs it creates it.
    deleted_object: OnceLock<Arc<Encoded>>,
}

impl CacheEvent {
    /// Returns `None` if there was no object either before or after the change.
    pub fn new(revision: Revision, previous: Option<Arc<Encoded>>, current: Option<Arc<Encoded>>) -> Option<Self> {
        let exists = current.is_some();
        let object = current.or_else(|| previous.clone())?;
        Some(CacheEvent { revision, object, exists, previous, deleted_object: OnceLock::new() })
    }

    /// The revision of the change.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The key of the object that changed.
    pub fn key(&self) -> &Key {
        self.object.key()
    }

    /// The namespace of the object that changed.
    pub fn namespace(&self) -> &str {
        self.object.namespace()
    }

    /// The object before the change, unless the change created it.
    pub fn previous(&self) -> Option<&Arc<Encoded>> {
        self.previous.as_ref()
    }

    /// The object after the change, unless the change deleted it.
    pub fn current(&self) -> Option<&Arc<Encoded>> {
        self.exists.then_some(&self.object)
    }

    /// The kind of event that a watcher with this filter gets, or `None` if it gets none.
    pub fn kind_for(&self, filter: &Filter) -> Option<EventKind> {
        let matches = |object: Option<&Arc<Encoded>>| object.is_some_and(|object| filter.matches(object));
        match (matches(self.previous()), matches(self.current())) {
            (false, true) => Some(EventKind::Added),
            (true, true) => Some(EventKind::Modified),
            (true, false) => Some(EventKind::Deleted),
            (false, false) => None,
        }
    }

    /// The object that an event of this kind carries.
    pub fn object_for(&self, kind: EventKind) -> Arc<Encoded> {
        let (EventKind::Deleted, Some(previous)) = (kind, &self.previous) else { return self.object.clone() };
        // Setting the resourceVersion fails only for a value that was written by hand. An old resourceVersion does
        // less harm than a lost event.
        let restamp = || previous.restamped(self.revision).map_or_else(|_| previous.clone(), Arc::new);
        self.deleted_object.get_or_init(restamp).clone()
    }

    /// The bytes of JSON that this event may keep in memory.
    pub fn size(&self) -> usize {
        self.superseded_size() + self.current().map_or(0, |object| object.json().len())
    }

    fn superseded_size(&self) -> usize {
        self.previous().map_or(0, |object| object.json().len())
    }
}

/// The recent events of one collection, oldest first, each with the time at which it was added.
#[derive(Default)]
pub struct History {
    events: VecDeque<(Instant, Arc<CacheEvent>)>,
    bytes: usize,
    evicted_through: Revision,
}

impl History {
    /// The revision of the last evicted event. The history has every event after it.
    pub fn evicted_through(&self) -> Revision {
        self.evicted_through
    }

    /// The events after `revision`, oldest first.
    pub fn after(&self, revision: Revision) -> impl Iterator<Item = &Arc<CacheEvent>> {
        let first = self.events.partition_point(|(_, event)| event.revision <= revision);
        self.events.range(first..).map(|(_, event)| event)
    }

    /// Adds the newest event, and evicts those that exceed the limits.
    pub fn push(&mut self, event: Arc<CacheEvent>, now: Instant) {
        self.bytes += event.superseded_size();
        self.events.push_back((now, event));
        self.trim(now);
    }

    /// The size of the superseded objects that the history keeps in memory.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Evicts the oldest event, and returns the bytes that this frees.
    pub fn evict_oldest(&mut self) -> usize {
        let Some((_, oldest)) = self.events.pop_front() else { return 0 };
        self.bytes -= oldest.superseded_size();
        self.evicted_through = oldest.revision;
        oldest.superseded_size()
    }

    /// Evicts events that are too old or exceed the limits on count and size.
    pub fn trim(&mut self, now: Instant) {
        while let Some((added_at, _)) = self.events.front() {
            let aged = self.events.len() > MIN_EVENTS && now.duration_since(*added_at) > MIN_AGE;
            if !aged && self.events.len() <= MAX_EVENTS && self.bytes <= MAX_BYTES {
                break;
            }
            self.evict_oldest();
        }
        if self.events.capacity() > 4 * self.events.len().max(MIN_EVENTS) {
            self.events.shrink_to_fit();
        }
    }
}
