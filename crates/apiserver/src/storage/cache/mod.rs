//! The watch cache: every stored object in memory, with recent history and the open watches. Nothing here does I/O.
//!
//! One lock covers all collections, so a revision is applied and dispatched to watchers as a whole. Decoding, listing
//! and reverting to an earlier revision all happen outside the lock.

mod contents;
mod decode;
mod history;
mod index_value;
mod items;
mod memory_limits;
mod position;
#[cfg(test)]
mod tests;
mod watch;
mod watchers;

use std::collections::HashMap;
use std::sync::Arc;

use machinery::encoded::{Encoded, Revision};
use machinery::selector::Filter;
use parking_lot::RwLock;
use tokio::time::Instant;

pub use self::contents::Contents;
use self::decode::ObjectUpdate;
pub use self::decode::{DecodedPage, InitialState, RevisionChanges};
use self::history::{CacheEvent, History};
pub use self::items::Items;
use self::position::Position;
pub use self::position::{InvalidationReason, Marker, MarkerRead};
use self::watch::Queue;
pub use self::watch::{EventKind, Watch, WatchEnd, WatchItem};
use self::watchers::{WatcherId, Watchers};
use super::identity::StoredIdentity;
use super::metrics::CollectionMetrics;
use super::{Error, Inventory, Snapshot, WatchStart};

/// A new watch that replays more events than this triggers a check of the limits on all backlogs.
const LONG_REPLAY_EVENTS: usize = 5_000;

/// Whether the cache can serve reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    /// The cache is empty and waits to be loaded.
    Unloaded,
    /// The cache is loaded.
    Ready,
    /// The store has stopped.
    Closed,
}

/// The state of the cache that waiting reads are notified of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub phase: Phase,
    /// A counter that grows whenever the cache is loaded or emptied.
    pub generation: u64,
    /// The revision that the cache is current through, or was when it was emptied.
    pub revision: Revision,
}

impl Progress {
    /// Whether the cache is loaded and current through `revision`.
    pub fn has_reached(&self, revision: Revision) -> bool {
        self.phase == Phase::Ready && self.revision >= revision
    }

    /// Fails unless the cache is loaded.
    pub fn require_ready(&self) -> Result<(), Error> {
        match self.phase {
            Phase::Unloaded => Err(Error::NotLoaded),
            Phase::Ready => Ok(()),
            Phase::Closed => Err(Error::stopped()),
        }
    }
}

/// The point from which a new watch of the backend continues.
pub struct ResumePoint {
    pub generation: u64,
    pub revision: Revision,
    pub marker: Marker,
    /// Whether marker reads took the cache past the last revision that the old watch delivered. An edit that was made
    /// without the marker in the revisions between would be missed.
    pub skips_revisions: bool,
}

/// The watch cache of all collections.
#[derive(Default)]
pub struct Cache {
    state: RwLock<State>,
    /// Progress is sent only under the write lock, so the revision never goes back within a generation.
    progress: tokio::sync::watch::Sender<Progress>,
}

#[derive(Default)]
struct State {
    phase: Phase,
    generation: u64,
    position: Position,
    loaded_at: Revision,
    identity: StoredIdentity,
    collections: HashMap<Arc<str>, CachedCollection>,
    /// What the cache held when it was last invalidated, until the reflector passes it to the gate.
    last_inventory: Option<Inventory>,
}

/// One collection's objects, history and watchers.
#[derive(Default)]
struct CachedCollection {
    contents: Arc<Contents>,
    history: History,
    watchers: Watchers,
    /// The metrics are set only once the collection is opened, so that unknown keys create no time series.
    metrics: Option<CollectionMetrics>,
}

impl Cache {
    /// The current phase, generation and revision.
    pub fn progress(&self) -> Progress {
        *self.progress.borrow()
    }

    /// Returns a receiver that is notified whenever the progress changes.
    pub fn subscribe(&self) -> tokio::sync::watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    /// Runs `update` under the write lock, and then publishes the progress if it has changed.
    fn update_state<T>(&self, update: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.write();
        let result = update(&mut state);
        let now = state.progress();
        self.progress.send_if_modified(|published| std::mem::replace(published, now) != now);
        result
    }

    /// Loads an empty cache.
    pub fn install(&self, initial_state: InitialState) {
        self.update_state(|state| {
            state.phase = Phase::Ready;
            state.generation += 1;
            state.loaded_at = initial_state.revision();
            state.position = Position::new(initial_state.revision(), initial_state.marker);
            state.identity = initial_state.identity;
            for (name, contents) in initial_state.collections {
                state.collections.entry(name).or_default().contents = Arc::new(contents);
            }
            state.collections.values().for_each(CachedCollection::report_size);
        });
    }

    /// Applies the changes from the backend's watch. Returns whether any of them was new.
    pub fn apply(&self, revisions: Vec<RevisionChanges>) -> bool {
        let mut advanced = false;
        // The lock is taken anew for each revision, so that reads are served during a long batch.
        for changes in revisions {
            advanced |= self.update_state(|state| state.apply(changes));
        }
        advanced
    }

    /// Records a linearizable read of the marker, which began when the cache's progress was `before`.
    pub fn observe(&self, before: Progress, read: MarkerRead) {
        self.update_state(|state| {
            if state.is_ready_in(before.generation)
                && let Err(reason) = state.position.observe(before.revision, read)
            {
                state.invalidate(reason);
            }
        });
    }

    /// Empties the cache and ends every watch, unless the cache has been emptied since `generation`.
    pub fn invalidate(&self, generation: u64, reason: InvalidationReason) {
        self.update_state(|state| {
            if state.is_ready_in(generation) {
                state.invalidate(reason);
            }
        });
    }

    /// Empties the cache and ends every watch for good, because the store has stopped.
    pub fn close(&self) {
        self.update_state(|state| state.empty(Phase::Closed));
    }

    /// Whether a marker read has found a write that the backend's watch has not delivered yet.
    pub fn is_behind(&self) -> bool {
        self.state.read().position.is_behind()
    }

    /// The version of the marker key as the cache knows it.
    pub fn marker_version(&self) -> u64 {
        self.state.read().position.marker().version()
    }

    /// Describes the contents for the gate, or returns `None` if the cache is not loaded.
    pub fn inventory(&self) -> Option<Inventory> {
        let state = self.state.read();
        (state.phase == Phase::Ready).then(|| state.inventory())
    }

    /// Takes the description of what the cache held when it was last invalidated.
    pub fn take_last_inventory(&self) -> Option<Inventory> {
        self.state.write().last_inventory.take()
    }

    /// Returns the point from which a new watch of the backend has to continue.
    pub fn resume_point(&self) -> ResumePoint {
        let state = self.state.read();
        ResumePoint {
            generation: state.generation,
            revision: state.position.revision(),
            marker: state.position.marker().clone(),
            skips_revisions: state.position.is_past_watch(),
        }
    }

    /// Evicts old events from the histories, and enforces the limits on watchers' backlogs.
    pub fn trim(&self) {
        let now = Instant::now();
        self.state.write().collections.values_mut().for_each(|cached| cached.history.trim(now));
        self.state.read().enforce_backlog_limits();
    }

    /// Starts to report a collection's size and terminated watchers to `metrics`.
    pub fn set_metrics(&self, collection: &Arc<str>, metrics: CollectionMetrics) {
        let mut state = self.state.write();
        let cached = state.collections.entry(collection.clone()).or_default();
        cached.metrics = Some(metrics);
        cached.report_size();
    }

    /// Returns the current object with this key.
    pub fn get(&self, collection: &str, key: &str) -> Result<Option<Arc<Encoded>>, Error> {
        let state = self.state.read();
        state.progress().require_ready()?;
        state.collections.get(collection).map_or(Ok(None), |cached| cached.contents.get(key))
    }

    /// Returns a revision and the collection's objects at it. The revision is `at`, or else the current one.
    pub fn contents(&self, collection: &str, at: Option<Revision>) -> Result<(Revision, Arc<Contents>), Error> {
        let state = self.state.read();
        state.progress().require_ready()?;
        let revision = at.unwrap_or(state.position.revision());
        let later: Vec<_> = state.changes_after(collection, revision)?.cloned().collect();
        let mut contents = state.collections.get(collection).map(|cached| cached.contents.clone()).unwrap_or_default();
        drop(state);
        for event in later.iter().rev() {
            Arc::make_mut(&mut contents).undo(event);
        }
        Ok((revision, contents))
    }

    /// Returns all collections at the current revision, or `None` if the cache is not loaded.
    pub fn snapshot(&self) -> Option<(Progress, Snapshot)> {
        let state = self.state.read();
        let snapshot = Snapshot {
            revision: state.position.revision(),
            precondition: state.position.marker().precondition(),
            collections: state
                .collections
                .iter()
                .map(|(name, cached)| (name.clone(), cached.contents.clone()))
                .collect(),
        };
        (state.phase == Phase::Ready).then(|| (state.progress(), snapshot))
    }

    /// Registers a watcher, and queues the events that it has missed since its start.
    pub fn watch(self: &Arc<Self>, collection: &Arc<str>, filter: Filter, start: WatchStart) -> Result<Watch, Error> {
        let mut state = self.state.write();
        state.progress().require_ready()?;
        let revision = state.position.revision();
        let after = match start {
            WatchStart::After(after) => after,
            WatchStart::Snapshot(_) | WatchStart::Now(_) => revision,
        };
        let missed = state.changes_after(collection, after)?;
        let replayed = missed.filter_map(|event| Some((event.kind_for(&filter)?, event.clone())));
        let queue = Arc::new(Queue::new(replayed));
        let cached = state.collections.entry(collection.clone()).or_default();
        let initial = matches!(start, WatchStart::Snapshot(_)).then(|| (cached.contents.clone(), filter.clone()));
        let watcher_id = cached.watchers.add(filter, queue.clone());
        // Many long replays could far exceed the limit before the next periodic trim.
        if queue.backlog().is_some_and(|(_, backlog)| backlog.events > LONG_REPLAY_EVENTS) {
            state.enforce_backlog_limits();
        }
        drop(state);
        let initial = initial.map(|(contents, filter)| (Items::matching(contents, filter, None), revision));
        Ok(Watch::new(Registration { cache: self.clone(), collection: collection.clone(), watcher_id }, queue, initial))
    }
}

/// Removes a watcher from its collection on drop.
struct Registration {
    cache: Arc<Cache>,
    collection: Arc<str>,
    watcher_id: WatcherId,
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some(cached) = self.cache.state.write().collections.get_mut(&self.collection) {
            cached.watchers.remove(self.watcher_id);
        }
    }
}

impl State {
    fn progress(&self) -> Progress {
        Progress { phase: self.phase, generation: self.generation, revision: self.position.revision() }
    }

    fn inventory(&self) -> Inventory {
        let collections = self.collections.iter().map(|(name, cached)| (name.clone(), cached.contents.clone()));
        Inventory::new(self.identity.clone(), self.position.marker().version(), collections.collect())
    }

    fn is_ready_in(&self, generation: u64) -> bool {
        self.phase == Phase::Ready && self.generation == generation
    }

    fn changes_after(
        &self,
        collection: &str,
        requested: Revision,
    ) -> Result<impl Iterator<Item = &Arc<CacheEvent>>, Error> {
        let history = self.collections.get(collection).map(|cached| &cached.history);
        let oldest = self.loaded_at.max(history.map_or(0, History::evicted_through));
        if !(oldest..=self.position.revision()).contains(&requested) {
            return Err(Error::Expired { requested, oldest });
        }
        Ok(history.map(|history| history.after(requested)).into_iter().flatten())
    }

    fn apply(&mut self, changes: RevisionChanges) -> bool {
        if self.phase != Phase::Ready {
            return false;
        }
        match self.position.advance(&changes) {
            Ok(true) => {}
            Ok(false) => return false,
            Err(reason) => {
                self.invalidate(reason);
                if let Some(inventory) = &mut self.last_inventory {
                    for update in changes.deleted_by_hand() {
                        inventory.note_deleted(&update.collection, &update.key);
                    }
                }
                return false;
            }
        }
        for update in changes.updates {
            self.collections.entry(update.collection.clone()).or_default().apply(changes.revision, update);
        }
        self.enforce_history_limit();
        true
    }

    fn invalidate(&mut self, reason: InvalidationReason) {
        tracing::warn!(revision = self.position.revision(), "refilling the storage cache and ending watches: {reason}");
        self.last_inventory = Some(self.inventory());
        self.empty(Phase::Unloaded);
    }

    fn empty(&mut self, phase: Phase) {
        self.phase = phase;
        self.generation += 1;
        for cached in self.collections.values_mut() {
            cached.watchers.reset();
            cached.contents = Arc::default();
            cached.history = History::default();
        }
    }
}

impl CachedCollection {
    fn apply(&mut self, revision: Revision, update: ObjectUpdate) {
        let ObjectUpdate { key, entry, .. } = update;
        if self.contents.revision_of(&key) == Some(revision) {
            return;
        }
        let current = entry.object().cloned();
        let previous = Arc::make_mut(&mut self.contents).set(key, entry);
        self.report_size();
        if let Some(event) = CacheEvent::new(revision, previous, current).map(Arc::new) {
            let overflowed = self.watchers.dispatch(&event);
            if let Some(metrics) = &self.metrics {
                metrics.terminated_watchers.inc_by(overflowed);
            }
            self.history.push(event, Instant::now());
        }
    }

    fn report_size(&self) {
        if let Some(metrics) = &self.metrics {
            metrics.set_objects(self.contents.len(), self.contents.undecodable().len());
        }
    }
}
